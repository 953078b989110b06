"""The shop over the report's own period: sales, customers and best sellers."""

from datetime import date, timedelta
from functools import cached_property
from typing import Literal

import polars as pl

from ebbline.report.period import Period, Span, stored_rows
from ebbline.report.views import SEGMENT, Figures, Offer, Views, views, without_unknown_dimensions
from platform_assets.project import Project
from platform_assets.whole_range import best_sellers_over
from spark_jobs.customers import customers_as_of
from spark_jobs.kernels.breakdowns import ALL, UNKNOWN
from spark_jobs.kernels.totals import sum_of_known
from spark_jobs.order_sums import ORDER_SUMS
from spark_jobs.sales import SALES

_FIGURES = ("orders", "quantity", "amount")
_MOST_BEST_SELLERS = 10_000


def shop_of(project: Project, period: Period, short_days: list[date]) -> "Shop | None":
    days = stored_rows(project, SALES, Span(period.earliest_compared, period.last))
    sales = [rows for each in days if len(rows := each.filter(period="day"))]
    if not sales or sales[-1]["day"][0] not in period:
        return None
    return Shop(project, period, pl.concat(sales).rename({"segment": "cell"}), short_days)


class Shop:
    def __init__(
        self, project: Project, period: Period, sales: pl.DataFrame, short_days: list[date]
    ) -> None:
        self._project, self._sales, self._short_days = project, sales, short_days
        self._totals = sales.filter(dimension=ALL)
        with_orders = project.lake.ledger("orders").by_day
        first = next(day for day in project.plan.horizon("orders") if day in with_orders)
        known = Span(first, min(period.last, project.plan.last_built("orders")))
        self.span, self.recent = Span(period.first, known.last), period.recent(known)
        has_money = self._totals["amount"].is_not_null().any()
        self.measure: Literal["amount", "quantity"] = "amount" if has_money else "quantity"

    def sold(self, span: Span) -> float:
        return float(self._totals.filter(span.holds())[self.measure].sum())

    @cached_property
    def pairs(self) -> pl.DataFrame:
        """Each recent day's sales and its twin's before, where neither is missing or short."""
        recent = self.recent or self.span
        sound = self._totals.filter(~pl.col("day").is_in(self._short_days))
        twins = sound.select(pl.col("day") + timedelta(len(recent)), before=self.measure)
        return sound.filter(recent.holds()).select("day", now=self.measure).join(twins, on="day")

    def figures(self, offer: Offer) -> Figures:
        rows = without_unknown_dimensions(self._sales).filter(self.span.holds())
        segments = rows.group_by(SEGMENT).agg(map(sum_of_known, _FIGURES))
        segments = segments.sort(self.measure, "cell", descending=[True, False], nulls_last=True)
        size, is_total = pl.sum(self.measure), pl.col("dimension") == ALL
        what = "Sales by day are there for the largest {} segments."
        daily = offer.fitted(rows, SEGMENT, size, what, is_total)
        what = "The tables of sales have the largest {} segments."
        segments = offer.fitted(segments, SEGMENT, size, what, is_total)
        # One stale day would make a ranking or a count of customers wrong without a trace.
        is_whole = self._project.plan.stale(ORDER_SUMS.name).isdisjoint(self.span)
        return {
            "span": str(self.span),
            "measure": self.measure,
            "ranked_by": self._project.settings.top.by,
            "days": views(daily.select(*SEGMENT, "day", "customers", *_FIGURES), *SEGMENT),
            "segments": views(segments, "dimension"),
            "customers": self._customers() if is_whole else None,
            "best_sellers": self._best_sellers(offer) if is_whole else None,
        }

    def _customers(self) -> Figures | None:
        project = self._project
        if not project.plan.has_customers or project.plan.without_customers & set(self.span):
            return None
        days = project.parts(ORDER_SUMS.name).items()
        sums = {day: parts for day, parts in days if parts and day in self.span}
        orders = customers_as_of(self.span.last, sums, project.lake.files)["orders"]
        return {"all": len(orders), "repeat": (orders > 1).sum()} if len(orders) else None

    def _best_sellers(self, offer: Offer) -> Views:
        for rows in best_sellers_over(self._project, self.span.first, self.span.last):
            if set(rows["category"]) == {ALL, UNKNOWN}:
                rows = rows.filter(category=ALL)
            rows = rows.sort("category", "rank", "product_id").drop("period", "period_start")
            what = "The best sellers have the first {} ranks."
            rows = offer.fitted(
                rows, ["rank"], -pl.first("rank").cast(int), what, most=_MOST_BEST_SELLERS
            )
            return views(rows, "category")
        return []
