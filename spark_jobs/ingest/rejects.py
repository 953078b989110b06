"""The rows that cannot be read, each with its reason and its text."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from spark_jobs.ingest.chunks import LONGEST_TEXT, NO_LINES, Chunk
from spark_jobs.ingest.totals import TOTAL, with_totals_named
from spark_jobs.ingest.values import Array

_LONGEST_VALUE = 60


class Flaw(NamedTuple):
    """Why some rows cannot be read. `reason` has a `{}` for the value."""

    rows: pl.Series
    reason: str
    values: Array | pl.Series


def rejects_of(
    chunk: Chunk, flaws: Sequence[Flaw], rejected: pl.Series, days: pl.Series, day: date | None
) -> pl.DataFrame:
    """A row is given its first flaw. `day` is that of the broken rows."""
    frames = [chunk.broken.with_columns(day=pl.lit(day, pl.Date))]
    for flaw in flaws:
        rows = np.flatnonzero((flaw.rows & rejected).to_numpy())
        if not len(rows):
            continue
        rejected = rejected & ~flaw.rows
        values = pl.Series(flaw.values).gather(rows).cast(pl.String).fill_null("")
        values = values.str.head(_LONGEST_VALUE)
        reasons = {each: flaw.reason.replace("{}", repr(each)) for each in values.unique()}
        described = chunk.described(rows, values.replace_strict(reasons))
        frames.append(described.with_columns(day=days.gather(rows)))
    rejects = pl.concat(frames).select("day", "line", "reason", "text")
    if rejects.is_empty():
        return rejects
    return with_totals_named(rejects.with_columns(pl.col("text").str.head(LONGEST_TEXT)))


def unreadable(rejects: pl.DataFrame) -> pl.DataFrame:
    """Those that count towards `max_rejected`."""
    return rejects.filter(~pl.col("reason").is_in([TOTAL, NO_LINES]))
