"""`engagement`: daily, weekly and monthly users, and the lifecycle."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date, timedelta
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from spark_jobs.columns import (
    APP,
    COUNT,
    Column,
    Table,
    day_column,
)
from spark_jobs.kernels.gaps import KnownSince, with_known_since
from spark_jobs.kernels.numbering import codes, number
from spark_jobs.kernels.timeline import Stretch, Timeline, in_blocks, stretches
from spark_jobs.kernels.totals import Block, Counts, sum_over_ranges
from spark_jobs.ports import Built, Days, Reader, Store, Summary
from spark_jobs.tasks import Work

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

ENGAGEMENT = Table(
    "engagement",
    "Daily, weekly and monthly users, and the lifecycle. A figure that needs a gap is empty.",
    (
        day_column("The day."),
        APP,
        Column("daily_users", COUNT, "Distinct users on the day."),
        Column("weekly_users", COUNT, "Distinct users over the 7 days that end on it."),
        Column("monthly_users", COUNT, "Distinct users over the 30 days that end on it."),
        Column("new_users", COUNT, "First seen on the day."),
        Column("continuing_users", COUNT, "Also active the day before."),
        Column("resurrected_users", COUNT, "Active, but neither new nor continuing."),
        Column("dormant_users", COUNT, "Active the day before, and not on the day."),
    ),
    key=("day", "app"),
)


_EARLIER_DAYS_NEEDED = {
    "daily_users": 0,
    "weekly_users": 6,
    "monthly_users": 29,
    "new_users": 0,
    "continuing_users": 1,
    "resurrected_users": 1,
    "dormant_users": 1,
}
LOOK_BACK = max(_EARLIER_DAYS_NEEDED.values())


def build_engagement(
    spark: SparkSession,
    days: Mapping[date, KnownSince],
    activity: Days,
    first_seen: Days,
    store: Store,
) -> dict[date, Built]:
    blocks = []
    for block in in_blocks(days):
        ranges = stretches(block, LOOK_BACK, activity, first_seen, store)
        blocks.append(Block(block, [Work(partial(_count, n, store), n.rows) for n in ranges]))
    finishes = {day: partial(_finish, day, known) for day, known in days.items()}
    return sum_over_ranges(spark, blocks, finishes, store)


def _count(stretch: Stretch, reader: Reader) -> Counts:
    timeline = Timeline(stretch, reader)
    apps = number(codes(timeline.apps))
    names = timeline.apps.gather(apps.examples).to_frame()
    for day, last_active, active_before in timeline.sweep():
        today = day.toordinal()
        active, yesterday = last_active == today, active_before == today - 1
        new = timeline.first_day == today
        chosen = {
            "daily_users": active,
            "weekly_users": last_active >= today - _EARLIER_DAYS_NEEDED["weekly_users"],
            "monthly_users": last_active >= today - _EARLIER_DAYS_NEEDED["monthly_users"],
            "new_users": new,
            "continuing_users": active & yesterday,
            "resurrected_users": active & ~yesterday & ~new,
            "dormant_users": yesterday & ~active,
        }
        counts = {
            name: np.bincount(apps.of_row, users, len(names)).astype(np.int64)
            for name, users in chosen.items()
        }
        yield day, names.with_columns(**counts)


def _finish(day: date, known: KnownSince, counts: pl.DataFrame) -> tuple[pl.DataFrame, Summary]:
    rows = with_known_since(counts, known).with_columns(
        pl.when(pl.col("known_since") <= day - timedelta(needed)).then(name).alias(name)
        for name, needed in _EARLIER_DAYS_NEEDED.items()
    )
    totals = {name: rows[name].sum() for name in _EARLIER_DAYS_NEEDED if not rows[name].has_nulls()}
    return rows, Summary(figures={name: int(total) for name, total in totals.items()})
