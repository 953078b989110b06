"""`first_seen`: each user under the first day on which they were active."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from spark_jobs.columns import (
    APP,
    USER_ID,
    Table,
    day_column,
    id_hash_column,
)
from spark_jobs.kernels.masks import users_of
from spark_jobs.kernels.numbering import USER, number_users, same_users
from spark_jobs.kernels.timeline import in_blocks
from spark_jobs.ports import Built, Days, HashRange, Part, Reader, Store, hash_ranges, row_count
from spark_jobs.tasks import Work, run_all

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

FIRST_SEEN = Table(
    "first_seen",
    "Each user, under their first active day since `start`.",
    (day_column("The user's first active day."), id_hash_column("user_id"), USER_ID, APP),
    key=("day", "app", "user_id"),
)


def build_first_seen(
    spark: SparkSession, days: Collection[date], activity: Days, earlier: Days, store: Store
) -> dict[date, Built]:
    """`earlier` has this table's other days, which stand in for all the activity before."""
    built: dict[date, Built] = {}
    known = {day: parts for day, parts in earlier.items() if day not in days}
    for block in in_blocks(days):
        before = [part for day, parts in known.items() if day < block[-1] for part in parts]
        active = {day: activity[day] for day in block if activity[day]}
        rows = row_count(before) + sum(map(row_count, active.values()))
        seen = {day: parts for day, parts in known.items() if day < block[-1] and parts}
        work = [
            Work(partial(_newcomers, active, seen, users, store), store.rows_per_task)
            for users in (hash_ranges(rows, store) if active else [])
        ]
        built |= {day: Built() for day in block}
        for written in run_all(spark, work):
            for day, part in written:
                built[day].parts.append(part)
        for day in block:
            known[day] = built[day].parts
            built[day].summary.figures["new_users"] = row_count(built[day].parts)
    return built


def first_change(spark: SparkSession, starts: Days, first_seen: Days, reader: Reader) -> date:
    """The earliest of these days whose starts give other newcomers than are stored, if any does."""
    seen = {day: parts for day, parts in first_seen.items() if parts and day <= max(starts)}
    if not seen:
        return min(starts)
    rows = sum(map(row_count, [*starts.values(), *seen.values()]))
    compare = partial(_first_change, starts, seen, reader)
    work = [Work(partial(compare, users), rows) for users in hash_ranges(rows, reader)]
    return min(run_all(spark, work))


def _first_change(starts: Days, seen: Days, reader: Reader, users: HashRange) -> date:
    of_days = (reader.read(parts, USER, users).with_columns(day=day) for day, parts in seen.items())
    known = pl.concat(of_days, rechunk=True)
    for day, parts in sorted(starts.items()):
        active = reader.read(parts, USER, users).unique() if parts else known.clear()
        first_days = known["day"].gather(same_users(active, known)[1])
        is_anyone_new = (first_days <= day).sum() < len(active)
        is_anyone_gone = (first_days == day).sum() < (known["day"] == day).sum()
        if is_anyone_new or is_anyone_gone:
            return day
    return date.max


def _newcomers(
    activity: Days, seen: Days, users: HashRange, store: Store
) -> Sequence[tuple[date, Part]]:
    def users_on(day: date) -> pl.DataFrame:
        if day in seen:
            return store.read(seen[day], USER, users)
        return users_of(store.read(activity[day], [*USER, "first"], users))

    frames = {day: users_on(day) for day in sorted({*activity, *seen})}
    numbering = number_users(pl.concat(frames.values(), rechunk=True))
    numbers = np.split(numbering.of_row, np.cumsum([len(frame) for frame in frames.values()]))
    is_new = np.ones(len(numbering.examples), bool)
    written = []
    for (day, frame), user in zip(frames.items(), numbers, strict=False):
        if day in activity and is_new[user].any():
            written.append((day, store.write(day, frame.filter(is_new[user]))))
        is_new[user] = False
    return written
