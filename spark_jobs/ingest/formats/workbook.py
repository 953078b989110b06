"""Excel and OpenDocument workbooks. One sheet is read, and a row's number is its line."""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa

from spark_jobs.errors import InputError
from spark_jobs.ingest.chunks import SAMPLE_ROWS, Chunk, Mask, Wanted, column_key
from spark_jobs.ingest.column_map import listed
from spark_jobs.ingest.formats.layout import SAMPLE_LINES, find_layout
from spark_jobs.ingest.formats.sheet_process import is_named
from spark_jobs.ingest.formats.sheets import Batch, Cells, Sheets, open_sheets
from spark_jobs.ingest.other_times import may_hold_times
from spark_jobs.ingest.settings import Source

# A spreadsheet keeps 15 digits. Past them is either noise, or an id that has been rounded.
_FIRST_ROUNDED = 10**15


class _Header(NamedTuple):
    names: list[str]
    rows_above: int
    """Titles and the header itself."""


def workbook_chunks(stream: IO[bytes], source: Source, wanted: Wanted) -> Iterator[Chunk]:
    most_rows = SAMPLE_LINES + wanted.sample if wanted.sample else 0
    with open_sheets(stream, source.sheet, most_rows) as sheets:
        if source.sheet and not any(is_named(each, source.sheet) for each in sheets.names):
            raise InputError(
                f"there is no sheet {source.sheet!r}. Correct {source.name}.sheet.\n"
                f"Sheets found: {listed(sheets.names)}."
            )
        headers = {name: _header(sheets, name, source, wanted) for name in sheets.with_rows}
        if not (headers := {name: each for name, each in headers.items() if each.names}):
            return
        names, above = headers[sheet := _chosen(headers, source, wanted)]
        for batch in sheets.batches(sheet):
            if source.header and (width := len(batch[0][1])) != len(names):
                raise InputError(
                    f"{source.name}.header has {len(names)} names, but the sheet's cells take up "
                    f"{width} columns. Give a name for each."
                )
            yield _chunk(batch[above:], names, wanted)
            above = 0


def workbook_rows(stream: IO[bytes]) -> int:
    """All that a sheet has room for."""
    return 2**20


def _header(sheets: Sheets, name: str, source: Source, wanted: Wanted) -> _Header:
    """Found as in delimited text."""
    rows = [row for _, row in next(sheets.batches(name))[:SAMPLE_LINES]]
    if source.header:
        return _Header(list(source.header), 0)
    text = "".join(_as_line(row).replace("\n", " ").replace("\r", " ") + "\n" for row in rows)
    as_csv = source.model_copy(update={"delimiter": ",", "quote": '"', "escape": None})
    layout = find_layout(text.encode(), as_csv, wanted)
    return _Header(layout.names, layout.lines_above)


def _chosen(headers: dict[str, _Header], source: Source, wanted: Wanted) -> str:
    keys = {name: wanted.keys & set(map(column_key, each.names)) for name, each in headers.items()}
    fitting = [name for name in keys if all(each & keys[name] for each in wanted.needed)]
    # An id alone is also in a summary, or in the sheet of another source.
    fitting = [name for name in fitting if len(keys[name]) > 1] or fitting or list(headers)
    if fitting[1:]:
        raise InputError(
            f"{len(fitting)} sheets could each hold the {source.name}. Set {source.name}.sheet to "
            f"the name of the one to read.\nThey are {listed(fitting)}."
        )
    return fitting[0]


def _chunk(batch: Batch, names: Sequence[str], wanted: Wanted) -> Chunk:
    batch = [(number, row) for number, row in batch if not _is_filler(row, names)]
    rows = [row for _, row in batch]
    positions = [n for n, name in enumerate(names[: len(rows[0])] if rows else names) if name]

    def column(position: int, among: Sequence[Cells]) -> pa.ChunkedArray:
        spell = _time_as_text if column_key(names[position]) in wanted.time else _as_text
        return pa.chunked_array([[spell(row[position]) for row in among]], pa.string())

    def fractions(name: str) -> Mask:
        position = names.index(name)
        return np.array([type(row[position]) is float for row in rows], bool)

    if wanted.misses_time(names):
        samples = ((names[n], column(n, rows[:SAMPLE_ROWS])) for n in positions)
        wanted = wanted.plus(may_hold_times(samples))
    loaded = [n for n in positions if names[n] in wanted]
    return Chunk(
        names=[names[n] for n in positions],
        columns=pa.table([column(n, rows) for n in loaded], [names[n] for n in loaded]),
        size=len(rows),
        lines=np.array([number for number, _ in batch], np.int64),
        texts=lambda chosen: [_as_line(rows[n]) for n in chosen.tolist()],
        fractions=fractions,
    )


def _is_filler(row: Cells, names: Sequence[str]) -> bool:
    """Only spaces, or the header again."""
    if _as_text(row[0]).strip() not in ("", names[0]):
        return False
    is_blank = all(type(cell) is str and not cell.strip() for cell in row)
    return is_blank or all(
        _as_text(cell).strip() == name for cell, name in zip(row, names, strict=False)
    )


def _as_text(cell: Any) -> str:
    if type(cell) is str:
        return cell
    if type(cell) is bool:
        return str(cell).lower()
    if isinstance(cell, int | float):
        return f"{cell:.15g}" if abs(cell) < _FIRST_ROUNDED else f"{cell:.14E}"
    return str(cell)


def _time_as_text(cell: Any) -> str:
    """An epoch can spare its last digits."""
    return f"{cell:.0f}" if type(cell) is float and cell >= _FIRST_ROUNDED else _as_text(cell)


def _as_line(row: Cells) -> str:
    csv.writer(line := io.StringIO(), lineterminator="\n").writerow(map(_as_text, row))
    return line.getvalue().removesuffix("\n")
