"""What became of the rows that were read."""

from collections.abc import Iterator
from datetime import date

import polars as pl

from platform_assets.declaring import View
from platform_assets.project import Project
from resources.privacy.screen import is_withheld
from spark_jobs.counters import COUNTERS, REJECTS
from spark_jobs.ingest.content import UNDATED

_KEPT_BY = ["daily_activity", "order_lines"]


def _counters(project: Project, first: date, last: date) -> Iterator[pl.DataFrame]:
    found = [
        rows
        for keeper in _KEPT_BY
        if keeper in project.graph.assets
        for day in (UNDATED, *project.shown_days(keeper))
        if first <= day <= last
        for rows in project.counter_rows(keeper, day)
    ]
    if found:
        yield pl.concat(found)


def _rejects(project: Project, first: date, last: date) -> Iterator[pl.DataFrame]:
    settings, day = project.settings, pl.col("day")
    in_range = day.is_between(max(first, settings.start), min(last, settings.last_day))
    for source in sorted(settings.sources):
        ledger = project.lake.ledger(source)
        for key, content in sorted(ledger.contents.items(), key=lambda each: ledger.names[each[0]]):
            if content.rejects:
                with_undated = first == UNDATED and UNDATED in content.days
                kept = (in_range & day.is_in(list(content.days))).fill_null(with_undated)
                rows = project.lake.files.read(content.rejects).filter(kept)
                text = rows["text"].set(is_withheld(rows["text"]), None)
                yield rows.with_columns(text, source=pl.lit(source), file=pl.lit(ledger.names[key]))


COUNTED = View(COUNTERS, of=_KEPT_BY, export=_counters)
REJECTED = View(REJECTS, of=_KEPT_BY, export=_rejects)
