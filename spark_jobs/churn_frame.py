"""The churn kernel between two DataFrames, with no lake: Spark shuffles the users to it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from itertools import groupby
from math import ceil
from typing import TYPE_CHECKING

import polars as pl
import pyarrow as pa

from spark_jobs.churn import CHURN, count_cohort, finish_churn
from spark_jobs.daily_activity import distinct_rows, with_first_mask
from spark_jobs.expressions import sql_columns
from spark_jobs.kernels.breakdowns import Dimensions
from spark_jobs.kernels.thin import thin_days
from spark_jobs.kernels.totals import added_up
from spark_jobs.tasks import as_batches

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_ROWS_PER_TASK = 3_000_000
_DERIVED = ("cohort_day", "churned_users", "retention_rate", "churn_rate")
_COUNTS = pa.schema([field for field in CHURN.schema if field.name not in _DERIVED])


def churn_of(
    starts: DataFrame, windows: Sequence[int], dimensions: Dimensions, min_share: float
) -> DataFrame:
    """`starts` has `day`, `user_id`, `app` and every dimension, none of them null."""
    from pyspark.sql import functions as F

    census = starts.groupBy("day", "app").agg(F.count_distinct("user_id"), F.count("*")).collect()
    users: dict[date, dict[str, int]] = defaultdict(dict)
    for day, app, distinct_users, _ in census:
        users[day][app] = distinct_users
    thin = thin_days(users, min_share, accepted=())
    sound_apps = {day: apps.keys() - thin.get(day, {}) for day, apps in users.items()}

    def count(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return _count(batches, sound_apps, windows, dimensions)

    def finish(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for day, counts in _day_by_day(batches):
            rows, _ = finish_churn(day, sound_apps[day], added_up(counts, CHURN))
            yield from as_batches(rows, CHURN.schema)

    tasks = max(1, ceil(sum(rows for *_, rows in census) / _ROWS_PER_TASK))
    counts = starts.repartition(tasks, "user_id").mapInArrow(count, sql_columns(_COUNTS))
    by_day = counts.repartition("day").sortWithinPartitions("day")
    return by_day.mapInArrow(finish, sql_columns(CHURN.schema))


def _day_by_day(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[date, pl.DataFrame]]:
    """Of batches sorted by day. It is `applyInArrow`, which Spark 3.5 lacks."""
    pieces = (piece for batch in batches for piece in pl.DataFrame(batch).partition_by("day"))
    for day, of_the_day in groupby(pieces, lambda piece: piece["day"][0]):
        yield day, pl.concat(of_the_day)


def _count(
    batches: Iterable[pa.RecordBatch],
    sound_apps: Mapping[date, Collection[str]],
    windows: Sequence[int],
    dimensions: Dimensions,
) -> Iterator[pa.RecordBatch]:
    """A task holds every day of its users."""
    coded = pl.col("app", *dimensions.names).cast(pl.Categorical)
    pieces = [pl.DataFrame(batch).with_columns(coded) for batch in batches]
    by_day = pl.concat(pieces).partition_by("day", as_dict=True) if pieces else {}
    activity = {
        day: with_first_mask(distinct_rows(sound, dimensions), dimensions)
        for (day,), rows in by_day.items()
        if len(sound := rows.filter(pl.col("app").cast(pl.String).is_in(list(sound_apps[day]))))
    }
    for cohort_day, cohort in activity.items():
        for window in windows:
            if (day := cohort_day + timedelta(window)) in sound_apps:
                today = activity.get(day, cohort.clear())
                counts = count_cohort(cohort, today, dimensions, list(dimensions.breakdowns))
                counts = counts.with_columns(day=day, window_days=window)
                yield from as_batches(counts, _COUNTS)
