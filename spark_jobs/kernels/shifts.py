"""From single unusual days to shifts: which cell moved, since when, and by how much in all."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl

from spark_jobs.kernels.breakdowns import ALL
from spark_jobs.kernels.changes import AREAS, WITHIN, compared

Floats = npt.NDArray[np.float64]

# A day's interval allows for that day's cells. A report looks at many days, so it asks for more.
_STRICTER = 1.25
_QUIET_DAYS_THAT_END_IT = 4
_NEARLY_ALL = 0.95
_KEY = ("window_days", "app", "dimension", "cell")
_FIGURES = ("cohort_users", "churned_users", "usual_rate")


@dataclass(frozen=True)
class Shift:
    window_days: int
    app: str
    dimension: str
    """`(all)` if the whole app moved, with no cell standing out."""
    cell: str
    daily_excess: Mapping[date, float]
    """Churned users beyond `usual_rate`; fewer, if negative."""
    users: int
    usual_rate: float
    """As it was before the shift began."""
    is_ongoing: bool

    @property
    def first(self) -> date:
        return min(self.daily_excess)

    @property
    def last(self) -> date:
        return max(self.daily_excess)

    @property
    def excess(self) -> float:
        return sum(self.daily_excess.values())

    @property
    def change(self) -> float:
        return self.excess / self.users

    def overlaps(self, other: "Shift") -> bool:
        return self.first <= other.last and other.first <= self.last

    def excess_on(self, days: Collection[date]) -> float:
        return sum(excess for day, excess in self.daily_excess.items() if day in days)


def find_shifts(cells: pl.DataFrame, days: Collection[date]) -> list[Shift] | None:
    """From `named_cells`, the clearest first. None if no day has enough days before it."""
    is_platform = (pl.col("dimension") == ALL) & (pl.col("platform") != ALL)
    platforms = cells.filter(is_platform).with_columns(
        dimension=pl.lit("platform", pl.Categorical), cell="platform"
    )
    others = cells.filter(pl.col("dimension") != "isp", platform=ALL)
    rows = compared(pl.concat([others, platforms]), days).sort("day")
    if rows.is_empty():
        return None
    latest = rows["day"][-1]
    series = rows.filter(pl.col("unusual").any().over("id")).group_by(_KEY).agg(pl.all())
    related: dict[object, list[Shift]] = {}
    for cell in series.iter_rows(named=True):
        for sign in (1, -1):
            key = cell["window_days"], cell["app"], sign
            related.setdefault(key, []).extend(_shifts_of(cell, sign, latest))
    told = [
        each
        for group in related.values()
        for each in group
        if not any(_is_told_by(each, other) for other in group)
    ]
    return sorted(told, key=lambda each: (-each.excess * each.change, each.app, each.cell))


def _shifts_of(cell: Mapping[str, Any], sign: int, latest: date) -> Iterator[Shift]:
    users, churned, usual = (np.array(cell[name], float) for name in _FIGURES)
    app_users, app_churned, app_usual = (np.array(cell[f"{n}_of_app"], float) for n in _FIGURES)
    bound = np.array(cell["excess_low" if sign > 0 else "excess_high"])
    margin, free = np.array(cell["excess_churned"]) - bound, 0
    for marked in np.flatnonzero(sign * bound > 0).tolist():
        if marked < free:
            continue
        # A day belongs to the shift when its rate is nearer the marked day's than the usual one.
        halfway = (churned[marked] / users[marked] + usual[marked]) / 2
        pull = sign * (churned - users * halfway)
        first = marked - _reach(pull[free : marked + 1][::-1])
        span = slice(first, marked + _reach(pull[marked:]) + 1)
        excess = churned[span] - users[span] * usual[first]
        size, own = users[span].sum(), sign * excess.sum()

        rest = app_users[span].sum() - size
        if rest > (1 - _NEARLY_ALL) * size:
            of_app = sign * (app_churned[span] - app_users[span] * app_usual[first]).sum()
            shared = max(0, of_app - own) / rest * size
        else:  # The cell is its app under another name, unless it is a release that all took.
            is_new = cell["against"][first] == "its app"
            shared = 0 if cell["dimension"] == ALL or is_new else own
        if own - shared > max(shared, _STRICTER * float(np.linalg.norm(margin[span]))):
            free, days = span.stop, cell["day"][span]
            yield Shift(
                **{name: cell[name] for name in _KEY},
                daily_excess=dict(zip(days, excess.tolist(), strict=True)),
                users=int(size),
                usual_rate=float(usual[first]),
                is_ongoing=days[-1] == latest,
            )


def _reach(pull: Floats) -> int:
    """How many days past the first it takes for their sum to peak, before a quiet stretch."""
    quiet = 0
    for n, each in enumerate(pull):
        quiet = quiet + 1 if each < 0 else 0
        if quiet == _QUIET_DAYS_THAT_END_IT:
            return int(pull[:n].cumsum().argmax())
    return int(pull.cumsum().argmax())


def _is_told_by(shift: Shift, other: Shift) -> bool:
    """Of two cells, one within the other, the smaller tells it if it has most of the change."""
    if not shift.overlaps(other):
        return False
    if _contains(shift, other):
        return _has_most_of(shift, other)
    is_no_worse = abs(shift.change) < 2 * abs(other.change)
    return _contains(other, shift) and not _has_most_of(other, shift) and is_no_worse


def _contains(outer: Shift, inner: Shift) -> bool:
    if outer.dimension == ALL:
        return inner.dimension != ALL
    are_areas = outer.dimension in AREAS and inner.dimension in AREAS
    return are_areas and inner.cell.startswith(outer.cell + WITHIN)


def _has_most_of(outer: Shift, inner: Shift) -> bool:
    return inner.excess / outer.excess > (0.5 if outer.dimension == ALL else 0.75)
