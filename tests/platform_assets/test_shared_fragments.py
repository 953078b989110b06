"""Small files share a fragment, yet each one's rows come and go by themselves."""

import pytest

from tests.sandbox import CHURN_ONLY, START, event
from tests.traces import KEY, files_with, masked

USERS = ("first-user", "second-user", "third-user")


@pytest.fixture
def app(project):
    for user in USERS:
        project.write_rows(f"events/{user[:3]}.csv", [event(0, user), event(0, "everywhere")])
    project.configure(events={"source": "events", "removed": "forget", "rewritten": "replace"})
    assert len({part.path for part in project.take_in("events").parts(START)}) == 1
    return project


def active(project):
    project.run(*CHURN_ONLY)
    return [row["user_id"] for row in project.export("daily_activity")]


def test_rows_that_are_forgotten_or_replaced_leave_the_disk(app):
    (app.folder / "events" / "fir.csv").unlink()
    app.write_rows("events/sec.csv", [event(0, "new")])
    assert active(app) == ["everywhere", "new", "third-user"]
    assert not files_with(app, *USERS[:2])
    assert app.counters(START)["events.read"] == 3


def test_erasing_one_files_user_leaves_the_others(app):
    app.succeed("erase", "second-user")
    assert not files_with(app, "second-user")
    assert active(app) == ["everywhere", "first-user", "third-user"]


def test_masking_reaches_every_piece_and_its_marks(app, monkeypatch):
    monkeypatch.setenv("EBBLINE_PRIVACY__KEY", KEY)
    app.configure(privacy={"mask": True}, events={"rewritten": "ask"})
    assert active(app) == sorted(map(masked, [*USERS, "everywhere"]))
    assert not files_with(app, *USERS)
    app.write_rows("events/fir.csv", [event(0, user) for user in (USERS[0], "everywhere", "new")])
    assert app.take_in("events").counters(START)["events.read"] == 7
