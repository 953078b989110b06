"""Files that are gone: their rows stay until someone says otherwise."""

import shutil

import pytest

from tests.sandbox import CHURN_ONLY, START, day, event

DAYS = "select day from counters where name = 'events.read' and value > 0 order by day"


@pytest.fixture
def app(project):
    for name, days in (("a", [0, 1]), ("b", [2, 3]), ("c", [4])):
        project.write_rows(f"events/{name}.csv", [event(n, "u") for n in days])
    project.configure(events={"source": "events"}).run(*CHURN_ONLY)
    for name in "ab":
        (project.folder / f"events/{name}.csv").unlink()
    return project


def days_with_rows(project):
    return [each for (each,) in project.sqlite(DAYS)]


def test_only_the_named_files_and_days_are_forgotten(app, monkeypatch):
    assert f"events/a.csv: 2 row(s) of {START} to {day(1)}" in app.succeed("status")
    outcome = app.command("run", *CHURN_ONLY, "--drop-missing", "--from", day(4), "--to", day(4))
    assert (outcome.status, "Forgetting" in outcome.err) == (0, False)
    assert len(days_with_rows(app)) == 5

    assert "events/a.csv, events/b.csv" in app.fail("run", "--drop-missing", "c.csv", status=2)
    app.run(*CHURN_ONLY, "--drop-missing", "events/b.csv", "--from", day(1), "--to", day(2))
    assert days_with_rows(app) == [str(day(n)) for n in (0, 1, 3, 4)]
    monkeypatch.chdir(app.folder / "events")
    app.run(*CHURN_ONLY, "--drop-missing", "a.csv")
    assert days_with_rows(app) == [str(day(n)) for n in (3, 4)]

    app.write_rows("events/b.csv", [event(n, "u") for n in (2, 3)])
    app.run(*CHURN_ONLY)
    assert days_with_rows(app) == [str(day(n)) for n in (2, 3, 4)]


def test_with_forget_the_folder_is_the_whole_truth_unless_it_is_gone(app):
    app.run(*CHURN_ONLY)
    app.configure(events={"removed": "forget"}).run(*CHURN_ONLY)
    assert days_with_rows(app) == [str(day(4))]

    shutil.rmtree(app.folder / "events")
    for options in ([], [], ["--drop-missing"]):
        assert "folder is gone" in app.fail("run", *CHURN_ONLY, *options)
    assert days_with_rows(app) == [str(day(4))]
