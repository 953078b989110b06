"""A JSON array, of any size and on any number of lines. Each element is a row."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO

import numpy as np

from spark_jobs.errors import InputError
from spark_jobs.ingest.chunks import Chunk, Wanted
from spark_jobs.ingest.formats.json_lines import object_chunk
from spark_jobs.ingest.formats.lines import LONGEST_LINE, pieces
from spark_jobs.ingest.settings import Source

_START = re.compile(r"[\s\ufeff]*\[\s*(\{\s*[\"}]|\](\s*\[|\s*$))")

_ELEMENTS_PER_CHUNK = 2**17
_LIMIT = f"{LONGEST_LINE >> 20} MiB, which is the limit"
_SPACE = re.compile(r"\s*")
# Batches of events may be logged one array after another.
_OPENING = re.compile(r"\s*(?:\[\s*\]\s*)*+(\[\s*)?")
_AFTER_ELEMENT = re.compile(r"\s*(?:(,)\s*|\])")
_SKIPPER = json.JSONDecoder(parse_float=len, parse_int=len)


def is_array(head: bytes, source: Source) -> bool:
    return _START.match(head.decode(source.encoding, errors="ignore")) is not None


def array_chunks(
    stream: IO[bytes], source: Source, wanted: Wanted, listed_in: str | None
) -> Iterator[Chunk]:
    for elements, lines in _Splitter().batches(piece for piece, *_ in pieces(stream, source)):
        yield object_chunk(elements, np.array(lines), wanted, listed_in, "is not a JSON object")


class _Splitter:
    def __init__(self) -> None:
        self._text, self._position, self._is_inside = "", 0, False
        self._line, self._last_number = 1, 0

    def batches(self, text: Iterable[bytes]) -> Iterator[tuple[list[bytes], list[int]]]:
        """The elements, each with its line. On a shared line they are numbered on from it."""
        for piece in text:
            self._text, self._position = self._text[self._position :] + piece.decode(), 0
            while found := list(islice(self._elements(), _ELEMENTS_PER_CHUNK)):
                yield [each for each, _ in found], [number for _, number in found]
            if len(self._text) - self._position > LONGEST_LINE:
                raise self._broken(f"is damaged here, or has an element of over {_LIMIT}")
        if self._is_inside or self._position < len(self._text):
            raise self._broken("is truncated or damaged from here on")

    def _elements(self) -> Iterator[tuple[bytes, int]]:
        """Up to the first that is not whole, which the next piece may finish."""
        text = self._text
        while True:
            gap = (_SPACE if self._is_inside else _OPENING).match(text, self._position)
            assert gap is not None
            if not self._is_inside and gap[1] and gap.end() == len(text):
                return  # It may yet turn out to be empty.
            self._move_to(start := gap.end())
            self._is_inside = self._is_inside or bool(gap[1])
            try:
                end = _SKIPPER.raw_decode(text, start)[1]
            except (ValueError, RecursionError):
                return
            if not self._is_inside or not (after := _AFTER_ELEMENT.match(text, end)):
                return
            if end - start > LONGEST_LINE:
                raise self._broken(f"has an element of over {_LIMIT}")
            self._last_number = max(self._line, self._last_number + 1)
            self._move_to(after.end())
            self._is_inside = bool(after[1])
            yield text[start:end].encode(), self._last_number

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _broken(self, fault: str) -> InputError:
        return InputError(
            f"line {max(self._line, self._last_number + 1)}: the JSON array {fault}. Mend the "
            f"file, or copy it again.\nIt goes on {self._text[self._position :][:80]!r}."
        )
