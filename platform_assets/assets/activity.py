"""Who was active on each day. Every other table about users is built from this one."""

from collections.abc import Sequence
from datetime import date

from msgspec import structs

from platform_assets.checks import (
    Check,
    Findings,
    Summaries,
    counters_add_up,
    each_day,
    volume_holds,
)
from platform_assets.declaring import Build, BuiltDays, table
from platform_assets.project import Project
from resources.settings.model import Settings
from spark_jobs.daily_activity import DAILY_ACTIVITY, activity_table, build_activity
from spark_jobs.days import few
from spark_jobs.ingest.rows import ANONYMOUS_STARTS
from spark_jobs.kernels import thin
from spark_jobs.ports import Built, Days, Summary


def _silent_apps(today: Summary, before: list[Summary | None]) -> str | None:
    silent = sorted(before[0].apps.keys() - today.apps.keys()) if before[0] else []
    whose = f" of {few(silent, 10)}" if today.apps else ""
    return f"a gap begins, with no active user{whose}" if silent else None


def _new_gaps(project: Project, days: Sequence[date], summary: Summaries) -> Findings:
    found = (
        Findings() if project.gaps_are_closed else each_day(_silent_apps, 1)(project, days, summary)
    )
    for day in project.plan.thin.keys() & set(days):
        is_thin = (
            f"the day is thin, so no row reports on it: {thin.described(project.plan.thin[day])}"
        )
        found.problems[day] = "; ".join(filter(None, [found.problems.get(day), is_thin]))
    return found


def _mostly_anonymous(project: Project, days: Sequence[date], summary: Summaries) -> Findings:
    events, ledger, found = project.settings.events, project.lake.ledger("events"), Findings()
    counter = ANONYMOUS_STARTS if events and events.start_events else "events.anonymous"
    for day in filter(summary, days):
        counted = ledger.counters(day)
        # Rows that a later version of their file repeats are taken only off the second.
        anonymous = min(counted.get(counter, 0), counted.get("events.anonymous", 0))
        if anonymous > (named := counted.get("events.starts", 0)):
            found.problems[day] = (
                f"{anonymous:,} of {anonymous + named:,} start events have no user id, and are in "
                "no figure. If another column has an id in every row, set events.columns.user_id "
                "to it; if they are not to count, drop them with events.where"
            )
    return found


def _with_counters(project: Project, day: date, built: Built) -> Summary:
    counted = project.source_counters("events", day)
    return structs.replace(counted, figures=built.summary.figures, apps=built.summary.apps)


@table(
    columns=DAILY_ACTIVITY,
    adapted=lambda settings: {"columns": activity_table(settings.dimensions)},
    pipeline="churn",
    summarise=_with_counters,
    publish_counters_as="event_counters",
    checks=[
        counters_add_up("events"),
        volume_holds("events.starts"),
        Check(
            "starts_have_users",
            "At least half of the start events have a user id.",
            _mostly_anonymous,
        ),
        Check(
            "no_new_gap",
            "Each app that was active the day before is active, and no app's day is thin.",
            _new_gaps,
            look_back=1,
            depends_on=lambda project, day: (project.gaps_are_closed, project.plan.thin.get(day)),
            alert="gap",
        ),
    ],
)
def daily_activity(events: Days, settings: Settings, build: Build) -> BuiltDays:
    return build_activity(build.spark, events, settings.dimensions, build.store)
