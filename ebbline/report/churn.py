"""Churn by day and by segment, and against the days before. Every rate is a ratio of sums."""

from collections.abc import Collection
from datetime import date, timedelta
from functools import cached_property

import polars as pl

from ebbline.report.period import Period, Span, stored_rows
from ebbline.report.views import (
    SEGMENT,
    Figures,
    Offer,
    day_number,
    views,
    without_unknown_dimensions,
)
from platform_assets.project import Project
from spark_jobs.churn import CHURN
from spark_jobs.kernels.breakdowns import ALL
from spark_jobs.kernels.changes import AREA_AROUND, AREAS, TRAILING_DAYS, named_cells
from spark_jobs.kernels.shifts import Shift, find_shifts

_VIEW = ("app", "platform", "window_days")
_APP_DAY = ["window_days", "app", "day"]
_IS_TOTAL = pl.col("dimension") == ALL
_HIGH_BY, _HIGH_BY_ERRORS = 0.1, 4
_MOST_BREAKDOWN_ROWS = 40_000


def churn_of(project: Project, period: Period, short_days: list[date]) -> "Churn | None":
    # A shift may have begun before the period, and needs its own trailing days.
    earliest = min(period.earliest_compared, period.first - timedelta(2 * TRAILING_DAYS))
    days = stored_rows(project, CHURN, Span(earliest, period.last))
    cells = [named_cells(rows) for rows in days]
    if not cells or cells[-1]["day"][0] not in period:
        return None
    return Churn(project, period, pl.concat(cells), short_days)


class Churn:
    def __init__(
        self, project: Project, period: Period, cells: pl.DataFrame, short_days: list[date]
    ) -> None:
        self._project, self._period, self._cells = project, period, cells
        self._short_days = short_days
        self._totals = cells.filter(_IS_TOTAL, platform=ALL)
        by_window = self._totals.group_by("window_days").agg(pl.min("day"), last=pl.max("day"))
        self.recent = {
            window: period.recent(Span(first, last))
            for window, first, last in sorted(by_window.rows())
            if last in period
        }
        """For each window that has figures, the days that are compared with those before."""

    @cached_property
    def shifts(self) -> list[Shift] | None:
        """Those that reach into the period. None if it is too early to tell."""
        period, fresh = self._period, list(self._project.plan.fresh(CHURN.name))
        days = Span(period.first - timedelta(TRAILING_DAYS), period.last)
        cells = self._cells.filter(pl.col("day").is_in(fresh))
        built = sorted(day for day in fresh if day in days)
        found = find_shifts(cells, built) if built else None
        return found and [each for each in found if each.last in period]

    @property
    def losses(self) -> list[Shift]:
        return [each for each in self.shifts or () if each.excess > 0]

    @property
    def platforms(self) -> pl.DataFrame:
        rows = self._cells.filter(_IS_TOTAL, self._period.holds())
        return rows.select("platform", users="cohort_users")

    @cached_property
    def pairs(self) -> pl.DataFrame:
        """Each app's recent days, and their twins before, where both have sound figures."""
        sound = self._totals.select(_APP_DAY).filter(~pl.col("day").is_in(self._short_days))
        found = [sound.clear().with_columns(is_recent=True)]
        for window, span in self.recent.items():
            if span:
                back = pl.col("day") - timedelta(len(span))
                now = sound.filter(span.holds(), window_days=window).with_columns(twin=back)
                now = now.join(sound.rename({"day": "twin"}), on=["window_days", "app", "twin"])
                found.append(now.select(*_APP_DAY, is_recent=True))
                found.append(now.select("window_days", "app", day="twin", is_recent=False))
        return pl.concat(found)

    def compared(self, rows: pl.DataFrame | None = None) -> pl.DataFrame:
        """The apps' totals, or these rows, with `is_recent` on the days that are compared."""
        rows = self._totals if rows is None else rows
        return rows.join(self.pairs, on=_APP_DAY, how="left")

    def figures(self, offer: Offer) -> Figures:
        rows = self.compared(without_unknown_dimensions(self._cells))
        rows = offer.offered(rows.rename({"cohort_users": "users", "churned_users": "lost"}))
        breakdowns = self._breakdowns(rows, offer)
        return {
            "windows": [
                {"days": window, "compared": len(span) if span else 0}
                for window, span in self.recent.items()
            ],
            "breakdowns": views(breakdowns, *_VIEW, "dimension"),
            "trends": views(self._trends(rows, offer), *_VIEW, *SEGMENT),
            "losses": None if self.shifts is None else list(map(_described, self.losses)),
        }

    def _breakdowns(self, rows: pl.DataFrame, offer: Offer) -> pl.DataFrame:
        def summed(name: str, days: pl.Expr) -> pl.Expr:
            return (pl.col(name) * days.fill_null(False)).sum()

        def rate(days: pl.Expr) -> pl.Expr:
            return (summed("lost", days) / summed("users", days)).fill_nan(None).round(6)

        cells = rows.group_by(*_VIEW, *SEGMENT).agg(
            *(summed(name, self._period.holds()) for name in ("users", "lost")),
            recent=rate(pl.col("is_recent")),
            before=rate(~pl.col("is_recent")),
        )
        cells = _without_repeated_areas(cells.filter(pl.col("users") > 0), self.losses)
        own = pl.col("lost") / pl.col("users")
        overall = own.filter(_IS_TOTAL).first().over(_VIEW)
        error = (overall * (1 - overall) / pl.col("users")).sqrt()
        cells = cells.with_columns(high=own - overall > (_HIGH_BY_ERRORS * error).clip(_HIGH_BY))
        return offer.fitted(
            cells.sort("users", "cell", descending=[True, False]),
            SEGMENT,
            pl.sum("users"),
            "The breakdowns have {} segments: the largest, and all that are unusual.",
            kept=_IS_TOTAL | pl.col("high") | _is_one_of(self.losses),
            most=_MOST_BREAKDOWN_ROWS,
        )

    def _trends(self, rows: pl.DataFrame, offer: Offer) -> pl.DataFrame:
        is_kept = _IS_TOTAL | _is_one_of(self.losses)
        rows = rows.filter(self._period.holds(), is_kept | ~pl.col("dimension").is_in(AREAS[1:]))
        key = (*_VIEW, *SEGMENT, "day")
        return offer.fitted(
            rows.group_by(key).agg(pl.sum("users", "lost")).sort("day"),
            SEGMENT,
            pl.sum("users"),
            "Churn by day is there for {} segments: the largest, and all that are unusual.",
            kept=is_kept,
        )


def _is_one_of(shifts: Collection[Shift]) -> pl.Expr:
    return pl.any_horizontal(
        pl.lit(False),
        *(
            (pl.col("dimension") == dimension)
            & pl.col("cell").is_in([each.cell for each in shifts if each.dimension == dimension])
            for dimension in {each.dimension for each in shifts}
        ),
    )


def _without_repeated_areas(cells: pl.DataFrame, losses: Collection[Shift]) -> pl.DataFrame:
    """A province with only one city is that city again."""
    cities = cells.filter(dimension="city").select("cell").unique()
    provinces = cities.select(AREA_AROUND).filter(pl.col("cell").is_unique())["cell"]
    is_repeated = (pl.col("dimension") == "province") & pl.col("cell").is_in(provinces.to_list())
    return cells.filter(~is_repeated | _is_one_of(losses))


def _described(loss: Shift) -> Figures:
    names = ("window_days", "app", "dimension", "cell", "usual_rate", "excess", "is_ongoing")
    return {name: getattr(loss, name) for name in names} | {
        "first": day_number(loss.first),
        "last": day_number(loss.last),
        "rate": loss.usual_rate + loss.change,
    }
