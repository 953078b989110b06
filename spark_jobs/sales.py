"""`sales` and `best_sellers`: the days' and months' sums, added up over calendar periods."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from datetime import date
from typing import TYPE_CHECKING

from spark_jobs.columns import COUNT, DATE, TEXT, Column, Table, day_column
from spark_jobs.expressions import once_for_each
from spark_jobs.kernels import periods
from spark_jobs.kernels.breakdowns import ALL
from spark_jobs.kernels.periods import Period
from spark_jobs.order_sums import (
    AMOUNT,
    DIMENSION,
    ORDERS,
    QUANTITY,
    SEGMENT,
    by_product,
    sums,
)
from spark_jobs.ranking import Ties
from spark_jobs.top_products import TOP_PRODUCTS, rank_products

if TYPE_CHECKING:
    from pyspark.sql import Column as Expression
    from pyspark.sql import DataFrame

FROM_MONTHS: tuple[Period, ...] = ("month", "year")

_STORED_UNDER = day_column("`period_start`, or `start` if that is later.", internal=True)
_PERIOD_START = Column("period_start", DATE, "Its first day. Weeks begin on Monday.")
_PERIOD = ("day", "period", "period_start")
_SEGMENT = ("dimension", "segment")

SALES = Table(
    "sales",
    "Orders, customers and revenue in each day, week, month and year.",
    (
        _STORED_UNDER,
        Column("period", TEXT, "`day`, `week`, `month` or `year`."),
        *(_PERIOD_START, DIMENSION, SEGMENT, ORDERS),
        Column("customers", COUNT, "Distinct customers. Guests are not counted."),
        *(QUANTITY, AMOUNT),
    ),
    key=("period_start", "period", "dimension", "segment"),
)
BEST_SELLERS = Table(
    "best_sellers",
    "The top products of each week, month and year, in each category and overall.",
    (
        _STORED_UNDER,
        Column("period", TEXT, "`week`, `month` or `year`."),
        _PERIOD_START,
        *TOP_PRODUCTS.columns[1:],
    ),
    key=("period_start", "period", "category", "rank", "product_id"),
)


def in_periods(sums: DataFrame, kinds: Sequence[Period], start: date) -> DataFrame:
    """Each row once for each kind of period, under the day on which that is stored."""
    from pyspark.sql import functions as F

    starts: dict[str, Expression] = {
        kind: F.col("day") if kind == "day" else F.trunc("day", kind) for kind in kinds
    }
    rows = sums.select("*", once_for_each(starts, "period", "period_start"))
    return rows.withColumn("day", F.greatest("period_start", F.lit(start)))


def by_segment(order_sums: DataFrame) -> DataFrame:
    """Rows of orders and of money, for each segment and the total."""
    from pyspark.sql import functions as F

    figures = order_sums.where(F.col("grain") != "customer").groupBy("day", *_SEGMENT, "grain")
    # The categories have each line once, so their money is the total's too.
    is_in_total = (F.col("grain") == "money") & (F.col("dimension") == "category")
    its_own = F.create_map(*_SEGMENT)
    with_total = F.map_concat(its_own, F.create_map(F.lit(ALL), F.lit(ALL)))
    cells = F.explode(F.when(is_in_total, with_total).otherwise(its_own)).alias(*_SEGMENT)
    summed = figures.agg(F.sum("orders").alias("orders"), *sums())
    return summed.select("day", cells, "orders", "quantity", "amount")


def period_figures(
    order_sums: DataFrame, own: Period, longer: Period, start: date, *, has_customers: bool
) -> DataFrame:
    """Rows that add up to the sales of the sums' own periods, and of longer ones."""
    from pyspark.sql import functions as F

    figures = in_periods(by_segment(order_sums), [own, longer], start)
    figures = figures.withColumn("customers", F.lit(0))
    if not has_customers:
        return figures
    named = order_sums.where(F.col("grain") == "customer").select("day", *_SEGMENT, "customer_id")
    # The sums have a customer once in each segment, so only the longer periods have repeats.
    once = in_periods(named, [own], start).union(in_periods(named, [longer], start).distinct())
    customers = once.groupBy(*_PERIOD, *_SEGMENT).agg(F.count("*").alias("customers"))
    return figures.unionByName(customers, allowMissingColumns=True)


def sum_sales(figures: DataFrame, without_customers: Collection[date]) -> DataFrame:
    """A period has no count of customers if one of its days is `without_customers`."""
    from pyspark.sql import functions as F

    counts = (F.sum(name).alias(name) for name in ("orders", "customers"))
    summed = figures.groupBy(*_PERIOD, *_SEGMENT).agg(*counts, *sums())
    unknown = {
        f"{kind} {periods.first_day(kind, periods.number_of(kind, day))}"
        for kind in ("day", "week", *FROM_MONTHS)
        for day in without_customers
    }
    is_known = ~F.concat_ws(" ", "period", "period_start").isin(sorted(unknown))
    return summed.withColumn("customers", F.when(is_known, F.col("customers")))


def rank_sellers(in_periods: DataFrame, by: str, n: int, ties: Ties) -> DataFrame:
    return rank_products(by_product(in_periods), by, n, ties, within=_PERIOD)
