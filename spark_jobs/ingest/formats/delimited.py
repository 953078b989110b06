"""CSV and other delimited text."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from spark_jobs.ingest.chunks import SAMPLE_ROWS, Chunk, Wanted, broken_rows, column_key
from spark_jobs.ingest.formats.dialect import Dialect
from spark_jobs.ingest.formats.layout import Layout, find_layout
from spark_jobs.ingest.formats.lines import line_ends
from spark_jobs.ingest.formats.quotes import Mended
from spark_jobs.ingest.formats.sections import DependsOnTheRest, Section
from spark_jobs.ingest.other_times import may_hold_times
from spark_jobs.ingest.settings import Source
from spark_jobs.kernels.numbering import Ints

_DICTIONARY = pa.dictionary(pa.int32(), pa.string())
_CUT = "has a quote that is not closed"


def delimited_chunks(
    head: bytes,
    blocks: Iterator[bytes],
    line: int,
    source: Source,
    wanted: Wanted,
    section: Section | None,
) -> Iterator[Chunk]:
    """`head` is the file's first block. So is the first of `blocks`, unless a section is later."""
    is_padded, quote = source.delimiter == "whitespace", source.quote.encode()
    if is_padded:
        head, blocks = _padding_to_tabs(head, quote), (_padding_to_tabs(n, quote) for n in blocks)
    layout = find_layout(head, source, wanted)
    if not layout.names:
        return
    *above, _ = head.split(b"\n", layout.lines_above)
    has_quoted_header = any(header.startswith(quote) for header in above[-1:])
    may_be_unquoted = layout.delimiter == "\t" and not is_padded and not has_quoted_header
    dialect = Dialect(layout, source, may_be_unquoted=may_be_unquoted)
    if not (section and section.start):
        blocks = chain([next(blocks).split(b"\n", layout.lines_above)[-1]], blocks)
        line += layout.lines_above
    unfinished = b""
    for block in chain(blocks, [None]):
        if block is None and not unfinished:
            return
        if section and block is None and not section.is_last:
            raise DependsOnTheRest("A quoted value may go on.")
        if section and block and may_be_unquoted and quote and quote in block:
            raise DependsOnTheRest("Quotes may be text.")
        mended = dialect.mend(unfinished + (block or b""), line, is_last=block is None)
        records = _Records(mended, line, layout, wanted, dialect.options())
        yield records.chunk()
        line, unfinished = records.next_line, mended.unfinished


class _Records:
    """One block, parsed. A record is a line, or several that a quoted value joins."""

    def __init__(
        self, block: Mended, first_line: int, layout: Layout, wanted: Wanted, how: csv.ParseOptions
    ) -> None:
        self.layout, self.wanted = layout, wanted
        self.cut = broken_rows([(first_line + n, _CUT, text.decode()) for n, text in block.cut])
        line_starts = np.concatenate([[0], line_ends(block.text)])
        self.next_line = first_line + len(line_starts) - 1
        offsets = np.delete(line_starts, block.continued)
        self.lines = np.delete(np.arange(first_line, self.next_line), block.continued)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(block.text)]
        self.written = pa.Array.from_buffers(pa.large_string(), len(self.lines), buffers)

        self.table, numbers, self.widths = self._parse(block.text.replace(b"\r", b"\n"), how)
        # Arrow does not count the empty lines.
        filled = np.flatnonzero(np.diff(offsets) > 1)
        self.misfits, self.fitting = filled[numbers - 1], np.delete(filled, numbers - 1)
        assert len(self.fitting) == self.table.num_rows

    def chunk(self) -> Chunk:
        records, names, wanted = self.fitting, self.layout.names, self.wanted
        if wanted.misses_time(names):
            samples = zip(names, self.table.slice(0, SAMPLE_ROWS).columns, strict=True)
            wanted = wanted.plus(may_hold_times(samples))
        loaded = [position for position, name in enumerate(names) if name and name in wanted]
        columns = self.table.select(loaded).rename_columns([names[n] for n in loaded])
        if len(filler := self._filler_rows()):
            kept = np.delete(np.arange(len(records)), filler)
            columns, records = columns.take(kept), records[kept]
        return Chunk(
            names=[name for name in names if name],
            columns=columns,
            size=len(records),
            lines=self.lines[records],
            texts=lambda rows: self._texts(records[rows]),
            broken=pl.concat([self.cut, self._misfits()]) if len(self.misfits) else self.cut,
            may_use_decimal_comma=self.layout.delimiter == ";",
        )

    def _parse(self, text: bytes, how: csv.ParseOptions) -> tuple[pa.Table, Ints, Ints]:
        """The rows, and the number and the width of each record that is not one."""
        numbers: list[int] = []
        widths: list[int] = []

        def note(row: csv.InvalidRow) -> str:
            numbers.append(row.number)
            widths.append(row.actual_columns)
            return "skip"

        how.invalid_row_handler = note
        repeats = [column_key(name) in self.wanted.repetitive for name in self.layout.names]
        types = {str(n): _DICTIONARY if each else pa.string() for n, each in enumerate(repeats)}
        # Arrow refuses empty text, and would drop a byte-order mark at the very start.
        table = csv.read_csv(
            pa.BufferReader(text if text[:1].isalnum() else b"\n" + text),
            csv.ReadOptions(use_threads=False, block_size=len(text) + 2, column_names=list(types)),
            how,
            csv.ConvertOptions(check_utf8=False, column_types=types),
        )
        return table, np.array(numbers, np.int64), np.array(widths, np.int64)

    def _misfits(self) -> pl.DataFrame:
        reason = f"has {{}} columns where the header has {len(self.layout.names)}"
        rows = {"line": self.lines[self.misfits], "reason": self.widths}
        return (
            pl.DataFrame({**rows, "text": self._texts(self.misfits)})
            .filter(pl.col("text").str.strip_chars(f' \t"\x1a{self.layout.delimiter}') != "")
            .with_columns(reason=pl.format(reason, "reason"))
        )

    def _filler_rows(self) -> Ints:
        """Empty rows, and the header again where files were joined end to end."""
        rows: Ints | None = None
        empty = repeated = np.ones(self.table.num_rows, bool)
        for name, column in zip(self.layout.names, self.table.columns, strict=True):
            cells = (column if rows is None else column.take(rows)).cast(pa.string())
            cells = pc.utf8_trim(cells, " \t\xa0\ufeff")
            empty = empty & pc.equal(cells, "").to_numpy()
            repeated = repeated & pc.equal(cells, name).to_numpy()
            kept = np.flatnonzero(empty | repeated)
            rows = kept if rows is None else rows[kept]
            empty, repeated = empty[kept], repeated[kept]
            if not len(rows):
                break
        assert rows is not None
        return rows

    def _texts(self, records: Ints) -> pl.Series:
        return pl.Series(self.written.take(records)).str.strip_suffix("\n")


def _padding_to_tabs(block: bytes, quote: bytes) -> bytes:
    trimmed = b"\n".join(line.strip() for line in block.split(b"\n"))
    quoted = rb"%(q)s[^%(q)s\n]*%(q)s" % {b"q": re.escape(quote)} if quote else rb"(?!)"
    return re.sub(rb"(%s)|[ \t]+" % quoted, lambda found: found[1] or b"\t", trimmed)
