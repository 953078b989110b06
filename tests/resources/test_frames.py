"""The lake as DataFrames: what goes in comes back, in Spark and in Polars."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from msgspec import structs

from resources.lake import batches
from resources.lake.files import FORMAT_FILE, DayStore, LakeFiles
from resources.lake.frames import read_days, table_of, write_days
from resources.lake.tables import commit_days, stored_days, stored_table
from resources.spark.failures import known_failure
from spark_jobs.columns import COUNT, Column, Table, day_column
from spark_jobs.errors import InputError
from tests.sandbox import START, day

TODAY = f"date '{START}' as day"


@pytest.fixture
def files(tmp_path):
    folder = tmp_path / "my données" / "lake"
    folder.mkdir(parents=True)
    (folder / FORMAT_FILE).touch()
    return LakeFiles(str(folder), 1000)


def stored(files, frame, days=(START,)):
    table = table_of("mine", "Mine.", frame)
    store = DayStore(files.url, files.rows_per_task, table, dict.fromkeys(days, "mark"))
    commit_days(store, write_days(frame, days, store), keep_other_days=False)
    return table, {on: each.parts for on, each in stored_days(files, table.name).items()}


@pytest.mark.parametrize(("rows_per_task", "reader"), [(1000, "MapInArrow"), (0, "FileScan")])
def test_any_type_under_any_name_comes_back(spark, files, capsys, rows_per_task, reader):
    values = {
        "version": ("3", 3),
        "first": ("'a'", "a"),
        "rest": ("1.5d", 1.5),
        "id_hash": ("'text'", "text"),
        "app": ("x'00ff'", b"\x00\xff"),
        "sum(amount)": ("cast(-1.25 as decimal(28, 4))", Decimal("-1.25")),
        "price": ("cast(-1.25 as decimal(18, 8))", Decimal("-1.25")),
        "share": ("0.5", Decimal("0.5")),
        "a.b c": ("1y", 1),
        "tags": ("array('x', null)", ["x", None]),
        "channel": ("named_struct('city', 'Oslo', 'n', 1.5)", {"city": "Oslo", "n": 1.5}),
        "at": ("timestamp '2026-03-01 10:00:00Z'", datetime(2026, 3, 1, 10, tzinfo=UTC)),
        "local": ("timestamp_ntz '2026-03-01 10:00:00'", datetime(2026, 3, 1, 10)),
        "long ago": ("date '1500-01-01'", date(1500, 1, 1)),
        "nothing": ("cast(null as decimal(18, 4))", None),
    }
    selected = ", ".join(f"{sql} as `{name}`" for name, (sql, _) in values.items())
    frame = spark.sql(f"select {TODAY}, {selected}, map('k', 1) as pairs")
    table, parts = stored(files, frame)

    assert files.read(parts[START]).drop("pairs").to_dicts() == [
        {name: value for name, (_, value) in values.items()}
    ]
    again = read_days(spark, parts, table, LakeFiles(files.url, rows_per_task))
    again.explain()
    assert reader in capsys.readouterr().out
    assert again.collect() == frame.collect()
    assert stored_table(files, "mine") == table
    assert set(table.schema.names) - set(table.key) == {"tags", "channel", "pairs"}


def test_only_the_days_being_built_are_kept_each_in_one_file(spark, files):
    frame = spark.range(0, 90, 1, 5).selectExpr("id", f"date '{START}' + int(id % 3) as day")
    table, parts = stored(files, frame, [day(0), day(2), day(5)])
    assert table.key == ("day", "id")
    assert {on: [part.rows for part in each] for on, each in parts.items()} == {
        day(0): [30],
        day(2): [30],
        day(5): [],
    }
    assert sorted(files.read(parts[day(2)])["id"]) == list(range(2, 90, 3))
    assert len(files.fs.glob(files.locate(f"mine/day={day(2)}/*"))) == 2  # With its summary.
    assert read_days(spark, {day(5): []}, table, files).collect() == []


def test_a_row_with_no_day_is_an_error(spark, files):
    with pytest.raises(Exception, match="ebbline") as raised:
        stored(files, spark.sql("select cast(null as date) as day, 1 as n"))
    assert "mine returned a row with no `day`" in str(known_failure(str(raised.value)))


@pytest.mark.parametrize("rows_per_task", [1000, 0])
@pytest.mark.parametrize("intact", [0, 8], ids=["all", "all but its end"])
def test_a_damaged_file_names_the_cure(spark, files, rows_per_task, intact):
    table, parts = stored(files, spark.sql(f"select {TODAY}, 1 as n"))
    path = files.locate(parts[START][0].path)
    whole = files.fs.cat_file(path)
    files.fs.pipe_file(path, whole[len(whole) - intact :].rjust(len(whole), b"?"))
    with pytest.raises(Exception, match="parquet") as raised:
        read_days(spark, parts, table, LakeFiles(files.url, rows_per_task)).collect()
    assert "damaged. Restore it" in str(known_failure(str(raised.value)))


def test_a_task_holds_only_so_much_before_it_writes(files, monkeypatch):
    monkeypatch.setattr(batches, "_BYTES_PER_FILE", 1000)
    table = Table("mine", "", (day_column(""), Column("n", COUNT, "")), ())
    store = DayStore(files.url, 1000, table, {START: "mark"})
    batch = pa.record_batch({"day": [START] * 50, "n": range(50)})
    assert [part.rows for _, part in batches.write_batches(store, [batch] * 5)] == [100, 100, 50]


def test_hidden_apps_are_not_read(spark, files):
    table, parts = stored(files, spark.sql(f"select {TODAY}, explode(array('a', 'b')) as app"))
    hidden = {START: [structs.replace(parts[START][0], hidden_apps=("a",))]}
    assert [row.app for row in read_days(spark, hidden, table, files).collect()] == ["b"]


def test_other_columns_replace_the_whole_table(spark, files):
    stored(files, spark.sql(f"select {TODAY}, 1 as n"), [day(0), day(1)])
    assert set(stored(files, spark.sql(f"select {TODAY}, 2 as n"))[1]) == {day(0), day(1)}
    table, parts = stored(files, spark.sql(f"select {TODAY}, localtimestamp() as n"))
    assert set(parts) == {START}
    assert stored_table(files, "mine").schema == table.schema


@pytest.mark.parametrize(
    ("selected", "expected"),
    [
        ("1 as n", "no `day` column"),
        ("'2026-03-01' as day, 1 as n", "to_date"),
        (TODAY, "only `day`"),
        (f"{TODAY}, 1 as n, 2 as N", "two columns named"),
        (f"{TODAY}, null as n", "`n` of mine is void"),
        (f"{TODAY}, array(interval 1 day) as n", "cannot store"),
    ],
)
def test_a_frame_that_is_no_table_names_the_cure(spark, selected, expected):
    with pytest.raises(InputError, match=expected):
        table_of("mine", "", spark.sql(f"select {selected}"))
