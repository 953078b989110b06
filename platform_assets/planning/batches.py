"""Group what is stale into batches, each of one pipeline and one unbroken range: one run's work."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import pairwise

from platform_assets.declaring import PIPELINES
from platform_assets.planning.plan import Plan
from spark_jobs.days import days_from, spans

# A run has a fixed cost, so past this many, neighbours merge across the fresh days between them.
_MOST_RUNS_PER_PIPELINE = 6


@dataclass(frozen=True)
class Batch:
    pipeline: str
    first: date
    last: date
    days: Mapping[str, set[date]]
    """What each of its assets has to build, upstream ones first."""
    forced: bool = False

    def ready_part(self, plan: Plan) -> "Batch | None":
        """The assets whose inputs are either built, or its own work."""
        ready: dict[str, set[date]] = {}
        for name, days in self.days.items():
            needed = plan.stale_inputs(name, days)
            if all(missing <= ready.get(upstream, set()) for upstream, missing in needed.items()):
                ready[name] = days
        return replace(self, days=ready) if ready else None


def batches(
    plan: Plan,
    pipelines: Collection[str],
    first: date = date.min,
    last: date = date.max,
    *,
    force: bool = False,
    longest: int | None = None,
    without: Collection[str] = (),
) -> list[Batch]:
    """In an order that builds each one's inputs before it. `without` names assets to leave out."""
    needed: dict[str, set[date]] = {name: set() for name in plan.assets}
    for name, asset in plan.assets.items():
        if asset.pipeline in pipelines and name not in without:
            days = plan.expected(name) if force else plan.stale(name)
            needed[name] = {day for day in days if first <= day <= last}
            if not needed[name] and first <= plan.settings.start and plan.surplus(name):
                # Any run of the asset removes them, and this day always has a partition.
                needed[name] = {plan.settings.start}

    for name, asset in reversed(list(plan.assets.items())):
        # The earlier days that it needs of itself have inputs too.
        for _ in range(1 + asset.declared.reads_own_past if needed[name] else 0):
            for upstream, missing in plan.stale_inputs(name, needed[name]).items():
                needed[upstream] |= missing

    found = []
    for pipeline in PIPELINES:
        ours = {n: days for n, days in needed.items() if plan.assets[n].pipeline == pipeline}
        by_period = {n: days for n, days in ours.items() if days and plan.assets[n].is_by_period}
        ours = {name: days for name, days in ours.items() if name not in by_period}
        look_back = {name: {day for day in days if day < first} for name, days in ours.items()}
        beyond = {name: {day for day in days if day > last} for name, days in ours.items()}
        in_range = {name: days - look_back[name] - beyond[name] for name, days in ours.items()}
        is_forced = force and pipeline in pipelines
        for work, forced in ((look_back, False), (in_range, is_forced), (beyond, False)):
            for start, end in _ranges(plan, work, longest):
                part = {n: {d for d in days if start <= d <= end} for n, days in work.items()}
                part = {name: days for name, days in part.items() if days}
                found.append(Batch(pipeline, start, end, part, forced))
        if by_period:
            _add_periods(found, plan, pipeline, by_period, first, forced=is_forced)
    return found


def _add_periods(
    found: list[Batch],
    plan: Plan,
    pipeline: str,
    work: Mapping[str, set[date]],
    first: date,
    *,
    forced: bool,
) -> None:
    """They go last. A step builds the stale periods that began before its range too."""
    days = sorted(set[date]().union(*work.values()))
    if found and (last := found[-1]).pipeline == pipeline and last.forced == forced:
        unasked = {day for name, needed in work.items() for day in plan.stale(name) - needed}
        if days[-1] <= last.last and unasked.isdisjoint(days_from(last.first, last.last)):
            found[-1] = replace(last, days={**last.days, **work})
            return
    start, end = spans(days)[-1]
    found.append(Batch(pipeline, min(end, max(start, first)), end, work, forced))


def _ranges(
    plan: Plan, work: Mapping[str, set[date]], longest: int | None
) -> list[tuple[date, date]]:
    wanted: set[date] = set().union(*work.values())
    # A run builds every stale day in its range, so it must not cross one that nobody asked for.
    unwanted = {day for n, days in work.items() if days for day in plan.stale(n)} - wanted
    found = spans(wanted)
    between = (
        days_from(end + timedelta(1), start - timedelta(1))
        for (_, end), (start, _) in pairwise(found)
    )
    bridges = sorted((days for days in between if unwanted.isdisjoint(days)), key=len)
    covered = wanted.union(*bridges[: max(0, len(found) - _MOST_RUNS_PER_PIPELINE)])
    pieces = []
    for start, end in spans(covered):
        days = days_from(start, end)
        for at in range(0, len(days), longest or len(days)):
            if piece := [day for day in days[at : at + (longest or len(days))] if day in wanted]:
                pieces.append((piece[0], piece[-1]))
    return pieces
