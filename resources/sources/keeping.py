"""`rewritten = "keep"`: what is left of an old version once the newer files have had their say."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

import polars as pl
from msgspec import structs

from resources.lake.files import LakeFiles, fragments_folder
from resources.lake.ledger import Ledger
from resources.privacy.screen import FragmentStore
from resources.settings.model import BUILT_IN_COUNTERS
from resources.sources.base import Item
from resources.sources.handover import without_rows_taken
from resources.sources.repeats import Repeats, is_repeated
from spark_jobs.ingest.additions import is_counter
from spark_jobs.ingest.content import UNDATED, Content, DayRows
from spark_jobs.ingest.spec import ReaderSpec
from spark_jobs.ports import HashRange, Part, hash_ranges, row_count
from spark_jobs.tasks import Work, run_all

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def remainders(
    session: SparkSession,
    ledger: Ledger,
    old: Mapping[str, Repeats],
    listing: Mapping[str, Item],
    spec: ReaderSpec,
    files: FragmentStore,
) -> dict[str, Content]:
    work = []
    for key, repeats in old.items():
        content = ledger.contents[key]
        heirs = _new_version(ledger, key)
        items = [listing[ledger.files[each]] for each in content.heirs if each in ledger.at_hand]
        trim = partial(_remainder, content, heirs, items, set(repeats.missing), spec, files)
        work.append(Work(trim, row_count(content.files())))
    return dict(zip(old, run_all(session, work), strict=True))


def _new_version(ledger: Ledger, key: str) -> list[Content]:
    """Under new names, all that a run read with the heirs is one version, as part files are."""
    heirs = [ledger.contents[each] for each in ledger.contents[key].heirs if each in ledger.at_hand]
    if ledger.in_place_of(key):
        return heirs
    runs = {heir.read_at for heir in heirs}
    return [each for n in sorted(ledger.at_hand) if (each := ledger.contents[n]).read_at in runs]


def _remainder(
    content: Content,
    heirs: Sequence[Content],
    their_files: Sequence[Item],
    missing: Collection[date],
    spec: ReaderSpec,
    files: FragmentStore,
) -> Content:
    source = spec.source.name
    rejects, repeated_rejects = _other_rejects(content, heirs, source, files)
    days = {}
    for day, rows in content.days.items():
        if not (newer := [heir.days[day] for heir in heirs if day in heir.days]):
            days[day] = rows
        elif source == "events" and rows.marks is None:
            # With no marks, its counters cannot be taken apart: the day goes or stays whole.
            if day in missing:
                days[day] = rows
        else:
            trim = _without_events if source == "events" else partial(_without_orders, source)
            left, gone = trim(rows, newer, files)
            days[day] = _recounted(left, gone + Counter(rejected=repeated_rejects[day]), source)
    days = {day: rows for day, rows in days.items() if rows.counters[f"{source}.read"]}
    # A counter that an heir lacks could not be told which rows are now the heir's.
    additions = {
        name: definition
        for name, definition in content.additions.items()
        if not is_counter(name) or all(name in heir.additions for heir in heirs)
    }
    left_over = structs.replace(content.cut_to(days), rejects=rejects, additions=additions)
    # Only unreadable rows are left when a half-written line was finished, or a bad one corrected.
    if left_over.counted(f"{source}.read") == left_over.counted(f"{source}.rejected"):
        return content.cut_to({})
    if source == "events":
        return without_rows_taken(content, left_over, their_files, spec, files)
    return left_over


def _without_events(
    rows: DayRows, newer: Sequence[DayRows], files: LakeFiles
) -> tuple[DayRows, Counter[str]]:
    ours, theirs = rows.marks or [], [part for each in newer for part in each.marks or ()]
    marks, gone, left = [], Counter[str](), set[str]()
    if ours and theirs:
        for ids in hash_ranges(row_count([*ours, *theirs]), files):
            events = files.read(ours, ids=ids)
            repeated = is_repeated(events, files.read(theirs, ids=ids))
            gone.update(dict(events["counter"].filter(repeated).value_counts().rows()))
            marks += _stored(events.filter(~repeated), "events", files)
            left.update(events["counter"].filter(~repeated).unique())
    if not gone:
        return rows, gone
    matches = {condition: parts for condition, parts in rows.matches.items() if condition in left}
    rows = structs.replace(rows, marks=marks, matches=matches)
    return rows if "starts" in left else structs.replace(rows, parts=[], users=None), gone


def _without_orders(
    source: str, rows: DayRows, newer: Sequence[DayRows], files: LakeFiles
) -> tuple[DayRows, Counter[str]]:
    """An order is the new version's even if `where` drops it there, as when it was cancelled."""
    theirs = [part for each in newer for part in (*each.parts, *(each.marks or ()))]

    def others(parts: Sequence[Part], ids: HashRange) -> tuple[pl.DataFrame, pl.DataFrame]:
        lines = files.read(parts, ids=ids)
        their_orders = files.read(theirs, ["order_id"], ids)["order_id"]
        is_theirs = lines["order_id"].is_in(their_orders.implode())
        return lines.filter(~is_theirs), lines.filter(is_theirs)

    parts, marks, gone = [], [], Counter[str]()
    for ids in hash_ranges(row_count([*rows.parts, *(rows.marks or ()), *theirs]), files):
        if rows.parts and theirs:
            left, taken = others(rows.parts, ids)
            parts += _stored(left, source, files)
            gone["read"] += len(taken)
        if rows.marks and theirs:
            left, taken = others(rows.marks, ids)
            marks += _stored(left, source, files)
            gone.update(dict(taken["counter"].value_counts().rows()))
    if not gone.total():
        return rows, Counter()
    if rows.marks is None and not parts:
        return DayRows({f"{source}.read": 0}), Counter()
    return structs.replace(rows, parts=parts, marks=rows.marks and marks), gone


def _other_rejects(
    content: Content, heirs: Sequence[Content], source: str, files: LakeFiles
) -> tuple[list[Part], Counter[date]]:
    """The rejects that no heir has, and how many of each day's they do have."""
    theirs = [part for heir in heirs for part in heir.rejects]
    if not (content.rejects and theirs):
        return content.rejects, Counter()
    rejects = files.read(content.rejects)
    repeated = is_repeated(rejects, files.read(theirs, ["day", "text"]))
    days = Counter(rejects["day"].filter(repeated).fill_null(UNDATED))
    return _stored(rejects.filter(~repeated), source, files), days


def _recounted(rows: DayRows, gone: Counter[str], source: str) -> DayRows:
    if not gone.total():
        return rows
    # Stored order lines were counted as "read" itself, since the reader has no other name for them.
    gone["read"] = sum(gone[name] for name in BUILT_IN_COUNTERS.get(source, ("read", "rejected")))
    counters = {name: n - gone[name.partition(".")[2]] for name, n in rows.counters.items()}
    return rows.revised(counters=counters)


def _stored(rows: pl.DataFrame, source: str, files: LakeFiles) -> list[Part]:
    return [files.put_new(fragments_folder(source), rows)] if len(rows) else []
