"""See from a text file's first lines whether it has a header, and name the columns if not."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from ebbline.onboarding.headerless import name_columns
from ebbline.onboarding.look import Look
from ebbline.onboarding.vendors import adopt, exports
from resources.sources.base import Item
from spark_jobs.errors import InputError
from spark_jobs.ingest.chunks import Wanted
from spark_jobs.ingest.formats.files import file_chunks
from spark_jobs.ingest.formats.layout import DELIMITERS
from spark_jobs.ingest.names import candidates

_LINES, _LINES_ABOVE_DATA = 2000, 20
_WORKBOOK = re.compile(r"\.(xls.?|ods)$", re.IGNORECASE)
# A number, a time, Hive's null, an address, or a long id.
_DATA = re.compile(r"[-+$€£¥]?\d[\d\s.,:/TZ+-]*|\\N|\S+@\S+|[\da-f-]{16,}", re.IGNORECASE)
_WHOLE_LINES = {"header": ["line"], "delimiter": "\x1e", "quote": "", "escape": None}


def find_layout(look: Look, items: Sequence[Item]) -> None:
    lines = _first_lines(look, items)
    delimiters = [look.source.delimiter] if look.source.delimiter else DELIMITERS
    splits = {each: _split(lines, each) for each in delimiters}
    delimiter = max(splits, key=lambda each: _evenness(splits[each]))
    rows = splits[delimiter]
    is_unsplit = not any(each in line for line in lines[:_LINES_ABOVE_DATA] for each in DELIMITERS)
    if is_unsplit and (padded := _split(lines, "whitespace")) and len(padded[0]) > 2:
        look.propose(delimiter="whitespace")
        rows = padded
    if not rows:
        return
    export = next((each for each in exports() if each.fits_text(delimiter, rows[0])), None)
    if export:
        adopt(look, export)
        look.propose(delimiter=delimiter)
    if look.source.header or (len(rows[0]) < 2 and not _DATA.fullmatch(rows[0][0])):
        return
    if export and export.header:
        look.propose(header=export.header.split())
    elif not _has_header(look, rows[:_LINES_ABOVE_DATA], is_expected=not export):
        nulls = ["", *look.source.null_values]
        columns = (pl.Series(each).str.strip_chars() for each in zip(*rows, strict=True))
        name_columns(look, [each.set(each.is_in(nulls), None) for each in columns])


def _first_lines(look: Look, items: Sequence[Item]) -> list[str]:
    """Of the last file that has any, if it is delimited text."""
    source = look.source.model_copy(update=_WHOLE_LINES)
    with suppress(InputError):  # Whatever is wrong is found again, and told, with the columns.
        for item in reversed(items):
            if _WORKBOOK.search(item.name):  # Slow to open.
                break
            for chunk in file_chunks(item.url, source, Wanted(frozenset(["line"]), sample=_LINES)):
                is_text = list(chunk.names) == ["line"] and not chunk.sparse
                return list(chunk.columns["line"][:_LINES].to_pylist()) if is_text else []
    return []


def _split(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    """The rows that have the usual width."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        if delimiter in (",", ";", "|"):
            rows.extend(filter(None, csv.reader(lines, delimiter=delimiter)))
        else:  # Such files seldom quote, and may hold JSON.
            between = None if delimiter == "whitespace" else delimiter
            rows = [line.split(between) for line in lines if line.strip()]
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda each: (widths[each], each), default=0)
    return [row for row in rows if len(row) == width]


def _evenness(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    width = len(rows[0]) if rows else 0
    return len(rows) if width > 1 else 0, width


def _has_header(look: Look, rows: Sequence[Sequence[str]], *, is_expected: bool) -> bool:
    source = look.source
    for row in rows:
        cells = [cell.strip('" ') for cell in row]
        named = sum(bool(candidates(source.name, name, cells)) for name in source.fields())
        if any(map(_DATA.fullmatch, cells)):
            if named > 1:  # Among data, one usual name may be a value, such as the event `user`.
                return True
        elif named or (is_expected and any(cells)):
            return True
    return False
