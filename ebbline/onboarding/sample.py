"""Count the values of a source's columns, in a few thousand of its rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from time import monotonic

import numpy as np
import pyarrow as pa

from resources.sources.base import Item
from spark_jobs.errors import InputError
from spark_jobs.ingest.chunks import Wanted, column_key
from spark_jobs.ingest.folders import folder_columns
from spark_jobs.ingest.formats.files import file_chunks, naming
from spark_jobs.ingest.settings import Source
from spark_jobs.ingest.values import as_text

Sample = dict[str, Counter[str]]
"""For each column, how many rows have each value."""

_ROWS, _FILES, _CHUNKS, _COLUMNS, _SECONDS = 20_000, 12, 3, 500, 3


def sample_files(source: Source, items: Sequence[Item], columns: Sequence[str]) -> Sample:
    # A name that two columns answer to cannot be mapped safely.
    keys = Counter(map(column_key, columns))
    single = [name for name in columns if keys[column_key(name)] == 1][:_COLUMNS]
    names = {column_key(name): name for name in single}
    sample: Sample = defaultdict(Counter)
    chosen, deadline = _spread(items[::-1], _FILES), monotonic() + _SECONDS
    for item in chosen:
        # What is wrong with a file is for the look at its days to tell.
        with suppress(InputError, pa.ArrowException, OSError), naming(item.name):
            for rows in _some_rows(item.url, source, single, _ROWS // len(chosen)):
                for name, values in zip(rows.column_names, rows.columns, strict=True):
                    if column_key(name) in names:
                        sample[names[column_key(name)]].update(_counted(values, source))
                for name, value in folder_columns(item.name).items():
                    if value and len(rows) and column_key(name) not in keys:
                        sample[name][value] += len(rows)
        if monotonic() > deadline:
            break
    return dict(sample)


def _some_rows(url: str, source: Source, names: list[str], most: int) -> Iterator[pa.Table]:
    wanted = Wanted(frozenset(map(column_key, names)), sample=most)
    for chunk in islice(file_chunks(url, source, wanted), _CHUNKS):
        # Not every nth row, which would keep step with values that take turns.
        rows = chunk.columns.take(np.random.default_rng(0).permutation(len(chunk.columns))[:most])
        yield rows
        if (most := most - len(rows)) <= 0:
            return


def _counted(values: pa.ChunkedArray, source: Source) -> dict[str, int]:
    try:
        text = as_text(values, source.null_values).per_row()
    except InputError:  # Lists and bytes.
        return {}
    return dict(text.drop_nulls().value_counts().rows())


def _spread(among: Sequence[Item], most: int) -> list[Item]:
    """The first, the last, and others evenly between."""
    positions = np.linspace(0, len(among) - 1, min(most, len(among))).round().astype(int)
    return [among[n] for n in positions]
