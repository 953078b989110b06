"""What the formats with a schema share. Nested fields and the keys of maps go by dotted names."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from spark_jobs.errors import InputError
from spark_jobs.ingest.chunks import SAMPLE_ROWS, Chunk, Faults, Mask, Wanted
from spark_jobs.ingest.column_map import find_column, no_such_list
from spark_jobs.ingest.formats.lists import flat, is_list, table_lines
from spark_jobs.ingest.formats.pairs import is_keyed, key_columns, key_names
from spark_jobs.ingest.other_times import may_hold_times
from spark_jobs.kernels.numbering import Ints

_ELEMENTS_PER_ROW = 16
_ROWS_TO_FIND_KEYS = 1000


class Columnar(NamedTuple):
    schema: pa.Schema
    batches: Callable[[Sequence[str], int], Iterable[pa.RecordBatch]]
    """With at least these columns, by their dotted names, and at most this many rows in each."""
    rows_per_chunk: int
    instants: Collection[str] = ()
    """The columns whose times are in UTC, though their type does not say so."""
    first_row: int = 1


def fields_holding(columns: Sequence[str], schema: pa.Schema) -> list[str]:
    """For a format that loads a nested field whole, and needs a field to count its rows by."""
    found = [top for top in schema.names if any(f"{c}.".startswith(f"{top}.") for c in columns)]
    return found or list(schema.names[:1])


def columnar_chunks(file: Columnar, wanted: Wanted, listed_in: str | None) -> Iterator[Chunk]:
    stored = flat(file.schema.empty_table())
    lists = [field.name for field in stored.schema if _holds_objects(field.type)]
    listed_in = listed_in and _list_named(listed_in, stored.schema)
    schema = _lines(stored, listed_in)[0].schema
    names, keyed = schema.names, [field.name for field in schema if is_keyed(field.type)]

    def batches(columns: Collection[str], size: int) -> Iterable[pa.RecordBatch]:
        return file.batches(
            [n for n in stored.column_names if n in columns or n == listed_in], size
        )

    def first_lines(columns: Collection[str], size: int) -> Iterator[pa.Table]:
        return (_lines(pa.table(each), listed_in)[0] for each in islice(batches(columns, size), 1))

    if wanted.misses_time(names):
        for sample in first_lines(names, SAMPLE_ROWS):
            wanted = wanted.plus(may_hold_times(zip(names, sample.columns, strict=True)))
    if keyed:
        for sample in first_lines(keyed, _ROWS_TO_FIND_KEYS):
            names += [key for name in keyed for key in key_names(name, sample[name])]

    opened = list(filter(wanted.reaches_into, keyed))
    size = file.rows_per_chunk // (_ELEMENTS_PER_ROW if listed_in or opened else 1)
    size, first_row = wanted.sample or size, file.first_row
    for batch in _joined(batches([*filter(wanted.__contains__, names), *opened], size), size):
        rows, of_row, faults = _lines(batch, listed_in)
        keys = [each for name in opened for each in key_columns(name, rows[name], wanted)]
        for key in keys:
            rows = rows.append_column(key.name, key.values)
        rows = rows.select([n for n, name in enumerate(rows.column_names) if name in wanted])
        rows = _in_utc(rows, file.instants)
        fractions = {key.name: key.fractions for key in keys if key.fractions is not None}
        yield Chunk(
            names=[*names, *(key.name for key in keys if key.name not in names)],
            columns=rows,
            size=len(of_row),
            lines=first_row + of_row,
            texts=partial(_texts, rows),
            fractions=partial(_fractions, fractions, len(of_row)) if fractions else None,
            faults=faults,
            lists=lists,
            keyed=keyed,
        )
        first_row += len(batch)


def _holds_objects(kind: pa.DataType) -> bool:
    return bool(is_list(kind) and kind.value_type.num_fields and not is_keyed(kind))


def _list_named(name: str, schema: pa.Schema) -> str:
    if (position := find_column(name, schema.names)) is None:
        raise no_such_list(name, schema.names)
    if not is_list(kind := schema.types[position]):
        raise InputError(f"orders.lines names {name!r}, which is not a list.\nIt is {kind}.")
    return str(schema.names[position])


def _lines(rows: pa.Table, listed_in: str | None) -> tuple[pa.Table, Ints, Faults]:
    if not listed_in:
        return flat(rows), np.arange(len(rows)), {}
    lines, of_row, faults = table_lines(flat(rows), listed_in)
    return flat(lines), of_row, faults


def _joined(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.Table]:
    """A batch ends with its row group, and each chunk costs some time however small it is."""
    held: list[pa.RecordBatch] = []
    for batch in batches:
        held.append(batch)
        if 2 * sum(map(len, held)) >= size:
            yield pa.Table.from_batches(held)
            held = []
    if held:
        yield pa.Table.from_batches(held)


def _in_utc(rows: pa.Table, instants: Collection[str]) -> pa.Table:
    """An instant is the same in any zone, and Polars knows none such as +05:30."""
    for position, field in enumerate(rows.schema):
        if field.name in instants or getattr(field.type, "tz", None):
            in_utc = rows[position].cast(pa.timestamp(field.type.unit, "UTC"))
            rows = rows.set_column(position, field.name, in_utc)
    return rows


def _fractions(by_column: Mapping[str, Mask], size: int, name: str) -> Mask:
    return by_column.get(name, np.zeros(size, bool))


def _texts(rows: pa.Table, chosen: Ints) -> list[str]:
    # Arrow can spell out times that Python's own types cannot hold.
    fields = [f.with_type(pa.string()) if pa.types.is_temporal(f.type) else f for f in rows.schema]
    printable = rows.take(chosen).cast(pa.schema(fields))
    return [json.dumps(row, default=str, ensure_ascii=False) for row in printable.to_pylist()]
