"""`churn`: join each cohort to the report day on the user, then roll up sums of mask bits."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date, timedelta
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from spark_jobs.columns import (
    APP,
    COHORT_DAY,
    COHORT_USERS,
    COUNT,
    RATE,
    RETAINED_USERS,
    SMALL,
    TEXT,
    Column,
    Table,
    day_column,
    dimension_columns,
)
from spark_jobs.kernels.breakdowns import ALL, CELL, DIMENSIONS, Dimensions
from spark_jobs.kernels.masks import is_users_first_row, shared_cells
from spark_jobs.kernels.numbering import (
    USER,
    Ints,
    Numbering,
    codes,
    codes_of,
    number,
    same_users,
)
from spark_jobs.kernels.totals import Block, Counts, sum_over_ranges
from spark_jobs.ports import (
    Built,
    Days,
    HashRange,
    Part,
    Reader,
    Store,
    Summary,
    hash_ranges,
    row_count,
)
from spark_jobs.tasks import Work

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

CHURN = Table(
    "churn",
    "Users retained and lost after each window, by channel, version, area and your own dimensions.",
    (
        day_column("The report day."),
        COHORT_DAY,
        Column("window_days", SMALL, "Days from the cohort day to the report day."),
        Column("breakdown", TEXT, "`channel`, `version`, `area` or a dimension of your own."),
        APP,
        *dimension_columns(*DIMENSIONS, rolled_up=True),
        COHORT_USERS,
        RETAINED_USERS,
        Column("retained_in_cell_users", COUNT, "Of those, in this same cell on `day`."),
        Column("churned_users", COUNT, "`cohort_users` less `retained_users`."),
        Column("retention_rate", RATE, "`retained_users` over `cohort_users`."),
        Column("churn_rate", RATE, "`churned_users` over `cohort_users`."),
        Column("segment", TEXT, "The value of your own dimension, else `(all)`.", before=ALL),
    ),
    key=("day", "window_days", "breakdown", *CELL, "segment"),
    version=2,
)

Breakdowns = Sequence[str]


def app_totals(churn: pl.DataFrame, *by: str) -> pl.DataFrame:
    """The roll-ups of all but the dimensions `by`. Every breakdown has them, so one is taken."""
    rolled_up = [name for name in (*DIMENSIONS, "segment") if name in churn and name not in by]
    key = [name for name in ("day", "window_days", "app", *by) if name in churn]
    return churn.filter(pl.all_horizontal(pl.col(rolled_up) == ALL)).unique(key)


def build_churn(
    spark: SparkSession,
    active_apps: Mapping[date, Collection[str]],
    activity: Days,
    windows: Sequence[int],
    dimensions: Dimensions,
    breakdowns: Breakdowns,
    store: Store,
) -> dict[date, Built]:
    """Build the days in `active_apps`. Apps that it does not list for a day have a gap there."""
    blocks = []
    for day, apps in active_apps.items():
        cohorts = {n: activity.get(day - timedelta(n), ()) for n in windows}
        cohorts = {n: parts for n, parts in cohorts.items() if row_count(parts)}
        if apps and cohorts:
            rows = row_count(activity[day]) + max(map(row_count, cohorts.values()))
            count = partial(
                _count_range, day, activity[day], cohorts, dimensions, breakdowns, store
            )
            ranges = hash_ranges(rows, store)
            blocks.append(Block([day], [Work(partial(count, users), rows) for users in ranges]))
    finishes = {day: partial(finish_churn, day, apps) for day, apps in active_apps.items()}
    return sum_over_ranges(spark, blocks, finishes, store)


def count_cohort(
    cohort: pl.DataFrame, today: pl.DataFrame, dimensions: Dimensions, breakdowns: Breakdowns
) -> pl.DataFrame:
    """The three counts of every cell, from two days of `daily_activity`."""
    start, count = _rows_today(cohort, today)
    first = cohort["first"].to_numpy()
    masks = {
        "cohort_users": first,
        "retained_users": first * (count > 0),
        "retained_in_cell_users": first & shared_cells(cohort, today, start, count, dimensions),
    }
    coded = codes_of(cohort, ["app", *dimensions.names])
    names = pl.Series([ALL, *breakdowns], dtype=pl.Categorical)
    rolled_up, *of_breakdowns = codes(names)
    levels = [
        {"breakdown": code, **level}
        for breakdown, code in zip(breakdowns, of_breakdowns, strict=True)
        for level in _roll_up(coded, masks, dimensions, breakdown)
    ]

    def column(name: str) -> Ints:
        filled = (np.full(len(level["app"]), level.get(name, rolled_up)) for level in levels)
        return np.concatenate(list(filled))

    cell = (*CELL, "segment", "breakdown")
    counts = pl.DataFrame({name: column(name) for name in (*cell, *masks)})
    return counts.with_columns(pl.col(cell).cast(pl.UInt32).cat.to(names.dtype))


def finish_churn(
    day: date, active_apps: Collection[str], counts: pl.DataFrame
) -> tuple[pl.DataFrame, Summary]:
    cohort, retained = pl.col("cohort_users"), pl.col("retained_users")
    rows = counts.filter(pl.col("app").cast(pl.String).is_in(list(active_apps))).with_columns(
        cohort_day=pl.lit(day) - pl.duration(days="window_days"),
        churned_users=cohort - retained,
        retention_rate=retained / cohort,
        churn_rate=(cohort - retained) / cohort,
    )
    ordered = retained.is_between("retained_in_cell_users", cohort)
    rates = app_totals(rows).group_by("window_days").agg(1 - retained.sum() / cohort.sum())
    figures = {f"churn_rate_{window}d": rate for window, rate in sorted(rates.rows())}
    figures["impossible_rows"] = rows.select((~ordered).sum()).item()
    return rows, Summary(figures=figures)


def _count_range(
    day: date,
    today: Sequence[Part],
    cohorts: Mapping[int, Sequence[Part]],
    dimensions: Dimensions,
    breakdowns: Breakdowns,
    reader: Reader,
    users: HashRange,
) -> Counts:
    read = partial(reader.read, columns=[*USER, "first"], ids=users, dimensions=dimensions.names)
    active = read(today)
    counts = [
        count_cohort(read(parts), active, dimensions, breakdowns).with_columns(window_days=window)
        for window, parts in cohorts.items()
    ]
    return [(day, pl.concat(counts))]


def _rows_today(cohort: pl.DataFrame, today: pl.DataFrame) -> tuple[Ints, Ints]:
    """For each cohort row, where its user's rows start in `today`, and how many there are."""
    is_first = is_users_first_row(cohort)
    ours, theirs = np.flatnonzero(is_first), np.flatnonzero(is_users_first_row(today))
    left, right = same_users(cohort[USER][ours], today[USER][theirs])

    start, count = np.zeros(len(ours), np.int64), np.zeros(len(ours), np.int64)
    start[left] = theirs[right]
    count[left] = np.diff(theirs, append=len(today))[right]
    user = np.cumsum(is_first) - 1
    return start.take(user), count.take(user)


def _roll_up(
    coded: Mapping[str, Ints], masks: Mapping[str, Ints], dimensions: Dimensions, breakdown: str
) -> Iterator[dict[str, Ints]]:
    """Count each grouping's bit in the breakdown's finest cells, then sum those into its own."""
    groupings = dimensions.breakdowns[breakdown]
    names = ["app", *max(groupings, key=len)]
    cells = number(*(coded[name] for name in names))
    bits = [dimensions.bits[grouping] for grouping in groupings]
    counts = {name: _count_bits(cells, mask, bits) for name, mask in masks.items()}
    finest = {name: coded[name].take(cells.examples) for name in names}
    for position, grouping in enumerate(groupings):
        kept = {"segment" if n in dimensions.own else n: finest[n] for n in ("app", *grouping)}
        own = number(*kept.values())
        level = {name: each.take(own.examples) for name, each in kept.items()}
        for name, of_bits in counts.items():
            level[name] = np.bincount(own.of_row, of_bits[position]).astype(np.int64)
        yield level


def _count_bits(cells: Numbering, masks: Ints, bits: Sequence[int]) -> list[Ints]:
    # Most rows have all of the bits or none, and those need one pass, not one for each bit.
    every_bit, size = sum(bits), len(cells.examples)
    masks = masks & every_bit
    is_whole = masks == every_bit
    whole = np.bincount(cells.of_row.compress(is_whole), minlength=size)
    mixed = np.flatnonzero(~is_whole & (masks != 0))
    cell, masks = cells.of_row.take(mixed), masks.take(mixed)
    return [whole + np.bincount(cell, masks & bit != 0, size).astype(np.int64) for bit in bits]
