"""`lapsed_users`: the people behind the figures, for a win-back campaign."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from functools import partial

import numpy as np
import polars as pl

from spark_jobs.columns import (
    APP,
    SMALL,
    USER_ID,
    Column,
    Table,
    day_column,
)
from spark_jobs.days import days_from
from spark_jobs.kernels.gaps import KnownSince, with_known_since
from spark_jobs.kernels.masks import users_of
from spark_jobs.kernels.numbering import USER, same_users
from spark_jobs.kernels.timeline import in_blocks, on_threads
from spark_jobs.ports import Days, HashRange, Reader

LAPSED_USERS = Table(
    "lapsed_users",
    "Users whose last active day was exactly one window earlier.",
    (
        day_column("The day as of which they are gone."),
        Column("window_days", SMALL, "Days since their last active day."),
        APP,
        USER_ID,
    ),
    key=("day", "window_days", "app", "user_id"),
)


# The result of a block is held in memory to be sorted.
_DAYS_PER_BLOCK = 14


def lapsed_users(
    days: Mapping[date, KnownSince], activity: Days, windows: Sequence[int], reader: Reader
) -> Iterator[pl.DataFrame]:
    """Frames of whole days, earliest first."""
    for block in in_blocks(days, _DAYS_PER_BLOCK):
        span = days_from(block[0] - timedelta(max(windows)), block[-1])
        if active := {day: activity[day] for day in span if activity.get(day)}:
            sweep = partial(_lapsed, {day: days[day] for day in block}, active, windows, reader)
            if found := [rows for each in on_threads(sweep, active, reader) for rows in each]:
                yield pl.concat(found)


def _lapsed(
    days: Mapping[date, KnownSince],
    activity: Days,
    windows: Sequence[int],
    reader: Reader,
    users: HashRange,
) -> list[pl.DataFrame]:
    """Follows only the users of the days that lie one window before some of `days`."""
    last_days = {day - timedelta(window) for day in days for window in windows}
    away, found = pl.DataFrame(), []
    for day in sorted({*activity, *days}):
        if day in activity and (len(away) or day in last_days):
            active = users_of(reader.read(activity[day], [*USER, "first"], users))
            if len(away):
                away = away[np.delete(np.arange(len(away)), same_users(away, active)[0])]
            if day in last_days:
                away = pl.concat([away, active.with_columns(last_day=day)], rechunk=True)
        if day in days and len(away):
            since, window = pl.col("known_since"), (day - pl.col("last_day")).dt.total_days()
            found.append(
                with_known_since(away.filter(window.is_in(windows)), days[day])
                .filter(since <= pl.col("last_day") + timedelta(1))
                .select("app", "user_id", day=pl.lit(day), window_days=window)
            )
    return found
