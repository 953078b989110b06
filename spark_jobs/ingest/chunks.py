"""What every format produces: some of a source's rows, under the source's own column names."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from spark_jobs.kernels.numbering import Ints

Mask = NDArray[np.bool_]
Faults = Mapping[str, Mask]

NO_LINES = "has an empty list of lines"
LONGEST_TEXT = 2000
"""Of a rejected row, in characters."""
SAMPLE_ROWS = 200
_BROKEN = pl.Schema({"line": pl.Int64(), "reason": pl.String(), "text": pl.String()})
_NONE_BROKEN = _BROKEN.to_frame()


@lru_cache(2**12)
def column_key(name: str) -> str:
    """`UnitPrice`, `unit_price` and ` Unit Price ` are one name."""
    return re.sub(r"[\s_\ufeff]", "", name).casefold()


@dataclass(frozen=True)
class Wanted:
    """The columns to look for, by key."""

    keys: frozenset[str]
    repetitive: frozenset[str] = frozenset()
    """Have few distinct values, so they are quicker as dictionaries."""
    everything: bool = False
    time: frozenset[str] = frozenset()
    """Where all of these are absent, any column that holds times is wanted too."""
    needed: tuple[frozenset[str], ...] = ()
    """No rows can be read without one of each. They tell a workbook's sheets apart."""
    sample: int | None = None
    """About this many rows will do. A format that can takes them from all over the file."""

    def __contains__(self, name: str) -> bool:
        return self.everything or column_key(name) in self.keys

    def reaches_into(self, name: str) -> bool:
        inside = column_key(name) + "."
        return self.everything or any(key.startswith(inside) for key in self.keys)

    def misses_time(self, names: Iterable[str]) -> bool:
        return bool(self.time) and self.time.isdisjoint(map(column_key, names))

    def plus(self, names: Iterable[str]) -> "Wanted":
        return replace(self, keys=self.keys.union(map(column_key, names)))


def is_inside(name: str, columns: Iterable[str]) -> bool:
    return column_key(name).startswith(tuple(column_key(each) + "." for each in columns))


def broken_rows(rows: Sequence[tuple[int | None, str, str]] = ()) -> pl.DataFrame:
    """The line, reason and text of rows that are rejected before their values are looked at."""
    return pl.DataFrame(rows, _BROKEN, orient="row") if rows else _NONE_BROKEN


@dataclass(frozen=True)
class Chunk:
    names: Sequence[str]
    """All the source's columns, also those that were not loaded."""
    columns: pa.Table
    size: int
    lines: Ints | None
    """Where each row starts in its file."""
    texts: Callable[[Ints], Sequence[str] | pl.Series]
    """The rows at these positions, as they were written."""
    broken: pl.DataFrame = field(default_factory=broken_rows)
    sparse: bool = False
    """A column that these rows lack may still turn up in others."""
    may_use_decimal_comma: bool = False
    fractions: Callable[[str], Mask] | None = None
    """The rows in which a column's text stands for a typed number with a fraction."""
    faults: Faults = field(default_factory=dict)
    """By reason, the rows that are rejected unless `where` drops them."""
    lists: Sequence[str] = ()
    """The columns that hold lists of objects."""
    keyed: Sequence[str] = ()
    """The columns that hold keys and values. A key that these rows lack is null."""

    def rejecting(self, rows: Ints, reason: str) -> "Chunk":
        rest, fractions = np.delete(np.arange(self.size), rows), self.fractions
        # A dictionary would still hold the values of the rejected rows.
        plain = [
            each.with_type(each.type.value_type) if pa.types.is_dictionary(each.type) else each
            for each in self.columns.schema
        ]
        return replace(
            self,
            columns=self.columns.take(rest).cast(pa.schema(plain)),
            size=len(rest),
            lines=None if self.lines is None else self.lines[rest],
            texts=lambda chosen: self.texts(rest[chosen]),
            broken=pl.concat([self.broken, self.described(rows, reason)]),
            fractions=fractions and (lambda name: fractions(name)[rest]),
            faults={reason: at_fault[rest] for reason, at_fault in self.faults.items()},
        )

    def described(self, rows: Ints, reason: str | pl.Series) -> pl.DataFrame:
        """These rows, in the form of `broken`."""
        texts = pl.Series("text", self.texts(rows), pl.String).to_frame()
        lines = None if self.lines is None else pl.Series(self.lines[rows])
        described = texts.with_columns(line=pl.lit(lines), reason=pl.lit(reason))
        return described.select(_BROKEN.names()).cast(_BROKEN)
