"""A dimension, a counter or a cohort can be added at any time, and never costs history."""

import pytest

from spark_jobs.errors import InputError
from tests.sandbox import START, columns, day, event

BUYERS = {"start": "event = 'sign_up'", "return": "event = 'buy'", "period": "day", "periods": 1}


def visits(*days):
    return [
        event(n, user, event=name, plan=plan)
        for n in days
        for user, name, plan in [
            *(("a", "open", "pro"), ("a", "open", "free"), ("b", "open", "free")),
            *((f"new {n}", "sign_up", "pro"), (f"new {n - 1}", "buy", "pro")),
        ]
    ]


@pytest.fixture
def app(project):
    events = {"source": "events", "start_events": ["open"]}
    return project.configure(events=events, churn={"windows": [1]})


def test_rows_that_are_gone_do_without_and_the_run_says_which(app):
    old = app.write_rows("events/old.csv", visits(0, 1))
    app.write_rows("events/new.csv", visits(2, 3))
    app.configure(counters={"events": {"buys": "event = 'buy'"}}).run()
    history = app.export("churn")

    old.rename(archived := app.folder / "old.csv")
    counters = {"buys": "event = 'buy'", "sign_ups": "event = 'sign_up'"}
    cohorts = {"buyers": BUYERS, "back": {"return": "event = 'buy'", "period": "day", "periods": 2}}
    app.configure(events={"dimensions": ["plan"]}, counters={"events": counters}, cohorts=cohorts)
    said = app.run()
    assert f"rows of {START} to {day(1)} cannot be read again for the dimension plan" in said
    assert "the counter sign_ups, cohorts.buyers.start" in said
    assert "cannot be read again" in app.succeed("status")
    assert [row for row in app.export("churn") if row["breakdown"] != "plan"] == history
    plans = app.export("churn", breakdown="plan", platform="(all)")
    assert columns(plans, "day", "segment", "cohort_users") == [
        *((str(day(n)), segment, "2") for n in (1, 2) for segment in ("(all)", "(unknown)")),
        *((str(day(3)), *each) for each in (("(all)", "2"), ("free", "2"), ("pro", "1"))),
    ]
    for name, values in {"buys": [1, 1, 1, 1], "sign_ups": [None, None, 1, 1]}.items():
        sql = f"select value from counters where name = 'events.{name}' order by day"
        assert app.sqlite(sql) == [(each,) for each in values]
    figures = ("cohort_users", "retained_users", "retained_later_users", "complete")
    assert columns(app.export("cohorts", name="buyers", periods_since=1), *figures) == [
        *[("", "", "", "false")] * 2,
        ("1", "1", "1", "true"),
    ]
    assert columns(app.export("cohorts", name="back"), *figures) == [
        *[("2", "", "", "false")] * 2,
        ("2", "0", "0", "true"),
    ]

    archived.rename(old)
    assert "cannot be read again" not in app.run()
    assert set(columns(app.export("cohorts", name="buyers"), "cohort_users")) == {("1",)}
    assert not app.export("churn", segment="(unknown)")


def test_what_is_removed_comes_back_and_a_new_meaning_needs_a_new_name(app):
    app.write_rows("events/old.csv", visits(0))
    added = {"events": {"dimensions": ["plan"]}, "counters": {"events": {"n": "plan = 'pro'"}}}
    app.configure(**added).run("--only", "churn")
    with_plans = app.tables(["daily_activity", "counters"])
    (app.folder / "events/old.csv").unlink()

    app.configure(events={"dimensions": None}, counters=None).run("--only", "churn")
    assert columns(app.export("daily_activity"), "user_id") == [("a",), ("b",)]
    assert "events.n" not in app.counters(START)
    app.configure(**added).run("--only", "churn")
    assert app.tables(["daily_activity", "counters"]) == with_plans

    app.configure(events={"labels": {"plan": {"pro": "paid"}}})
    with pytest.raises(InputError, match=r"The dimension plan has changed.*Give it a new name"):
        app.take_in("events")


def test_a_cohort_rebuilds_nothing_else_and_reads_each_file_once(app):
    app.write_rows("events/a.csv", visits(0, 1))
    app.run()
    before = {table: app.stored_files(table) for table in ("churn", "retention")}
    outcome = app.configure(cohorts={"x": BUYERS, "y": BUYERS | {"by": ["channel"]}}).command("run")
    assert outcome.err.count("Reading 1 events file(s)") == 1
    assert not any(app.rebuilt_since(table, days) for table, days in before.items())
    assert "Reading" not in app.configure(cohorts={"y": None}).command("run").err
    assert set(columns(app.export("cohorts"), "name")) == {("x",)}


def test_a_dimension_that_no_file_has_is_a_mistake_unless_all_are_gone(app):
    file = app.write_rows("events/a.csv", visits(0))
    app.take_in("events")
    with pytest.raises(InputError, match=r"(?s)events.dimensions: .*Is it 'plan'"):
        app.configure(events={"dimensions": ["plna"]}).take_in("events")
    file.unlink()
    assert app.take_in("events").lacks(START, "dimension plna")


@pytest.mark.parametrize(
    "rewrite",
    [lambda rows: [rows[0] | {"plan": "team"}, *rows[1:]], lambda rows: rows[:-1]],
    ids=["a start with another plan", "an event of a cohort"],
)
def test_losing_what_an_addition_stored_is_a_question(app, rewrite):
    app.write_rows("events/a.csv", visits(0))
    app.configure(events={"dimensions": ["plan"]}, cohorts={"buyers": BUYERS}).take_in("events")
    app.write_rows("events/a.csv", rewrite(visits(0)))
    with pytest.raises(InputError, match="was rewritten, and 1 stored row"):
        app.take_in("events")
    ledger = app.take_in("events", rewritten="keep")
    assert ledger.counters(START)["events.read"] == len(rewrite(visits(0))) + 1


def test_a_file_may_grow_as_additions_come_and_go(app):
    app.write_rows("events/a.csv", visits(0))
    app.configure(counters={"events": {"n": "true"}}, cohorts={"buyers": BUYERS}).take_in("events")
    app.write_rows("events/a.csv", visits(0, 1))
    app.configure(events={"dimensions": ["plan"]}, counters=None, cohorts=None)
    assert app.take_in("events").counters(START)["events.read"] == 5
