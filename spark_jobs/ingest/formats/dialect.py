"""The settings `quote` and `escape`: hide what is escaped, so that only real quotes are mended."""

import re

import numpy as np
from pyarrow import csv

from spark_jobs.ingest.formats.layout import Layout
from spark_jobs.ingest.formats.lines import LONGEST_LINE, too_long
from spark_jobs.ingest.formats.quotes import Mended, Quotes
from spark_jobs.ingest.settings import Source

# Bytes that UTF-8 never has.
_ESCAPE, _QUOTE, _DELIMITER, _LINE_END, _SPELT_LINE_END, _TAB = (
    bytes([each]) for each in range(0xF8, 0xFE)
)


class Dialect:
    """Puts the blocks of one file in a form that Arrow parses with `options`."""

    def __init__(self, layout: Layout, source: Source, *, may_be_unquoted: bool) -> None:
        self._delimiter, self._quote = layout.delimiter, source.quote
        self._escape = source.escape if source.escape != source.quote else None
        # The mending knows only the usual quote, so another changes places with it meanwhile.
        signs = b'"' + (source.quote or '"').encode()
        self._swap = bytes.maketrans(signs, signs[::-1]) if signs != b'""' else None
        self._quotes = Quotes(
            layout._replace(delimiter=self._swapped(layout.delimiter.encode()).decode()),
            may_be_unquoted=may_be_unquoted,
            may_be_backslashed=source.escape is None,
        )
        self._quotes.are_text = not source.quote
        self._meant = {
            _ESCAPE: (self._escape or "").encode(),
            _DELIMITER: layout.delimiter.encode(),
            _LINE_END: b"\n",
            **({_QUOTE: source.quote.encode()} if source.quote else {}),
        }

    def options(self) -> csv.ParseOptions:
        return csv.ParseOptions(
            delimiter=self._delimiter,
            quote_char=False if self._quotes.are_text else self._quote,
            escape_char=self._escape or False,
            newlines_in_values=True,
        )

    def mend(self, block: bytes, first_line: int, *, is_last: bool) -> Mended:
        if not self._escape:
            return self._with_quotes_mended(block, first_line, is_last)
        block = self._hidden(block)
        if is_last and block.endswith(_LINE_END):
            block = block[:-1] + b"\n"
        end = block.rfind(b"\n") + 1
        if len(block) - end > LONGEST_LINE:
            raise too_long(first_line + block.count(b"\n") + block.count(_LINE_END, 0, end))
        mended = self._with_quotes_mended(block[:end], first_line, is_last)
        data = np.frombuffer(mended.text, np.uint8)
        is_escaped = data[(data == ord("\n")) | (data == ord(_LINE_END))] == ord(_LINE_END)
        lines = np.concatenate([[0], np.flatnonzero(~is_escaped) + 1])
        return Mended(
            self._shown(mended.text),
            [*lines[mended.continued].tolist(), *(np.flatnonzero(is_escaped) + 1).tolist()],
            [(int(lines[number]), self._shown(line)) for number, line in mended.cut],
            mended.unfinished + block[end:],
        )

    def _with_quotes_mended(self, block: bytes, first_line: int, is_last: bool) -> Mended:
        mended = self._quotes.mend(self._swapped(block), first_line, is_last=is_last)
        return mended._replace(
            text=self._swapped(mended.text),
            cut=[(number, self._swapped(line)) for number, line in mended.cut],
            unfinished=self._swapped(mended.unfinished),
        )

    def _swapped(self, text: bytes) -> bytes:
        return text.translate(self._swap) if self._swap else text

    def _hidden(self, block: bytes) -> bytes:
        """Before any other character the escape is text, as in `\\N`."""
        escape = self._meant[_ESCAPE]
        for stand_in, meant in self._meant.items():
            block = block.replace(escape + meant, stand_in)
        if not self._quote:  # As Hive and PostgreSQL write them.
            spelt = rb"%(e)s(?:r%(e)sn|[rn])" % {b"e": re.escape(escape)}
            block = re.sub(spelt, _SPELT_LINE_END, block).replace(escape + b"t", _TAB)
        return block.replace(escape, _ESCAPE)

    def _shown(self, text: bytes) -> bytes:
        for stand_in, meant in (self._meant | {_SPELT_LINE_END: b"\r", _TAB: b"\t"}).items():
            text = text.replace(stand_in, self._meant[_ESCAPE] + meant)
        return text
