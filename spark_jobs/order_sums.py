"""`order_sums` and `monthly_order_sums`: the lines in brief, so that no period reads them again.

    grain     one row for each                                           has
    money     product in its category; segment of an own dimension       quantity, amount
    orders    segment, and the total                                     orders
    customer  customer in each segment, and in the total                 all three

Money and orders add up from day to day. Customers do not, which is why each is kept by id.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

from spark_jobs.columns import (
    COUNT,
    CUSTOMER_ID,
    FACTOR_SUM,
    MONEY_SUM,
    PRODUCT_ID,
    TEXT,
    Column,
    Table,
    day_column,
)
from spark_jobs.expressions import named, once_for_each, sql_type
from spark_jobs.kernels.breakdowns import ALL, UNKNOWN

if TYPE_CHECKING:
    from pyspark.sql import Column as Expression
    from pyspark.sql import DataFrame

DIMENSION = Column("dimension", TEXT, "`category`, a dimension of your own, or `(all)` in a total.")
SEGMENT = Column("segment", TEXT, "Its value: `(unknown)` if empty, `(all)` in a total.")
ORDERS = Column("orders", COUNT, "Distinct orders, by day and id.")
QUANTITY = Column("quantity", FACTOR_SUM, "Units sold.")
AMOUNT = Column("amount", MONEY_SUM, "The sum of the lines' amounts.")

_CELL = ("grain", "dimension", "segment", "product_id", "product_name", "customer_id")

ORDER_SUMS = Table(
    "order_sums",
    "Each day's lines, summed by product, by segment and by customer.",
    (
        day_column("The day of the lines."),
        Column("grain", TEXT, "`money`, `orders` or `customer`. Each has all the lines again."),
        *(DIMENSION, SEGMENT, PRODUCT_ID),
        Column("product_name", TEXT, "A product has a row for each name, and one for no amount."),
        *(CUSTOMER_ID, ORDERS, QUANTITY, AMOUNT),
    ),
    key=("day", *_CELL, "amount"),
)
MONTHLY_ORDER_SUMS = replace(
    ORDER_SUMS,
    name="monthly_order_sums",
    description="The same for each month, so that a year is twelve of these.",
    columns=(day_column("The month's first day, or `start`."), *ORDER_SUMS.columns[1:]),
    version=2,
)


def sum_lines(lines: DataFrame, dimensions: Sequence[str], *, has_customers: bool) -> DataFrame:
    from pyspark.sql import functions as F

    def in_segments(*names: str) -> DataFrame:
        values = {ALL: F.lit(ALL), "category": category} | {
            name: named(name) for name in dimensions
        }
        segments = once_for_each({name: values[name] for name in names}, "dimension", "segment")
        figures = ("day", "order_id", "customer_id", "quantity", "amount")
        return lines.select(*figures, segments)

    category, segment = F.coalesce("category", F.lit(UNKNOWN)), ("day", "dimension", "segment")
    orders, everywhere = (
        F.count_distinct("order_id").alias("orders"),
        in_segments(ALL, "category", *dimensions),
    )
    products = lines.groupBy(
        "product_id", "day", category.alias("segment"), "product_name", _has_amount()
    )
    grains = [
        ("money", products.agg(F.lit("category").alias("dimension"), *sums())),
        ("orders", everywhere.groupBy(*segment).agg(orders)),
    ]
    if dimensions:
        grains.append(("money", in_segments(*dimensions).groupBy(*segment).agg(*sums())))
    if has_customers:
        named_lines = everywhere.where(F.col("customer_id").isNotNull())
        grains.append(
            ("customer", named_lines.groupBy("customer_id", *segment).agg(orders, *sums()))
        )
    first, *others = (_as_stored(rows, grain) for grain, rows in grains)
    for rows in others:
        first = first.union(rows)
    return first


def sum_months(days: DataFrame, start: date) -> DataFrame:
    from pyspark.sql import functions as F

    months = days.withColumn("day", F.greatest(F.trunc("day", "month"), F.lit(start)))
    # A customer keeps to one row, which `sales` counts on.
    summed = months.groupBy("day", *_CELL, _has_amount() | F.col("customer_id").isNotNull())
    return summed.agg(F.sum("orders").alias("orders"), *sums()).select(ORDER_SUMS.exported)


def by_product(sums: DataFrame) -> DataFrame:
    """With the columns of lines that a ranking needs. A line with no product is in none."""
    return sums.where(sums["product_id"].isNotNull()).withColumnRenamed("segment", "category")


def sums() -> list[Expression]:
    from pyspark.sql import functions as F

    return [
        F.sum(each.name).cast(sql_type(each.type)).alias(each.name) for each in (QUANTITY, AMOUNT)
    ]


def _has_amount() -> Expression:
    """A ranking by amount leaves out the lines that have none, their units too."""
    from pyspark.sql import functions as F

    return F.col("amount").isNotNull()


def _as_stored(rows: DataFrame, grain: str) -> DataFrame:
    from pyspark.sql import functions as F

    rows = rows.withColumn("grain", F.lit(grain))
    return rows.select(
        [
            each.name
            if each.name in rows.columns
            else F.lit(None).cast(sql_type(each.type)).alias(each.name)
            for each in ORDER_SUMS.columns
        ]
    )
