"""`orders.fill`: give an order's lines the values that only its first line carries."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from spark_jobs.errors import InputError
from spark_jobs.ingest.chunks import Chunk, Mask, column_key
from spark_jobs.ingest.columns import Columns
from spark_jobs.ingest.fields import Fields
from spark_jobs.ingest.numbers import NumberReader
from spark_jobs.ingest.spec import ReaderSpec
from spark_jobs.ingest.times import TimeReader
from spark_jobs.ingest.values import Array, Column, has_value
from spark_jobs.kernels.numbering import Ints

_ROW_BITS = 32


class _Orders(NamedTuple):
    """One row for each order that has anything to give, sorted by id and place in the file."""

    ids: pl.Series
    starts: Ints
    """The position of the id's first order here, followed by `_ROW_BITS` of the order's line."""
    cells: dict[str, pl.Series]
    """For each column, where the order's value is among those held."""


class Filler:
    """Of one file. Any line may come last, so it holds an id and the values of every order."""

    def __init__(self, spec: ReaderSpec) -> None:
        self._spec, self._names = spec, spec.filled
        if spec.keys_behind("order_id") & self._names.keys():
            raise InputError(
                "orders.fill names a column that the order id comes from. It is by the id that an "
                "order's lines are found, so each line needs it."
            )
        self._times = TimeReader(spec.source, spec.timezone)
        self._numbers = NumberReader(spec.source)
        self._carriers: list[pl.DataFrame] = []
        self._held: dict[str, list[pa.Table]] = defaultdict(list)
        self._orders: _Orders | None = None
        self._lines_learnt = self._lines_filled = 0

    def learn(self, chunk: Chunk) -> None:
        """Note what the next chunk's lines carry."""
        fields, columns = self._fields(chunk), Columns(chunk, self._spec)
        found = {key: each for key, name in self._names.items() if (each := columns.find(name))}
        rows = pl.Series("row", np.arange(chunk.size))
        lines = pl.DataFrame([rows]).with_columns(id=fields.order_ids(), day=self._days(fields))
        for key in self._names:
            given = self._given(found[key]) if key in found else np.zeros(chunk.size, bool)
            lines = lines.with_columns(pl.when(pl.Series(given)).then("row").alias(_cell(key)))
        carries = pl.any_horizontal(pl.exclude("row", "id", "day").is_not_null())
        orders = _merged(lines.filter(carries).drop_nulls("id"), pl.col("day"))
        for key, column in found.items():
            cell, before = orders[_cell(key)], sum(map(len, self._held[key]))
            if len(chosen := cell.drop_nulls().to_numpy()):
                self._held[key].append(_cells(column).take(chosen))
                position = cell.is_not_null().cum_sum().cast(pl.Int64) + (before - 1)
                orders = orders.with_columns(position.zip_with(cell.is_not_null(), cell))
        self._carriers.append(orders.with_columns(pl.col("row") + self._lines_learnt))
        self._lines_learnt += chunk.size
        self._orders = None

    def filled(self, chunk: Chunk) -> Chunk:
        """The next chunk. Unless all were learnt first, it takes nothing from later ones."""
        if not chunk.size:
            return chunk
        if self._lines_filled == self._lines_learnt:
            self.learn(chunk)
        rows = np.arange(self._lines_filled, self._lines_filled + chunk.size)
        self._lines_filled += chunk.size
        orders = self._orders = self._orders or self._indexed()
        if orders.ids.is_empty():
            return chunk
        ids, columns = self._fields(chunk).order_ids(), Columns(chunk, self._spec)
        first = orders.ids.search_sorted(ids.fill_null("")).to_numpy().astype(np.int64)
        latest = np.searchsorted(orders.starts, first << _ROW_BITS | rows, "right") - 1
        order = np.maximum(latest, first).clip(max=len(orders.ids) - 1)
        is_known = (orders.ids.gather(order) == ids).fill_null(False).to_numpy()
        for key, name in self._names.items():
            column, cells = columns.find(name), orders.cells[key].gather(order)
            takes = is_known & cells.is_not_null().to_numpy()
            if column:
                takes &= ~self._given(column)
            if takes.any():
                taken = self._held[key][0].take(cells.filter(takes).to_numpy())
                chunk = _with_cells(chunk, column, name, takes, taken)
        return chunk

    def _indexed(self) -> _Orders:
        # A line with no time of its own is on the day of the one before it.
        day = pl.col("day").forward_fill().backward_fill().over("id")
        carriers = pl.concat(self._carriers)
        orders = _merged(carriers, day if carriers["day"].has_nulls() else pl.col("day")).rechunk()
        self._carriers = [orders]
        for held in filter(None, self._held.values()):
            held[:] = [pa.concat_tables(held).combine_chunks()]
        ids = orders["id"]
        is_new = ids.ne_missing(ids.shift()).to_numpy()
        first = np.maximum.accumulate(np.where(is_new, np.arange(len(ids)), 0))
        cells = {key: orders[_cell(key)] for key in self._names}
        return _Orders(ids, first << _ROW_BITS | orders["row"].to_numpy(), cells)

    def _fields(self, chunk: Chunk) -> Fields:
        return Fields(chunk, self._spec, self._times, self._numbers)

    def _days(self, fields: Fields) -> pl.Series | pl.Expr:
        """They tell orders apart where numbers start again each day."""
        has_times = self._spec.source.reads_time and "time" in fields.origins
        return fields.time().cast(pl.Date) if has_times else pl.lit(None, pl.Date)

    def _given(self, column: Column) -> Mask:
        return has_value(column, self._spec.source.null_values)


def _cell(key: str) -> str:
    return f"cell {key}"


def _merged(lines: pl.DataFrame, day: pl.Expr) -> pl.DataFrame:
    """Each run of an id's lines on one day as one row, with the first value of each column."""
    lines = lines.sort("id", "row").with_columns(day)
    order = pl.struct("id", "day").rle_id().alias("order")
    firsts = lines.group_by(order, maintain_order=True).agg(pl.all().drop_nulls().first())
    return firsts.drop("order")


def _cells(column: Column) -> pa.Table:
    values: Array = column.values
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if values.type in (pa.string(), pa.string_view()):
        values = values.cast(pa.large_string())
    fractions = column.fractions() if column.fractions else np.zeros(len(values), bool)
    return pa.table({"value": values, "fraction": fractions})


def _with_cells(
    chunk: Chunk, column: Column | None, name: str, rows: Mask, taken: pa.Table
) -> Chunk:
    """JSON may have no such column in this chunk."""
    own = _cells(column or Column(pa.chunked_array([pa.nulls(chunk.size, taken["value"].type)])))
    positions = np.where(rows, chunk.size + np.cumsum(rows) - 1, np.arange(chunk.size))
    cells, table = pa.concat_tables([own, taken]).take(positions), chunk.columns
    if column:
        name = column.name
        table = table.set_column(table.column_names.index(name), name, cells["value"])
    else:
        table = table.append_column(name, cells["value"])
    if (others := chunk.fractions) is None:
        return replace(chunk, columns=table)

    def fractions(each: str) -> Mask:
        is_filled = column_key(each) == column_key(name)
        return np.array(cells["fraction"]) if is_filled else others(each)

    return replace(chunk, columns=table, fractions=fractions)
