"""How figures get to the page: as a view for each setting of its filters, within a size."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import polars as pl

from spark_jobs.kernels.breakdowns import ALL, UNKNOWN

Views = list[dict[str, Any]]
Figures = dict[str, Any]

MOST_ROWS = 150_000
"""Of one kind of figure. They take about 2 MB."""
MOST_CHOICES = {"app": 50, "platform": 20}
SEGMENT = ("dimension", "cell")


def day_number(day: date) -> int:
    return (day - date(1970, 1, 1)).days


def views(rows: pl.DataFrame, *filters: str) -> Views:
    """For each setting of the filters, the other columns as lists. Days go as `day_number`."""
    plain = rows.cast({pl.Date: pl.Int32, pl.Decimal: pl.Float64, pl.Boolean: pl.Int8})
    return plain.group_by(filters).agg(pl.all()).sort(filters).to_dicts()


def sums(*names: str) -> list[pl.Expr]:
    """A sum with an unknown part is unknown."""
    return [pl.when(~pl.col(name).has_nulls()).then(pl.sum(name)).alias(name) for name in names]


def without_unknown_dimensions(rows: pl.DataFrame) -> pl.DataFrame:
    """A dimension that no row has a value for says nothing."""
    cells = rows.select(SEGMENT).unique()
    known = cells.filter(~pl.col("cell").cast(pl.String).str.ends_with(UNKNOWN))["dimension"]
    return rows.filter(pl.col("dimension").is_in(known.implode()))


@dataclass
class Offer:
    """What the filters offer, and what had to be left out to keep the page small."""

    choices: dict[str, list[str]] = field(default_factory=dict)
    """The apps and platforms, largest first, besides `(all)`. None if there is only one."""
    cuts: list[str] = field(default_factory=list)

    def choose(self, name: str, users: pl.DataFrame, kept: Collection[str]) -> None:
        sizes = users.filter(pl.col(name) != ALL).group_by(name).agg(pl.sum("users"))
        values = sizes.sort("users", name, descending=[True, False])[name].to_list()
        chosen = [each for n, each in enumerate(values) if n < MOST_CHOICES[name] or each in kept]
        self.choices[name] = chosen if len(values) > 1 else []
        if len(chosen) < len(values):
            self.cuts.append(
                f"The filter has {len(chosen):,} of {len(values):,} {name}s: the largest, and any "
                "that are unusual. The totals have them all."
            )

    def offered(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With each row again under all apps. A user is within one app, so the counts add up."""
        of_all = rows.with_columns(app=pl.lit(ALL, rows["app"].dtype))
        rows = pl.concat([rows.filter(pl.col("app") != ALL), of_all])
        names = [name for name in MOST_CHOICES if name in rows]
        return rows.filter(pl.col(n).is_in([ALL, *self.choices.get(n, ())]) for n in names)

    def fitted(
        self,
        rows: pl.DataFrame,
        by: Sequence[str],
        size: pl.Expr,
        what: str,
        kept: pl.Expr | None = None,
        most: int = MOST_ROWS,
    ) -> pl.DataFrame:
        """The `kept` groups of `by`, then the largest that fit. `what` has a `{}` for how many."""
        if len(rows) <= most:
            return rows
        is_kept = pl.lit(False) if kept is None else kept.any()
        groups = rows.group_by(by).agg(pl.len(), size=size, kept=is_kept)
        groups = groups.sort("kept", "size", *by, descending=True, nulls_last=True)
        fits = (pl.col("len").cum_sum() <= most) | (pl.int_range(pl.len()) == 0)
        chosen = groups.filter(pl.col("kept") | fits)
        if len(chosen) < len(groups):
            self.cuts.append(what.format(f"{len(chosen):,} of {len(groups):,}"))
        return rows.join(chosen, on=by, how="semi", maintain_order="left")
