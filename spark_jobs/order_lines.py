"""`order_lines`: every line, joined to its product by a broadcast, and priced."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from spark_jobs.columns import (
    CUSTOMER_ID,
    FACTOR,
    MONEY,
    PRODUCT_ID,
    TEXT,
    Column,
    Table,
    day_column,
    id_hash_column,
    own_columns,
)
from spark_jobs.expressions import named, refusal, sql_type, try_cast

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

LINE = (
    day_column("The day of the line."),
    Column("order_id", TEXT, "The order's id."),
    PRODUCT_ID,
    Column("product_name", TEXT, "The product's name, else the line's."),
    Column("category", TEXT, "The product's category, else the line's."),
    Column("quantity", FACTOR, "Units; 1 if the line gives none."),
    Column("unit_price", FACTOR, "The line's price, else the product's."),
    Column("amount", MONEY, "The line's amount, else quantity times price, rounded half up."),
    Column("matched", pa.bool_(), "Whether the product table has the product."),
)
LINE_ORDER = tuple(column.name for column in LINE[2:])


def lines_table(dimensions: Sequence[str]) -> Table:
    return Table(
        "order_lines",
        "Every order line, left-joined to the products.",
        (*LINE, CUSTOMER_ID, *own_columns(dimensions), id_hash_column("order_id")),
        key=("day", "order_id", *LINE_ORDER, "customer_id", *dimensions),
        version=2,
    )


def sold(dimensions: Sequence[str]) -> pa.Schema:
    """A line before the join."""
    columns = (*LINE[:-1], CUSTOMER_ID, *own_columns(dimensions))
    return pa.schema([(column.name, column.type) for column in columns])


ORDER_LINES = lines_table(())

_TOO_LARGE = (
    f"A line's quantity times price has more than {MONEY.precision - MONEY.scale} digits. "
    "Correct it, or drop it with orders.where."
)


def join_products(lines: DataFrame, products: DataFrame, *, broadcast: bool = True) -> DataFrame:
    """Each line with its product's name, category and price, and its amount.

    A product has one row, or one for each stretch from a `first_day` to a `last_day`.
    """
    from pyspark.sql import functions as F

    listed = products.withColumnsRenamed({name: f"listed_{name}" for name in products.columns})
    is_its_product = F.col("product_id") == F.col("listed_product_id")
    if "first_day" in products.columns:
        is_its_product &= F.col("day").between(F.col("listed_first_day"), F.col("listed_last_day"))

    listed = F.broadcast(listed) if broadcast else listed.hint("merge")
    joined = lines.join(listed, is_its_product, how="left")
    return with_amount(
        joined.select(
            *(named(name) for name in lines.columns if name.lower() not in LINE_ORDER),
            "product_id",
            F.coalesce("listed_product_name", "product_name").alias("product_name"),
            F.coalesce("listed_category", "category").alias("category"),
            "quantity",
            F.coalesce("unit_price", "listed_price").alias("unit_price"),
            "amount",
            F.col("listed_product_id").isNotNull().alias("matched"),
        )
    )


def with_amount(lines: DataFrame) -> DataFrame:
    """Where a line has no amount: quantity times price, rounded half up."""
    from pyspark.sql import functions as F

    # Two factors of 18 digits give 37, within Spark's 38, so only the cast rounds.
    exact = "quantity * unit_price"
    rounded = try_cast(exact, sql_type(MONEY))
    too_large = F.when(F.expr(exact).isNotNull(), refusal(_TOO_LARGE, *map(named, lines.columns)))
    return lines.withColumn("amount", F.coalesce("amount", rounded, too_large))
