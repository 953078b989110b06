"""Run Python work in Spark's tasks, through APIs that also work over Spark Connect."""

from __future__ import annotations

import json
import pickle
import re
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import polars as pl
import pyarrow as pa

from spark_jobs.errors import EbblineError, InputError, TransientError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.types import StructType

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

# A Spark task has a fixed cost, so small pieces of work share one.
ROWS_PER_SPARK_TASK = 600_000
ROWS_PER_BATCH = 16_384
_FIXED_COST_IN_ROWS = 15_000
_PARALLELISM_IF_UNKNOWN = 8
_SAME_NEXT_TIME = (InputError, TypeError, ValueError, LookupError, pl.exceptions.PolarsError)
_REPORT = re.compile(r'<ebbline>(\{".*?\})</ebbline>')


@dataclass(frozen=True)
class Work(Generic[T_co]):
    """A picklable call, and about how many rows it handles."""

    call: Callable[[], T_co]
    rows: int


def run_all(spark: SparkSession, work: Sequence[Work[T]]) -> list[T]:
    """Do all the work in one Spark action. Only the results of successful attempts come back."""
    if not work:
        return []
    results = _collected(_spread(spark, work, _pickled, "result binary"))
    return [result for _, result in sorted(results, key=lambda numbered: numbered[0])]


def parallelism(spark: SparkSession) -> int:
    """How many tasks can run at once."""
    try:
        return spark.sparkContext.defaultParallelism
    except (AttributeError, NotImplementedError):  # Spark Connect does not tell.
        return _PARALLELISM_IF_UNKNOWN


def frame_of(
    spark: SparkSession, work: Sequence[Work[Iterable[pa.RecordBatch]]], schema: StructType | str
) -> DataFrame:
    """The rows that the work yields, as a DataFrame. They never pass through the driver."""
    return _spread(spark, work, lambda _, batches: batches, schema, is_joinable=True)


def as_batches(rows: pl.DataFrame, schema: pa.Schema) -> list[pa.RecordBatch]:
    """Polars' rows, with the very types that Spark was told to expect."""
    table = rows.select(schema.names).cast({pl.Categorical: pl.String}).to_arrow()
    batches: list[pa.RecordBatch] = table.cast(schema).to_batches(ROWS_PER_BATCH)
    return batches


def for_each_partition(
    rows: DataFrame, consume: Callable[[Iterable[pa.RecordBatch]], Iterable[T]]
) -> list[T]:
    """Hand each partition's rows to `consume`, and gather what it yields."""

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        with _reporting():
            for result in consume(batches):
                yield from _pickled(0, result)

    return [result for _, result in _collected(rows.mapInArrow(task, "result binary"))]


def _collected(results: DataFrame) -> list[tuple[int, Any]]:
    return [pickle.loads(row.result) for row in results.collect()]


def task_failure(spark_error: str) -> EbblineError | None:
    """The failure that a task reported, recovered from the text of Spark's exception."""
    if not (found := _REPORT.search(spark_error)):
        return None
    report = json.loads(found[1])
    error = (InputError if report["final"] else TransientError)(report["message"])
    error.add_note(report["detail"])
    return error


def _spread(
    spark: SparkSession,
    work: Sequence[Work[T]],
    emit: Callable[[int, T], Iterable[pa.RecordBatch]],
    schema: StructType | str,
    *,
    is_joinable: bool = False,
) -> DataFrame:
    # Pickled share by share, so that a task unpacks only its own.
    shares = [pickle.dumps(share) for share in _shares(work)]

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        with _reporting():
            for batch in batches:
                for share in batch.column(0).to_pylist():
                    for number, call in pickle.loads(shares[share]):
                        yield from emit(number, call())

    numbers = spark.range(0, len(shares), 1, max(len(shares), 1))
    if is_joinable and shares:
        # Spark sizes the result by the range it comes from, and would broadcast what looks small.
        step = 1 + sum(each.rows for each in work) // len(shares)
        rows = spark.range(0, len(shares) * step, 1, len(shares))
        numbers = rows.where(f"id % {step} = 0").selectExpr(f"id div {step} as id")
    return numbers.mapInArrow(task, schema)


def _shares(work: Sequence[Work[T]]) -> Iterator[list[tuple[int, Callable[[], T]]]]:
    total = sum(each.rows + _FIXED_COST_IN_ROWS for each in work)
    # Even a small job is worth sharing between two cores.
    rows_per_share = min(ROWS_PER_SPARK_TASK, max(total / 2, 4 * _FIXED_COST_IN_ROWS))
    share, rows = [], 0
    for number, each in enumerate(work):
        share.append((number, each.call))
        rows += each.rows + _FIXED_COST_IN_ROWS
        if rows >= rows_per_share:
            yield share
            share, rows = [], 0
    if share:
        yield share


def _pickled(number: int, result: object) -> list[pa.RecordBatch]:
    return [pa.record_batch({"result": [pickle.dumps((number, result))]})]


@contextmanager
def _reporting() -> Iterator[None]:
    """Spark passes on only an exception's text, so the text carries all that the driver needs."""
    from pyspark import TaskContext

    try:
        yield
    except Exception as error:
        context = TaskContext.get()
        assert context is not None
        attempt = (
            f"Spark task attempt {context.taskAttemptId()} (stage {context.stageId()}, "
            f"partition {context.partitionId()}, try {context.attemptNumber() + 1})"
        )
        expected = isinstance(error, EbblineError)
        message = (
            str(error) if expected else f"{attempt} failed: {type(error).__name__}:\n  {error}"
        )
        report = {
            "final": isinstance(error, _SAME_NEXT_TIME),
            "message": message,
            "detail": f"{attempt} failed: {error if expected else traceback.format_exc()}",
        }
        encoded = json.dumps(report).replace("<", "\\u003c")
        raise RuntimeError(f"<ebbline>{encoded}</ebbline>") from None
