"""One range of users followed through a stretch of days, with each user as a small integer."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta
from math import ceil
from typing import TypeVar

import numpy as np
import polars as pl

from spark_jobs.kernels.breakdowns import BIT, Grouping
from spark_jobs.kernels.numbering import Ints, number_users
from spark_jobs.ports import Days, HashRange, Reader, even_ranges, hash_ranges, row_count

DAYS_PER_STRETCH = 62
_THREADS = 2

T = TypeVar("T")


def in_blocks(days: Collection[date], length: int = DAYS_PER_STRETCH) -> Iterator[list[date]]:
    """Sorted runs of days, each within `length` days of its first."""
    block: list[date] = []
    for day in sorted(days):
        if block and (day - block[0]).days >= length:
            yield block
            block = []
        block.append(day)
    if block:
        yield block


def on_threads(sweep: Callable[[HashRange], T], activity: Days, reader: Reader) -> list[T]:
    """For an export, which has no Spark: sweep through the days for each range of users."""
    largest = max(map(row_count, activity.values()))
    ranges = even_ranges(_THREADS * ceil(largest / reader.rows_per_task))
    with ThreadPoolExecutor(_THREADS) as threads:
        return list(threads.map(sweep, ranges))


@dataclass(frozen=True)
class Stretch:
    """The inputs of one task: days to report on, and the files of those and earlier days."""

    observed: Sequence[date]
    activity: Days
    first_seen: Days
    users: HashRange
    rows: int


def stretches(
    days: Sequence[date], look_back: int, activity: Days, first_seen: Days, reader: Reader
) -> list[Stretch]:
    """One block of days, split by user."""
    earliest = days[0] - timedelta(look_back)
    active, new = (
        {day: parts for day, parts in table.items() if earliest <= day <= days[-1] and parts}
        for table in (activity, first_seen)
    )
    rows = sum(map(row_count, [*active.values(), *new.values()]))
    ranges = hash_ranges(rows, reader)
    return [Stretch(days, active, new, users, rows // len(ranges)) for users in ranges]


class Timeline:
    """Reads a stretch, keeping the rows that are a user's first in a cell of `groupings`."""

    def __init__(self, stretch: Stretch, reader: Reader, groupings: Sequence[Grouping] = ((),)):
        columns = ["app", "user_id", "first", *max(groupings, key=len)]
        counts = pl.col("first") & sum(BIT[grouping] for grouping in groupings) != 0
        self.observed = set(stretch.observed)
        self.rows = {
            day: reader.read(parts, columns, stretch.users).filter(counts)
            for day, parts in sorted(stretch.activity.items())
        }
        new = {
            day: reader.read(parts, ["app", "user_id"], stretch.users)
            for day, parts in stretch.first_seen.items()
        }
        frames = [frame.select("app", "user_id") for frame in (*self.rows.values(), *new.values())]
        everyone = pl.concat(frames, rechunk=True)
        numbering = number_users(everyone)
        numbers = iter(np.split(numbering.of_row, np.cumsum([len(frame) for frame in frames])))

        self.apps = everyone["app"].gather(numbering.examples)
        """Each user's."""
        self.user_of_row: Mapping[date, Ints] = {day: next(numbers) for day in self.rows}
        self.first_day = np.zeros(len(self.apps), np.int32)
        """As an ordinal, or 0 if it is before the stretch."""
        for day in new:
            self.first_day[next(numbers)] = day.toordinal()

    def sweep(self) -> Iterator[tuple[date, Ints, Ints]]:
        """Each observed day, and everyone's last active day as of it and before it."""
        last = np.zeros(len(self.apps), np.int32)
        for day in sorted({*self.user_of_row, *self.observed}):
            before = last.copy() if day in self.observed else None
            last[self.user_of_row.get(day, [])] = day.toordinal()
            if before is not None:
                yield day, last, before
