"""Put Dagster's view right where no step has: after a mended fault, an upgrade or pruning."""

from collections.abc import Iterator

import dagster as dg

from platform_assets import runs
from platform_assets.execution import reporting
from platform_assets.execution.connected import ConnectedProject
from platform_assets.execution.daily import checks_of
from platform_assets.planning.batches import Batch
from platform_assets.planning.graph import DailyAsset
from platform_assets.private_dagster import SOURCE_VERSION, version_tags
from platform_assets.verdicts import Verdicts
from spark_jobs.fingerprint import fingerprint

Event = dg.AssetMaterialization | dg.AssetCheckEvaluation

# A tick has a minute, and each day's counters are in a file of their own.
_DAYS_PER_TICK = 300


def is_shown_as_failed(source: dg.AssetKey, instance: dg.DagsterInstance) -> bool:
    for record in instance.get_asset_records([source]):
        last_run, built = record.asset_entry.last_run_id, record.asset_entry.last_materialization
        if last_run and not (built and built.run_id == last_run):
            return bool((run := instance.get_run_by_id(last_run)) and run.is_failure)
    return False


def unjudged(project: ConnectedProject, pipeline: str) -> list[Batch]:
    """A run of one fresh day has a table's checks judge every day whose verdict is outdated."""
    found = []
    for asset in project.graph.of(pipeline):
        warnings = [check for check in checks_of(asset) if not check.blocking]
        verdicts = Verdicts(project, asset.name)
        if outdated := {day for check in warnings for day in verdicts.outdated(check)}:
            found.append(
                Batch(pipeline, max(outdated), max(outdated), {asset.name: {max(outdated)}})
            )
    return found


def corrections(
    project: ConnectedProject, instance: dg.DagsterInstance, agreed: str
) -> tuple[list[Event], str]:
    """The events that bring Dagster into line, and the state, once it needs none."""
    plan, ours = project.plan, dg.RunsFilter(tags=runs.project_tag(project.names))
    state = fingerprint(
        [
            (list(plan.expected(name).items()), sorted(plan.stored(name).items()))
            for name in plan.assets
        ],
        [(run.run_id, run.status.value) for run in instance.get_runs(limit=1)],
        instance.get_runs_count(ours),
    )
    if state == agreed:
        return [], state
    events = list(_unreported_sources(project, instance))
    for asset in plan.assets.values():
        if len(events) < _DAYS_PER_TICK and not (asset.copy and project.warehouse_error):
            events += [
                *reporting.unsynced(project, asset, instance),
                *_unreported(project, asset, instance),
            ]
    return events, "" if events else state


def _unreported_sources(project: ConnectedProject, instance: dg.DagsterInstance) -> Iterator[Event]:
    for name, source in project.settings.sources.items():
        key = project.names.key(source.asset)
        if (
            project.lake.ledger(name).read_at
            and not instance.fetch_materializations(key, limit=1).records
        ):
            yield dg.AssetMaterialization(
                key, tags=version_tags(SOURCE_VERSION.value, [], fresh=True)
            )


def _unreported(
    project: ConnectedProject, asset: DailyAsset, instance: dg.DagsterInstance
) -> Iterator[Event]:
    if not (days := reporting.unreported_days(project, asset, instance)):
        return
    for day in days[-_DAYS_PER_TICK:]:
        yield reporting.materialization(project, asset, day, {"rebuilt": False})
    key, verdicts = project.names.key(asset.name), Verdicts(project, asset.name)
    for check in checks_of(asset):
        outcome = reporting.check_outcome(check, verdicts.problems(check))
        yield dg.AssetCheckEvaluation(key, **outcome)
