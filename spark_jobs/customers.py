"""`customers`: everyone who has bought, and how long they have been away."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from spark_jobs.columns import DATE, SMALL, TEXT, Column, Table
from spark_jobs.kernels.breakdowns import ALL
from spark_jobs.kernels.totals import sum_of_known
from spark_jobs.order_sums import AMOUNT, ORDERS
from spark_jobs.ports import Days, Part, Reader

CUSTOMERS = Table(
    "customers",
    "Each customer's first and last day with an order, as of a day.",
    (
        Column("customer_id", TEXT, "The customer's id. Guests are left out."),
        Column("first_day", DATE, "The day of their first order since `start`."),
        Column("last_day", DATE, "The day of their last order."),
        *(ORDERS, AMOUNT),
        Column("days_away", SMALL, "Days since `last_day`."),
    ),
    key=("customer_id",),
)


def customer_sums(parts: Sequence[Part], reader: Reader) -> pl.DataFrame:
    """The customers' rows of one day of `order_sums`."""
    columns = ["grain", "dimension", "segment", "customer_id", "orders", "amount"]
    return reader.read(parts, columns).filter(grain="customer").drop("grain")


def customers_as_of(day: date, order_sums: Days, reader: Reader) -> pl.DataFrame:
    held: list[pl.DataFrame] = []
    for each, parts in order_sums.items():
        totals = customer_sums(parts, reader).filter(dimension=ALL).drop("dimension", "segment")
        held.append(totals.with_columns(first_day=each, last_day=each))
        # Added up now and then, so that memory grows with the customers and not with the days.
        if sum(map(len, held)) > max(reader.rows_per_task, 2 * len(held[0])):
            held = [_added_up(held)]
    away = (pl.lit(day) - pl.col("last_day")).dt.total_days()
    return _added_up(held).with_columns(days_away=away)


def _added_up(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    amount = sum_of_known("amount")
    by_customer = pl.concat(frames, how="vertical_relaxed").group_by("customer_id")
    return by_customer.agg(pl.sum("orders"), amount, pl.min("first_day"), pl.max("last_day"))
