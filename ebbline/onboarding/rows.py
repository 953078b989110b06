"""Find a source's columns, and take some whole rows of it, to judge one column by another."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from time import monotonic

import polars as pl

from ebbline.onboarding.look import Look
from resources.sources.base import Item
from spark_jobs.errors import InputError
from spark_jobs.ingest.chunks import Chunk, Wanted, column_key
from spark_jobs.ingest.folders import folder_columns, with_folder_columns
from spark_jobs.ingest.formats.files import file_chunks, naming
from spark_jobs.ingest.names import usual_keys
from spark_jobs.ingest.settings import Source
from spark_jobs.ingest.values import as_text

_ROWS, _FILES, _SECONDS = 30_000, 12, 1


def find_columns(look: Look, items: Sequence[Item], known: Iterable[str]) -> None:
    """The last file's. In JSON an absent key is null, so there other files add theirs."""
    source, names, lists = look.source, list[str](), dict[str, None]()
    usual = [key for name in source.fields() for key in usual_keys(source.name, name)]
    for chunk in _first_chunks(source, items, [*usual, *known]):
        seen = set(map(column_key, names))
        names += [name for name in chunk.names if column_key(name) not in seen]
        lists |= dict.fromkeys(chunk.lists)
        look.is_sparse = chunk.sparse
        if not chunk.sparse:
            break
    look.columns, look.lists = names, list(lists)


def take_rows(look: Look, items: Sequence[Item], columns: Iterable[str]) -> None:
    """The first of several files. They are next to each other, so that orders stay whole."""
    names, frames = {column_key(name): name for name in columns}, []
    for chunk in _first_chunks(look.source, items, names):
        rows, text = chunk.columns.slice(0, _ROWS // min(len(items), _FILES)), {}
        for name, values in zip(rows.column_names, rows.columns, strict=True):
            with suppress(InputError, KeyError):  # Lists and bytes; a column not asked for.
                text[names[column_key(name)]] = as_text(values, look.source.null_values).per_row()
        frames.append(pl.DataFrame(text))
    look.rows = pl.concat([pl.DataFrame(), *frames], how="diagonal")


def ends_first(items: Sequence[Item]) -> Iterator[Item]:
    """Names usually sort by date, so the first and the last day are found early."""
    for n in range(len(items)):
        yield items[-1 - n // 2] if n % 2 else items[n // 2]


def _first_chunks(source: Source, items: Sequence[Item], names: Iterable[str]) -> Iterator[Chunk]:
    keys = frozenset(map(column_key, names))
    needed = tuple(frozenset(usual_keys(source.name, name)) for name in source.required)
    wanted = Wanted(keys, needed=tuple(each for each in needed if each & keys), sample=_ROWS)
    sizes, errors, deadline = list[int](), list[InputError](), monotonic() + _SECONDS
    for item in ends_first(items[::-1]):
        try:
            with naming(item.name):
                chunk = next(iter(file_chunks(item.url, source, wanted)), None)
        except InputError as error:
            errors.append(error)  # If another file can be read, the trial tells of this one.
        else:
            if chunk and chunk.names:
                sizes.append(chunk.size)
                yield with_folder_columns(chunk, folder_columns(item.name), wanted)
        is_late = monotonic() > deadline and (errors or sum(sizes) >= _ROWS // _FILES)
        if is_late or len(sizes) + len(errors) >= _FILES:
            break
    if errors and not sizes:
        raise errors[0]
