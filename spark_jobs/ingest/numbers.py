"""Numbers as people write them, as exact decimals."""

import polars as pl
import pyarrow as pa

from spark_jobs.ingest.settings import Source
from spark_jobs.ingest.values import Ambiguous, Text

_DECORATION = {
    r"^\((.*)\)$": "-$1",
    r"\s*[\p{Sc}元]\s*": "",
    r"^\+": "",
    "\u2212": "-",
    r"^([^-]+)-$": "-$1",
}
_SPACED = r"^-?\d{1,3}([\s'\u2019]\d{3})+([.,]\d*)?$"


def _pattern(point: str, thousands: str) -> str:
    grouped = (
        rf"[1-9]\d{{0,2}}([{thousands}]\d{{3}})+|[1-9]\d?([{thousands}]\d\d)+[{thousands}]\d{{3}}"
    )
    return rf"^-?(({grouped}|\d+)([{point}]\d*)?|[{point}]\d+)([eE][+-]?\d{{1,3}})?$"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


class NumberReader:
    """Reads one file's numbers. Those that read one way tell how to read the likes of `1,234`."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._marks_seen: set[str] = set()
        self._assumed_point: str | None = None
        self._parsed: list[tuple[pl.Series, pl.DataFrame]] = []

    def observe(self, text: Text) -> None:
        readings = _readings(text.values)
        self._parsed.append((text.values, readings))
        for mark, other in (".,", ",."):
            if (readings[mark].is_not_null() & readings[other].is_null()).any():
                self._marks_seen.add(mark)

    @property
    def marks(self) -> set[str]:
        """The decimal marks that were seen, or assumed."""
        return self._marks_seen | ({"."} if self._assumed_point else set())

    def next_chunk(self) -> None:
        self._parsed.clear()

    def read(self, text: Text, decimal: pa.Decimal128Type, *, point_is_unsure: bool) -> pl.Series:
        """One number for each of `text.values`; null where it is none, or too large."""
        observed = (readings for values, readings in self._parsed if values is text.values)
        if (readings := next(observed, None)) is None:
            readings = _readings(text.values)
        if self._source.decimal:
            plain = readings[self._source.decimal]
        else:
            mark = self._mark(text, readings, point_is_unsure)
            plain = readings[mark].fill_null(readings["," if mark == "." else "."])
        return (
            plain.cast(pl.Decimal(38, 18), strict=False)
            .round(decimal.scale, "half_away_from_zero")
            .cast(pl.Decimal(decimal.precision, decimal.scale), strict=False)
        )

    def _mark(self, text: Text, readings: pl.DataFrame, point_is_unsure: bool) -> str:
        if self._assumed_point and "," in self._marks_seen:
            raise self._ambiguous(0, self._assumed_point)
        if len(self._marks_seen) == 1:
            return next(iter(self._marks_seen))
        two_ways = (readings["."] != readings[","]).fill_null(False)
        if two_ways.any() and not self._marks_seen and not point_is_unsure:
            self._assumed_point = text.values.filter(two_ways)[0]
            two_ways &= text.values.str.contains(",", literal=True)
        if two_ways.any():
            value = two_ways.arg_true()[0]
            raise self._ambiguous(text.first_row(value), text.values[value])
        return "."

    def _ambiguous(self, row: int, value: str) -> Ambiguous:
        return Ambiguous(
            row,
            f"a number can be read two ways. Set {self._source.name}.decimal to the file's "
            f'decimal mark, "." or ",".\nThe number is {value!r}.',
        )


def without_mark(numbers: pl.Series) -> pl.Series:
    """`1.125` as `1125e-3`, for numbers that no person wrote: it reads alike under either mark."""
    if not numbers.str.contains(".", literal=True).any():
        return numbers
    parts = numbers.str.extract_groups(r"^(?<whole>-?\d+)\.(?<part>\d+)(?:[eE](?<power>.+))?$")
    power = pl.col("power").cast(pl.Int64, strict=False).fill_null(0)
    spelt = pl.format("{}{}e{}", "whole", "part", power - pl.col("part").str.len_bytes())
    return parts.struct.unnest().select(spelt.fill_null(numbers)).to_series()


def _readings(values: pl.Series) -> pl.DataFrame:
    """Each value in plain form under either decimal mark, null where it does not fit that mark."""
    number = pl.col("number")
    frame = values.to_frame("number")
    if values.str.contains(r"[^\d.,-]|-$").any():
        for decoration, replacement in _DECORATION.items():
            frame = frame.select(number.str.replace(decoration, replacement))
        unspaced = number.str.replace_all(r"[\s'\u2019]", "")
        frame = frame.select(pl.when(number.str.contains(_SPACED)).then(unspaced).otherwise(number))
    return frame.select(
        pl.when(number.str.contains(_PATTERNS[mark]))
        .then(number.str.replace_all(other, "", literal=True).str.replace(mark, ".", literal=True))
        .alias(mark)
        for mark, other in (".,", ",.")
    )
