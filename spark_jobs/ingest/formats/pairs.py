"""A map, or a list of `{key, value}` such as GA4's `event_params`, read like a nested object."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.ingest.chunks import Mask, Wanted, column_key
from spark_jobs.ingest.formats.lists import Row, flat, is_list
from spark_jobs.ingest.values import spelt
from spark_jobs.kernels.numbering import Ints

MOST_KEYS = 200
"""Of one column, among a file's names. The keys of a map may be ids."""

_PAIR = {"key", "value"}
_TYPED = ("string_value", "int_value", "float_value", "double_value")


class KeyColumn(NamedTuple):
    name: str
    values: pa.Array
    fractions: Mask | None = None


def holds_pairs(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and "key" in first and first.keys() <= _PAIR


def as_object(pairs: Any) -> Row:
    """Of a key that is there twice, the first value counts."""
    found: Row = {}
    for pair in pairs:
        if isinstance(pair, dict) and (key := pair.get("key")) is not None:
            found.setdefault(str(key), pair.get("value"))
    return found


def plain(value: Any) -> Any:
    """Whichever of the typed fields is set."""
    if not isinstance(value, dict) or (value and value.keys().isdisjoint(_TYPED)):
        return value
    return next((value[name] for name in _TYPED if value.get(name) is not None), None)


def is_keyed(kind: pa.DataType) -> bool:
    if is_list(kind) and pa.types.is_struct(kind.value_type):
        names = set(kind.value_type.names)
        return names == _PAIR and not pa.types.is_nested(kind.value_type.field("key").type)
    return bool(pa.types.is_map(kind) and not pa.types.is_nested(kind.key_type))


def key_names(name: str, column: pa.ChunkedArray) -> list[str]:
    _, keys, values = _entries(column)
    inner = [each.name for each in _unpacked("", values[:0])]
    return [
        f"{name}.{key}{end}" for key in keys.dictionary[:MOST_KEYS].to_pylist() for end in inner
    ]


def key_columns(name: str, column: pa.ChunkedArray, wanted: Wanted) -> Iterator[KeyColumn]:
    rows, keys, values = _entries(column)
    spellings: dict[str, dict[int, str]] = defaultdict(dict)
    for code, key in enumerate(keys.dictionary.to_pylist()):
        if (own := f"{name}.{key}") in wanted or wanted.reaches_into(own):
            spellings[column_key(own)][code] = own
    codes = keys.indices.fill_null(-1).to_numpy()
    for names in spellings.values():
        entries = np.flatnonzero(np.isin(codes, list(names)))
        having, first = np.unique(rows[entries], return_index=True)
        chosen = np.full(len(column), -1)
        chosen[having] = entries[first]
        taken = values.take(pa.array(chosen, mask=chosen < 0))
        yield from _unpacked(next(iter(names.values())), taken)


def _entries(column: pa.ChunkedArray) -> tuple[Ints, pa.DictionaryArray, pa.Array]:
    """The row, the key and the value of each."""
    lists = column.combine_chunks()
    if pa.types.is_map(kind := lists.type):
        lists = lists.cast(pa.list_(pa.struct({"key": kind.key_type, "value": kind.item_type})))
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    keys, values = (pc.struct_field(lists.flatten(), each) for each in ("key", "value"))
    return np.repeat(np.arange(len(lists)), lengths), spelt(keys).dictionary_encode(), values


def _unpacked(name: str, values: pa.Array) -> Iterator[KeyColumn]:
    fields = values.type.names if pa.types.is_struct(values.type) else ()
    if typed := [pc.struct_field(values, each) for each in _TYPED if each in fields]:
        text, fractions = pa.nulls(len(values), pa.string()), np.zeros(len(values), bool)
        for each in typed:
            if pa.types.is_floating(each.type):
                fractions |= np.array(pc.and_(text.is_null(), each.is_valid()))
            text = pc.coalesce(text, spelt(each).cast(pa.string()))
        yield KeyColumn(name, text, fractions)
    else:
        leaves = flat(pa.table({name: values}))
        for leaf, each in zip(leaves.column_names, leaves.columns, strict=True):
            yield KeyColumn(leaf, each)
