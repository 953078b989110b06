"""A declared table, or its copy, as a Dagster asset. One day and three hundred are the same run."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import dagster as dg

from platform_assets.checks import Check
from platform_assets.execution import specs
from platform_assets.execution.computing import compute
from platform_assets.execution.publishing import ROWS_MATCH, publish
from platform_assets.execution.reporting import check_outcome, materialization
from platform_assets.execution.step import Step, running
from platform_assets.names import Names
from platform_assets.planning.graph import DailyAsset, Graph
from platform_assets.planning.plan import Plan
from platform_assets.private_dagster import unreported_output
from platform_assets.verdicts import Verdicts
from resources.alerts import notify
from resources.settings.model import Settings
from resources.warehouse.connection import Database
from spark_jobs.days import days_from, describe
from spark_jobs.errors import InputError
from spark_jobs.ports import Summary

Problems = dict[Check, dict[date, str]]

log = logging.getLogger("ebbline")


def checks_of(asset: DailyAsset) -> Sequence[Check]:
    return [ROWS_MATCH] if asset.copy else asset.declared.checks


def daily_asset(
    asset: DailyAsset, graph: Graph, settings: Settings, names: Names
) -> dg.AssetsDefinition:
    key, is_published = (
        names.key(asset.name),
        bool(asset.copy or f"warehouse_{asset.name}" in graph.assets),
    )
    database = "sqlite" if Database(settings).file else "mysql"

    spec = dg.AssetSpec(
        key,
        description=specs.description(asset, settings, is_published=is_published),
        group_name=names.of(asset.pipeline),
        kinds={database} if asset.copy else {"pyspark", "deltalake"},
        metadata=specs.column_docs(specs.columns_of(asset)),
        deps=specs.lineage(asset, settings, names),
        partitions_def=specs.daily_partitions(settings),
    )
    needs = ["lake", "options", "warehouse" if asset.copy else "spark"]

    @dg.multi_asset(
        name=names.of(asset.name),
        specs=[spec.with_io_manager_key(names.resource("io_manager"))],
        check_specs=[
            dg.AssetCheckSpec(
                each.name, asset=key, description=each.description, blocking=each.blocking
            )
            for each in checks_of(asset)
        ],
        backfill_policy=dg.BackfillPolicy.single_run(),
        required_resource_keys=set(map(names.resource, needs)),
    )
    def build_days(context: dg.AssetExecutionContext) -> Iterator[Any]:
        with running(asset.name, context, names) as step:
            yield from _build(step)

    return build_days


def _build(step: Step) -> Iterator[Any]:
    project = step.project
    if (asset := project.graph.assets.get(step.name)) is None:
        raise InputError("The project no longer has this table. Reload the definitions.")
    own = _own_days(step)
    reported = _plan_days(step, asset, own)
    due = list(step.building)
    problems = publish(step, asset) if asset.copy else compute(step, asset)

    refused = {day: problem for found in problems.values() for day, problem in found.items()}
    stored = [day for day in reported if day not in refused]
    metadata = {day: dict[str, Any](rebuilt=day in due) for day in stored}
    if not asset.copy:
        problems |= _warn(step, asset, stored, metadata)
    events = [materialization(project, asset, day, metadata[day]) for day in stored]
    results = [dg.AssetCheckResult(**check_outcome(*each)) for each in problems.items()]
    if refused:
        yield from (*events, *results)
        step.building = {day: step.building[day] for day in refused}
        day, problem = min(refused.items())
        raise InputError(f"{day} failed a check and was not published: {problem}")
    yield from (*events, unreported_output(step.context), *results)


def _own_days(step: Step) -> list[date]:
    first, last = map(date.fromisoformat, step.context.partition_key_range)
    if last < first:
        raise InputError(f"The range {first} to {last} runs backwards.")
    return days_from(first, last)


def _plan_days(step: Step, asset: DailyAsset, own: list[date]) -> list[date]:
    """Notes the days to build on the step, and returns those to report on: the fresh ones too."""
    project, plan, name = step.project, step.project.plan, asset.name
    if unread := project.unread(name):
        raise InputError(
            f"The {unread[0]} have not been read with today's settings. Materialize the upstream "
            "assets too, or use `ebbline run`."
        )
    expected, stale = plan.expected(name), plan.stale(name)
    reported = {day for day in own if day in expected}
    if len(reported) < len(own) and not asset.upstream:
        log.info("%s: no data has arrived for %s", name, describe(set(own) - reported))
    if project.options.scheduled:
        reported |= {day for day in stale if day < own[0]}
    elif asset.is_by_period:
        reported |= _periods_begun_earlier(plan, name, own[0])
    # With the warehouse away nothing is known of it, so trying is the only way to find out.
    is_unknown = asset.copy and project.warehouse_error
    due = sorted(reported if project.options.force or is_unknown else reported & stale)
    step.building = {day: expected[day] for day in due}
    if missing := plan.stale_inputs(name, due):
        needed = " and ".join(f"{table} for {describe(days)}" for table, days in missing.items())
        days = set().union(*missing.values())
        raise InputError(
            f"It needs {needed}, which is not built or is stale. Materialize the range "
            f"{min(days)} to {max(days)} first, or use "
            f"`ebbline run --from {due[0]} --to {due[-1]}`."
        )
    # The UI shows a check's result only beside a materialization of the same run.
    return sorted(reported) or ([] if is_unknown else sorted(plan.fresh(name))[-1:])


def _periods_begun_earlier(plan: Plan, name: str, first: date) -> set[date]:
    """A new day is news to its week, month and year, which are stored under their first days."""
    earlier = {day for day in plan.stale(name) if day < first}
    if not plan.stale_inputs(name, earlier):
        return earlier
    return {day for day in earlier if not plan.stale_inputs(name, [day])}


def _warn(
    step: Step, asset: DailyAsset, reported: list[date], metadata: dict[date, dict[str, Any]]
) -> Problems:
    """Judge the checks that only warn, and alert on what is new. Their results cover every day."""
    project, checks = step.project, [each for each in asset.declared.checks if not each.blocking]
    if not checks:
        return {}
    verdicts, fresh = Verdicts(project, asset.name), project.plan.fresh(asset.name)

    def summary(day: date) -> Summary | None:
        return project.lake.summary(asset.name, day) if day in fresh else None

    def alert(check: Check, problems: dict[date, str]) -> None:
        *earlier, day = sorted(problems)
        sentence, _, quoted = problems[day].partition("\n ")
        start, also = (
            f"{project.names.of(asset.name)}, {day}",
            f" (also on {describe(earlier)})" * bool(earlier),
        )
        log.warning("%s: %s%s%s", start, sentence, quoted, also)
        notify(project.settings, check.alert, f"{start}: {sentence}{also}", step.run_id)

    for check in checks:
        found, news = verdicts.judge(check, reported, step.building, summary)
        for day in metadata.keys() & found.tables.keys():
            metadata[day] |= found.tables[day]
        if news:
            alert(check, {day: found.problems[day] for day in news})
        is_due = (
            check.watches_feed and project.options.scheduled and verdicts.expects(step.range[1])
        )
        if is_due and (late := verdicts.late_feed()):
            alert(replace(check, alert="gap"), late)
    verdicts.save()
    return {check: verdicts.problems(check) for check in checks}
