"""The few small tables that the demo prints."""

from collections.abc import Iterator
from datetime import date, timedelta

import polars as pl
from tabulate import tabulate

from ebbline.demo.events import BAD_APP
from ebbline.demo.project import BUYERS
from platform_assets.comparison import changes_on
from platform_assets.exports import in_one_frame, table_frames
from platform_assets.project import Project
from spark_jobs.churn import app_totals
from spark_jobs.kernels.breakdowns import ALL

_SOLD = "rank product_name quantity amount"


def headlines(project: Project) -> Iterator[str]:
    day = project.shown_days("churn")[-1]
    cells = project.lake.read_day("churn", day)
    churn = app_totals(cells).sort("app", "window_days")
    yield _table(f"Churn on {day}", churn, "app window_days cohort_users retained_users churn_rate")
    for changes in changes_on(project, [day]):
        columns = "app window_days breakdown cell churn_rate usual_rate excess_churned"
        largest = changes.filter("unusual").unique("window_days", keep="first")
        yield _table("What changed", largest.sort("window_days"), columns)
    # A demo that was already there keeps its own settings, which may have neither of these.
    plans = cells.filter(pl.col("segment") != ALL, breakdown="plan", platform=ALL, window_days=7)
    if len(plans := plans.filter(app=BAD_APP).rename({"segment": "plan"}).sort("churn_rate")):
        yield _table(f"7-day churn of {BAD_APP} by plan", plans, "plan cohort_users churn_rate")
    if BUYERS in project.settings.cohorts and len(buyers := _buyers(project)):
        yield _table(f"Sign-ups to {BAD_APP} who buy, by weeks since", buyers)

    top = project.lake.read_day("top_products", day).filter(category=ALL).sort("rank")
    yield _table(f"Top products on {day}", top, _SOLD)
    monday = _last_whole_week(day)
    best = _read(project, "best_sellers").filter(period="week", period_start=monday, category=ALL)
    yield _table(f"Best sellers in the week of {monday}", best.sort("rank"), _SOLD)


def _buyers(project: Project) -> pl.DataFrame:
    """A row for each cohort, and a column for each week that is over."""
    return (
        _read(project, "cohorts")
        .filter("complete", name=BUYERS, app=BAD_APP, dimension=ALL)
        .sort("cohort_start", "periods_since")
        .select(
            "cohort_start",
            "cohort_users",
            week=pl.format("week {}", "periods_since"),
            share=pl.col("retained_users") / pl.col("cohort_users"),
        )
        .pivot("week", values="share")
    )


def _last_whole_week(day: date) -> date:
    following = day + timedelta(1)
    return following - timedelta(following.weekday() + 7)


def _read(project: Project, name: str) -> pl.DataFrame:
    return in_one_frame(project.columns(name), table_frames(project, name))


def _table(title: str, rows: pl.DataFrame, columns: str = "") -> str:
    names = columns.split() or rows.columns
    cells = [[_spelt(name, row[name]) for name in names] for row in rows.to_dicts()]
    return f"\n{title}\n{tabulate(cells, names, disable_numparse=True)}"


def _spelt(name: str, value: object) -> str:
    if value is None or isinstance(value, str | date):
        return str(value or "")
    if name.endswith("rate") or name.startswith("week "):
        return format(value, ".1%")
    return format(value, ",.2f" if name == "amount" else ",.0f")
