"""One project's settings, tables, lake and warehouse, seen together. Needs no Dagster or Spark."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from platform_assets.planning.graph import Graph
from platform_assets.planning.plan import Fingerprints, Plan
from resources.lake.lake import Lake
from resources.lake.tables import stored_table
from resources.privacy import policy
from resources.settings.model import BUILT_IN_COUNTERS, Settings
from resources.sources.base import Origin
from resources.sources.intake import Intake, origin_of, reader_spec
from resources.sources.judging import acceptance
from resources.sources.placing import WAITING
from spark_jobs.columns import Table, day_column
from spark_jobs.counters import COUNTERS
from spark_jobs.daily_activity import DAILY_ACTIVITY
from spark_jobs.days import describe
from spark_jobs.errors import InputError, TransientError
from spark_jobs.ingest.additions import of_counter
from spark_jobs.ingest.content import UNDATED
from spark_jobs.kernels.gaps import KnownSince, known_since
from spark_jobs.ports import Days, Summary, added, row_count

if TYPE_CHECKING:
    from resources.warehouse.warehouse import Warehouse

log = logging.getLogger("ebbline")


class Project:
    """It remembers what it has seen. To look again, make another."""

    def __init__(self, settings: Settings, lake: Lake | None = None) -> None:
        self.settings, self.lake = settings, lake or Lake(settings)
        self.warehouse_error: InputError | TransientError | None = None

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.settings)

    @cached_property
    def plan(self) -> Plan:
        return Plan(self.settings, self.graph.assets, self.lake.ledger, self._stored)

    @cached_property
    def warehouse(self) -> Warehouse:
        from resources.warehouse.warehouse import Warehouse

        return Warehouse(self.settings, self.lake.project_id)

    @property
    def gaps_are_closed(self) -> bool:
        return self.settings.events is not None and self.settings.events.gaps == "closed"

    @property
    def is_scrub_due(self) -> bool:
        return policy.is_due(self.settings, self.lake)

    def require_scrubbed(self) -> None:
        """Before any row leaves the lake."""
        if self.is_scrub_due:
            raise InputError(
                "The lake may still hold ids that are to be masked or erased. "
                "Use `ebbline run` first."
            )

    def origin(self, source: str) -> Origin:
        return origin_of(self.settings, source)

    def intake(self, source: str) -> Intake:
        headers = self.settings.order_headers if source == "orders" else None
        return Intake(self.origin(source), self.lake, headers)

    def unread(self, asset: str) -> list[str]:
        """Its sources that have not been read with today's settings."""
        return [
            source
            for source in self.graph.assets[asset].sources
            if self.is_scrub_due
            or self.lake.ledger(source).reader != acceptance(reader_spec(self.settings, source))
            or (source == "orders" and self.intake(source).is_behind_headers)
        ]

    def columns(self, table: str) -> Table:
        """A user's table has those that it was last built with."""
        if table in self.graph.views:
            return self.graph.views[table].columns
        declared = self.graph.assets[table].declared
        found = declared.columns or stored_table(self.lake.files, table)
        return found or Table(table, declared.description, (day_column("The day."),), ("day",))

    def shown_days(self, table: str) -> list[date]:
        """The stored days that lie in the range."""
        stored = self.lake.days(table)
        return [day for day in self.plan.expected(table) if day in stored]

    def read_days(self, table: str, first: date, last: date) -> Iterator[pl.DataFrame]:
        for day in self.shown_days(table):
            if first <= day <= last:
                yield self.read_day(table, day)

    def read_day(self, table: str, day: date) -> pl.DataFrame:
        """With today's columns, also if it is stale."""
        rows, declared = self.lake.read_day(table, day), self.graph.assets[table].declared.columns
        if declared:
            for each in declared.columns:
                if each.name not in rows:
                    rows = rows.with_columns(pl.lit(each.before, pl.Categorical).alias(each.name))
        return rows

    def require_fresh(self, view: str, table: str, first: date, last: date) -> None:
        if missing := {day for day in self.plan.stale(table) if first <= day <= last}:
            raise InputError(
                f"{view} needs {describe(missing)}, which is not built or is stale. "
                "Use `ebbline run` first."
            )

    def as_of(self, view: str, table: str, last: date, first: date = date.min) -> date:
        """`last`, or else the last built day, for a view of the table's days up to then."""
        built = self.plan.last_built(self.graph.assets[table].feeds[0])
        self.require_fresh(view, table, first, built if last == date.max else last)
        if date.min < built < last < date.max:
            log.warning("%s is as of %s, the last built day", view, built)
        return min(built, last)

    def parts(self, table: str) -> Days:
        """A table's files as the tables downstream see them."""
        days = {day: self.lake.days(table)[day].parts for day in self.shown_days(table)}
        return self.plan.without_thin(days) if table == DAILY_ACTIVITY.name else days

    def apps_on(self, day: date) -> set[str]:
        """Those that have an active user, and whose day is not thin."""
        active = self.lake.summary(DAILY_ACTIVITY.name, day).apps
        return active.keys() - self.plan.thin.get(day, {})

    def active_apps(self) -> dict[date, set[str]]:
        stored = self.lake.days(DAILY_ACTIVITY.name)
        sound = (day for day in self.shown_days(DAILY_ACTIVITY.name) if stored[day].fingerprint)
        return {day: self.apps_on(day) for day in sound}

    def known_since(
        self, days: Sequence[date], *, if_closed: bool = False
    ) -> dict[date, KnownSince]:
        """Of the apps that are active on each day; with `if_closed`, of the closed ones too."""
        # Lake format 1 has no census until its events are read again.
        apps = self.plan.active_apps if self.lake.ledger("events").census else self.active_apps()
        last = date.max if if_closed else max(days)
        active = {day: each for day, each in apps.items() if day <= last}
        known = known_since(
            active, self.plan.thin, self.settings.start, closed=self.gaps_are_closed
        )
        return {
            day: {
                app: since for app, since in known[day].items() if if_closed or app in active[day]
            }
            for day in days
        }

    def source_counters(self, source: str, day: date) -> Summary:
        """What the reader counted, with zeros for the rest."""
        ledger, own = self.lake.ledger(source), getattr(self.settings.counters, source)
        counted = ledger.counters(day)
        empty = [f"{source}.{name}" for name in own if ledger.lacks(day, of_counter(name))]
        names = [f"{source}.{name}" for name in (*BUILT_IN_COUNTERS[source], *own)]
        if source == "orders" and self.settings.order_headers:
            names.append(WAITING)
            if day == UNDATED:  # Lines that have no day and do not wait had their header dropped.
                dropped = row_count(ledger.parts(day)) - counted.get(WAITING, 0)
                counted = added([counted, {"orders.filtered": dropped}])
        return Summary({name: counted.get(name, 0) for name in names if name not in empty}, empty)

    def counter_rows(self, table: str, day: date) -> Iterator[pl.DataFrame]:
        """A day of `counters`, from the table that keeps them. UNDATED is the rows with no day."""
        feed = self.graph.assets[table].feeds[0]
        if day != UNDATED:
            summary = self.lake.summary(table, day)
        elif UNDATED in self.lake.ledger(feed).by_day:
            summary = self.source_counters(feed, day)
        else:
            return
        counters = {**summary.counters, **dict.fromkeys(summary.empty_counters)}
        rows = [(None if day == UNDATED else day, *each) for each in sorted(counters.items())]
        yield pl.DataFrame(rows, pl.Schema(COUNTERS.schema), orient="row")

    @cached_property
    def _published(self) -> Mapping[str, Fingerprints] | None:
        try:
            return self.warehouse.published()
        except (InputError, TransientError) as error:
            self.warehouse_error = error
            return None

    def _stored(self, name: str) -> Fingerprints:
        asset = self.graph.assets[name]
        if not asset.copy:
            return {day: each.fingerprint for day, each in self.lake.days(name).items()}
        if self._published is not None:
            return self._published.get(asset.copy, {})
        # While the warehouse is away, the lake goes on; only newly built days try to reach it.
        built = self.plan.fresh(asset.declared.name)
        return {day: mark for day, mark in self.plan.expected(name).items() if day in built}
