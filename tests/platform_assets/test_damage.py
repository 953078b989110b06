"""Something else has been at the lake or the warehouse."""

import shutil

import pytest

from tests.sandbox import CHURN_ONLY, START, Sandbox, event

TOTALS = "select cohort_users, retained_users from churn_totals"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Sandbox(tmp_path_factory.mktemp("built") / "project")
    archived = project.write_rows("events/a.csv", [event(0, "u1"), event(0, "u2")])
    project.write_rows("events/b.csv", [event(7, "u1")])
    project.configure(events={"source": "events"}).run(*CHURN_ONLY)
    archived.unlink()
    return project


@pytest.fixture
def app(built, project):
    shutil.copytree(built.folder, project.folder, dirs_exist_ok=True)
    project.written, project.lake = built.written, project.folder / ".ebbline" / "lake"
    return project


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    "damage",
    [
        lambda events: (events / "ledger.json").unlink(),
        lambda events: (events / "ledger.json").write_bytes(b""),
        shutil.rmtree,
    ],
    ids=["lost", "empty", "lost with its fragments"],
)
def test_without_its_ledger_nothing_is_deleted(app, damage):
    damage(app.lake / "sources" / "events")
    before = files_in(app.lake)
    for command in (["run"], ["run", "--force", "--drop-missing"], ["export", "churn"]):
        error = app.fail(*command)
        assert "ledger.json" in error and "backup" in error
    assert files_in(app.lake) == before
    assert app.sqlite(TOTALS) == [(2, 1)]


@pytest.mark.parametrize("table", ["daily_activity", "churn"])
def test_a_day_with_an_empty_file_is_built_again(app, table):
    before = app.tables(["churn", "daily_activity", "counters"])
    for file in (app.lake / table).glob("day=*/*.parquet"):
        file.write_bytes(b"")
    assert "is damaged" in app.fail("export", table)
    assert f"{START}  stale" in app.succeed("status")
    app.run(*CHURN_ONLY)
    assert app.tables(before) == before


def test_an_empty_fragment_or_log_is_named_with_its_cure(app):
    last_day = max(app.opened().lake.ledger("events").by_day.items())[1]
    (app.lake / next(iter(last_day.values())).parts[0].path).write_bytes(b"")
    max((app.lake / "daily_activity" / "_delta_log").glob("*.json")).write_bytes(b"{")
    assert "delete it: the next run builds the table again" in app.fail("run", *CHURN_ONLY)

    shutil.rmtree(app.lake / "daily_activity")
    assert "is damaged. Restore it from a backup, or rebuild with" in app.fail("run", *CHURN_ONLY)
    app.run(*CHURN_ONLY, "--force")
    assert app.sqlite(TOTALS) == [(2, 1)]


def test_a_dropped_warehouse_table_is_filled_again(app):
    app.sqlite("drop table fact_churn")
    assert "Nothing to do" not in app.run(*CHURN_ONLY)
    app.sqlite("drop view churn_totals")
    app.run(*CHURN_ONLY)
    assert app.sqlite(TOTALS) == [(2, 1)]


def test_a_second_project_is_refused_and_a_rebuilt_lake_can_take_over(app, tmp_path):
    other = Sandbox(tmp_path / "other")
    other.write_rows("e.csv", [event(10, "u1"), event(17, "u1")])
    url = f"sqlite:///{app.folder}/.ebbline/warehouse.db"
    other.configure(events={"source": "e.csv"}, warehouse={"url": url})
    assert "--take-over" in other.fail("run", *CHURN_ONLY)
    assert app.sqlite(TOTALS) == [(2, 1)]

    other.run(*CHURN_ONLY, "--take-over")
    assert app.sqlite(TOTALS) == [(1, 1)]
    assert "--take-over" in app.fail("run", *CHURN_ONLY)
