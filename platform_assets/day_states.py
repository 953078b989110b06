"""Each day's state and why, as `ebbline status` and the report both tell it."""

from collections.abc import Collection, Mapping
from datetime import date, timedelta
from typing import Literal, NamedTuple

from platform_assets.declaring import CUSTOM
from platform_assets.failures import last_failure
from platform_assets.planning.graph import FEEDS, DailyAsset
from platform_assets.project import Project
from spark_jobs.days import days_from, few
from spark_jobs.kernels import thin
from spark_jobs.kernels.gaps import apps_with_gap


class State(NamedTuple):
    name: Literal["built", "gap", "thin", "missing", "stale", "failed"]
    why: str = ""
    """A built day has one if it is far smaller than usual."""
    cure: str = ""


States = dict[date, State]
News = Mapping[str, Mapping[date, str]]
"""For each source, the days that a changed file is known to have rows for, and why."""


def parts_of(project: Project) -> dict[str, list[DailyAsset]]:
    """What has a state of its own: each built-in pipeline, and each of a user's tables."""
    parts: dict[str, list[DailyAsset]] = {}
    for pipeline in project.graph.pipelines:
        for asset in project.graph.of(pipeline):
            name = asset.declared.name if pipeline == CUSTOM else pipeline
            parts.setdefault(name, []).append(asset)
    return parts


class DayStates:
    """Judges each feed once, however many parts are built from it."""

    def __init__(self, project: Project, news: News) -> None:
        self._project, self._news = project, news
        feeds = [feed for feed in FEEDS if feed in project.settings.sources]
        self._short = {feed: _short_days(project, feed) for feed in feeds}
        self._gaps = {feed: _gaps(project, feed) for feed in feeds}

    def of(self, assets: list[DailyAsset]) -> States:
        """The first asset that is not up to date on a day gives the day's state."""
        first = assets[0]
        flawed = self._flawed(first.feeds)
        expected = self._project.plan.expected(first.name)
        states = {day: flawed.get(day, State("built")) for day in expected}
        for asset in reversed(assets):
            states |= _unbuilt(self._project, asset)
        if "products" in first.sources and self._news.get("products"):
            return dict.fromkeys(states, State("stale", "the products have changed"))
        for source in first.sources:
            changed = self._news.get(source, {})
            states |= {day: State("stale", why) for day, why in changed.items() if day in states}
        return states

    def short_days(self, feed: str) -> list[date]:
        return list(self._short.get(feed, ()))

    def _flawed(self, feeds: list[str]) -> States:
        """Thin goes before a gap, and a gap before short."""
        found: States = {}
        for feed in feeds:
            found |= {day: State("built", why) for day, why in self._short[feed].items()}
        for feed in feeds:
            found |= {day: State("gap", why) for day, why in self._gaps[feed].items()}
        if "events" in feeds:
            for day, apps in self._project.plan.thin.items():
                gap = [found[day].why] if day in found and found[day].name == "gap" else []
                cure = "if that is all, add the day to events.accept_days"
                found[day] = State("thin", "; ".join([*gap, thin.described(apps)]), cure)
        return found


def days_to_come(project: Project, with_data: Collection[date]) -> list[date]:
    """The days after the last one with data, up to `end` or yesterday."""
    after = max(with_data) + timedelta(1) if with_data else project.settings.start
    return days_from(after, project.settings.last_day)


def _short_days(project: Project, feed: str) -> dict[date, str]:
    """Those on which the feed's check `volume_holds` warns."""
    counters = {day: project.source_counters(feed, day) for day in project.plan.horizon(feed)}
    readers = (asset for asset in project.graph.assets.values() if feed in asset.reads)
    check = next(each for asset in readers for each in asset.declared.checks if each.watches_feed)
    return check.judge(project, list(counters), counters.get).problems


def _unbuilt(project: Project, asset: DailyAsset) -> States:
    plan, name = project.plan, asset.name
    stored, expected, stale = plan.stored(name), plan.expected(name), plan.stale(name)
    failure = last_failure(project.settings, name)
    if asset.copy and project.warehouse_error:
        stale = set(expected) & set(failure.days if failure else ())
    states: States = {}
    for day in stale:
        if failure and failure.days.get(day) == expected[day]:
            cause = failure.message.partition("\n")[0]
            states[day] = State("failed", f"{name}, in run {failure.run_id[:8]}: {cause}")
        elif day in stored:
            states[day] = State("stale", f"the inputs or settings of {name} have changed")
        else:
            states[day] = State("missing", f"{name} has not been run")
    return states


def _gaps(project: Project, source: str) -> dict[date, str]:
    if source == "orders":
        days = project.lake.ledger(source).by_day
        return {day: "no orders" for day in project.plan.horizon(source) if day not in days}
    sound = project.active_apps()
    active = {day: {*apps, *project.plan.thin.get(day, ())} for day, apps in sound.items()}
    return {
        day: f"no active user of {few(apps)}" if active[day] else "no active user"
        for day, apps in apps_with_gap(active).items()
        if apps or not active[day]
    }
