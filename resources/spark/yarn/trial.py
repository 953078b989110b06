"""A first task, which shows that Python starts on the workers and sees the project's paths."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from resources.settings.model import Settings
from spark_jobs.errors import InputError
from spark_jobs.tasks import Work, run_all

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def try_workers(session: SparkSession, project: Settings) -> None:
    """A local path cannot be refused untried, since the workers may mount it too."""
    paths = {
        setting: _existing_part(project.locate(location))
        for setting, location in (project.locations | {"data_dir": project.lake_url}).items()
        if "://" not in location
    }
    [unseen] = run_all(session, [Work(partial(_unseen, paths), 0)])
    if unseen:
        raise InputError(
            f"YARN's workers cannot see {', '.join(unseen)}. Use hdfs:// or s3://, or a folder "
            "that is mounted at the same path on every worker."
        )


def _unseen(paths: dict[str, str]) -> list[str]:
    return [f"{setting} ({path})" for setting, path in paths.items() if not os.path.exists(path)]


def _existing_part(pattern: str) -> str:
    return str(next(each for each in (Path(pattern), *Path(pattern).parents) if each.exists()))
