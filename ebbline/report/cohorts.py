"""The cohorts of the settings, each with all its returns so far."""

import re
from datetime import date

import polars as pl

from ebbline.report.period import Period, Span, stored_rows
from ebbline.report.views import (
    MOST_ROWS,
    SEGMENT,
    Figures,
    Offer,
    sums,
    views,
    without_unknown_dimensions,
)
from platform_assets.project import Project
from resources.settings.model import CohortSettings
from spark_jobs.cohorts import COHORTS
from spark_jobs.kernels import periods
from spark_jobs.kernels.breakdowns import ALL

_NAMES = {"segment": "cell", "cohort_users": "users", "retained_users": "kept"}


def cohort_figures(project: Project, period: Period, offer: Offer) -> list[Figures]:
    """Without `--from` every cohort is there, since the oldest have the most to tell."""
    if not (stored := list(stored_rows(project, COHORTS, Span(date.min, period.last)))):
        return []
    every, definitions = pl.concat(stored).rename(_NAMES), project.settings.cohorts
    found = []
    for name, definition in definitions.items():
        first = periods.number_of(definition.period, period.asked.first)
        is_shown = pl.col("cohort_start") >= periods.first_day(definition.period, first)
        if len(rows := every.filter(is_shown, name=name)):
            triangles = _triangles(rows, name, offer, MOST_ROWS // len(definitions))
            found.append(
                {
                    "name": name,
                    "of": definition.of,
                    "period": definition.period,
                    "about": _about(definition),
                    "triangles": views(triangles, "app", *SEGMENT),
                }
            )
    return found


def _triangles(rows: pl.DataFrame, name: str, offer: Offer, most: int) -> pl.DataFrame:
    cell = ("app", *SEGMENT, "cohort_start", "periods_since")
    rows = offer.offered(without_unknown_dimensions(rows))
    rows = rows.group_by(cell).agg(*sums("users", "kept", "amount"), pl.col("complete").all())
    rows = offer.fitted(
        rows.sort("cohort_start", "periods_since", *SEGMENT),
        SEGMENT,
        pl.sum("users"),
        f"The cohorts “{name}” have the largest {{}} segments.",
        kept=pl.col("dimension") == ALL,
        most=most,
    )
    what = f"Of the cohorts “{name}”, the latest {{}} are here."
    return offer.fitted(rows, ["cohort_start"], pl.first("cohort_start"), what, most=most)


def _about(cohort: CohortSettings) -> str:
    first = " for the first time" if cohort.first_time else ""
    if cohort.of == "orders":
        who, back = f"Customers who ordered{first}", "ordered"
    else:
        who = f"Users who {_did(cohort.start)}{first}"
        back = _did(cohort.return_ or cohort.start)
    about = f"{who} in a {cohort.period}, and the share of them who {back} in each one since."
    if cohort.first_time and not cohort.start:
        about += " The project's earliest cohorts also hold those who were there before its data."
    return about


def _did(condition: str | None) -> str:
    """Other SQL is not shown: it is no sentence, and may name a user."""
    if condition is None:
        return "were active"
    event = re.fullmatch(r"\s*event\s*=\s*'([^']*)'\s*", condition)
    return f"had the event “{event[1]}”" if event else "met the condition in its settings"
