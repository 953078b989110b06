"""Churn: of the users who were active some days ago, how many are back."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from platform_assets.checks import Check, Findings, Summaries, each_day
from platform_assets.comparison import changes_on
from platform_assets.declaring import Build, BuiltDays, table
from platform_assets.project import Project
from resources.settings.model import Settings
from spark_jobs.churn import CHURN, build_churn
from spark_jobs.kernels.changes import TRAILING_DAYS
from spark_jobs.ports import Days, Summary

_CHANGES_PER_WINDOW = 5


def _notes(settings: Settings) -> str:
    windows = ", ".join(map(str, settings.churn.windows))
    cells = sum(len(settings.dimensions.breakdowns[name]) for name in settings.breakdowns)
    return (
        f"**Never sum these rows**: with their roll-ups, each user is in {cells} or more of them. "
        f"The warehouse's view `{settings.warehouse.prefix}churn_totals` is safe to sum."
        f"\n\nWindows: {windows} days."
    )


def _impossible_counts(today: Summary, _before: object) -> str | None:
    rows = today.figures.get("impossible_rows")
    return f"{rows:.0f} rows have impossible counts" if rows else None


def _unusual_losses(project: Project, days: Sequence[date], _summary: Summaries) -> Findings:
    findings = Findings()
    for changes in changes_on(project, days):
        shown = changes.group_by("day", "window_days", maintain_order=True).head(
            _CHANGES_PER_WINDOW
        )
        for (day,), rows in shown.partition_by("day", as_dict=True, include_key=False).items():
            rows = rows.with_columns(pl.col(pl.Float64).round(3))
            rows = rows.sort("unusual", "excess_churned", descending=True)
            findings.tables[day] = {"what_changed": rows}
            top = rows.row(0, named=True)
            if top["unusual"] and top["excess_churned"] > 0:
                findings.problems[day] = (
                    f"{top['breakdown']} {top['cell']} of {top['app']} lost "
                    f"{top['excess_churned']:,.0f} more users than usual in {top['window_days']} "
                    f"days ({top['churn_rate']:.0%} against {top['usual_rate']:.0%})"
                )
    return findings


@table(
    columns=CHURN,
    pipeline="churn",
    look_back=lambda settings: settings.churn.windows,
    options=lambda settings: settings.breakdowns,
    publish=True,
    notes=_notes,
    checks=[
        Check(
            "counts_are_ordered",
            "retained in cell <= retained <= cohort",
            each_day(_impossible_counts),
            blocking=True,
        ),
        Check(
            "churn_is_usual",
            "No cell of a breakdown lost clearly more users than over its trailing weeks.",
            _unusual_losses,
            look_back=TRAILING_DAYS,
        ),
    ],
)
def churn(daily_activity: Days, settings: Settings, build: Build) -> BuiltDays:
    # An app has no rows for a day that is a gap, or thin.
    apps = {day: build.project.apps_on(day) for day in build.days}
    cells = settings.dimensions, settings.breakdowns
    return build_churn(
        build.spark, apps, daily_activity, settings.churn.windows, *cells, build.store
    )
