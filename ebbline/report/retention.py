"""Who is active each day, and who of a day's new or active users comes back."""

from datetime import date, timedelta

import polars as pl

from ebbline.report.period import Period, Span, stored_rows
from ebbline.report.views import Figures, Offer, Views, sums, views
from platform_assets.project import Project
from spark_jobs.engagement import ENGAGEMENT
from spark_jobs.kernels.breakdowns import ALL, UNKNOWN
from spark_jobs.retention import RETENTION

_SETTLING_DAYS = 7
"""In an app's first days of data, those who had long been there look new as well."""

_VIEW = ("app", "platform", "cohort")
_COLUMNS = (*_VIEW, "channel", "cohort_day", "days_since")
_COUNTS = {"users": "cohort_users", "kept": "retained_users"}
_STAGES = [name for name in ENGAGEMENT.exported if name.endswith("_users")]


def retention_figures(project: Project, period: Period, offer: Offer) -> Figures | None:
    """Of the period's cohorts, with their returns after it too."""
    longest = timedelta(max(project.settings.churn.windows))
    observed = stored_rows(project, RETENTION, Span(period.first, period.last + longest))
    if not (days := [each.select(_COLUMNS, **_COUNTS) for each in observed]):
        return None
    is_settled = pl.col("cohort_day") >= _settled_on(project)
    is_counted = period.holds("cohort_day") & ((pl.col("cohort") == "active") | is_settled)
    if (rows := pl.concat(days).filter(is_counted)).is_empty():
        return None
    if set(rows["channel"].unique()) == {ALL, UNKNOWN}:
        rows = rows.filter(channel=ALL)

    def summed(rows: pl.DataFrame, by: str) -> pl.DataFrame:
        key = [*_VIEW, by, "days_since"]
        of_each_app = rows.group_by(key).agg(pl.sum(*_COUNTS))
        return offer.offered(of_each_app).group_by(key).sum().sort(by, "days_since")

    what = "Retention by channel has the largest {} channels."
    is_total = pl.col("channel") == ALL
    curves = offer.fitted(summed(rows, "channel"), ["channel"], pl.sum("users"), what, is_total)
    what = "Retention by day has the latest {} days. The curve has them all."
    triangles = summed(rows.filter(is_total), "cohort_day")
    triangles = offer.fitted(triangles, ["cohort_day"], pl.first("cohort_day"), what)
    return {
        "settling_days": _SETTLING_DAYS,
        "curves": views(curves, *_VIEW, "channel"),
        "triangles": views(triangles, *_VIEW),
    }


def activity_figures(project: Project, period: Period, offer: Offer) -> Views | None:
    if not (days := list(stored_rows(project, ENGAGEMENT, period))):
        return None
    rows = offer.offered(pl.concat(days)).group_by("app", "day").agg(sums(*_STAGES))
    return views(rows.sort("day"), "app")


def _settled_on(project: Project) -> pl.Expr:
    latest_first = sorted(project.active_apps().items(), reverse=True)
    settled = {app: day + timedelta(_SETTLING_DAYS) for day, apps in latest_first for app in apps}
    return pl.col("app").replace_strict(settled, default=date.min, return_dtype=pl.Date)
