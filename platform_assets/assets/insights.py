"""Who left and when: new users, the retention triangle, the lifecycle and the win-back lists."""

import logging
from collections.abc import Iterator
from datetime import date, timedelta

import polars as pl

from platform_assets.declaring import HISTORY, Build, BuiltDays, View, table
from platform_assets.project import Project
from resources.settings.model import Settings
from spark_jobs.days import describe
from spark_jobs.engagement import ENGAGEMENT, LOOK_BACK, build_engagement
from spark_jobs.first_seen import FIRST_SEEN, build_first_seen
from spark_jobs.kernels.timeline import in_blocks
from spark_jobs.lapsed_users import LAPSED_USERS, lapsed_users
from spark_jobs.ports import Days
from spark_jobs.retention import RETENTION, build_retention
from spark_jobs.users import USERS, users_as_of

log = logging.getLogger("ebbline")


def _gaps(settings: Settings) -> str | None:
    return settings.events.gaps if settings.events else None


@table(
    columns=FIRST_SEEN,
    pipeline="insights",
    look_back=HISTORY,
    same_histories=lambda plan: plan.ledger("events").same_newcomers,
    reads_own_past=True,
)
def first_seen(daily_activity: Days, build: Build) -> BuiltDays:
    earlier = build.project.parts("first_seen")
    return build_first_seen(build.spark, build.days, daily_activity, earlier, build.store)


def _by_cohort_day(project: Project, first: date, last: date) -> Iterator[pl.DataFrame]:
    """Retention is stored by the day observed, and asked for by cohort day."""
    longest = timedelta(max(project.settings.churn.windows))
    for block in in_blocks([day for day in project.plan.horizon("events") if first <= day <= last]):
        in_block = pl.col("cohort_day").is_between(block[0], block[-1])
        observed = project.read_days("retention", block[0], block[-1] + longest)
        if found := [rows.filter(in_block) for rows in observed]:
            yield pl.concat(found)


@table(
    columns=RETENTION,
    pipeline="insights",
    look_back=lambda settings: range(1, max(settings.churn.windows) + 1),
    options=lambda settings: (max(settings.churn.windows), _gaps(settings)),
    publish=True,
    export=_by_cohort_day,
)
def retention(
    daily_activity: Days, first_seen: Days, settings: Settings, build: Build
) -> BuiltDays:
    days, longest = build.project.known_since(build.days), max(settings.churn.windows)
    return build_retention(build.spark, days, daily_activity, first_seen, longest, build.store)


@table(columns=ENGAGEMENT, pipeline="insights", look_back=LOOK_BACK, options=_gaps, publish=True)
def engagement(daily_activity: Days, first_seen: Days, build: Build) -> BuiltDays:
    days = build.project.known_since(build.days)
    return build_engagement(build.spark, days, daily_activity, first_seen, build.store)


def _lapsed_users(project: Project, first: date, last: date) -> Iterator[pl.DataFrame]:
    plan, windows = project.plan, project.settings.churn.windows
    if not (days := [day for day in plan.horizon("events") if first <= day <= last]):
        return
    earliest = days[0] - timedelta(max(windows))
    project.require_fresh(LAPSED_USERS.name, "daily_activity", earliest, days[-1])
    known = project.known_since(days, if_closed=True)
    yield from lapsed_users(known, project.parts("daily_activity"), windows, project.lake.files)


LAPSED = View(
    LAPSED_USERS,
    of=["daily_activity"],
    export=_lapsed_users,
    options=lambda settings: (settings.churn.windows, _gaps(settings)),
)


def _users(project: Project, first: date, last: date) -> Iterator[pl.DataFrame]:
    plan, stored = project.plan, project.lake.days("daily_activity")
    day = project.as_of(USERS.name, "daily_activity", last)
    if unknown := [each for each in plan.unknown if each <= day]:
        log.warning(
            "Events are missing on %s, so some users may have been there", describe(unknown)
        )
    # Thin days too: whoever was seen on one was not away.
    days = (each for each in project.shown_days("daily_activity") if each <= day)
    if activity := {each: stored[each].parts for each in days if stored[each].parts}:
        yield users_as_of(day, activity, project.lake.files).filter(pl.col("last_day") >= first)


EVERYONE = View(USERS, of=["daily_activity"], export=_users)
