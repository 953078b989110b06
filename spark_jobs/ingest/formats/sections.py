"""Cut a large file into sections, which tasks can read at the same time."""

from itertools import accumulate, pairwise
from typing import IO, NamedTuple

import pyarrow.parquet as pq

from spark_jobs.errors import InputError
from spark_jobs.ingest.formats.lines import BLOCK, LONGEST_LINE, count_lines


class Section(NamedTuple):
    """Whole lines of text by their bytes, or some of Parquet's row groups."""

    start: int
    end: int
    first_line: int
    is_last: bool


class DependsOnTheRest(InputError):
    """What a section holds cannot be told without the others."""


def text_sections(stream: IO[bytes], count: int) -> list[Section]:
    size = stream.seek(0, 2)
    cuts, lines = [(stream.seek(0), 1)], 0
    for n in range(1, count):
        while stream.tell() < (wanted := n * size // count):
            data = stream.read(min(BLOCK, wanted - stream.tell())) + stream.readline(LONGEST_LINE)
            if not data.endswith(b"\n"):
                return []
            lines += count_lines(data)
        cuts.append((stream.tell(), lines + 1))
    return _between(cuts, size)


def parquet_sections(stream: IO[bytes], count: int) -> list[Section]:
    metadata = pq.read_metadata(stream)
    groups = metadata.num_row_groups
    rows = list(accumulate((metadata.row_group(n).num_rows for n in range(groups)), initial=1))
    starts = (n * groups // count for n in range(count))
    return _between([(start, rows[start]) for start in starts], groups)


def _between(cuts: list[tuple[int, int]], size: int) -> list[Section]:
    """Each cut is a position, and the number of the line that begins there."""
    return [
        Section(start, end, line, end == size)
        for (start, line), (end, _) in pairwise([*cuts, (size, 0)])
        if start < end
    ]
