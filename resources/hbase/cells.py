"""What a cell's bytes mean: text, or a number as Java's `Bytes.toBytes` wrote it."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.ingest.chunks import Chunk, Mask

KEY = ":key"
"""The row key's name among the qualifiers."""

_WIDTHS = {"long": 8, "int": 4, "short": 2}
# Small numbers are valid UTF-8 too. Tabs and line ends are the only controls that text has.
_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"


class _Decoded(NamedTuple):
    text: pa.Array
    flawed: Mask
    reason: str


def as_chunk(cells: pa.Table, types: Mapping[str, str | None]) -> Chunk:
    """`types` are by qualifier. A row with a cell that cannot be read is rejected."""
    qualifiers = [name for name in cells.column_names if name != KEY]
    decoded = {name: _decoded(cells[name], name, types[name]) for name in qualifiers}
    chunk = Chunk(
        names=[name for name in qualifiers if cells[name].null_count < len(cells)],
        columns=pa.table({name: each.text for name, each in decoded.items()}),
        size=len(cells),
        lines=None,
        texts=lambda rows: [_spelt(row, types) for row in cells.take(rows).to_pylist()],
        sparse=True,
    )
    left = np.ones(len(cells), bool)
    for each in decoded.values():
        if len(rows := np.flatnonzero(each.flawed[left])):
            chunk = chunk.rejecting(rows, each.reason)
            left &= ~each.flawed
    return chunk


def text_of(cell: bytes, kind: str | None) -> str:
    """For names and messages, so it never fails."""
    if kind and len(cell) == _WIDTHS[kind]:
        return str(int.from_bytes(cell, signed=True))
    text = cell.decode(errors="backslashreplace")
    return re.sub(_CONTROL, lambda control: rf"\x{ord(control[0]):02x}", text)


def cell_of(text: str, kind: str | None) -> bytes:
    return int(text).to_bytes(_WIDTHS[kind], signed=True) if kind else text.encode()


def misfits(texts: pl.Series, kind: str) -> pl.Series:
    """Those that would not read back as the same text, such as `007`."""
    numbers = texts.cast(getattr(pl, f"Int{8 * _WIDTHS[kind]}"), strict=False)
    return texts.filter(numbers.cast(pl.String).ne_missing(texts))


def where(cells: pa.ChunkedArray, holds: Callable[[bytes], bool]) -> Mask:
    """Asks once for each distinct value. False for an absent cell."""
    chosen = [value for value in cells.unique().drop_null().to_pylist() if holds(value)]
    return _mask(pc.is_in(cells, pa.array(chosen, pa.binary())))


def _decoded(cells: pa.ChunkedArray, qualifier: str, kind: str | None) -> _Decoded:
    if kind:
        reason = f"{qualifier} is not the {_WIDTHS[kind]} bytes that `types` expects of a {kind}"
        return _Decoded(*_numbers(cells.combine_chunks(), _WIDTHS[kind]), reason)
    reason = f"{qualifier} is not UTF-8 text, or has control bytes; for a number, set `types`"
    return _Decoded(*_texts(cells.combine_chunks()), reason)


def _numbers(cells: pa.Array, width: int) -> tuple[pa.Array, Mask]:
    lengths = pc.binary_length(cells).fill_null(0).to_numpy()
    fits = lengths == width
    numbers = np.zeros(len(cells), np.int64)
    numbers[fits] = np.frombuffer(_bytes(cells.filter(fits)), f">i{width}")
    return pa.array(numbers, mask=~fits).cast(pa.string()), ~fits & (lengths > 0)


def _texts(cells: pa.Array) -> tuple[pa.Array, Mask]:
    every_byte, flawed = np.frombuffer(_bytes(cells), np.uint8), np.zeros(len(cells), bool)
    if ((every_byte < 0x20) | (every_byte == 0x7F)).any():
        flawed = _mask(pc.match_substring_regex(cells, _CONTROL))
    try:
        return cells.cast(pa.string()), flawed
    except pa.ArrowInvalid:
        flawed = flawed | where(cells, lambda cell: cell.decode(errors="ignore").encode() != cell)
        return pc.if_else(flawed, None, cells).cast(pa.string()), flawed


def _bytes(cells: pa.Array) -> pa.Buffer:
    """Of all the cells, end to end."""
    whole = pa.ListArray.from_arrays([0, len(cells)], cells.fill_null(b""))
    return pc.binary_join(whole, b"")[0].as_buffer()


def _mask(truths: pa.Array | pa.ChunkedArray) -> Mask:
    return np.asarray(truths.fill_null(False))


def _spelt(row: dict[str, bytes | None], types: Mapping[str, str | None]) -> str:
    values = (
        f"{name}={text_of(cell, types[name])}" for name, cell in row.items() if name != KEY and cell
    )
    return f"row {repr(row[KEY])[1:]}: {', '.join(values)}"
