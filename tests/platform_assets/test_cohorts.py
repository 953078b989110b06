"""Own dimensions, cohorts of events and `users`, from files to the exported tables."""

import csv
from datetime import date, timedelta
from random import Random

import pytest

from tests import period_oracles as oracles
from tests.generated import random_events
from tests.oracles import ALL, CHURN_COLUMNS, Users
from tests.sandbox import START, TABLES, columns, day, event

# Names that the code has uses of its own for.
SIXTEEN = ["plan", "segment", "breakdown", "user", "end", "key", "amount", "quantity", "order_id"]
SIXTEEN += ["counter", "cohort_users", "rest", "hash", "Arm", "套餐", "row"]
CONDITIONS = {
    "event = 'sign_up'": lambda row: row["event"] == "sign_up",
    "event = 'buy' and price > 5": lambda row: row["event"] == "buy" and row["price"] > 5,
    None: lambda row: row["event"] == "open",
}
SIGN_UP, BUY, _ = CONDITIONS
COHORTS = {
    f"{period}-{first_time}-{n}": {"period": period, "periods": periods, "first_time": first_time}
    | more
    for period, periods in (("day", 4), ("week", 3), ("month", 1))
    for first_time in (True, False)
    for n, more in enumerate(
        [{"by": ["plan"]}, {"start": SIGN_UP, "return": BUY, "by": ["channel", "plan"]}]
    )
} | {"back": {"return": BUY, "periods": 0}}


def exported(project, table, *options):
    return sorted(columns(project.export(table, *options), *TABLES[table].exported))


def expected_cohorts(rows, start, closed):
    opens = Users([row for row in rows if row["event"] == "open"], start, closed)
    last = max(map(oracles.day_of, rows))
    found = []
    for name, cohort in COHORTS.items():
        shape = {key: value for key, value in cohort.items() if key not in ("start", "return")}
        starts, returns = (
            [row for row in rows if CONDITIONS[sql](row) and oracles.day_of(row) >= start]
            for sql in (cohort.get("start"), cohort.get("return", cohort.get("start")))
        )
        found += oracles.cohorts(
            name, starts, returns, lambda app, on: opens.is_known(app, on, on), last, **shape
        )
    return sorted(found)


@pytest.mark.parametrize(
    ("seed", "own", "gaps", "rows_per_task"),
    [
        (1, ["plan"], "unknown", None),
        pytest.param(2, SIXTEEN, "closed", 60, marks=pytest.mark.slow),
        pytest.param(3, SIXTEEN, "unknown", 200, marks=pytest.mark.slow),
        pytest.param(4, ["plan"], "closed", 30, marks=pytest.mark.slow),
    ],
)
def test_they_agree_with_the_oracles_after_late_files(project, seed, own, gaps, rows_per_task):
    random, start = Random(seed), date(2025, 12, 17)
    first = (start - START).days
    days = [n for n in range(first - 1, first + 26) if n != first + 9]
    rows = [
        row
        | {"event": random.choice(["open"] * 6 + ["buy", "buy", "sign_up"])}
        | {"price": random.randrange(12)}
        for row in random_events(random, days, users=16, own=own)
    ]
    is_late = {str(day(first + n)) for n in (1, 12, 24, 25)}.__contains__
    late = [
        row
        for row in rows
        if row["time"] == str(day(days[-1])) or (is_late(row["time"]) and random.random() < 0.8)
    ]
    project.write_rows("events/a.csv", [row for row in rows if row not in late])
    events = {"source": "events", "start_events": ["open"], "dimensions": own, "gaps": gaps}
    project.configure(start=start, events=events, churn={"windows": [2]}, cohorts=COHORTS)
    project.configure(spark={"rows_per_task": rows_per_task}).run()
    project.write_rows("events/late.csv", late)
    project.run()

    expected = expected_cohorts(rows, start, gaps == "closed")
    assert exported(project, "cohorts") == expected
    assert {row[-1] for row in expected} == {"true", "false"}
    published = project.sqlite("select name, cohort_start, retained_later_users from cohorts")
    assert sorted(published) == sorted((row[0], row[1], int(row[8])) for row in expected)
    for chosen in ("2025-12-15", "2025-12-17", "2026-01-01"):
        of_day = [row for row in expected if row[1] == chosen]
        assert exported(project, "cohorts", "--from", chosen, "--to", chosen) == of_day != []

    opens = [row for row in rows if row["event"] == "open" and oracles.day_of(row) >= start]
    churn = sorted(columns(project.export("churn"), *CHURN_COLUMNS))
    assert churn == Users(opens, start, own=own).churn([2])
    assert exported(project, "users") == oracles.users(opens, day(days[-1]))
    earlier = oracles.users(opens, as_of := start + timedelta(12))
    away = [row for row in earlier if int(row[-1]) >= 3]
    assert exported(project, "users", "--to", as_of, "--away", 3) == away
    assert 0 < len(away) < len(earlier)
    assert "Nothing to do" in project.run()


@pytest.mark.slow
def test_daily_cohorts_equal_the_games_published_table(project, real_data):
    folder, mapping = real_data / "gamelaunch", {"time": "eventDate", "user_id": "userid"}
    events = {"source": str(folder / "events.csv"), "columns": mapping}
    cohorts = {"new": {"period": "day", "periods": 30}}
    project.configure(start=date(2016, 4, 27), events=events, cohorts=cohorts)
    project.run("--only", "insights")
    published = set(map(tuple, csv.reader((folder / "published.csv").read_text().splitlines()[1:])))
    assert len(published) == 110
    rows = project.export("cohorts")
    assert published <= set(columns(rows, "cohort_start", "periods_since", "retained_users"))
    rows = project.export("retention", cohort="new", platform=ALL, channel=ALL)
    assert published <= set(columns(rows, "cohort_day", "days_since", "retained_users"))


def test_a_cohort_is_as_of_the_last_built_day_and_is_built_only_while_it_goes_on(project):
    monday = 1
    rows = [event(n, user) for n in range(30) for user in ("stays", f"week {(n - monday) // 7}")]
    project.write_rows("events/a.csv", rows[:-2])
    project.configure(events={"source": "events"}, cohorts={"w": {"periods": 1}})
    project.run("--only", "insights", "--to", day(9))
    assert max(project.stored_files("daily_activity")) == day(9)
    assert columns(project.export("cohorts", cohort_start=day(1)), "periods_since", "complete") == [
        ("0", "true"),
        ("1", "false"),
    ]
    project.run("--only", "insights")
    before = project.stored_files("cohorts")
    project.write_rows("events/b.csv", rows[-2:])
    project.run("--only", "insights")
    assert project.rebuilt_since("cohorts", before) == {day(22), day(29)}
    assert project.sqlite("select max(cohort_start) from cohorts") == [(str(day(29)),)]


def test_a_thin_day_is_a_gap_to_a_cohort_but_its_users_were_not_away(project):
    rows = [event(n, f"u{user}") for n in range(5) for user in range(1 if n == 3 else 60)]
    project.write_rows("events/a.csv", [*rows, event(3, "once")])
    project.configure(events={"source": "events"}, cohorts={"d": {"period": "day"}})
    project.run("--only", "insights")
    assert columns(project.export("cohorts"), "retained_users", "complete") == [
        *[("60", "true")] * 3,
        ("0", "false"),
        ("60", "true"),
    ]
    outcome = project.command("export", "users", "--away", 1)
    assert outcome.out.splitlines()[1:] == [f"(unknown),once,{day(3)},{day(3)},1,1"]
    assert f"Events are missing on {day(3)}" in outcome.err


def test_only_the_chosen_breakdowns_are_built_and_what_changed_names_a_segment(project):
    def is_there(n, user):
        return n < 11 or user % 2 or user < 40

    rows = [
        event(n, user, plan=["pro", "free"][user % 2])
        for n in range(12)
        for user in range(400)
        if is_there(n, user)
    ]
    project.write_rows("events/a.csv", rows)
    events, churn = (
        {"source": "events", "dimensions": ["plan"]},
        {"windows": [1], "breakdowns": ["plan"]},
    )
    outcome = project.configure(events=events, churn=churn).command("run", "--only", "churn")
    assert "plan pro of (unknown) lost 180 more users than usual" in outcome.err
    assert set(columns(project.export("churn"), "breakdown")) == {("plan",)}
    totals = f"select cohort_users, retained_users from churn_totals where day = '{day(11)}'"
    assert project.sqlite(totals) == [(400, 220)]
    project.succeed("report", "--output", project.folder / "report.html")
    assert '"cell":"pro"' in (project.folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"events": {"dimensions": [f"d{n}" for n in range(17)]}}, "over the limit of 16"),
        ({"events": {"dimensions": ["Channel"]}}, "'Channel' is taken"),
        ({"events": {"dimensions": ["plan tier"]}}, "map it under [events.columns]"),
        ({"churn": {"breakdowns": ["plan"]}}, "in events.dimensions first"),
        ({"cohorts": {"c": {"by": ["plan"]}}}, "`cohorts.c.by`: 'plan' is none of platform"),
        ({"cohorts": {"c": {"retrun": "true"}}}, "Did you mean `return`?"),
        ({"cohorts": {"c": {"start": "event ="}}}, "`cohorts.c.start`: 'event =' is not SQL"),
        ({"cohorts": {"c": {"of": "orders"}}}, "needs an [orders] section"),
        ({"cohorts": {"c": {"of": "orders", "start": "true"}}}, "has no `start`"),
        ({}, "needs a [cohorts.NAME] section"),
    ],
)
def test_wrong_settings_name_their_cure(project, settings, expected):
    project.configure(events={"source": "events"}).configure(**settings)
    assert expected in project.fail("export", "cohorts", status=2)
