"""What changed: the cells whose churn moved most against their own trailing weeks."""

from collections.abc import Collection
from datetime import date, timedelta
from statistics import NormalDist

import polars as pl

from spark_jobs.churn import app_totals
from spark_jobs.kernels.breakdowns import ALL

TRAILING_DAYS = 28
FEWEST_TRAILING_DAYS = 7
FALSE_ALARMS = 0.02
"""The chance that some cell of a day is marked when nothing has changed."""
AREAS = ("country", "province", "city")
WITHIN = " / "
"""Between the names in an area's cell."""
AREA_AROUND = pl.col("cell").cast(pl.String).str.extract(f"(?s)(.*){WITHIN}")

_BAD_DAY_SHARE, _BAD_DAY_ERRORS = 0.85, 4
_PLACE = ["channel", "version", *AREAS, "segment", "isp"]
_APP = ["window_days", "app"]
_CELL = [*_APP, "breakdown", "dimension", "cell"]
_USERS, _CHURNED = pl.col("cohort_users"), pl.col("churned_users")
_IS_APP = pl.col("dimension") == ALL

COLUMNS = [*_APP, "breakdown", "platform", *_PLACE, "cohort_users", "churned_users"]
IS_COMPARED = (pl.col("platform") == ALL) & (pl.col("isp") == ALL)


def named_cells(churn: pl.DataFrame) -> pl.DataFrame:
    """The rows that are about one `dimension`, with its value as `cell`. A total has `(all)`."""
    is_set = {name: pl.col(name) != ALL for name in _PLACE}
    cells = churn.filter(pl.any_horizontal(is_set.values()), ~(is_set["isp"] & is_set["country"]))
    finest = (pl.when(is_set[name]).then(pl.lit(name)) for name in ("isp", *reversed(AREAS)))
    names = (pl.when(is_set[name]).then(name).cast(pl.String) for name in _PLACE)
    cells = cells.with_columns(
        dimension=pl.coalesce(*finest, pl.col("breakdown").cast(pl.String)),
        cell=pl.concat_str(names, separator=WITHIN, ignore_nulls=True),
    )
    totals = app_totals(churn, "platform").with_columns(dimension=pl.lit(ALL), cell=pl.lit(ALL))
    return (
        pl.concat([cells, totals])
        .with_columns(breakdown=pl.when(_IS_APP).then(pl.lit(ALL)).otherwise("breakdown"))
        .select("day", "platform", *_CELL, _USERS, _CHURNED)
        .cast({pl.String: pl.Categorical})
    )


def what_changed(churn: pl.DataFrame, days: Collection[date]) -> pl.DataFrame:
    """Each channel, version, area and own segment on `days`, most excess churned users first.

    `churn` has the rows that `IS_COMPARED` selects, for those days and the trailing ones.
    """
    cells = compared(named_cells(churn), days).filter(~_IS_APP).cast({pl.Categorical: pl.String})
    # A province with the very users of its one city is that city again.
    same = ["day", *_APP, "breakdown", "cell", "cohort_users"]
    parents = cells.filter(pl.col("dimension").is_in(AREAS[1:])).with_columns(AREA_AROUND)
    return (
        cells.join(parents, on=same, how="anti")
        .select(
            *same,
            *("churn_rate", "usual_rate", "against"),
            *("excess_churned", "excess_low", "excess_high", "unusual"),
        )
        .sort("day", "unusual", "excess_churned", "cell", descending=[False, True, True, False])
    )


def compared(cells: pl.DataFrame, days: Collection[date]) -> pl.DataFrame:
    """These days of `named_cells`, each against what is usual for it. An app is a cell too."""
    numbered = cells.select(_CELL).unique().with_row_index("id")
    apps = numbered.filter(_IS_APP).select(*_APP, app_id="id")
    cells = cells.join(numbered.join(apps, on=_APP), on=_CELL).sort("id", "day")
    history = cells.select(
        "id", "app_id", "day", _USERS, _CHURNED, weekday=pl.col("day").dt.weekday()
    )
    usual = pl.concat(_usual(history, day) for day in days)
    cells = cells.filter(pl.col("day").is_in(list(days))).join(usual, on=["id", "day"], how="left")
    of_app = cells.filter(_IS_APP, pl.col("days") >= FEWEST_TRAILING_DAYS).drop(*_CELL, "id")
    cells = cells.join(of_app, on=["day", "app_id"], suffix="_of_app")
    # A new release has no past of its own, so it is held against its app's.
    has_own_past = 2 * pl.col("days").fill_null(0) >= pl.col("days_of_app")
    cells = cells.with_columns(
        *(
            pl.when(has_own_past).then(name).otherwise(f"{name}_of_app").alias(name)
            for name in ("past_users", "usual_rate")
        ),
        spread=pl.when(has_own_past).then("spread").otherwise(_spread_of_new_cell()),
        against=pl.when(has_own_past).then(pl.lit("its own past")).otherwise(pl.lit("its app")),
        churn_rate=_CHURNED / _USERS,
        comparisons=pl.len().over("day"),
    )
    # Bonferroni: the more cells a day has, the wider each interval.
    z = {n: NormalDist().inv_cdf(1 - FALSE_ALARMS / n / 2) for n in cells["comparisons"].unique()}
    width = (
        pl.col("comparisons").replace_strict(z, return_dtype=pl.Float64) * pl.col("spread").sqrt()
    )
    low, high = _interval_of_change(pl.col("width"))
    return cells.with_columns(width=width).with_columns(
        excess_churned=_USERS * (pl.col("churn_rate") - pl.col("usual_rate")),
        excess_low=_USERS * low,
        excess_high=_USERS * high,
        unusual=(low > 0) | (high < 0),
    )


def _usual(history: pl.DataFrame, day: date) -> pl.DataFrame:
    """Each cell's pooled rate over the sound days before `day`, and how much it varied."""
    past = history.filter(pl.col("day").is_between(day - timedelta(TRAILING_DAYS), day, "left"))
    # From day to day, not from the mean: a lasting shift is the news, and must not pass for noise.
    step = (_CHURNED / _USERS).diff().pow(2) / (1 / _USERS + 1 / _USERS.shift())
    rate = pl.col("usual_rate")
    spread = pl.col("step") / (rate * (1 - rate))
    return (
        _without_bad_days(past)
        .with_columns(step=pl.when(pl.col("id") == pl.col("id").shift()).then(step))
        .group_by("id")
        .agg(pl.mean("step"), days=pl.len(), past_users=_USERS.sum(), churned=_CHURNED.sum())
        .with_columns(usual_rate=pl.col("churned") / pl.col("past_users"), day=pl.lit(day))
        # Weekdays and campaigns move a rate more than chance alone would.
        .with_columns(spread=pl.when(spread.is_finite()).then(spread.clip(1)).otherwise(1.0))
        .drop("step", "churned")
    )


def _without_bad_days(past: pl.DataFrame) -> pl.DataFrame:
    """A day that lost part of its events would make any later loss look usual."""
    kept, typical = 1 - _CHURNED / _USERS, pl.col("typical")
    error = ((typical * (1 - typical) + 1 / _USERS) / _USERS).sqrt()
    past = past.with_columns(
        # A weekday that is always low is not bad.
        typical=pl.min_horizontal(kept.median().over("id"), kept.max().over("id", "weekday"))
    ).with_columns(
        is_bad=(kept < _BAD_DAY_SHARE * typical) & (typical - kept > _BAD_DAY_ERRORS * error)
    )
    bad_for_app = past.filter("is_bad", pl.col("id") == pl.col("app_id"))
    sound = past.filter(~pl.col("is_bad"))
    return sound.join(bad_for_app, on=["app_id", "day"], how="anti", maintain_order="left")


def _spread_of_new_cell() -> pl.Expr:
    """The app's day-to-day variation, scaled to the cell's share of the app."""
    return 1 + (pl.col("spread_of_app") - 1) * _USERS / pl.col("cohort_users_of_app")


def _interval_of_change(z: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Newcombe's interval for a difference of two rates, which holds up in tiny cells."""

    def wilson_margins(rate: pl.Expr, users: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
        centre = (rate * users + z**2 / 2) / (users + z**2)
        half = z * (users * rate * (1 - rate) + z**2 / 4).sqrt() / (users + z**2)
        return rate - centre + half, centre + half - rate

    now, usual = pl.col("churn_rate"), pl.col("usual_rate")
    now_down, now_up = wilson_margins(now, pl.col("cohort_users"))
    usual_down, usual_up = wilson_margins(usual, pl.col("past_users"))
    return (
        now - usual - (now_down**2 + usual_up**2).sqrt(),
        now - usual + (now_up**2 + usual_down**2).sqrt(),
    )
