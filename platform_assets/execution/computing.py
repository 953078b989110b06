"""Call a declared function with its inputs, and store the days that pass the blocking checks."""

from __future__ import annotations

import inspect
from collections.abc import Collection
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Any

from platform_assets.checks import Check
from platform_assets.declaring import Build, BuiltDays
from platform_assets.execution.step import Step
from platform_assets.exports import table_frames
from platform_assets.planning.graph import DailyAsset
from platform_assets.project import Project
from platform_assets.user_modules import raised_at
from resources.lake.frames import read_days, table_of, write_days
from resources.sources import order_frames
from spark_jobs.columns import Table
from spark_jobs.days import describe
from spark_jobs.errors import InputError, TransientError
from spark_jobs.ingest.content import UNDATED
from spark_jobs.ports import Days, Summary, row_count

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_FEW_ROWS = 100_000


def compute(step: Step, asset: DailyAsset) -> dict[Check, dict[date, str]]:
    """Returns what each blocking check found."""
    project, declared, due = step.project, asset.declared, list(step.building)
    store = project.lake.store(project.columns(asset.name), step.building)
    built: BuiltDays = {}
    if due:
        what = f"Building {asset.name} for {describe(due)}"
        with project.spark.working(what, few_rows=_has_few_rows(project, asset, due)) as session:
            result = _call(asset, Build(project, session, due, store))
            if isinstance(result, dict) and declared.columns:
                built = result
            else:
                store = replace(
                    store, table=declared.columns or _columns(project, asset, result, due)
                )
                built = write_days(result, due, store)
    for day, each in built.items():
        each.summary = declared.summarise(project, day, each)

    def summary(day: date) -> Summary | None:
        return built[day].summary if day in built else None

    blocking = (check for check in declared.checks if check.blocking)
    problems = {check: check.judge(project, due, summary).problems for check in blocking}
    refused = {day for found in problems.values() for day in found}
    sound = {day: each for day, each in built.items() if day not in refused}
    project.lake.commit(store, sound, keep_other_days=declared.columns is not None)
    return problems


def _has_few_rows(project: Project, asset: DailyAsset, days: list[date]) -> bool:
    if not asset.declared.columns:
        return False  # A user's function may make any number of rows of them.
    rows = sum(
        row_count(project.lake.ledger(source).parts(day))
        for source in asset.reads
        for day in (UNDATED, *days)
    )
    for name, reach in asset.upstream.items():
        stored, needed = project.lake.days(name), project.plan.inputs(asset.name, name, days, reach)
        rows += sum(row_count(stored[day].parts) for day in needed & stored.keys())
    return rows <= _FEW_ROWS


def _call(asset: DailyAsset, build: Build) -> Any:
    from pyspark.errors import AnalysisException

    function, given = asset.declared.function, {"build": build, "settings": build.project.settings}
    arguments = {
        name: given[name] if name in given else _input(name, parameter.annotation, asset, build)
        for name, parameter in inspect.signature(function).parameters.items()
    }
    try:
        return function(**arguments)
    except Exception as error:
        if asset.declared.columns:
            raise
        # Only Spark's own verdict on a query is sure to be the same next time.
        kind = InputError if isinstance(error, AnalysisException) else TransientError
        raise kind(raised_at(error, function.__code__.co_filename)) from error


def _input(name: str, annotation: object, asset: DailyAsset, build: Build) -> Days | DataFrame:
    """A DataFrame; or the lake's own files, for a kernel whose parameter is annotated `Days`."""
    project = build.project
    if name == "events":
        return {day: project.lake.ledger(name).parts(day) for day in build.days}
    if name == "orders":
        return order_frames.order_files(build.spark, build.days, project.settings, project.lake)
    if name == "products":
        return order_frames.products(build.spark, project.lake)
    if name in asset.declared.unused:
        return {}
    reach = asset.upstream.get(name, asset.declared.reach(project.settings))
    needed = project.plan.inputs(asset.name, name, build.days, reach)
    if name in project.graph.views:
        days = _view(project, name, needed, build.store)
    else:
        days = {day: parts for day, parts in project.parts(name).items() if day in needed}
    if annotation in (Days, "Days"):
        return days
    table, by_day = project.columns(name), not asset.is_by_period
    return read_days(build.spark, days, table, project.lake.files, by_day=by_day)


def _view(project: Project, name: str, days: Collection[date], store: Any) -> Days:
    frames = table_frames(project, name, min(days), max(days))
    by_day = (each for rows in frames for each in rows.partition_by("day", as_dict=True).items())
    return {day: [store.stash(rows.drop("day"))] for (day,), rows in by_day if day in days}


def _columns(project: Project, asset: DailyAsset, result: object, due: list[date]) -> Table:
    from pyspark.sql import DataFrame

    if not isinstance(result, DataFrame):
        kind = f"{type(result).__module__}.{type(result).__name__}".removeprefix("builtins.")
        raise InputError(f"It returned a {kind}. Return a Spark DataFrame with a `day` column.")
    table = table_of(asset.name, asset.declared.description, result)
    others = project.plan.fresh(asset.name).difference(due)
    if others and table.schema != project.columns(asset.name).schema:
        raise InputError(
            f"Its columns for {describe(due)} are not those of its other days. They must not "
            "depend on the data: give `pivot` its values, for example."
        )
    return table
