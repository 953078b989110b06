"""A large day that comes from one file is stored once, as a fragment and in `daily_activity`."""

import polars as pl
from deltalake import DeltaTable, QueryBuilder

from resources.sources.fragments import read_fragments
from spark_jobs.daily_activity import FEWEST_ROWS_TO_SHARE
from spark_jobs.ports import EVERY_ID
from tests.sandbox import CHURN_ONLY, START, day, event

USERS = FEWEST_ROWS_TO_SHARE
TOTALS = "select cohort_users, retained_users from churn_totals"


def names_of_its_file(project):
    lake = project.opened().lake
    [part] = lake.days("daily_activity")[START].parts
    return (project.folder / ".ebbline" / "lake" / part.path).stat().st_nlink


def test_the_shared_file_follows_erasing_a_lost_table_and_late_rows(project):
    users = pl.select(user_id=pl.format("u{}", pl.int_range(USERS + 1)), time=pl.lit(str(START)))
    rows = pl.concat(
        [users.with_columns(city=pl.lit("a")), users[:9].with_columns(city=pl.lit("b"))]
    )
    source = project.write("events/a.csv", rows.write_csv())
    project.write_rows("events/b.csv", [event(7, user, city="b") for user in ("u0", "u1", "u20")])
    project.configure(events={"source": "events", "min_share": 0}).run(*CHURN_ONLY)
    source.unlink()
    assert names_of_its_file(project) == 2
    assert project.sqlite(TOTALS) == [(USERS + 1, 3)]
    [in_b] = project.export("churn", city="b", platform="(all)", isp="(all)")
    assert (in_b["cohort_users"], in_b["retained_in_cell_users"]) == ("9", "2")
    table = DeltaTable(project.folder / ".ebbline" / "lake" / "daily_activity")
    query = f"select user_id from t where day = '{day(0)}' and city = 'b'"
    assert QueryBuilder().register("t", table).execute(query).read_all().num_rows == 9

    project.succeed("erase", "u20")
    assert names_of_its_file(project) == 2
    assert project.sqlite(TOTALS) == [(USERS, 2)]

    for file in (project.folder / ".ebbline" / "lake" / "daily_activity").glob("day=*/*"):
        file.unlink()
    project.write_rows("events/late.csv", [event(0, "late", city="a")])
    project.run(*CHURN_ONLY)
    assert names_of_its_file(project) == 1
    assert project.sqlite(TOTALS) == [(USERS + 1, 2)]


def test_a_day_of_a_large_and_a_small_fragment_reads_as_one(project):
    def starts(first, last):
        users = pl.format("u{}", pl.int_range(first, last))
        return pl.select(user_id=users, time=pl.lit(str(START))).write_csv()

    project.write("events/a.csv", starts(0, USERS))
    project.write("events/b.csv", starts(USERS, USERS + 5))
    ledger = project.configure(events={"source": "events"}).take_in("events")
    files = project.opened().lake.files
    assert ["first" in files.read([part]) for part in ledger.parts(START)] == [True, False]
    rows = read_fragments(ledger.parts(START), EVERY_ID, files)
    assert rows["user_id"].n_unique() == USERS + 5 and not rows.null_count().sum_horizontal().item()
