"""Compare the stored rows of old versions with those of the files at hand, in Spark's tasks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from resources.lake.files import LakeFiles
from resources.lake.ledger import Ledger
from resources.settings.model import BUILT_IN_COUNTERS
from resources.sources.fragments import read_fragments
from spark_jobs.ingest.additions import is_condition
from spark_jobs.ingest.content import DayRows
from spark_jobs.ingest.settings import Source
from spark_jobs.ingest.spec import ReaderSpec
from spark_jobs.ports import HashRange, Part, hash_ranges, row_count
from spark_jobs.tasks import Work, run_all

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@dataclass
class Repeats:
    """What the files at hand have of one old version."""

    rows: int = 0
    repeated: int = 0
    """By newer files."""
    heirs: set[str] = field(default_factory=set)
    """The newer files that repeat any."""
    missing: dict[date, int] = field(default_factory=dict)
    """The stored rows that no file has, by day."""


class _Version(NamedTuple):
    key: str
    parts: Sequence[Part]
    time: float
    """For a file at hand, when it was first read. For an old version, what counts as newer."""


def find_repeats(
    session: SparkSession,
    ledger: Ledger,
    newer_than: Mapping[str, float],
    spec: ReaderSpec,
    files: LakeFiles,
) -> dict[str, Repeats]:
    """For each content in `newer_than`."""
    work, columns = [], _compared_columns(spec.source)
    conditions = list(filter(is_condition, spec.additions))
    counters = [*BUILT_IN_COUNTERS["events"], *spec.counters, *conditions]
    for day, contents in ledger.by_day.items():
        for by_marks in (True, False):
            old = [
                _Version(key, _compared_parts(rows, by_marks), newer_than[key])
                for key, rows in contents.items()
                if key in newer_than and by_marks == (rows.marks is not None and not columns)
            ]
            new = [
                _Version(key, _compared_parts(rows, by_marks), ledger.contents[key].read_at)
                for key, rows in (contents.items() if old else ())
                if key in ledger.at_hand
            ]
            rows = sum(row_count(each.parts) for each in old + new)
            marked = counters if by_marks else ()
            work += [
                Work(partial(_compare, day, old, new, columns, marked, ids, files), rows)
                for ids in hash_ranges(rows, files)
            ]
    found: dict[str, Repeats] = defaultdict(Repeats)
    for results in run_all(session, work):
        for day, key, rows, repeated, missing, heirs in results:
            found[key].rows += rows
            found[key].repeated += repeated
            found[key].heirs.update(heirs)
            if missing:
                found[key].missing[day] = found[key].missing.get(day, 0) + missing
    return found


def _compared_columns(source: Source) -> list[str] | None:
    """None for all."""
    # A price list under a new name is the same list, even if every price is new.
    return {"orders": list(source.fields()), "products": ["product_id"]}.get(source.name)


def _compared_parts(rows: DayRows, by_marks: bool) -> Sequence[Part]:
    return (rows.marks or ()) if by_marks else rows.parts


def is_repeated(
    rows: pl.DataFrame, others: pl.DataFrame, within: Collection[str] = ()
) -> pl.Series:
    """A row that `rows` has three times and `others` twice is repeated twice.

    They are compared by the columns that both have.
    """
    others = others.select(name for name in others.columns if name in rows)
    copies = others.group_by(others.columns).len("copies")
    joined = rows.join(copies, others.columns, "left", nulls_equal=True, maintain_order="left")
    nth = pl.int_range(pl.len()).over(*others.columns, *within)
    return joined.select(nth < pl.col("copies").fill_null(0)).to_series()


def _compare(
    day: date,
    old: Sequence[_Version],
    new: Sequence[_Version],
    columns: Sequence[str] | None,
    counters: Sequence[str],
    ids: HashRange,
    files: LakeFiles,
) -> list[tuple[date, str, int, int, int, list[str]]]:
    """With `counters`, the versions' parts are their marks."""

    def read(versions: Sequence[_Version]) -> Iterator[pl.DataFrame]:
        for key, parts, time in versions:
            if parts:
                rows = files.read(parts, ids=ids) if columns else read_fragments(parts, ids, files)
                rows = rows.select(name for name in columns or rows.columns if name in rows)
                if counters:  # No file now has the marks of a counter that is no more.
                    rows = rows.filter(pl.col("counter").is_in(counters))
                # An own dimension may have any name, such as `key`.
                rows = rows if counters else rows.select(pl.all().name.prefix("its "))
                yield rows.with_columns(key=pl.lit(key, pl.Categorical), time=float(time))

    if not (old_rows := list(read(old))):
        return []
    new_rows = list(read(new))
    shared = [n for n in old_rows[0].columns if all(n in each for each in (*old_rows, *new_rows))]
    ours = pl.concat(each.select(shared) for each in old_rows)
    theirs = pl.concat([ours.clear(), *(each.select(shared) for each in new_rows)])
    row = ours.drop("key", "time").columns
    newest = theirs.sort("time").unique(row, keep="last").rename({"key": "heir", "time": "read_at"})
    ours = ours.with_columns(held=is_repeated(ours, theirs.select(row), within=["key"]))
    ours = ours.join(newest, row, "left", nulls_equal=True)

    repeated = pl.col("held") & (pl.col("read_at") > pl.col("time"))
    missing = ~pl.col("held")
    if counters:
        # No figure changes while one copy is left of a start, or of an event that a cohort needs.
        stored = ["starts", *filter(is_condition, counters)]
        missing = pl.col("counter").is_in(stored) & pl.col("heir").is_null()
        if stored[1:]:  # An event has a mark for each of those that it is, and counts once.
            its_first = pl.col("counter").filter(missing).first().over("key", "id_hash", "rest")
            missing &= pl.col("counter") == its_first
    found = ours.group_by("key").agg(
        pl.len(),
        repeated.sum(),
        missing.sum().alias("missing"),
        pl.col("heir").filter(repeated).unique(),
    )
    return found.select(pl.lit(day), pl.all()).rows()
