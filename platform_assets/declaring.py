"""`@table`: the one place that says what a table is built from, and what becomes of it.

The plan, Dagster's assets and jobs, the exports and the warehouse are all read off declarations.
Nothing here imports Dagster or Spark, so that `status` and `export` need neither.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Any, Literal, overload

import polars as pl

from resources.settings.model import Settings
from spark_jobs.columns import Table
from spark_jobs.ports import Built, Store, Summary

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from platform_assets.checks import Check
    from platform_assets.planning.plan import Plan
    from platform_assets.project import Project

HISTORY: Literal["history"] = "history"
"""As a `look_back`: every day since `start`."""
CUSTOM = "custom"
"""The pipeline of users' own tables."""
PIPELINES = ("churn", "insights", "orders", CUSTOM)
"""Each is a job and a group in Dagster, and is built from those before it."""

Reach = tuple[int, ...] | None
"""How many days back each day that is needed lies; None for every day since `start`."""
LookBack = int | Literal["history"] | Callable[[Settings], Sequence[int]]
LookAhead = Callable[[Settings, date], date | None]
"""A period's rows are stored under its first day. For a day, the last day that bears on its rows;
None if none does. Until that day is built, the rows are as of the last one that is."""
SameHistories = Mapping[date, tuple[str, str]]
"""By day, the fingerprint of a history up to it, and of an earlier one that it stands for."""
Export = Callable[["Project", date, date], Iterator[pl.DataFrame]]
BuiltDays = dict[date, Built]


@dataclass(frozen=True)
class Build:
    """For a function with a parameter named `build`: what is being built, and with what."""

    project: Project
    spark: SparkSession
    days: list[date]
    store: Store


@dataclass(frozen=True)
class Declaration:
    function: Callable[..., Any]
    publish: bool | Callable[[Settings], bool] = False
    look_back: LookBack = 0
    columns: Table | None = None
    """None for a user's table, whose columns are those that it returns."""
    adapted: Callable[[Settings], Mapping[str, Any] | None] = lambda _: {}
    """Those of these fields that follow the settings; None if they call for no such table."""
    unused: Sequence[str] = ()
    """Parameters that the settings have no use for. They are given no days."""
    look_ahead: Mapping[str, LookAhead] = field(default_factory=dict)
    """For a table of periods, by upstream table. Its `look_back` is 0 or all of history."""
    reads_besides: Callable[[Plan, date], object] = lambda *_: None
    """With `look_ahead`, what it takes from a day other than through its upstream tables."""
    same_histories: Callable[[Plan], SameHistories] = lambda _: {}
    """With all of history as its `look_back`, the changes to that which leave its rows the same."""
    pipeline: str = CUSTOM
    options: Callable[[Settings], object] = lambda _: None
    """The settings that change its rows."""
    checks: Sequence[Check] = ()
    notes: Callable[[Settings], str] = lambda _: ""
    """What its pages in the UI say besides its description."""
    summarise: Callable[[Project, date, Built], Summary] = lambda _, __, built: built.summary
    """A day's counters and figures, once its files are written."""
    publish_counters_as: str | None = None
    reads_own_past: bool = False
    export: Export | None = None
    """For a table that is not exported by the day under which it is stored."""

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        own = self.columns.description if self.columns else inspect.getdoc(self.function)
        return own or f"The table {self.name}."

    @property
    def inputs(self) -> list[str]:
        names = inspect.signature(self.function).parameters
        return [name for name in names if name not in ("build", "settings", *self.unused)]

    def reach(self, settings: Settings) -> Reach:
        if callable(self.look_back):
            return (0, *self.look_back(settings))
        return None if self.look_back == HISTORY else tuple(range(self.look_back + 1))

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.function(*arguments, **named)


@dataclass(frozen=True)
class View:
    """A table that is never stored, but worked out from others whenever it is asked for."""

    columns: Table
    of: Sequence[str]
    """It exists if any of these tables does."""
    export: Export
    options: Callable[[Settings], object] = lambda _: None

    @property
    def name(self) -> str:
        return self.columns.name


def by_first_day(table: str, column: str) -> Export:
    """Selects by `column`. A period that began before `start` is stored under `start`."""

    def export(project: Project, first: date, last: date) -> Iterator[pl.DataFrame]:
        for rows in project.read_days(table, first, max(last, project.settings.start)):
            yield rows.filter(pl.col(column).is_between(first, last))

    return export


@overload
def table(function: Callable[..., Any], /) -> Declaration: ...
@overload
def table(
    *, publish: bool | Callable[[Settings], bool] = False, look_back: LookBack = 0, **more: Any
) -> Callable[[Callable[..., Any]], Declaration]: ...
def table(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Declare a daily table, named after the function.

    Each parameter names an upstream table. It holds the days being built, and `look_back` more
    before each. The function returns a Spark DataFrame with a `day` column, of which the days
    being built are kept. With `publish`, the warehouse has a copy.
    """
    if function is None:
        return lambda function: Declaration(function, **options)
    return Declaration(function, **options)
