"""`top_products`: each day's sales, summed by product and ranked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from spark_jobs.columns import (
    PRODUCT_ID,
    RANK,
    TEXT,
    Column,
    Table,
    day_column,
    dimension_columns,
)
from spark_jobs.kernels.breakdowns import ALL
from spark_jobs.order_sums import AMOUNT, QUANTITY, sums
from spark_jobs.ranking import Ties, top_n

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

TOP_PRODUCTS = Table(
    "top_products",
    "Each day's top products, in each category and overall.",
    (
        day_column("The day of the sales."),
        *dimension_columns("category", rolled_up=True),
        RANK,
        PRODUCT_ID,
        Column("product_name", TEXT, "The product's name; of several, the first in sort order."),
        QUANTITY,
        AMOUNT,
    ),
    key=("day", "category", "rank", "product_id"),
)

_MOST_WINNERS_TO_BROADCAST = 20


def rank_products(
    sales: DataFrame, by: str, n: int, ties: Ties, within: Sequence[str] = ("day",)
) -> DataFrame:
    """The one rule for days and for longer periods. `sales` are sums by product."""
    from pyspark.sql import functions as F

    groups = ["category", *within]
    its_own_and_all = F.explode(F.array("category", F.lit(ALL)))
    rows = sales.where(F.col(by).isNotNull()).withColumn("category", its_own_and_all)
    totals = rows.groupBy("product_id", *groups).agg(F.sum(by).alias(by))
    winners = top_n(totals, groups, [by], n, ties).drop(by)
    # The least of several names takes a sort, so it is found for the winners alone.
    winners = F.broadcast(winners) if n <= _MOST_WINNERS_TO_BROADCAST else winners
    return (
        rows.join(winners, on=["product_id", *groups], how="inner")
        .groupBy("product_id", *groups, "rank")
        .agg(F.min("product_name").alias("product_name"), *sums())
        .select(*within, *TOP_PRODUCTS.exported[1:])
    )
