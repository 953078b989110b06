"""Values that differ in case, accents, spaces or emoji are never one value, on any server."""

import polars as pl
import pytest

from spark_jobs.kernels.breakdowns import ALL
from tests.resources.warehouse_rig import DAY, NEXT, Target, churn, copies, server, target

__all__ = ["server", "target"]

ALIKE = ["e", "E", "é", "e\u0301", " e", "e\0", "e\t", "ss", "ß", "😀", "😁", "", "😀" * 255]
WITH_SPACES = [*ALIKE, "e ", "e  ", " "]


def texts(rows):
    return sorted(each.decode() if isinstance(each, bytes) else each for (each,) in rows)


def publish_everywhere(target, day, values):
    named = pl.Series(values)
    rows = churn(day, [ALL] * len(values))
    facts = [
        rows.with_columns(app=named),
        rows.with_columns(country=named, province=named, city=named, breakdown=pl.lit("area")),
        rows.with_columns(segment=named, breakdown=pl.lit("plan"), app=pl.lit("e")),
    ]
    engagement = copies()["engagement"][day][[0] * len(values)].with_columns(app=named)
    products = copies()["top_products"][day][[0] * len(values)].with_columns(product_name=named)
    sales = copies()["sales"][day][[0] * len(values)].with_columns(segment=named, dimension=named)
    target.replace("churn", day, *facts)
    target.replace("engagement", day, engagement)
    target.replace("top_products", day, products)
    target.replace("sales", day, sales)
    target.publish_own({"app": values, "100% `name`": values}, day=day)


def require_exact_text(target):
    """Spaces come later than the rest, and later still the values are known ones."""
    for day, values in ((DAY, ALIKE), (NEXT, WITH_SPACES), (DAY, WITH_SPACES)):
        publish_everywhere(target, day, values)
        for column, rows in (
            ("app", "churn_totals where"),
            ("city", "churn where breakdown = 'area' and"),
            ("segment", "churn where breakdown = 'plan' and"),
            ("segment", "sales where"),
            ("app", "engagement where"),
            ("product_name", "top_products where"),
            ("`100% ``name```", "mine where"),
        ):
            on_the_day = f"from {rows} day = '{day}'"
            assert texts(target.sql(f"select {column} {on_the_day} group by 1")) == sorted(values)
            assert texts(target.sql(f"select {column} {on_the_day} and {column} = 'e'")) == ["e"]
        joined = f"""select app from churn_totals join engagement using (day, app)
            join mine using (day, app) where day = '{day}'"""
        assert texts(target.sql(joined)) == sorted(values)


def test_in_keys_groups_filters_joins_and_views(target):
    require_exact_text(target)


def test_a_column_with_no_space_at_an_end_stays_text_and_joins_one_that_has(target):
    target.publish(DAY, ["e", "E"])
    target.publish_own({"channel": ["e ", "E"], "note": ["a b", "c"]})
    joined = "select churn.channel, note from churn join mine on churn.channel = mine.channel"
    assert target.sql(joined) == [("E", "c")]


@pytest.mark.parametrize("prefix", ["", "p_"])
def test_a_warehouse_from_5_7_is_still_exact_on_an_upgraded_server(project, mysql, prefix, caplog):
    target = Target(project, mysql)
    target.publish(DAY, ["e"], prefix=prefix)
    for table, _ in target.sql("show full tables where table_type = 'BASE TABLE'"):
        target.sql(f"alter table {table} convert to character set utf8mb4 collate utf8mb4_bin")
    target.publish_own({"channel": ["e", "E"]}, prefix=prefix)
    joined = f"select count(*) from {prefix}churn join {prefix}mine using (channel)"
    assert target.sql(joined) == [(1,)]
    target.publish(NEXT, ["e "], prefix=prefix)
    assert target.sql(joined) == [(1,)]
    assert f"{prefix}dim_channel.channel ends in a space" in caplog.text
