"""The days that a report covers, and the two stretches of them that it compares."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl

from platform_assets.planning.graph import FEEDS
from platform_assets.project import Project
from spark_jobs.columns import Table
from spark_jobs.days import days_from
from spark_jobs.errors import InputError

DEFAULT_DAYS = 180
_WEEK, _LONGEST_COMPARED = 7, 28


@dataclass(frozen=True)
class Span:
    first: date
    last: date

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first} to {self.last}"

    def __len__(self) -> int:
        return max(0, (self.last - self.first).days + 1)

    def __contains__(self, day: object) -> bool:
        return isinstance(day, date) and self.first <= day <= self.last

    def __iter__(self) -> Iterator[date]:
        return iter(days_from(self.first, self.last))

    def holds(self, column: str = "day") -> pl.Expr:
        return pl.col(column).is_between(self.first, self.last)

    def before(self) -> "Span":
        return Span(self.first - timedelta(len(self)), self.first - timedelta(1))


@dataclass(frozen=True)
class Period(Span):
    asked: Span
    """`--from` and `--to`, each open if it was not given."""

    @property
    def is_from_given(self) -> bool:
        return self.asked.first != date.min

    @property
    def earliest_compared(self) -> date:
        return self.before().first if self.is_from_given else self.first

    def is_asked_for(self, day: date) -> bool:
        """Also if it lies after the last built day."""
        return day >= self.first and day in self.asked

    def recent(self, known: Span) -> Span | None:
        """What to compare with the days before it, for a figure that exists on `known`.

        That is the whole period if as many days precede it, and otherwise its latest weeks.
        """
        shown = Span(max(self.first, known.first), min(self.last, known.last))
        if shown and self.is_from_given and shown.before().first >= known.first:
            return shown
        days = min(len(shown) // 2, _LONGEST_COMPARED)
        days -= days % _WEEK if days > _WEEK else 0
        return Span(shown.last - timedelta(days - 1), shown.last) if days else None


def period_of(project: Project, asked: Span) -> Period:
    """Up to the last built day. Without `--from`, the latest `DEFAULT_DAYS`."""
    feeds = (feed for feed in FEEDS if feed in project.settings.sources)
    last = min(asked.last, max(map(project.plan.last_built, feeds)))
    first = max(asked.first, project.settings.start)
    if last < first:
        raise InputError("No day is built yet in that range. Use `ebbline run` first.")
    if asked.first == date.min:
        first = max(first, last - timedelta(DEFAULT_DAYS - 1))
    return Period(first, last, asked)


def stored_rows(project: Project, table: Table, span: Span) -> Iterator[pl.DataFrame]:
    """A frame for each day that has rows. A damaged day is left out; `status` calls it stale."""
    if table.name in project.graph.assets:
        for day in project.shown_days(table.name):
            is_wanted = day in span and project.lake.days(table.name)[day].fingerprint
            if is_wanted and len(rows := project.read_day(table.name, day)):
                yield rows
