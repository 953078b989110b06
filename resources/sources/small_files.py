"""Small files of events go through the reader together, and share their fragments.

Each must give just what it would alone. In any doubt, and for every error or reject, it is read
alone after all.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from msgspec import structs

from resources.lake.files import LakeFiles
from resources.lake.ledger import Reading
from resources.lake.pieces import pieces_of
from resources.privacy.screen import FragmentStore
from resources.sources.base import Item
from resources.sources.fragments import write_fragments
from resources.sources.one_file import Read, accepted, digest_of_file, known_id, read_file
from spark_jobs.errors import InputError
from spark_jobs.ingest.chunks import Chunk, Mask
from spark_jobs.ingest.content import Content, DayRows
from spark_jobs.ingest.folders import folder_columns, with_folder_columns
from spark_jobs.ingest.formats.files import file_chunks
from spark_jobs.ingest.rows import RowReader, Rows
from spark_jobs.ingest.settings import Events
from spark_jobs.ingest.spec import ReaderSpec
from spark_jobs.ports import PIECE
from spark_jobs.tasks import ROWS_PER_SPARK_TASK

# Past these, a file's rows take longer than what it costs besides.
_SMALL_BYTES, _SMALL_ROWS = 2**20, 20_000
# Reading one piece back costs as much as reading all that it shares a file with.
_FILES_PER_BUNDLE, _ROWS_AT_ONCE = 200, 200_000


class _File(NamedTuple):
    item: Item
    rows: Chunk


def in_bundles(items: Sequence[Item], spec: ReaderSpec) -> Iterator[Sequence[Item]]:
    """A file that is not small is in one of its own."""
    # An order's lines depend on each other, and a price list is one file.
    may_share = isinstance(spec.source, Events)
    bundle, rows = [], 0
    for item in items:
        if not may_share or item.size > _SMALL_BYTES:
            yield [item]
            continue
        bundle.append(item)
        rows += item.likely_rows
        if len(bundle) == _FILES_PER_BUNDLE or rows >= ROWS_PER_SPARK_TASK:
            yield bundle
            bundle, rows = [], 0
    if bundle:
        yield bundle


def read_bundle(
    items: Sequence[Item], spec: ReaderSpec, known: Collection[str], files: FragmentStore
) -> dict[str, Reading]:
    items = [item._replace(digest=digest_of_file(item, files)) for item in items]
    new = [item for item in items if not known_id(item, item.digest, known)]
    together: dict[str, Reading] = {}
    with files.screen.guarding_errors():
        for alike in _alike(new, spec) if new[1:] else ():
            with suppress(InputError, pa.ArrowInvalid):
                together |= _read_together(alike, spec, files)
    return {
        item.name: together.get(item.name) or read_file(item, spec, known, files) for item in items
    }


def _alike(items: Sequence[Item], spec: ReaderSpec) -> Iterator[list[_File]]:
    """Groups of files in which the columns in use have the same names and types."""
    groups, held = defaultdict[object, list[_File]](list), 0
    for item in items:
        if rows := _all_rows(item, spec):
            schema, nested = rows.columns.schema, (*rows.lists, None, *rows.keyed)
            kind = (*schema.names, *schema.types, nested, rows.sparse, rows.may_use_decimal_comma)
            groups[kind].append(_File(item, rows))
            held += rows.size
        if held > _ROWS_AT_ONCE:
            yield from groups.values()
            groups, held = defaultdict(list), 0
    yield from groups.values()


def _all_rows(item: Item, spec: ReaderSpec) -> Chunk | None:
    """None unless they are few, and none is broken."""
    with suppress(InputError, OSError):
        match list(islice(file_chunks(item.url, spec.source, spec.wanted), 2)):
            case [rows] if 0 < rows.size <= _SMALL_ROWS and rows.broken.is_empty():
                return with_folder_columns(rows, folder_columns(item.name), spec.wanted)
    return None


def _read_together(
    alike: Sequence[_File], spec: ReaderSpec, files: FragmentStore
) -> dict[str, Reading]:
    if len(alike) < 2:
        return {}
    # With no name, it refuses the files that would take their day from theirs.
    reader, chunk = RowReader(spec, ""), _joined([each.rows for each in alike])
    rows = reader.read(chunk)
    if reader.spellings():
        return {}
    if flawed := set(rows.rejects["line"]):
        sound = [each for number, each in enumerate(alike) if number not in flawed]
        return _read_together(sound, spec, files)

    rows = replace(rows, fields=rows.fields.with_columns(pl.Series(PIECE, chunk.lines, pl.UInt16)))
    whole = write_fragments([rows], reader, spec, files)
    days, readings = _days_of_each(whole, rows, files), {}
    for number, (item, own) in enumerate(alike):
        content = reader.content(own.names)
        content = structs.replace(content, days=days[number], event_names=whole.event_names)
        readings[item.name] = accepted(item, item.digest, Read(content, None, set()), spec, files)
    return readings


def _joined(chunks: Sequence[Chunk]) -> Chunk:
    """In place of its line, each row has the number of its file."""

    def fractions(name: str) -> Mask:
        masks = [n.fractions(name) if n.fractions else np.zeros(n.size, bool) for n in chunks]
        return np.concatenate(masks)

    sizes = [each.size for each in chunks]
    return replace(
        chunks[0],
        columns=pa.concat_tables(each.columns for each in chunks).combine_chunks(),
        size=sum(sizes),
        lines=np.repeat(np.arange(len(chunks)), sizes),
        texts=lambda rows: [""] * len(rows),
        fractions=fractions if any(each.fractions for each in chunks) else None,
    )


def _days_of_each(whole: Content, rows: Rows, files: LakeFiles) -> dict[int, dict[date, DayRows]]:
    counted = defaultdict[date, dict[int, dict[str, int]]](dict)
    for (day, number), counters in rows.counters("day", PIECE):
        counted[day][number] = counters

    found = defaultdict[int, dict[date, DayRows]](dict)
    for day, shared in whole.days.items():
        parts, marks = pieces_of(shared.parts, files), pieces_of(shared.marks or (), files)
        matches = {name: pieces_of(each, files) for name, each in shared.matches.items()}
        for number, counters in counted[day].items():
            found[number][day] = DayRows(
                counters,
                parts.get(number, []),
                marks.get(number, []),
                shared.users if parts.keys() == {number} else None,
                matches={name: each[number] for name, each in matches.items() if number in each},
            )
    return found
