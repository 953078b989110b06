from random import Random

import pytest

from tests.generated import random_events
from tests.oracles import Users, as_text
from tests.sandbox import START, TABLES, columns, day, event

INSIGHTS = ("--only", "insights")


def assert_agrees_with_oracle(project, users, windows):
    expected = {
        "retention": users.retention(max(windows)),
        "engagement": users.engagement(),
        "lapsed_users": users.lapsed_users(windows),
    }
    for table, oracle in expected.items():
        names = TABLES[table].exported
        assert sorted(columns(project.export(table), *names)) == oracle, table
        if table != "lapsed_users":
            published = project.sqlite(f"select {', '.join(names)} from {table}")
            assert as_text(published) == oracle, table


@pytest.mark.parametrize(
    ("seed", "days", "gaps", "rows_per_task"),
    [(1, 36, "unknown", None), pytest.param(2, 66, "closed", 900, marks=pytest.mark.slow)],
)
def test_insights_agree_with_the_oracle_after_late_data(project, seed, days, gaps, rows_per_task):
    random, windows = Random(seed), [2, 5]
    rows = random_events(random, [n for n in range(days) if n != 4], users=30)
    # The second app starts late: its days before that are not gaps.
    rows = [row for row in rows if row["app"] == "one" or row["time"] > "2026-03-03"]
    late = [
        row for row in rows if row["time"] in ("2026-03-02", "2026-03-11") and random.random() < 0.8
    ]
    project.write_rows("events/a.csv", [row for row in rows if row not in late])
    project.configure(events={"source": "events", "gaps": gaps}, churn={"windows": windows})
    project.configure(spark={"rows_per_task": rows_per_task}).run("--only", "insights")
    project.write_rows("events/late.csv", late)
    project.run("--only", "insights")

    assert_agrees_with_oracle(project, Users(rows, START, closed=gaps == "closed"), windows)
    one_cohort = project.export("retention", "--from", "2026-03-10", "--to", "2026-03-10")
    assert one_cohort == project.export("retention", cohort_day="2026-03-10") != []


def test_a_late_event_outdates_later_days_only_if_it_changes_a_first_day(project):
    rows = [event(0, "old"), *(event(n, "daily") for n in range(36)), event(34, "recent")]
    project.write_rows("events/a.csv", rows)
    project.configure(events={"source": "events", "rewritten": "replace"}, churn={"windows": [2]})
    project.run(*INSIGHTS)

    def rebuilt_for(*late):
        before = {name: project.stored_files(name) for name in ("first_seen", "engagement")}
        project.write_rows("events/late.csv", late)
        project.run(*INSIGHTS)
        assert_agrees_with_oracle(project, Users([*rows, *late], START), [2])
        return [project.rebuilt_since(name, files) for name, files in before.items()]

    def days(first, last):
        return set(map(day, range(first, last + 1)))

    assert rebuilt_for(event(2, "old")) == [set(), days(2, 31)]
    assert rebuilt_for(event(2, "old"), event(3, "recent")) == [days(3, 35), days(2, 35)]
    assert rebuilt_for(event(2, "old")) == [days(3, 35), days(2, 35)]
