"""A column's text as times or numbers, read as the run would read it."""

from contextlib import suppress

import polars as pl
import pyarrow as pa

from spark_jobs.columns import FACTOR
from spark_jobs.errors import InputError
from spark_jobs.ingest.numbers import NumberReader
from spark_jobs.ingest.settings import Source
from spark_jobs.ingest.times import TimeReader
from spark_jobs.ingest.values import Ambiguous, Text

NEARLY_ALL = 0.9


def share(truths: pl.Series) -> float:
    """Of those that are known."""
    return float(truths.sum()) / max(truths.count(), 1)


def as_times(values: pl.Series, source: Source, timezone: str) -> pl.Series:
    """Dates that read two ways are still dates. The trial asks which way."""
    column = pa.chunked_array([values.to_arrow()])
    short_years = ("%d/%m/%y", "%m/%d/%y", "%d.%m.%y")
    with suppress(Ambiguous, InputError):
        return TimeReader(source, timezone).read(column)
    with suppress(Ambiguous, InputError):
        return TimeReader(source, timezone, day_first=True).read(column)
    dates = values.str.extract(r"^(\S+)").str.replace_all("-", "/")
    readings = (dates.str.to_datetime(each, time_unit="us", strict=False) for each in short_years)
    return pl.select(pl.coalesce(readings)).to_series()


def has_clock(values: pl.Series, source: Source) -> bool:
    plain = source.model_copy(update={"source_timezone": None})
    times = as_times(values.drop_nulls().head(1000), plain, "UTC")
    return bool((times != times.dt.truncate("1d")).any())


def as_numbers(values: pl.Series, source: Source) -> pl.Series:
    reader, text = NumberReader(source), Text(values, None)
    reader.observe(text)
    try:
        return reader.read(text, FACTOR, point_is_unsure=False).cast(pl.Float64)
    except Ambiguous:
        return as_numbers(values, source.model_copy(update={"decimal": "."}))
