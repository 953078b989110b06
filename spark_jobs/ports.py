"""What a job needs from storage, and what it hands back. Everything here can be pickled."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from math import ceil
from typing import NamedTuple, Protocol

import polars as pl
from msgspec import Struct, field

from spark_jobs.columns import Table

HASH_SPACE = 2**32
PIECE = "piece number"
"""In a file that several small contents share, the column that tells whose each row is."""


class Piece(NamedTuple):
    number: int
    rows_in_file: int


class Part(Struct, frozen=True, array_like=True, omit_defaults=True):
    """One Parquet file in the lake, or a piece of one."""

    path: str
    size: int
    rows: int
    hidden_apps: tuple[str, ...] = ()
    """Their rows are passed over when it is read, as on their thin days."""
    has_repeats: bool = False
    """Of a fragment whose rows differed by a dimension that has since been removed."""
    piece: Piece | None = None


Days = Mapping[date, Sequence[Part]]


def row_count(parts: Iterable[Part]) -> int:
    return sum(part.rows for part in parts)


class HashRange(NamedTuple):
    """The ids whose `id_hash` is at least `low` and below `high`. No id is in two ranges."""

    low: int = 0
    high: int = HASH_SPACE


EVERY_ID = HashRange()


class Summary(Struct):
    """What is known of a stored day without reading its rows."""

    counters: dict[str, int] = {}
    """The day's rows of the `counters` table."""
    empty_counters: list[str] = []
    """Those that were added when some of the day's rows could no longer be read."""
    figures: dict[str, float] = {}
    """Other numbers worth plotting or checking."""
    apps: dict[str, int] = {}
    """Active users by app."""
    samples: list[str] = []


class Built(Struct):
    """A day's files, written but not yet committed."""

    parts: list[Part] = []
    summary: Summary = field(default_factory=Summary)


def added(counts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    return dict(total)


class Reader(Protocol):
    @property
    def rows_per_task(self) -> int:
        """How many rows one task may hold in memory."""

    def read(
        self,
        parts: Sequence[Part],
        columns: Sequence[str] | None = None,
        ids: HashRange = EVERY_ID,
        dimensions: Sequence[str] = (),
    ) -> pl.DataFrame:
        """The rows of one or more files, with the built-in dimensions as categoricals.

        `dimensions` are read too, as categoricals, and are `(unknown)` in a file that lacks them.
        """


class Store(Reader, Protocol):
    @property
    def table(self) -> Table:
        """The table being built."""

    def write(self, day: date, rows: pl.DataFrame) -> Part:
        """Write rows of the table being built, under a name unique to this attempt."""

    def share(self, day: date, fragment: Part) -> Part | None:
        """Make a fragment a file of the table too, if it has its columns and that takes no room."""

    def stash(self, rows: pl.DataFrame) -> Part:
        """Keep rows until the job ends."""


def hash_ranges(rows: int, reader: Reader) -> list[HashRange]:
    """Split the ids so that each range's share of `rows` fits one task. No rows need no range."""
    return even_ranges(ceil(rows / reader.rows_per_task))


def even_ranges(count: int) -> list[HashRange]:
    return [HashRange(n * HASH_SPACE // count, (n + 1) * HASH_SPACE // count) for n in range(count)]
