"""`ebbline export`: a table as CSV that is safe in a spreadsheet, or as exact Parquet."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import nullcontext
from itertools import chain, islice
from typing import IO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from platform_assets.exports import as_exported, exported
from platform_assets.project import Project
from resources.settings.load import load_settings
from spark_jobs.columns import FACTOR, Table
from spark_jobs.errors import SettingsError
from spark_jobs.sales import BEST_SELLERS

_FORMULA = r"^\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|^[\t\r\n]"
_PLAIN_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def main(arguments: Namespace) -> int:
    project = Project(load_settings(arguments.config))
    table, frames = exported(
        project, arguments.table, arguments.first, arguments.last, arguments.away
    )
    if arguments.whole:
        if table is not BEST_SELLERS:
            raise SettingsError("--whole is for the table `best_sellers`.")
        from platform_assets.whole_range import best_sellers_over

        ranked = best_sellers_over(project, arguments.first, arguments.last)
        frames = iter([as_exported(rows, table) for rows in ranked])
    # An export that is refused is refused at its first frame, and must leave the old file whole.
    frames = chain(list(islice(frames, 1)), frames)
    output: str | None = arguments.output
    write = write_parquet if output and output.lower().endswith(".parquet") else write_csv
    with open(output, "wb") if output else nullcontext(sys.stdout.buffer) as file:
        write(table, frames, file)
    return 0


def write_parquet(table: Table, frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    schema = pa.schema(map(table.schema.field, table.exported))
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for rows in frames:
            writer.write_table(rows.to_arrow().cast(schema))


def write_csv(table: Table, frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    names = _as_text(pl.Series(table.exported)).to_list()
    file.write(pl.DataFrame([names], orient="row").write_csv(include_header=False).encode())
    for rows in frames:
        spelt = pl.DataFrame([_spelt(column) for column in rows])
        file.write(spelt.write_csv(include_header=False).encode())


def _spelt(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        lines = column.to_frame("value").write_ndjson().splitlines()
        text = pl.Series(column.name, lines, pl.String).str.strip_prefix('{"value":')
        return text.str.strip_suffix("}").set(column.is_null(), None)
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if isinstance(column.dtype, pl.Decimal) and column.dtype.scale == FACTOR.scale:
        return column.cast(pl.String).str.strip_chars_end("0").str.strip_suffix(".")
    return _as_text(column) if column.dtype == pl.String else column


def _as_text(values: pl.Series) -> pl.Series:
    """What a spreadsheet would take for a formula gets a ' in front."""
    is_formula = values.str.contains(_FORMULA) & ~values.str.contains(_PLAIN_NUMBER)
    if not is_formula.any():
        return values
    return ("'" + values).zip_with(is_formula, values).alias(values.name)
