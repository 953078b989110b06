"""Revenue and best sellers over calendar periods, and the customers."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from platform_assets.declaring import Build, LookAhead, View, by_first_day, table
from platform_assets.planning.plan import Plan
from platform_assets.project import Project
from resources.settings.model import Settings
from resources.sources.order_frames import require_something_to_rank
from spark_jobs.customers import CUSTOMERS, customers_as_of
from spark_jobs.days import describe
from spark_jobs.kernels.periods import Period, last_day_of_any
from spark_jobs.order_sums import MONTHLY_ORDER_SUMS, sum_months
from spark_jobs.sales import (
    BEST_SELLERS,
    FROM_MONTHS,
    SALES,
    in_periods,
    period_figures,
    rank_sellers,
    sum_sales,
)

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

log = logging.getLogger("ebbline")


def _to_end_of(*kinds: Period) -> LookAhead:
    return lambda settings, day: last_day_of_any(kinds, day, settings.start)


@table(
    columns=MONTHLY_ORDER_SUMS, pipeline="orders", look_ahead={"order_sums": _to_end_of("month")}
)
def monthly_order_sums(order_sums: DataFrame, settings: Settings) -> DataFrame:
    return sum_months(order_sums, settings.start)


def _lacks_customers(plan: Plan, day: date) -> bool:
    return day in plan.without_customers


def _notes(settings: Settings) -> str:
    return (
        "**Never sum these rows**: a line is in every kind of period, and in a segment of each "
        "dimension. Choose one `period` and one `dimension`. Customers do not add up at all."
    )


@table(
    columns=SALES,
    pipeline="orders",
    look_ahead={
        "order_sums": _to_end_of("day", "week"),
        "monthly_order_sums": _to_end_of(*FROM_MONTHS),
    },
    reads_besides=_lacks_customers,
    publish=True,
    export=by_first_day(SALES.name, "period_start"),
    notes=_notes,
)
def sales(
    order_sums: DataFrame, monthly_order_sums: DataFrame, settings: Settings, build: Build
) -> DataFrame:
    plan = build.project.plan
    figures = partial(period_figures, start=settings.start, has_customers=plan.has_customers)
    short, long = figures(order_sums, "day", "week"), figures(monthly_order_sums, "month", "year")
    return sum_sales(short.union(long), plan.without_customers)


@table(
    columns=BEST_SELLERS,
    pipeline="orders",
    look_ahead={"order_sums": _to_end_of("week"), "monthly_order_sums": _to_end_of(*FROM_MONTHS)},
    options=lambda settings: settings.top.model_dump(),
    publish=True,
    export=by_first_day(BEST_SELLERS.name, "period_start"),
)
def best_sellers(
    order_sums: DataFrame, monthly_order_sums: DataFrame, settings: Settings, build: Build
) -> DataFrame:
    require_something_to_rank(settings, build.project.lake)
    weeks = in_periods(order_sums, ("week",), settings.start)
    long = in_periods(monthly_order_sums, FROM_MONTHS, settings.start)
    return rank_sellers(weeks.union(long), settings.top.by, settings.top.n, settings.top.ties)


def _customers(project: Project, first: date, last: date) -> Iterator[pl.DataFrame]:
    day, plan = project.as_of(CUSTOMERS.name, "order_sums", last), project.plan
    if not plan.has_customers:
        log.warning("No order has a customer; see orders.columns.customer_id")
    if lacking := [each for each in plan.without_customers if each <= day]:
        log.warning("The orders of %s were stored without their customers", describe(lacking))
    if sums := {
        each: parts for each, parts in project.parts("order_sums").items() if parts and each <= day
    }:
        yield customers_as_of(day, sums, project.lake.files).filter(pl.col("last_day") >= first)


BUYERS = View(CUSTOMERS, of=["order_sums"], export=_customers)
