"""Pass a source's stored rows through the screen, with no need of the files that they came from."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from typing import NamedTuple

import polars as pl
from msgspec import structs

from resources.lake.files import LakeFiles, fragments_folder
from resources.lake.ledger import Ledger
from resources.lake.pieces import read_apart, repacked
from resources.privacy.screen import ID_COLUMNS, Screen
from resources.spark.session import Spark
from spark_jobs.daily_activity import dimensions_of, distinct_again, ready_to_share, users_in_order
from spark_jobs.ingest import marks
from spark_jobs.ingest.content import Content, DayRows
from spark_jobs.ingest.ids import canonical_ids
from spark_jobs.ports import Part, row_count
from spark_jobs.tasks import Work, run_all


@dataclass
class Removed:
    """What erasing took out of one source."""

    rows: Counter[date] = field(default_factory=Counter)
    rejects: int = 0
    digests: set[str] = field(default_factory=set)


class _Rewritten(NamedTuple):
    parts: list[Part]
    digests: Sequence[str] = ()
    erased_rows: int = 0
    users: dict[str, int] | None = None


_Rewrite = Callable[[pl.DataFrame, Part, str, Screen, LakeFiles], _Rewritten | None]


def screened(
    ledger: Ledger, source: str, screen: Screen, files: LakeFiles, spark: Spark
) -> tuple[Ledger, Removed]:
    """The ledger is not yet saved, and the files that it no longer names are still there."""
    work = _work(ledger, source, replace(screen, key=None) if ledger.is_masked else screen, files)
    done: dict[Part, _Rewritten] = {}
    if work:
        verb = "Masking" if screen.key and not ledger.is_masked else "Searching"
        with spark.working(f"{verb} the stored {source}") as session:
            for of_file in run_all(session, work):
                done |= of_file

    removed, changed = Removed(), set()
    for content in ledger.contents.values():
        removed.rejects += sum(done[part].erased_rows for part in content.rejects if part in done)
        for day, rows in content.days.items():
            removed.rows[day] += sum(done[part].erased_rows for part in rows.parts if part in done)
            changed |= {day for part in _with_ids(rows) if part in done}
    removed.rows = +removed.rows
    removed.digests.update(*(each.digests for each in done.values()))
    # Lines keep their own copy of a header's customer, so a header's day is no news to them.
    rewrites = Counter(ledger.rewrites) + Counter(changed if source != "order_headers" else ())
    new_parts = {part: each.parts for part, each in done.items()}
    contents = {
        key: screen.content(_recounted(each, done).replacing(new_parts))
        for key, each in ledger.contents.items()
    }
    ledger = structs.replace(ledger, contents=contents, rewrites=dict(rewrites))
    return repacked(ledger, files), removed


def _with_ids(rows: DayRows) -> list[Part]:
    return [*rows.parts, *(part for parts in rows.matches.values() for part in parts)]


def _work(
    ledger: Ledger, source: str, screen: Screen, files: LakeFiles
) -> list[Work[dict[Part, _Rewritten]]]:
    people = partial(_people, respell=ledger.rules == 1)
    by_file = defaultdict[tuple[_Rewrite, str], list[Part]](list)
    for content in ledger.contents.values():
        tasks: list[tuple[_Rewrite, list[Part]]] = []
        if not ledger.is_masked:
            tasks.append((_rejects, content.rejects))
        if source in ID_COLUMNS:
            tasks += [(people, _with_ids(rows)) for rows in content.days.values()]
        if screen.key_for_marks(source):
            tasks += [(_marks, rows.marks or []) for rows in content.days.values()]
        for task, parts in tasks:
            for part in parts:
                by_file[task, part.path].append(part)
    return [
        Work(partial(_rewritten, task, parts, source, screen, files), row_count(parts))
        for (task, _), parts in by_file.items()
    ]


def _rewritten(
    rewrite: _Rewrite, of_one_file: Sequence[Part], source: str, screen: Screen, files: LakeFiles
) -> dict[Part, _Rewritten]:
    """Those of the parts that change."""
    read = zip(of_one_file, read_apart(of_one_file, files), strict=True)
    return {part: new for part, rows in read if (new := rewrite(rows, part, source, screen, files))}


def _people(
    rows: pl.DataFrame, part: Part, source: str, screen: Screen, files: LakeFiles, *, respell: bool
) -> _Rewritten | None:
    if respell := respell and source == "events":
        # Lake format 1 may have `7.0` for the user `7`, which no later run could see through.
        rows = rows.with_columns(canonical_ids(rows["user_id"], "user_id")).drop_nulls("user_id")
    has_ids = any(rows[name].count() for name in ID_COLUMNS[source] if name in rows)
    rows, met = screen.people(rows, source)
    if not (len(met) or (screen.key and has_ids)):
        return None
    users = None
    if source == "events" and len(rows):
        if screen.key or respell:
            rows = ready_to_share(distinct_again(rows.drop("id_hash")), dimensions_of(rows))
        users = users_in_order(rows)
    return _Rewritten(_stored(rows, part, source, files), met.unique().to_list(), len(met), users)


def _rejects(
    rows: pl.DataFrame, part: Part, source: str, screen: Screen, files: LakeFiles
) -> _Rewritten | None:
    rows, met = screen.rejects(rows)
    if not (len(met) or screen.key):
        return None
    return _Rewritten(_stored(rows, part, source, files), met.unique().to_list(), len(met))


def _marks(
    rows: pl.DataFrame, part: Part, source: str, screen: Screen, files: LakeFiles
) -> _Rewritten | None:
    rows = screen.marks(marks.as_marked(rows), source)
    return _Rewritten(_stored(marks.in_stored_order(rows), part, source, files))


def _stored(rows: pl.DataFrame, old: Part, source: str, files: LakeFiles) -> list[Part]:
    if rows.is_empty():
        return []
    new = files.put_new(fragments_folder(source), rows)
    return [structs.replace(new, has_repeats=old.has_repeats)]


def _recounted(content: Content, done: Mapping[Part, _Rewritten]) -> Content:
    def users(rows: DayRows) -> dict[str, int] | None:
        if done.keys().isdisjoint(rows.parts):
            return rows.users
        return None if rows.parts[1:] else done[rows.parts[0]].users

    days = {day: structs.replace(rows, users=users(rows)) for day, rows in content.days.items()}
    return structs.replace(content, days=days)
