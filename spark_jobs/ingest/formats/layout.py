"""Find a delimited file's separator and header among its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from spark_jobs.ingest.chunks import Wanted, column_key
from spark_jobs.ingest.settings import Source

DELIMITERS = (",", "\t", ";", "|", "\x01")
SAMPLE_LINES = 100
_SEPARATOR_HINT = re.compile(r'"?sep=."?\s*$')


class Layout(NamedTuple):
    delimiter: str
    names: list[str]
    lines_above: int
    """Titles and the header itself."""


def find_layout(block: bytes, source: Source, wanted: Wanted) -> Layout:
    lines = [line.decode() + "\n" for line in block.split(b"\n", SAMPLE_LINES)[:-1]]
    given = "\t" if source.delimiter == "whitespace" else source.delimiter
    usual = [each for each in DELIMITERS if each not in (source.quote, source.escape)]
    sample = "".join(lines)
    # Those that it lacks would all give the same, so the first of them stands for the rest.
    absent = [each for each in usual if each not in sample]
    delimiters = [given] if given else [each for each in usual if each not in absent[1:]]
    if source.header:
        width = len(source.header)
        fitting = {d: sum(len(row) == width for row in _rows(lines, d, source)) for d in delimiters}
        layout = Layout(max(delimiters, key=fitting.__getitem__), list(source.header), 0)
    else:
        layout = _find_header(lines, delimiters, source, wanted)
    return _with_trailing_separators(layout, lines, source)


def _find_header(
    lines: Sequence[str], delimiters: Sequence[str], source: Source, wanted: Wanted
) -> Layout:
    """The line with most of the wanted names; among equals, the first as wide as the data."""
    best, best_score = Layout(delimiters[0], [], len(lines)), (-1, 0)
    usual_widths = {d: _usual_width(list(_rows(lines, d, source))) for d in delimiters}
    for number, line in enumerate(lines):
        if not line.strip(" \n" + "".join(DELIMITERS)) or _SEPARATOR_HINT.match(line):
            continue
        for delimiter in delimiters:
            reader = csv.reader(lines[number:], **_options(delimiter, source))
            try:
                names = [name.strip() for name in next(reader)]
            except csv.Error:
                continue
            known = len(wanted.keys.intersection(map(column_key, names)))
            filled = sum(map(bool, names)) if len(names) == usual_widths[delimiter] else 0
            if (known, filled) > best_score:
                best = Layout(delimiter, names, number + reader.line_num)
                best_score = known, filled
        if best_score[0] > 1 and best_score[1]:
            break
    return best


def _with_trailing_separators(layout: Layout, lines: Sequence[str], source: Source) -> Layout:
    """Some programs end each row with a separator, or only the header."""
    rows = list(_rows(lines[layout.lines_above :], layout.delimiter, source))
    width, named = _usual_width(rows), len(layout.names)
    if width > named and not any(cell.strip() for row in rows for cell in row[named:]):
        return layout._replace(names=layout.names + [""] * (width - named))
    if 0 < width < named and not any(layout.names[width:]):
        return layout._replace(names=layout.names[:width])
    return layout


def _options(delimiter: str, source: Source) -> dict[str, Any]:
    return {
        "delimiter": delimiter,
        "quotechar": source.quote or None,
        "quoting": csv.QUOTE_MINIMAL if source.quote else csv.QUOTE_NONE,
        "escapechar": source.escape if source.escape != source.quote else None,
        "skipinitialspace": True,
    }


def _rows(lines: Sequence[str], delimiter: str, source: Source) -> Iterator[list[str]]:
    try:
        yield from filter(None, csv.reader(lines, **_options(delimiter, source)))
    except csv.Error:
        return


def _usual_width(rows: Sequence[Sequence[str]]) -> int:
    widths = Counter(map(len, reversed(rows))).most_common(1)
    return widths[0][0] if widths else 0
