"""Files that arrive, change and vanish, and settings that change under them."""

import gzip

import pytest

from resources.spark.session import Spark
from tests.sandbox import CHURN_ONLY, START, columns, day, event


@pytest.fixture
def app(project):
    project.write_rows("events/a.csv", [event(0, "u1"), event(0, "u2"), event(7, "u1")])
    return project.configure(events={"source": "events/"})


def test_copies_moves_and_gzip_add_nothing_and_start_no_spark(app, monkeypatch):
    app.run(*CHURN_ONLY)
    before, original = app.tables(["churn", "counters"]), app.folder / "events/a.csv"
    monkeypatch.setattr(Spark, "session", lambda _: pytest.fail("Spark was started"))
    assert "Nothing to do" in app.run(*CHURN_ONLY)

    app.write("events/copy.csv", original.read_bytes())
    app.write("events/old/a.csv.gz", gzip.compress(original.read_bytes()))
    original.unlink()
    assert "Nothing to do" in app.run(*CHURN_ONLY)
    assert app.tables(["churn", "counters"]) == before


def test_the_same_content_under_another_date_is_another_day(project):
    for n in (0, 7):
        project.write(f"events/{day(n)}.csv", "user_id\nu1\n")
    project.configure(events={"source": "events"}).run(*CHURN_ONLY)
    assert project.sqlite("select cohort_users, retained_users from churn_totals") == [(1, 1)]


def test_an_export_overwritten_daily_keeps_its_earlier_days(project):
    project.configure(events={"source": "export.csv", "rewritten": "keep"})
    for n in (0, 7):
        project.write_rows("export.csv", [event(n, "u1")])
        project.run(*CHURN_ONLY)
    assert project.sqlite("select day, retained_users from churn_totals") == [(str(day(7)), 1)]


def test_rows_of_a_vanished_file_stay_until_they_are_dropped(app):
    extra = app.write_rows("events/b.csv", [event(7, "u2"), event(8, "u2")])
    app.run(*CHURN_ONLY)
    extra.unlink()
    app.run(*CHURN_ONLY, "--force")
    assert app.sqlite("select retained_users from churn_totals") == [(2,)]
    assert "would forget:\n    events/b.csv: 2 row(s)" in app.succeed("status")

    error = app.configure(timezone="Asia/Shanghai").fail("run", *CHURN_ONLY)
    assert "events/b.csv" in error and "--drop-missing" in error

    outcome = app.command("run", *CHURN_ONLY, "--drop-missing")
    assert outcome.status == 0 and "events/b.csv" in outcome.err
    assert app.sqlite("select retained_users from churn_totals") == [(1,)]
    assert app.sqlite("select max(day) from counters") == [(str(day(7)),)]


def test_another_source_does_not_silently_add_to_the_old_one(app):
    app.run(*CHURN_ONLY)
    app.write_rows("other/a.csv", [event(0, "u9")])
    assert "events.source has changed" in app.configure(events={"source": "other"}).fail("run")


def test_narrowing_the_range_hides_days_and_deletes_nothing(app):
    app.run(*CHURN_ONLY)
    whole, stored = app.tables(["churn", "counters"]), app.stored_files("daily_activity")

    assert "1 row(s) lie outside" in app.configure(end=day(6)).run(*CHURN_ONLY)
    assert app.export("churn") == app.sqlite("select * from churn") == []
    assert app.sqlite("select distinct day from counters") == [(str(START),)]

    app.configure(end=None).run(*CHURN_ONLY)
    assert app.tables(["churn", "counters"]) == whole
    assert app.sqlite("select count(*) from churn_totals") == [(1,)]
    assert app.rebuilt_since("daily_activity", stored) == set()


def test_too_many_rejects_fail_at_once_and_publish_nothing_new(app):
    app.run(*CHURN_ONLY)
    before = app.tables(["churn", "counters"])
    app.write_rows("events/good.csv", [event(7, "u2")])
    app.write("events/ids.csv", f"time,user_id\n{START},2.81772E+18\nnever,u3\n{START},u4\n")
    error = app.fail("run", *CHURN_ONLY)
    assert all(
        text in error for text in ("events/ids.csv", "line 2", "spreadsheet", "max_rejected")
    )
    assert "Trying again" not in error
    assert app.tables(["churn", "counters"]) == before

    app.configure(events={"max_rejected": 0.7}).run(*CHURN_ONLY)
    assert columns(app.export("rejects"), "source", "file", "line", "text") == [
        ("events", "events/ids.csv", "2", f"{START},2.81772E+18"),
        ("events", "events/ids.csv", "3", "never,u3"),
    ]
    assert app.counters(START)["events.rejected"] == app.counters("")["events.rejected"] == 1
    assert app.sqlite("select value from counters where day is null and name = 'events.read'") == [
        (1,)
    ]
    assert "max_rejected" in app.configure(events={"max_rejected": None}).fail("run", *CHURN_ONLY)


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ({"source": "nowhere/*.csv"}, "matches no file"),
        ({"start_events": ["open"]}, "Names seen in events/a.csv: launch, view"),
        ({"columns": {"channel": "chanel"}}, "events.columns.channel: in events/a.csv"),
        ({"columns": {"user_id": "user_id", "country": "user_id"}}, "Is an id mapped to it?"),
    ],
)
def test_errors_about_a_whole_source(app, events, message):
    rows = [event(0, f"u{n}", event=("launch", "view")[n % 2]) for n in range(1100)]
    app.write_rows("events/a.csv", rows)
    assert message in app.configure(events=events).fail("run")


def test_a_failure_in_orders_does_not_stop_churn(app):
    app.write("orders.csv", "no,such,columns\n1,2,3\n")
    assert "orders.csv" in app.configure(orders={"source": "orders.csv"}).fail("run")
    assert app.sqlite("select count(*) from churn_totals") == [(1,)]


def test_missing_java_says_what_to_install(app, monkeypatch):
    Spark.stop()
    monkeypatch.setenv("JAVA_HOME", str(app.folder))
    assert "openjdk-17" in app.fail("run")
