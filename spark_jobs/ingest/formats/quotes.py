"""Put the quotes of delimited text in standard form, so that one flaw costs only its own line."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spark_jobs.errors import InputError
from spark_jobs.ingest.formats.layout import Layout
from spark_jobs.ingest.formats.lines import LONGEST_LINE, line_ends
from spark_jobs.kernels.numbering import Ints

_DOUBLED = rb'(?:[^"]++|"")*+'
_BACKSLASHED = rb'(?:[^"\\]++|\\[\s\S])*+'
_LEFT_OPEN = re.compile(rb' *"' + _DOUBLED)
# What only a program that quotes would put in a tab-separated file.
_QUOTED_FIELD = re.compile(rb'(?<![^\t\n])"[^"\t\n]*"[\t\n]')
_DOUBLED_IN_FIELD = re.compile(rb'(?<![^\t\n])"[^"\t\n]*(?:""[^"\t\n]*)+"[\t\n]')


class Mended(NamedTuple):
    """Each line keeps its place, and lines are counted from 0."""

    text: bytes
    """A carriage return stands for a line break that was spelt out, and so ended no line."""
    continued: list[int]
    """The lines that begin inside a value."""
    cut: list[tuple[int, bytes]]
    """The lines that end inside one. They are empty in `text`."""
    unfinished: bytes = b""
    """The last lines, if the next block may close their quote."""


class _Record(NamedTuple):
    written: bytes
    standard: bytes
    fits: bool


class _Quoting:
    """One way to write a quote inside a quoted value."""

    def __init__(self, layout: Layout, inside: bytes, standard: Callable[[bytes], bytes]) -> None:
        self._delimiter, self._width = layout.delimiter.encode(), len(layout.names)
        self._standard = standard
        parts = {
            b"d": re.escape(self._delimiter),
            b"inside": inside,
            b"pad": b"" if layout.delimiter == " " else b" *+",
        }
        quoted = rb'%(pad)s"(%(inside)s)"%(pad)s(?=[%(d)s\n])' % parts
        field = quoted + rb'|(?!%(pad)s")([^%(d)s\n]*+)' % parts
        # Bounded, or each line of a junk file could be followed to the end of its block.
        leading = rb"(?:(?:%s)%s){0,%d}" % (field, parts[b"d"], 2 * self._width + 8)
        self._record = re.compile(leading + rb"(?:%s)\n" % field)
        self._fields = re.compile(quoted + rb"[%(d)s\n]|([^%(d)s\n]*+)[%(d)s\n]" % parts)
        self.unfinished = re.compile(leading + rb'%(pad)s"%(inside)s\Z' % parts)

    def record(self, block: bytes, start: int) -> _Record | None:
        found = self._record.match(block, start)
        return self.split(found[0]) if found else None

    def split(self, text: bytes) -> _Record:
        """A value that is not properly quoted is taken as written."""
        values = [
            self._standard(quoted) if quoted else bare.replace(b'"', b'""')
            for quoted, bare in self._fields.findall(text)
        ]
        standard = b'"%s"\n' % (b'"%s"' % self._delimiter).join(values)
        return _Record(text, standard, len(values) == self._width)

    def leaves_open(self, line: bytes) -> bool:
        return any(_LEFT_OPEN.fullmatch(bare) for _, bare in self._fields.findall(line))


class Quotes:
    """Mends the blocks of one file."""

    def __init__(self, layout: Layout, *, may_be_unquoted: bool, may_be_backslashed: bool) -> None:
        self._delimiter, self._separators = layout.delimiter.encode(), len(layout.names) - 1
        self._doubled = _Quoting(layout, _DOUBLED, bytes)
        backslashed = _Quoting(layout, _BACKSLASHED, _without_backslashes)
        self._other = backslashed if may_be_backslashed else self._doubled
        self._may_be_unquoted = may_be_unquoted
        self.are_text = False
        """The file quotes nothing, so its quotes are characters like any other."""

    def mend(self, block: bytes, first_line: int, *, is_last: bool) -> Mended:
        if self.are_text or b'"' not in block:
            return Mended(block, [], [])
        ends = line_ends(block)
        pieces: list[bytes] = []
        continued: list[int] = []
        cut, done, stop = [], 0, len(block)
        for number in _irregular_lines(block, ends, self._delimiter).tolist():
            start = int(ends[number - 1]) if number else 0
            if start < done:
                continue
            line, record = block[start : ends[number]], self._record(block, start)
            if not (record and record.fits) and not is_last and self._may_go_on(block, start):
                stop = start
                break
            has_swallowed = record is not None and self._has_swallowed_rows(record)
            if (record is None or has_swallowed) and self._shows_no_quoting(line, block):
                self.are_text = True
                return Mended(block, [], [])
            if record and has_swallowed and record.fits:
                raise InputError(
                    f"line {first_line + number}: a quote is not closed, so the rows after it "
                    "would be read as one value. Close it or remove it, or if the file quotes "
                    'nothing, set quote = "".\n'
                    f"The line begins {line[:80].decode(errors='ignore').rstrip()!r}."
                )
            if record is None or has_swallowed:
                record = self._doubled.split(line)
                if self._doubled.leaves_open(line):
                    cut.append((number, line[:-1]))
                    record = _Record(line, b"\n", fits=False)
            pieces += block[done:start], record.standard
            continued += range(number + 1, number + record.written.count(b"\n"))
            done = start + len(record.written)
        return Mended(b"".join([*pieces, block[done:stop]]), continued, cut, block[stop:])

    def _record(self, block: bytes, start: int) -> _Record | None:
        standard = self._doubled.record(block, start)
        if standard and standard.fits:
            return standard
        other = self._other.record(block, start)
        return other if other and other.fits else standard

    def _may_go_on(self, block: bytes, start: int) -> bool:
        return len(block) - start <= LONGEST_LINE and any(
            each.unfinished.match(block, start) for each in (self._doubled, self._other)
        )

    def _has_swallowed_rows(self, record: _Record) -> bool:
        """Two stray quotes would turn all the rows between them into one value."""
        lines = record.written.split(b"\n")[:-1]
        if len(lines) == 1 or not self._separators:
            return False
        # Where the result is no row anyway, the first line may be one that was cut short.
        lines = lines if record.fits else lines[1:]
        return sum(map(self._is_whole, lines)) >= 0.9 * len(lines)

    def _is_whole(self, line: bytes) -> bool:
        return line.count(self._delimiter) == self._separators

    def _shows_no_quoting(self, line: bytes, block: bytes) -> bool:
        """Whether a line whose quotes make no sense as quotes is a row if they are text."""
        if not self._may_be_unquoted or not self._is_whole(line):
            return False
        may_be_cut = _LEFT_OPEN.fullmatch(line.rpartition(self._delimiter)[2])
        if _DOUBLED_IN_FIELD.search(block) or (may_be_cut and _QUOTED_FIELD.search(block)):
            self._may_be_unquoted = False
        return self._may_be_unquoted


def _irregular_lines(block: bytes, ends: Ints, delimiter: bytes) -> Ints:
    """Those whose quotes do not pair up around whole values."""
    data = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    counts = np.diff(quotes.searchsorted(ends), prepend=0)
    irregular = counts % 2 == 1
    if irregular.any():
        quotes = quotes[~irregular.repeat(counts)]
    # Before the first byte comes the last, which is a line feed too.
    for each, side in ((quotes[::2], -1), (quotes[1::2], 1)):
        beside = data.take(each + side)
        strays = each[(beside != delimiter[0]) & (beside != ord("\n")) & (beside != ord('"'))]
        irregular[ends.searchsorted(strays, "right")] = True
    return np.flatnonzero(irregular)


def _without_backslashes(value: bytes) -> bytes:
    return re.sub(rb'\\(["\\])', rb"\1", value).replace(b'"', b'""')
