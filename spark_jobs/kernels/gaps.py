"""Which days are known for each app. A figure that needs an unknown day is left empty."""

from collections.abc import Collection, Mapping
from datetime import date, timedelta

import polars as pl

KnownSince = Mapping[str, date]
"""For each app that is known on a day, the first day of the known stretch that ends there."""
AppsByDay = Mapping[date, Collection[str]]


def known_since(
    active_apps: AppsByDay, thin_apps: AppsByDay, start: date, *, closed: bool
) -> dict[date, KnownSince]:
    """`active_apps` covers every day from `start`, and leaves the thin ones out.

    With `closed`, a gap is a known, empty day. A thin day is never known.
    """
    last_sound = max((day for day, apps in active_apps.items() if apps), default=start)
    # A wrong clock can write a day past the feed's end. The days up to it were not closed.
    last_closed = last_sound if any(day > last_sound for day in thin_apps) else date.max
    since: dict[str, date] = {}
    known: dict[date, KnownSince] = {}
    for day in sorted(active_apps):
        since = dict.fromkeys(active_apps[day], start) | since
        if closed and day <= last_closed:
            unknown = set(thin_apps.get(day, ()))
        else:
            unknown = since.keys() - set(active_apps[day])
        since |= dict.fromkeys(unknown, day + timedelta(1))
        known[day] = {app: first for app, first in since.items() if first <= day}
    return known


def unknown_apps(
    active_apps: AppsByDay, thin_apps: AppsByDay, start: date, *, closed: bool
) -> dict[date, list[str]]:
    """The days that have an unknown gap, with its apps. The arguments are `known_since`'s."""
    known = known_since(active_apps, thin_apps, start, closed=closed)
    silent = apps_with_gap(active_apps)
    unknown = {day: {*silent[day], *thin_apps.get(day, ())} - known[day].keys() for day in known}
    return {day: sorted(apps) for day, apps in unknown.items() if apps}


def apps_with_gap(active_apps: Mapping[date, Collection[str]]) -> dict[date, list[str]]:
    """For each day, the apps that were active on an earlier day and are not on this one."""
    seen: set[str] = set()
    gaps = {}
    for day in sorted(active_apps):
        gaps[day] = sorted(seen.difference(active_apps[day]))
        seen.update(active_apps[day])
    return gaps


def with_known_since(rows: pl.DataFrame, known: KnownSince) -> pl.DataFrame:
    """Add the column `known_since`, and drop the rows of apps that have a gap."""
    schema = pl.Schema({"app": pl.Categorical(), "known_since": pl.Date()})
    return rows.join(pl.DataFrame(list(known.items()), schema, orient="row"), on="app")
