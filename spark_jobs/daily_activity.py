"""`daily_activity`: a day's start events, boiled down to distinct rows in hash order."""

from __future__ import annotations

from datetime import date
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from spark_jobs.columns import (
    APP,
    COUNT,
    SMALL,
    USER_ID,
    Column,
    Table,
    day_column,
    dimension_columns,
    id_hash_column,
    own_columns,
)
from spark_jobs.kernels.breakdowns import BUILT_IN, DIMENSIONS, Dimensions
from spark_jobs.kernels.masks import is_users_first_row, shared_cells
from spark_jobs.kernels.numbering import USER, codes_of, hash_order, number, number_users
from spark_jobs.ports import (
    EVERY_ID,
    PIECE,
    Built,
    Days,
    HashRange,
    Part,
    Store,
    added,
    hash_ranges,
    row_count,
)
from spark_jobs.tasks import Work, run_all

if TYPE_CHECKING:
    from collections.abc import Sequence

    from pyspark.sql import SparkSession


def activity_table(dimensions: Dimensions) -> Table:
    mask = SMALL if dimensions.mask_type is np.int32 else COUNT
    return Table(
        "daily_activity",
        "Each day's distinct users and dimensions, from its start events.",
        (
            day_column("The day of the events."),
            id_hash_column("user_id"),
            USER_ID,
            APP,
            *dimension_columns(*DIMENSIONS, rolled_up=False),
            *own_columns(dimensions.own),
            Column("first", mask, "A bit per grouping: its user's first row in that cell.", True),
        ),
        key=("day", "app", "user_id", *dimensions.names),
    )


DAILY_ACTIVITY = activity_table(BUILT_IN)
FEWEST_ROWS_TO_SHARE = 50_000
"""A smaller fragment is seldom a whole day's, and a copy of it takes little room."""
EVENT_COUNT = "event count"
"""In a fragment, how many events each row stands for. No own dimension can have this name."""


def build_activity(
    spark: SparkSession, fragments: Days, dimensions: Dimensions, store: Store
) -> dict[date, Built]:
    """Merge each day's fragments, one task for each range of users."""
    work = [
        Work(partial(_merge, day, parts, users, dimensions, store), row_count(parts))
        for day, parts in fragments.items()
        for users in hash_ranges(row_count(parts), store)
    ]
    built = {day: Built() for day in fragments}
    for day, part, apps in run_all(spark, work):
        built[day].parts.append(part)
        built[day].summary.apps = added([built[day].summary.apps, apps])
    for each in built.values():
        each.summary.figures["active_users"] = sum(each.summary.apps.values())
    return built


def distinct_rows(starts: pl.DataFrame, dimensions: Dimensions) -> pl.DataFrame:
    """Drop repeats, add `id_hash` and sort by it, with each user's rows together.

    If the rows have an `EVENT_COUNT`, it is added up. Those of each `PIECE` stay apart.
    """
    known = starts["id_hash"].to_numpy() if "id_hash" in starts else None
    hashes, user = hash_order(starts["user_id"], number_users(starts), known)
    names = [*dimensions.names, *([PIECE] if PIECE in starts else [])]
    of_row, kept = number(user, *codes_of(starts, names).values())
    rows = starts[["user_id", "app", *names]][kept].with_columns(id_hash=hashes[kept])
    if EVENT_COUNT not in starts:
        return rows
    counts = np.bincount(of_row, starts[EVENT_COUNT].to_numpy(), len(kept))
    return rows.with_columns(pl.Series(EVENT_COUNT, counts.astype(np.int32)))


def dimensions_of(fragment: pl.DataFrame) -> Dimensions:
    """Those that it was stored with, which need not be today's."""
    others = {*DAILY_ACTIVITY.schema.names, EVENT_COUNT}
    return Dimensions(tuple(name for name in fragment.columns if name not in others))


def distinct_again(fragments: pl.DataFrame) -> pl.DataFrame:
    dimensions = dimensions_of(fragments)
    return distinct_rows(fragments.cast(dict.fromkeys(dimensions.own, pl.Categorical)), dimensions)


def users_by_app(rows: pl.DataFrame) -> dict[str, int]:
    return dict(rows["app"].gather(number_users(rows).examples).value_counts().rows())


def users_in_order(distinct: pl.DataFrame) -> dict[str, int]:
    """`users_by_app`, quicker for rows that `distinct_rows` gave."""
    return dict(distinct["app"].filter(_begins_a_user(distinct)).value_counts().rows())


def with_first_mask(distinct: pl.DataFrame, dimensions: Dimensions) -> pl.DataFrame:
    """Add the groupings in which each row is its user's first in its cell."""
    row = np.arange(len(distinct))
    users_first_row = np.maximum.accumulate(row * _begins_a_user(distinct).to_numpy())
    seen = shared_cells(distinct, distinct, users_first_row, row - users_first_row, dimensions)
    return distinct.with_columns(first=sum(dimensions.bits.values()) & ~seen)


def ready_to_share(fragment: pl.DataFrame, dimensions: Dimensions) -> pl.DataFrame:
    """A large fragment gets this table's columns. If it has the whole day, it is stored once."""
    if len(fragment) < FEWEST_ROWS_TO_SHARE or PIECE in fragment:
        return fragment
    names = activity_table(dimensions).schema.names[1:]
    return with_first_mask(fragment, dimensions).select(*names, pl.exclude(names))


def _begins_a_user(distinct: pl.DataFrame) -> pl.Series:
    user = pl.col("app", "user_id")
    return distinct.select(pl.any_horizontal(user.ne_missing(user.shift()))).to_series()


def _merge(
    day: date, fragments: Sequence[Part], users: HashRange, dimensions: Dimensions, store: Store
) -> tuple[date, Part, dict[str, int]]:
    is_whole_day = len(fragments) == 1 and users == EVERY_ID
    if is_whole_day and (part := store.share(day, fragments[0])):
        activity = store.read([part], ["app", "first"])
    else:
        rows = store.read(fragments, USER, users, dimensions.names)
        # A fragment is distinct and in order already, unless it has a dimension that is no more.
        if len(fragments) > 1 or fragments[0].has_repeats:
            rows = distinct_rows(rows, dimensions)
        part = store.write(day, activity := with_first_mask(rows, dimensions))
    apps = activity["app"].filter(is_users_first_row(activity)).value_counts()
    return day, part, dict(apps.iter_rows())
