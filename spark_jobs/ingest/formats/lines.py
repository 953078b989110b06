"""Bytes to blocks of whole lines in UTF-8."""

import io
from collections.abc import Iterator
from itertools import pairwise
from typing import IO

import numpy as np

from spark_jobs.errors import InputError
from spark_jobs.ingest.settings import Source
from spark_jobs.kernels.numbering import Ints

LONGEST_LINE = 4 * 2**20
BLOCK = 8 * 2**20
# Memory goes by the row too, and junk can have a row in every other byte.
_LINES_PER_BLOCK = 2**19


def line_ends(block: bytes) -> Ints:
    """The position just after each line."""
    return np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1


def count_lines(data: bytes) -> int:
    """Those that end in it, however they do."""
    feeds = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
    return feeds + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)


def pieces(stream: IO[bytes], source: Source) -> Iterator[tuple[bytes, int, int]]:
    """Each with the number of lines that end before it, and in it. Only a long line is cut."""
    # Undecodable bytes become lone surrogates, so that their line can be named.
    text = io.TextIOWrapper(stream, source.encoding, errors="surrogateescape")
    lines_before = 0
    while True:
        try:
            piece = text.read(BLOCK) + text.readline(LONGEST_LINE + 1)
            if not piece:
                return
            piece = piece.removeprefix("\ufeff")
            data = piece.encode()
        except UnicodeEncodeError as error:
            line = lines_before + piece.count("\n", 0, error.start) + 1
            found = bytes(ord(mark) & 0xFF for mark in piece[error.start : error.end][:12])
            raise _undecodable(
                f"line {line}: ", f"The bytes are {found.hex(' ')}.", source
            ) from None
        except UnicodeError as error:
            raise _undecodable("", str(error), source) from None
        if not lines_before and b"\0" in data[:4]:
            raise _undecodable("line 1: ", "It starts with a zero byte.", source)
        lines = count_lines(data)
        yield data, lines_before, lines
        lines_before += lines


def blocks(stream: IO[bytes], source: Source) -> Iterator[bytes]:
    """Every line ends in a line feed, whatever it ended in before."""
    for piece, lines_before, lines in pieces(stream, source):
        data = piece if piece.endswith(b"\n") else piece + b"\n"
        for inside in range(0, len(data), LONGEST_LINE):
            if data.find(b"\n", inside) - data.rfind(b"\n", 0, inside) > LONGEST_LINE:
                raise too_long(lines_before + data.count(b"\n", 0, inside) + 1)
        step = _LINES_PER_BLOCK
        cuts = line_ends(data)[step - 1 : -1 : step].tolist() if lines >= step else []
        yield from (data[start:end] for start, end in pairwise([0, *cuts, len(data)]))


def too_long(line: int) -> InputError:
    return InputError(
        f"line {line}: longer than the limit of {LONGEST_LINE >> 20} MiB. "
        "A file needs one row on each line."
    )


def _undecodable(where: str, found: str, source: Source) -> InputError:
    return InputError(
        f"{where}this is not {source.encoding} text. Set {source.name}.encoding to the "
        f'file\'s, such as "gbk", "utf-16" or "cp1252".\n{found}'
    )
