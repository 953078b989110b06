"""`retention`: on each day observed, what became of every cohort of the days before."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from spark_jobs.columns import (
    APP,
    COHORT_DAY,
    COHORT_USERS,
    COUNT,
    RETAINED_USERS,
    SMALL,
    TEXT,
    Column,
    Table,
    day_column,
    dimension_columns,
)
from spark_jobs.kernels.breakdowns import BIT, BREAKDOWNS
from spark_jobs.kernels.gaps import KnownSince, with_known_since
from spark_jobs.kernels.numbering import Ints, codes, number
from spark_jobs.kernels.timeline import Stretch, Timeline, in_blocks, stretches
from spark_jobs.kernels.totals import Block, Counts, labels, sum_over_ranges
from spark_jobs.ports import Built, Days, Reader, Store, Summary
from spark_jobs.tasks import Work

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

RETENTION = Table(
    "retention",
    "The retention triangle of active and of new users, stored under the day observed.",
    (
        day_column("The day observed: `cohort_day` plus `days_since`.", internal=True),
        COHORT_DAY,
        Column("cohort", TEXT, "`active`: all of that day's users. `new`: those first seen then."),
        APP,
        *dimension_columns("platform", "channel", rolled_up=True),
        Column("days_since", SMALL, "Days since the cohort day, up to the longest window."),
        COHORT_USERS,
        RETAINED_USERS,
        Column("lapsed_users", COUNT, "Of those, active on no day since. Empty after a gap."),
    ),
    key=("cohort_day", "cohort", "app", "platform", "channel", "days_since"),
)


_GROUPINGS = BREAKDOWNS["channel"]
_DIMENSIONS = max(_GROUPINGS, key=len)


def build_retention(
    spark: SparkSession,
    days: Mapping[date, KnownSince],
    activity: Days,
    first_seen: Days,
    longest_window: int,
    store: Store,
) -> dict[date, Built]:
    blocks = []
    for block in in_blocks(days):
        ranges = stretches(block, longest_window, activity, first_seen, store)
        work = [Work(partial(_count, each, longest_window, store), each.rows) for each in ranges]
        blocks.append(Block(block, work))
    finishes = {day: partial(_finish, day, known) for day, known in days.items()}
    return sum_over_ranges(spark, blocks, finishes, store)


class _Cohort:
    """One day's users. Rows that count in the same cells are of one kind, and are counted once."""

    def __init__(self, day: date, timeline: Timeline) -> None:
        self.users = timeline.user_of_row[day]
        rows = timeline.rows[day].with_columns(
            pl.col("first") & sum(BIT[grouping] for grouping in _GROUPINGS),
            new=timeline.first_day[self.users] == day.toordinal(),
        )
        kinds = number(
            rows["new"].to_numpy(),
            rows["first"].to_numpy(),
            *(codes(rows[name]) for name in ("app", *_DIMENSIONS)),
        )
        examples = rows[kinds.examples].with_row_index("kind").lazy()
        members = pl.concat(
            examples.filter(pl.col("first") & BIT[grouping] != 0, belongs).select(
                "kind", "app", *labels(_DIMENSIONS, grouping), cohort=pl.lit(name, pl.Categorical)
            )
            for name, belongs in (("active", pl.lit(True)), ("new", pl.col("new")))
            for grouping in _GROUPINGS
        ).collect()
        cells = number(*(codes(column) for column in members.drop("kind")))
        self._kinds, self._member_kind, self._member_cell = kinds, members["kind"], cells.of_row
        self.cells = members.drop("kind")[cells.examples].with_columns(
            cohort_day=pl.lit(day), cohort_users=self.count(np.ones(len(rows), bool))
        )

    def count(self, chosen_rows: np.ndarray[tuple[int, ...], np.dtype[np.bool_]]) -> Ints:
        by_kind = np.bincount(self._kinds.of_row, chosen_rows, len(self._kinds.examples))
        by_cell = np.bincount(self._member_cell, by_kind[self._member_kind.to_numpy()])
        return by_cell.astype(np.int64)


def _count(stretch: Stretch, longest_window: int, reader: Reader) -> Counts:
    timeline = Timeline(stretch, reader, _GROUPINGS)
    cohorts = {
        day.toordinal(): _Cohort(day, timeline) for day, rows in timeline.rows.items() if len(rows)
    }
    for day, last_active, _ in timeline.sweep():
        today = day.toordinal()
        cells, retained, lapsed = [], [], []
        for ordinal in cohorts.keys() & range(today - longest_window, today + 1):
            cohort = cohorts[ordinal]
            last = last_active[cohort.users]
            cells.append(cohort.cells)
            retained.append(cohort.count(last == today))
            lapsed.append(cohort.count(last == ordinal) * (ordinal < today))
        if cells:
            yield (
                day,
                pl.concat(cells, rechunk=True).with_columns(
                    retained_users=np.concatenate(retained), lapsed_users=np.concatenate(lapsed)
                ),
            )


def _finish(day: date, known: KnownSince, counts: pl.DataFrame) -> tuple[pl.DataFrame, Summary]:
    nothing_missed = pl.col("known_since") <= pl.col("cohort_day") + pl.duration(days=1)
    rows = with_known_since(counts, known).with_columns(
        days_since=(pl.lit(day) - pl.col("cohort_day")).dt.total_days(),
        lapsed_users=pl.when(nothing_missed).then("lapsed_users"),
    )
    return rows, Summary()
