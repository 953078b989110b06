"""Columns that Hive and Spark keep in the names of a file's folders: `app=shop/part-0.csv`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import quote, unquote

import numpy as np
import pyarrow as pa

from spark_jobs.ingest.chunks import Chunk, Wanted, column_key

_NULL = "__HIVE_DEFAULT_PARTITION__"


def folder_columns(path: str) -> dict[str, str]:
    """Null is empty, as in a file."""
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {
        unquote(name): "" if value == _NULL else unquote(value)
        for name, equals, value in pairs
        if name and equals
    }


def folder_name(column: str, value: object) -> str:
    """What `folder_columns` reads as this value."""
    text = _NULL if value is None else str(value).lower() if type(value) is bool else str(value)
    return "=".join(re.sub("[%/=]", lambda sign: quote(sign[0], ""), s) for s in (column, text))


def with_folder_columns(chunk: Chunk, values: Mapping[str, str], wanted: Wanted) -> Chunk:
    """A column in the file wins over one of the same name in its path."""
    own = set(map(column_key, chunk.names))
    added = [name for name in values if column_key(name) not in own]
    if not added or not chunk.names:
        return chunk
    names, arrays = chunk.columns.column_names, chunk.columns.columns
    for name in filter(wanted.__contains__, added):
        names.append(name)
        arrays.append(pa.DictionaryArray.from_arrays(np.zeros(chunk.size, "i4"), [values[name]]))
    return replace(chunk, names=[*chunk.names, *added], columns=pa.table(arrays, names))
