"""Everything that Dagster loads."""

from collections.abc import Iterator
from pathlib import Path

import dagster as dg

from platform_assets.automation.jobs import DAILY, jobs
from platform_assets.automation.schedule import daily_schedule
from platform_assets.automation.sensor import mending_sensor
from platform_assets.execution.connected import resources_of
from platform_assets.execution.daily import daily_asset
from platform_assets.execution.reading import source_asset
from platform_assets.names import Names
from platform_assets.planning.graph import Graph
from platform_assets.private_dagster import renamed
from resources.settings.load import load_settings
from resources.settings.model import Settings


def build_definitions(settings: Settings, prefix: str | None = None) -> dg.Definitions:
    """They name no executor, and no resource of a common name, so that they merge with a host's."""
    names, graph = Names(prefix), Graph(settings)
    by_name, resources = jobs(settings, graph, names), resources_of(settings, names)
    launched = [job for name, job in by_name.items() if name != DAILY]
    return dg.Definitions(
        assets=[
            *(source_asset(source, names) for source in settings.sources.values()),
            *(daily_asset(asset, graph, settings, names) for asset in graph.assets.values()),
            *_plain_assets(settings, graph, names),
        ],
        jobs=list(by_name.values()),
        schedules=[daily_schedule(settings, by_name[DAILY], names)],
        sensors=[mending_sensor(graph.shape, launched, resources, names)],
        resources=resources,
    )


def code_location(file: Path | None = None) -> dg.Definitions:
    """The project on its own, where runs from the UI share one JVM too."""
    in_one_process = dg.Definitions(executor=dg.in_process_executor)
    return dg.Definitions.merge(build_definitions(load_settings(file)), in_one_process)


@dg.definitions
def defs() -> dg.Definitions:
    """The project in EBBLINE_CONFIG, or else in the current folder."""
    return code_location()


def _plain_assets(settings: Settings, graph: Graph, names: Names) -> Iterator[dg.AssetsDefinition]:
    """Dagster's own assets and checks in the user's modules."""
    values = (value for each in graph.modules for value in vars(each.module).values())
    # By its keys, since two modules may each have imported the same asset.
    found = {
        frozenset(each.asset_and_check_keys): each
        for each in values
        if isinstance(each, dg.AssetsDefinition)
    }
    ours = [*graph.assets, *(source.asset for source in settings.sources.values())]
    keys = [*map(dg.AssetKey, ours), *(key for asset in found.values() for key in asset.keys)]
    for asset in found.values():
        if names.prefix and asset.is_executable:
            prefixed = {key: key.with_prefix(names.prefix) for key in keys}
            yield renamed(asset, prefixed, names.of(asset.node_def.name))
        else:
            yield asset
