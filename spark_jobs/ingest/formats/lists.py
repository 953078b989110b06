"""`orders.lines`: a line for each element of a list, with the element in the list's place."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.ingest.chunks import NO_LINES, Faults, column_key
from spark_jobs.kernels.numbering import Ints

Row = dict[str, Any]

_NO_LIST = "has no list where orders.lines says"
_NO_OBJECT = "has an element in orders.lines that is not an object"


def object_lines(rows: Sequence[Row], name: str, *, plain: bool) -> tuple[list[Row], Ints, Faults]:
    """The lines, and the row of each. A row without any stays as one line, which is at fault.

    With `plain`, an element may be a single value.
    """
    lines: list[Row] = []
    counts, at_fault, key = [], defaultdict(list), column_key(name)
    for row in rows:
        path, elements = _found(row, key)
        before = len(lines)
        if isinstance(elements, list) and elements:
            for element in elements:
                if not isinstance(element, dict) and (element is None or not plain):
                    at_fault[_NO_OBJECT].append(len(lines))
                lines.append(_replaced(row, path, element))
        else:
            at_fault[NO_LINES if elements == [] else _NO_LIST].append(before)
            lines.append(row)
        counts.append(len(lines) - before)
    every = np.arange(len(lines))
    faults = {reason: np.isin(every, found) for reason, found in at_fault.items()}
    return lines, np.repeat(np.arange(len(rows)), counts), faults


def table_lines(rows: pa.Table, name: str) -> tuple[pa.Table, Ints, Faults]:
    """As `object_lines`."""
    lists = rows[name].combine_chunks()
    lengths = pc.list_value_length(lists).fill_null(-1).to_numpy()
    of_row = np.repeat(np.arange(len(rows)), np.maximum(lengths, 1))
    lengths = lengths[of_row]
    elements = lists.flatten().take(pa.array(np.cumsum(lengths > 0) - 1, mask=lengths <= 0))
    is_null = elements.is_null().to_numpy(zero_copy_only=False)
    faults = {NO_LINES: lengths == 0, _NO_LIST: lengths < 0, _NO_OBJECT: is_null & (lengths > 0)}
    others = rows.drop_columns(name)
    others = others.take(of_row).columns if others.num_columns else []
    names = [each for each in rows.column_names if each != name]
    return pa.table([*others, elements], [*names, name]), of_row, faults


def flat(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _found(row: Row, key: str) -> tuple[tuple[str, ...], Any]:
    """The keys that lead to a dotted name, and its value."""
    if key in row:
        return (key,), row[key]
    for name, value in row.items():
        own = column_key(name)
        if own == key:
            return (name,), value
        if isinstance(value, dict) and key.startswith(f"{own}."):
            path, inner = _found(value, key[len(own) + 1 :])
            if path:
                return (name, *path), inner
    return (), None


def _replaced(row: Row, path: Sequence[str], value: Any) -> Row:
    return row | {path[0]: _replaced(row[path[0]], path[1:], value) if path[1:] else value}
