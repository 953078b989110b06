"""Build a range of days from Python: python -m benchmarks.embedded FOLDER FIRST LAST [ASSET ...]"""

import sys
from datetime import date
from pathlib import Path

import dagster as dg

import ebbline
from platform_assets.instance import open_instance
from platform_assets.runs import range_tags
from resources.settings.load import load_settings

folder, first, last, *assets = sys.argv[1:]
file = Path(folder) / "ebbline.toml"
ebbline.definitions(file).resolve_job_def("daily").execute_in_process(
    instance=open_instance(load_settings(file)),
    asset_selection=list(map(dg.AssetKey, assets)) or None,
    tags=range_tags(date.fromisoformat(first), date.fromisoformat(last)),
)
