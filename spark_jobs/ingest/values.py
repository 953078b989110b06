"""A column of any type as trimmed text, cleaned once for each distinct value if it can be."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.errors import InputError
from spark_jobs.ingest.chunks import Mask
from spark_jobs.kernels.numbering import Ints

Array: TypeAlias = pa.ChunkedArray


class Column(NamedTuple):
    values: Array
    name: str = ""
    """The source's own."""
    fractions: Callable[[], Mask] | None = None
    """As in `Chunk`."""

    @property
    def is_text(self) -> bool:
        kind = self.values.type
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        return bool(kind in (pa.string(), pa.large_string(), pa.string_view(), pa.binary()))


class Text(NamedTuple):
    values: pl.Series
    indices: pl.Series | None
    """Each row's position in `values`; None if there is a value for each row."""

    def per_row(self, per_value: pl.Series | None = None) -> pl.Series:
        values = self.values if per_value is None else per_value
        return values if self.indices is None else values.gather(self.indices)

    def first_row(self, value: int) -> int:
        return value if self.indices is None else self.indices.index_of(value) or 0


class Ambiguous(Exception):
    """A value reads two ways, so no reading of its file can be trusted."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


def as_text(column: Array, null_values: Sequence[str], *, repetitive: bool = False) -> Text:
    """Empty text and the spellings of null become null."""
    if pa.types.is_null(column.type):
        return Text(
            pl.Series([None], dtype=pl.String), pl.zeros(len(column), pl.UInt32, eager=True)
        )
    array = column.combine_chunks() if column.num_chunks != 1 else column.chunk(0)
    if repetitive and not pa.types.is_dictionary(array.type):
        array = spelt(array).dictionary_encode()
    if not pa.types.is_dictionary(array.type):
        return Text(_cleaned(array, null_values), None)
    values = _cleaned(array.dictionary, null_values)
    indices = pl.Series(array.indices.cast(pa.int32()).view(pa.uint32()))
    # Null rows point past the dictionary, at a null that can then be filled like any value.
    return Text(values.extend_constant(None, 1), indices.fill_null(len(values)))


def has_value(column: Column, null_values: Sequence[str]) -> Mask:
    """The rows that are not empty."""
    if not column.is_text:
        return ~np.array(column.values.is_null(nan_is_null=True), bool)
    text = as_text(column.values, null_values)
    return text.per_row(text.values.is_not_null()).to_numpy()


def edge_bytes(text: pa.Array) -> tuple[Ints, Ints]:
    """The first and the last byte of each value. Those of an empty one mean nothing."""
    _, offsets, data = text.buffers()
    if not len(text) or not data:
        return np.zeros(len(text), np.int64), np.zeros(len(text), np.int64)
    width = np.int64 if pa.types.is_large_string(text.type) else np.int32
    starts = np.frombuffer(offsets, width, text.offset + len(text) + 1)[text.offset :]
    letters: Any = np.frombuffer(data, np.uint8)
    return letters.take(starts[:-1], mode="clip"), letters.take(starts[1:] - 1, mode="clip")


def _cleaned(array: pa.Array, null_values: Sequence[str]) -> pl.Series:
    # Ids seldom need either step, and it takes a fraction of the time to see that.
    array = spelt(array)
    if any(((edge <= ord(" ")) | (edge > ord("~"))).any() for edge in edge_bytes(array)):
        array = pc.utf8_trim_whitespace(array)
    spellings = ["", *null_values]
    if (pc.min(pc.binary_length(array)).as_py() or 0) <= max(len(s.encode()) for s in spellings):
        is_null = pc.is_in(array, pa.array(spellings, array.type))
        array = pc.if_else(is_null, None, array) if is_null.true_count else array
    return pl.Series(array)


def spelt(array: pa.Array) -> pa.Array:
    if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
        return array
    if pa.types.is_floating(array.type):
        # A column of ids with one null among them is often saved as floats.
        number = pl.col("number").fill_nan(None)
        exact_up_to = 2**53 if array.type == pa.float64() else 2**24
        whole = (number == number.floor()) & (number.abs() < exact_up_to)
        text = pl.when(whole).then(number.cast(pl.Int64, strict=False).cast(pl.String))
        written = pl.when(number.is_not_null()).then(pl.Series(array.cast(pa.string())))
        return (
            pl.DataFrame({"number": array}).select(text.otherwise(written)).to_series().to_arrow()
        )
    if isinstance(array.type, pa.UuidType):
        return pa.array([each and str(each) for each in array.to_pylist()], pa.string())
    try:
        return array.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(
            f"a column in use cannot be read as text. Map another.\nIt is {array.type}: {error}"
        ) from None
