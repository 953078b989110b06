"""`top_order_lines`: the largest lines of each order."""

from __future__ import annotations

from typing import TYPE_CHECKING

from spark_jobs.columns import RANK, Table
from spark_jobs.order_lines import LINE, LINE_ORDER
from spark_jobs.ranking import Ties, top_n

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

TOP_ORDER_LINES = Table(
    "top_order_lines",
    "The top lines of each order.",
    (*LINE, RANK),
    key=("day", "order_id", "rank", *LINE_ORDER),
)


def rank_lines(lines: DataFrame, by: str, n: int, ties: Ties) -> DataFrame:
    from pyspark.sql import functions as F

    other_measure = "quantity" if by == "amount" else "amount"
    tie_break = [F.asc_nulls_first("product_id"), F.desc_nulls_last(other_measure)]
    # Lines are stored in the order of this hash, so with it in front they are nearly sorted.
    hashed = lines.select(*(column.name for column in LINE), F.crc32("order_id").alias("id_hash"))
    winners = top_n(hashed, ["id_hash", "order_id", "day"], [by], n, ties, then=tie_break)
    return winners.select(TOP_ORDER_LINES.exported)
