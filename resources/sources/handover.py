"""A kept fragment gives up the rows whose events all belong to a newer version now.

Or they would stay active when that version is corrected. A mark does not tell its row, so the newer
files are read again to see which rows those are. Runs in a task.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import date

import numpy as np
import polars as pl
from msgspec import structs

from resources.lake.files import LakeFiles, fragments_folder
from resources.privacy.screen import FragmentStore
from resources.sources.base import Item
from resources.sources.fragments import Batches, by_day, read_counted
from resources.sources.repeats import is_repeated
from spark_jobs.daily_activity import EVENT_COUNT, distinct_again
from spark_jobs.ingest import marks
from spark_jobs.ingest.additions import of_dimension
from spark_jobs.ingest.content import Content, DayRows
from spark_jobs.ingest.formats.files import file_chunks, naming
from spark_jobs.ingest.rows import RowReader
from spark_jobs.ingest.spec import ReaderSpec
from spark_jobs.kernels.breakdowns import CELL
from spark_jobs.ports import Part, hash_ranges, row_count

_FOLDER = fragments_folder("events")
_ROW, _TAKEN = "row key", "events taken"


def without_rows_taken(
    before: Content, kept: Content, heirs: Sequence[Item], spec: ReaderSpec, files: FragmentStore
) -> Content:
    """`kept` has lost the marks that the heirs repeat, and still has all the rows of `before`."""
    split = {
        day: rows
        for day, rows in kept.days.items()
        if (rows.parts or rows.matches) and rows.marks != before.days[day].marks
    }
    if not split:
        return kept
    own = [name for name in spec.source.dimensions if of_dimension(name) in before.additions]
    names = ["user_id", *CELL, *own]
    links = _links(heirs, split, names, spec, files)
    cut = {
        day: _cut(rows, _events_taken(before.days[day], rows, links[day], files), names, files)
        for day, rows in split.items()
        if day in links
    }
    return structs.replace(kept, days=kept.days | cut)


def _links(
    heirs: Sequence[Item],
    days: Collection[date],
    names: Sequence[str],
    spec: ReaderSpec,
    files: FragmentStore,
) -> dict[date, list[Part]]:
    """The heirs' marks, each with the key of its row. No ledger names them, so they are swept."""
    parts = defaultdict[date, list[Part]](list)

    def write(links: pl.DataFrame) -> None:
        for day, of_day in by_day(files.screen.marks(links, "events")):
            parts[day].append(files.put_new(_FOLDER, marks.in_stored_order(of_day)))

    held = Batches(files.rows_per_task, write)
    for item in heirs:
        with files.screen.guarding_errors(), naming(item.name):
            chunks = file_chunks(item.url, spec.source, spec.wanted)
            for rows in map(RowReader(spec, item.name).read, chunks):
                is_wanted = rows.fields["day"].is_in(list(days)).fill_null(False)
                events = _with_row_keys(rows.fields.filter(is_wanted), names, files)
                stored = {"starts": rows.kept, **rows.matches}
                counters = {name: each.filter(is_wanted) for name, each in stored.items()}
                held.add(*marks.marked(events, counters, spec, [_ROW]))
    held.flush()
    return parts


def _with_row_keys(
    events: pl.DataFrame, names: Sequence[str], files: FragmentStore
) -> pl.DataFrame:
    """The events keep their raw ids, and the keys are of the rows as they are stored."""
    stored, _ = files.screen.people(events.with_row_index(_ROW), "events")
    keys = np.zeros(len(events), np.uint64)
    keys[stored[_ROW].to_numpy()] = _row_keys(stored, names).to_numpy()
    return events.with_columns(pl.Series(_ROW, keys))


def _row_keys(rows: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    return rows.select(pl.col(names).cast(pl.String)).hash_rows().alias(_ROW)


def _events_taken(
    before: DayRows, kept: DayRows, links: Sequence[Part], files: LakeFiles
) -> pl.DataFrame:
    """How many, for each counter and row."""
    assert before.marks and kept.marks
    found = []
    for ids in hash_ranges(row_count([*before.marks, *links]), files):
        events, rows = files.read(before.marks, ids=ids), files.read(links, ids=ids)
        taken = events.filter(~is_repeated(events, files.read(kept.marks, ids=ids)))
        mark = [name for name in taken.columns if name in rows]
        found.append(taken.join(rows.unique(mark), mark).select("counter", _ROW))
    return pl.concat(found).group_by("counter", _ROW).len(_TAKEN)


def _cut(rows: DayRows, taken: pl.DataFrame, names: Sequence[str], files: LakeFiles) -> DayRows:
    def left(counter: str, parts: Sequence[Part]) -> Iterator[Part]:
        of_counter = taken.filter(counter=counter).drop("counter")
        # Several rows share a key if they differ only in a dimension that has been removed.
        count = pl.col(EVENT_COUNT).sum().over(_ROW) - pl.col(_TAKEN).fill_null(0)
        for ids in hash_ranges(row_count(parts), files):
            fragment = distinct_again(read_counted(parts, ids, files))
            rest = (
                fragment.with_columns(_row_keys(fragment, names))
                .join(of_counter, _ROW, "left", maintain_order="left")
                .with_columns(pl.min_horizontal(EVENT_COUNT, count).cast(pl.Int32))
                .filter(pl.col(EVENT_COUNT) > 0)
            )
            if len(rest):
                yield files.put_new(_FOLDER, rest.select(fragment.columns))

    matches = {condition: list(left(condition, parts)) for condition, parts in rows.matches.items()}
    return structs.replace(
        rows, parts=list(left("starts", rows.parts)), matches=matches, users=None
    )
