"""Each table as sorted frames, straight from the lake. Starts no Spark."""

import logging
import math
from collections.abc import Iterator
from datetime import date
from difflib import get_close_matches

import polars as pl

from platform_assets.project import Project
from spark_jobs.cohorts import COHORTS
from spark_jobs.columns import Table
from spark_jobs.days import describe
from spark_jobs.errors import SettingsError

log = logging.getLogger("ebbline")


def exported(
    project: Project, name: str, first: date, last: date, away: int | None = None
) -> tuple[Table, Iterator[pl.DataFrame]]:
    """A table's columns and rows, with a warning if they are not up to date."""
    _require_table(project, name)
    project.require_scrubbed()
    if away is not None and (away < 0 or "days_away" not in project.columns(name).exported):
        raise SettingsError("--away takes a number of days, and is for `users` and `customers`.")
    for stored in project.graph.behind(name):
        stale = [day for day in project.plan.stale(stored) if first <= day <= last]
        if stale or project.unread(stored):
            days = f" for {describe(stale)}" if stale else ""
            log.warning("%s is not up to date%s; `ebbline run` builds it", stored, days)
    _warn_of_gaps(project, name, first, last)
    return project.columns(name), table_frames(project, name, first, last, away)


def table_frames(
    project: Project,
    name: str,
    first: date = date.min,
    last: date = date.max,
    away: int | None = None,
) -> Iterator[pl.DataFrame]:
    """A day or a few at a time, so that memory does not grow with the range."""
    graph, table = project.graph, project.columns(name)
    export = (graph.views[name] if name in graph.views else graph.assets[name].declared).export
    for rows in export(project, first, last) if export else project.read_days(name, first, last):
        yield as_exported(rows.filter(pl.col("days_away") >= away) if away else rows, table)


def as_exported(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    schema = pl.Schema(table.schema)
    return pl.DataFrame([rows[name].cast(schema[name]) for name in table.exported]).sort(table.key)


def in_one_frame(table: Table, frames: Iterator[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([pl.Schema(table.schema).to_frame()[table.exported], *frames])


def _warn_of_gaps(project: Project, name: str, first: date, last: date) -> None:
    settings = project.settings
    longest = max(settings.churn.windows)
    follows_events = any(cohort.of == "events" for cohort in settings.cohorts.values())
    # What a gap leaves empty, and how many days before and after the range it may lie.
    emptied = {
        "churn": ("has no rows for or from", 0, 0),
        "engagement": ("is empty where it needs", 29, 0),
        "lapsed_users": ("has no rows on or across", longest - 1, 0),
        "retention": ("is empty where it needs", 0, longest),
        **({"cohorts": ("is not complete where it needs", 0, math.inf)} if follows_events else {}),
    }
    if name not in emptied:
        return
    (what, before, after), plan = emptied[name], project.plan
    near = {d for d in plan.unknown if (first - d).days <= before and (d - last).days <= after}
    if silent := {day for day in near if plan.thin.get(day, {}).keys() != set(plan.unknown[day])}:
        log.warning(
            "%s %s a gap: an app has no active user on %s. If nobody could be active then, set "
            'gaps = "closed" under [events]',
            *(name, what, describe(silent)),
        )
    if thin := near & plan.thin.keys():
        log.warning(
            "%s %s a thin day: %s. If it really was quiet, list it in events.accept_days",
            *(name, what, describe(thin)),
        )


def _require_table(project: Project, name: str) -> None:
    graph = project.graph
    if graph.behind(name):
        return
    if name in graph.built_in:
        section = "an [orders]" if project.settings.events else "an [events]"
        section = "a [cohorts.NAME]" if name == COHORTS.name else section
        raise SettingsError(f"{name} needs {section} section in {project.settings.file.name}.")
    known = sorted(each for each in (*graph.assets, *graph.views) if graph.behind(each))
    nearest = "".join(f" Did you mean {each}?" for each in get_close_matches(name, known, n=1))
    raise SettingsError(
        f"There is no table {name!r}.{nearest} This project has {', '.join(known)}."
    )
