"""Churn, from files to the exported table."""

import csv
from datetime import date
from random import Random

import pytest

from tests.generated import random_events
from tests.oracles import ALL, CHURN_COLUMNS, Users
from tests.sandbox import START, Sandbox, columns, day, event

COUNTS = ("cohort_users", "retained_users", "retained_in_cell_users", "churned_users")
TOTAL = {"breakdown": "channel", "platform": ALL, "channel": ALL}

# Each case is an app of its own, so that one run serves them all.
CASES = {
    "repeats": [event(0, "u1"), event(0, "u1"), event(0, "u2"), event(7, "u1"), event(7, "u1")],
    "roll-up": [
        *(event(0, "u1", version="v1"), event(0, "u1", version="v2")),
        *(event(0, "u2", version="v1"), event(7, "u3")),
    ],
    "upgrade": [event(0, "u1", version="v1"), event(7, "u1", version="v2")],
    "loss": [event(0, "u1", channel="A"), event(7, "u2", channel="B")],
    "lost feed": [event(0, "u1"), event(8, "u1")],
    "spelt out": [event(0, "NULL"), event(7, "NULL"), event(0, "u1"), event(7, "u2")],
    "cities": [
        event(0, "u1", country="US", province="Illinois", city="Springfield"),
        event(0, "u2", country="US", province="Ohio", city="Springfield"),
        event(7, "u1"),
    ],
    "exact ids": [event(0, "007", country="NA"), event(7, "7", country="NA")],
}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    project = Sandbox(tmp_path_factory.mktemp("cases") / "project")
    rows = [row | {"app": app} for app, events in CASES.items() for row in events]
    project.write_rows("events.csv", rows)
    project.configure(events={"source": "events.csv"}).run("--only", "churn")
    return project


def counts(project, **cell):
    return [tuple(map(int, row)) for row in columns(project.export("churn", **cell), *COUNTS)]


def test_repeated_events_count_once(cases):
    assert counts(cases, app="repeats", **TOTAL) == [(2, 1, 1, 1)]


def test_a_roll_up_is_not_a_sum(cases):
    rows = cases.export("churn", app="roll-up", breakdown="version", platform=ALL)
    assert columns(rows, "version", "cohort_users") == [(ALL, "2"), ("v1", "2"), ("v2", "1")]


def test_an_upgrade_is_not_churn(cases):
    assert counts(cases, app="upgrade", version="v1", platform=ALL) == [(1, 1, 0, 0)]


def test_total_loss_has_a_row(cases):
    rows = cases.export("churn", app="loss", channel="A", platform=ALL)
    assert columns(rows, "retention_rate", "churn_rate") == [("0.0", "1.0")]


def test_an_app_whose_feed_is_lost_has_no_rows(cases):
    assert cases.export("churn", app="lost feed") == []
    line = next(each for each in cases.succeed("status").splitlines() if str(day(7)) in each)
    assert "gap" in line and "lost feed" in line


def test_a_null_spelt_out_is_anonymous(cases):
    assert counts(cases, app="spelt out", **TOTAL) == [(1, 0, 0, 1)]
    assert cases.counters(day(7))["events.anonymous"] == 1


def test_one_city_name_in_two_provinces_is_two_cells(cases):
    rows = cases.export("churn", app="cities", city="Springfield", platform=ALL, isp=ALL)
    assert columns(rows, "province", "retained_users") == [("Illinois", "1"), ("Ohio", "0")]


def test_ids_and_values_are_text(cases):
    cell = {"country": "NA", "province": ALL, "platform": ALL, "isp": ALL}
    assert counts(cases, app="exact ids", **cell) == [(1, 0, 0, 1)]


def test_a_day_is_a_day_in_the_time_zone(project):
    project.write("e.csv", "time,user_id\n2026-03-01T16:30Z,u\n2026-03-09T15:30Z,u\n")
    project.configure(timezone="Asia/Shanghai", events={"source": "e.csv"}).run("--only", "churn")
    rows = project.export("churn", **TOTAL)
    assert columns(rows, "cohort_day", "window_days", "retained_users") == [
        ("2026-03-02", "7", "1")
    ]


def test_a_missing_day_is_a_gap_until_late_events_mend_just_the_days_they_touch(project):
    project.write_rows("events/a.csv", [event(n, "u1") for n in range(21) if n != 7])
    project.configure(events={"source": "events/"}).run("--only", "churn")
    assert project.export("churn", day=day(7)) == []
    assert f"{day(7)}  gap" in project.succeed("status")
    before = {table: project.stored_files(table) for table in ("daily_activity", "churn")}

    project.write_rows("events/late.csv", [event(7, "u1")])
    project.run("--only", "churn")

    assert project.rebuilt_since("daily_activity", before["daily_activity"]) == {day(7)}
    assert project.rebuilt_since("churn", before["churn"]) == {day(7), day(14)}
    assert counts(project, day=day(7), **TOTAL) == [(1, 1, 1, 0)]
    assert counts(project, day=day(14), cohort_day=day(7), **TOTAL) == [(1, 1, 1, 0)]
    mended = f"select count(*) from churn_totals where '{day(7)}' in (day, cohort_day)"
    assert project.sqlite(mended) == [(2,)]


def test_one_day_builds_only_the_earlier_days_that_it_needs(project):
    project.write_rows("events.csv", [event(n, "u1") for n in range(20)])
    project.configure(events={"source": "events.csv"})
    project.run("--only", "churn", "--from", day(15), "--to", day(15))
    assert project.stored_files("daily_activity").keys() == {day(1), day(8), day(15)}
    assert project.stored_files("churn").keys() == {day(15)}


@pytest.mark.parametrize(("seed", "rows_per_task"), [(1, None), (2, 40)])
def test_churn_agrees_with_the_oracle(project, seed, rows_per_task):
    rows, windows = random_events(Random(seed), range(12)), [1, 3, 7]
    project.write_rows("events/a.csv", rows[::2])
    project.write_rows("events/b.csv", rows[1::2])
    project.configure(events={"source": "events"}, churn={"windows": windows})
    project.configure(spark={"rows_per_task": rows_per_task}).run("--only", "churn")
    assert columns(project.export("churn"), *CHURN_COLUMNS) == Users(rows, START).churn(windows)


def game(data):
    file = data / "gamelaunch" / "events.csv"
    mapping = {"time": "eventDate", "user_id": "userid"}
    return date(2016, 4, 27), file, [file], mapping


def shop(data):
    folder = data / "online_retail"
    mapping = {"time": "InvoiceDate", "user_id": "CustomerID", "country": "Country"}
    return date(2010, 12, 1), folder, sorted(folder.glob("*.csv")), mapping


@pytest.mark.parametrize("dataset", [game, pytest.param(shop, marks=pytest.mark.slow)])
def test_real_data_agrees_with_the_oracle_in_the_export_and_in_mysql(
    project, real_data, mysql, dataset
):
    start, source, files, mapping = dataset(real_data)
    rows = [
        {field: row[column] for field, column in mapping.items()}
        for file in files
        for row in csv.DictReader(file.read_text().splitlines())
    ]
    database = mysql.database()
    project.configure(start=start, events={"source": str(source), "columns": mapping})
    project.configure(warehouse={"url": mysql.url(database)}).run("--only", "churn")

    expected = Users(rows, start).churn([7, 14, 30])
    assert sorted(columns(project.export("churn"), *CHURN_COLUMNS)) == expected
    published = mysql.query(database, f"select {', '.join(CHURN_COLUMNS)} from churn")
    assert sorted(tuple(map(str, row)) for row in published) == expected
    if dataset is game:
        first = counts(project, cohort_day=start, **TOTAL)
        assert [each[:2] for each in first] == [(96, 33), (96, 25), (96, 16)]
