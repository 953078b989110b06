"""Counts of users add up across hash ranges: count each apart, then sum. No user is shuffled."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from spark_jobs.columns import Table
from spark_jobs.kernels.breakdowns import ALL, Grouping
from spark_jobs.ports import Built, Part, Store, Summary, row_count
from spark_jobs.tasks import Work, run_all

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Counts = Iterable[tuple[date, pl.DataFrame]]
"""One range's counts for some days. Columns outside the table's key are summed."""
Finish = Callable[[pl.DataFrame], tuple[pl.DataFrame, Summary]]


class Block(NamedTuple):
    """The counting of some days, split by user."""

    days: Sequence[date]
    """Those that it alone counts, and yields once."""
    ranges: Sequence[Work[Counts]]


def labels(dimensions: Sequence[str], kept: Grouping) -> list[pl.Expr]:
    """A roll-up's dimension columns: the kept ones as they are, `(all)` for the others."""
    return [
        pl.col(name) if name in kept else pl.lit(ALL, pl.Categorical).alias(name)
        for name in dimensions
    ]


def sum_of_known(name: str) -> pl.Expr:
    """As SQL's sum: empty, and not zero, if no row has a value."""
    return pl.when(pl.count(name) > 0).then(pl.sum(name))


def added_up(counts: pl.DataFrame, table: Table) -> pl.DataFrame:
    """One row for each cell, from the counts of several ranges."""
    return counts.group_by(name for name in table.key if name in counts).sum()


def sum_over_ranges(
    spark: SparkSession, blocks: Sequence[Block], finishes: Mapping[date, Finish], store: Store
) -> dict[date, Built]:
    """Count, then sum and finish each day. A day for which nothing was counted is empty."""
    counting = []
    for days, ranges in blocks:
        # A range that has every user leaves nothing to add to its counts.
        at_once = {day: finishes[day] for day in days} if len(ranges) == 1 else {}
        counting += [Work(partial(_count, each.call, at_once, store), each.rows) for each in ranges]
    built, stashed = {day: Built() for day in finishes}, defaultdict[date, list[Part]](list)
    for day, result in chain.from_iterable(run_all(spark, counting)):
        if isinstance(result, Built):
            built[day] = result
        else:
            stashed[day].append(result)
    summing = [
        Work(partial(_sum, day, parts, finishes[day], store), row_count(parts))
        for day, parts in stashed.items()
    ]
    return built | dict(zip(stashed, run_all(spark, summing), strict=True))


def _count(
    count: Callable[[], Counts], at_once: Mapping[date, Finish], store: Store
) -> list[tuple[date, Built | Part]]:
    return [
        (day, _written(day, counts, at_once[day], store) if at_once else store.stash(counts))
        for day, counts in count()
        if len(counts)
    ]


def _sum(day: date, parts: Sequence[Part], finish: Finish, store: Store) -> Built:
    counts = store.read(parts)
    return _written(day, added_up(counts, store.table) if parts[1:] else counts, finish, store)


def _written(day: date, counts: pl.DataFrame, finish: Finish, store: Store) -> Built:
    rows, summary = finish(counts)
    return Built([store.write(day, rows)], summary)
