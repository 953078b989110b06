"""The warehouse, on SQLite and on a real MySQL."""

from decimal import Decimal

import polars as pl
import pytest
from alembic.script import ScriptDirectory

from resources.warehouse.migrate import MIGRATIONS
from resources.warehouse.schema import REVISION
from resources.warehouse.warehouse import RowsDiffer
from spark_jobs.errors import EbblineError, InputError
from spark_jobs.kernels.breakdowns import ALL
from tests.resources.warehouse_rig import AWKWARD, DAY, NEXT, churn, copies, server, target

__all__ = ["server", "target"]


def test_text_stays_exactly_as_it_is(target):
    target.publish(DAY, AWKWARD[:4])
    target.publish(NEXT, AWKWARD)
    assert sorted(target.sql(f"select channel from churn where day = '{NEXT}'")) == sorted(
        zip(AWKWARD)
    )
    assert target.sql("select count(*) from dim_channel") == [(len(AWKWARD),)]
    assert target.sql("select count(*) from churn where channel = 'store'") == [(2,)]


def test_churn_totals_has_the_counts_and_exact_rates(target):
    target.publish(DAY, [ALL, "a"])
    rows = target.sql("select * from churn_totals")
    assert [(str(r[0]), str(r[1]), *r[2:]) for r in rows] == [
        (str(DAY), "2026-03-01", 7, "app", 3, 1, 0, 2, 1 / 3, 2 / 3)
    ]


def test_a_reader_sees_the_old_day_until_the_new_one_is_whole(target):
    target.publish(DAY, ["old"])
    seen = []

    def frames(fail):
        yield churn(DAY, ["new 1"])
        seen.append(target.sql("select channel from churn"))
        if fail:
            raise KeyboardInterrupt
        yield churn(DAY, ["new 2"])

    with pytest.raises(KeyboardInterrupt), target.open().publishing("churn") as publisher:
        publisher.replace(DAY, "b", frames(fail=True))
    assert target.open().published() == {"churn": {DAY: "a"}}
    with target.open().publishing("churn") as publisher:
        publisher.replace(DAY, "b", frames(fail=False))
    assert seen == [[("old",)]] * 2
    assert sorted(target.sql("select channel from churn")) == [("new 1",), ("new 2",)]
    assert target.open().published() == {"churn": {DAY: "b"}}


def test_a_day_whose_rows_differ_is_rolled_back_with_its_new_dimensions(target):
    with target.open().publishing("churn") as publisher:
        with pytest.raises(RowsDiffer):
            publisher.replace(DAY, "a", [churn(NEXT, ["x"])])
        publisher.replace(NEXT, "a", [churn(NEXT, ["x"])])
    assert target.sql("select channel from churn") == [("x",)]


def test_decimals_and_nulls(target):
    row = {"day": DAY, "category": "c", "rank": 1, "product_id": None, "product_name": "n" * 2000}
    rows = pl.DataFrame([row | {"quantity": Decimal("0.5"), "amount": Decimal("-1234567.8901")}])
    target.replace("top_products", DAY, rows.cast({"product_id": pl.String}))
    [(product, amount)] = target.sql("select product_id, amount from top_products")
    assert (product, Decimal(str(amount))) == (None, Decimal("-1234567.8901"))


def test_a_table_that_is_not_ours_is_never_touched(target):
    target.sql("create table dim_date (theirs int)")
    target.sql("insert into dim_date values (1)")
    for _ in range(2):
        with pytest.raises(InputError, match=r"dim_date.*warehouse\.prefix"):
            target.publish(DAY, ["a"])
    target.publish(DAY, ["a"], prefix="ebb_")
    assert target.sql("select * from dim_date") == [(1,)]
    assert target.sql("select channel from ebb_churn") == [("a",)]


def test_an_interrupted_creation_is_finished(target):
    target.publish(DAY, ["a"])
    for statement in (
        "delete from ebbline_version",
        "drop view churn_totals",
        "drop table retention",
    ):
        target.sql(statement)
    target.publish(DAY, [ALL])
    assert target.sql("select count(*) from churn_totals") == [(1,)]
    assert target.sql("select count(*) from retention") == [(0,)]


def test_a_newer_schema_is_refused(target):
    target.publish(DAY, ["a"])
    target.sql("update ebbline_version set version_num = '999'")
    with pytest.raises(InputError, match="Upgrade ebbline"):
        target.publish(DAY, ["b"])


def test_the_schema_is_that_of_the_latest_migration():
    assert ScriptDirectory(str(MIGRATIONS)).get_heads() == [REVISION]


def test_every_table_has_a_primary_key(target):
    target.publish(DAY, ["a"])
    keys = {name: key for name, (_, _, key, *_) in target.shape().items()}
    assert all(keys.values())
    assert (keys["engagement"], keys["counters"]) == (["day", "app"], ["row_id"])


def test_row_ids_follow_from_the_rows_alone(target):
    target.fill()
    first = target.dump()
    for copy, days in reversed(copies().items()):
        with target.open().publishing(copy) as publisher:
            for day, rows in reversed(days.items()):
                frames = rows.reverse().iter_slices(2)
                publisher.replace(day, f"{copy} {day}", frames, undated=day == DAY)
    assert target.dump() == first
    assert target.sql("select name, row_id from counters where value = 0 order by row_id") == [
        ("events.read", 1),
        ("orders.read", 5000000001),
    ]
    assert target.sql("select min(row_id) from retention") == [(20260308_0000000001,)]


def test_the_first_line_of_an_error_quotes_no_row(target):
    rows = copies()["engagement"][DAY].with_columns(app=pl.lit("ann@example.com"))
    with pytest.raises(EbblineError) as raised:
        target.replace("engagement", DAY, rows)
    first, _, rest = str(raised.value).partition("\n")
    assert "ann@" not in first
    assert ("ann@" in rest) == bool(target.server)
