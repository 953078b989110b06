"""The cohorts of the settings: who started in a period, and who returned."""

from datetime import date
from typing import Any

from platform_assets.declaring import HISTORY, Build, BuiltDays, LookAhead, by_first_day, table
from platform_assets.planning.plan import Plan
from resources.settings.model import Settings
from spark_jobs.cohorts import COHORTS, build_cohorts
from spark_jobs.ingest.additions import of_condition
from spark_jobs.kernels import periods
from spark_jobs.kernels.breakdowns import ALL
from spark_jobs.kernels.following import ORDERS, STARTS, Definition
from spark_jobs.kernels.known_periods import History
from spark_jobs.ports import Days

_FEED_OF = {"daily_activity": "events", "first_seen": "events", "order_sums": "orders"}


def _definitions(settings: Settings, feed: str) -> list[Definition]:
    found = []
    for name, each in sorted(settings.cohorts.items()):
        starts = of_condition(each.start) if each.start else STARTS if feed == "events" else ORDERS
        returns = of_condition(each.return_) if each.return_ else starts
        shape = each.period, each.periods, each.first_time, tuple(sorted(set(each.by)))
        found += [Definition(name, starts, returns, *shape)] if each.of == feed else []
    return found


def _conditions(settings: Settings) -> list[str]:
    return sorted(set(map(of_condition, settings.cohort_conditions.values())))


def _for_its_feeds(settings: Settings) -> dict[str, Any] | None:
    feeds = {each.of for each in settings.cohorts.values()}
    unused = [name for name, feed in _FEED_OF.items() if feed not in feeds]
    pipeline = "orders" if "orders" in feeds else "insights"
    return {"pipeline": pipeline, "unused": unused} if feeds else None


def _to_last_period(feed: str) -> LookAhead:
    def last_day(settings: Settings, day: date) -> date | None:
        ends = (
            periods.last_day(each.period, cohort + each.periods)
            for each in settings.cohorts.values()
            if each.of == feed
            and (cohort := periods.begun_on(each.period, day, settings.start)) is not None
        )
        return max(ends, default=None)

    return last_day


def _what_is_unknown(plan: Plan, day: date) -> object:
    feeds = {each.of for each in plan.settings.cohorts.values()}
    lacking = [plan.ledger("events").lacks(day, each) for each in _conditions(plan.settings)]
    gaps = plan.unknown.get(day) if "events" in feeds else None
    return gaps, lacking, "orders" in feeds and day in plan.without_customers


def _notes(settings: Settings) -> str:
    return (
        "**Never sum these rows**: a user is in the total and in a segment of each dimension. "
        f"The warehouse's view `{settings.warehouse.prefix}cohorts_totals` has only the totals."
        "\n\nA cohort is built under its first day, and again while its periods go on."
    )


@table(
    columns=COHORTS,
    adapted=_for_its_feeds,
    look_back=HISTORY,
    look_ahead={name: _to_last_period(feed) for name, feed in _FEED_OF.items()},
    reads_besides=_what_is_unknown,
    options=lambda settings: [_definitions(settings, feed) for feed in ("events", "orders")],
    publish=True,
    export=by_first_day(COHORTS.name, "cohort_start"),
    notes=_notes,
)
def cohorts(
    daily_activity: Days, first_seen: Days, order_sums: Days, settings: Settings, build: Build
) -> BuiltDays:
    project, definitions = build.project, []
    if daily_activity:
        ledger, streams, lacking = project.lake.ledger("events"), {STARTS: daily_activity}, {}
        for each in _conditions(settings):
            streams[each] = project.plan.without_thin(
                {n: ledger.matches(n, each) for n in daily_activity}
            )
            lacking[each] = {n: project.apps_on(n) for n in daily_activity if ledger.lacks(n, each)}
        last, gaps = max(daily_activity), project.plan.unknown
        events = History(settings.start, last, streams, first_seen, gaps, lacking)
        definitions.append((events, _definitions(settings, "events")))
    if order_sums:
        lacking = {ORDERS: {day: {ALL} for day in project.plan.without_customers}}
        orders = History(settings.start, max(order_sums), {ORDERS: order_sums}, {}, {}, lacking)
        definitions.append((orders, _definitions(settings, "orders")))
    return build_cohorts(build.spark, build.days, definitions, build.store)
