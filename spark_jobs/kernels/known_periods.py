"""What a cohort's periods can be known to have: gaps, cut ends, and days that lack a stream."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date

import polars as pl

from spark_jobs.days import days_from
from spark_jobs.kernels import periods
from spark_jobs.kernels.breakdowns import ALL
from spark_jobs.kernels.following import ORDERS, Definition
from spark_jobs.ports import Days


@dataclass(frozen=True)
class History:
    """The events or the orders from `first` to `last`, and what is not known of them."""

    first: date
    last: date
    streams: Mapping[str, Days]
    first_seen: Days
    gaps: Mapping[date, Collection[str]]
    """The apps that have an unknown gap on each day."""
    lacking: Mapping[str, Mapping[date, Collection[str]]]
    """The days that a stream cannot be given for, with the apps that are active on each."""

    def days_of(self, definition: Definition, period: int) -> list[date]:
        first, last = (f(definition.period, period) for f in (periods.first_day, periods.last_day))
        return days_from(max(first, self.first), min(last, self.last))

    def stored_under(self, definition: Definition, cohort: int) -> date:
        return max(self.first, periods.first_day(definition.period, cohort))


class KnownPeriods:
    """Which of a definition's figures can be given, and which of its periods are whole."""

    def __init__(self, definition: Definition, history: History) -> None:
        self._definition, self._history = definition, history
        first, last = (
            periods.number_of(definition.period, d) for d in (history.first, history.last)
        )
        self._days = {n: history.days_of(definition, n) for n in range(first, last + 1)}
        self._gaps = {
            n: {app for day in days for app in history.gaps.get(day, ())}
            for n, days in self._days.items()
        }

    def has(self, stream: str, period: int) -> bool:
        return self._history.lacking.get(stream, {}).keys().isdisjoint(self._days[period])

    def facts(self, cohort: int) -> pl.DataFrame:
        each, since = self._definition, self._since(cohort)
        has_starts = self.has(each.starts, cohort)
        has_returns = pl.Series([has_starts and self.has(each.returns, n) for n in since])
        return pl.DataFrame(
            {
                "periods_since": range(len(since)),
                "has_cohort_users": has_starts,
                "has_retained_users": has_returns,
                "has_retained_later_users": has_returns.cum_min(reverse=True),
                "is_of_orders": each.returns == ORDERS,
                "is_whole": [self._is_whole(cohort) and self._is_whole(n) for n in since],
                "gaps": [sorted(self._gaps[cohort] | self._gaps[n]) for n in since],
            },
            schema_overrides={"gaps": pl.List(pl.String)},
        ).with_columns(name=pl.lit(each.name), cohort_start=periods.first_day(each.period, cohort))

    def uncounted(self, cohort: int) -> pl.DataFrame:
        """The cells of a cohort whose starts cannot be given: its totals, for empty figures."""
        lacking = self._history.lacking[self._definition.starts]
        apps = sorted({app for day in self._days[cohort] for app in lacking.get(day, ())})
        since = pl.DataFrame({"periods_since": range(len(self._since(cohort)))})
        rows = pl.DataFrame({"app": pl.Series(apps, dtype=pl.String)}).join(since, how="cross")
        return rows.with_columns(dimension=pl.lit(ALL), segment=pl.lit(ALL))

    def _since(self, cohort: int) -> range:
        return range(cohort, min(cohort + self._definition.periods, max(self._days)) + 1)

    def _is_whole(self, period: int) -> bool:
        days, kind = self._days[period], self._definition.period
        return (days[0], days[-1]) == (
            periods.first_day(kind, period),
            periods.last_day(kind, period),
        )
