"""ebbline from Python: your own tables, its definitions for your Dagster, and its results.

Each name is imported on first use, so that the command line starts at once.
"""

from __future__ import annotations

from datetime import date
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl
    from dagster import Definitions

    import ebbline.jobs as jobs
    from platform_assets.declaring import table

__all__ = ["definitions", "jobs", "read", "table"]


def definitions(config: str | Path | None = None, prefix: str | None = None) -> Definitions:
    """A project's assets, jobs, schedule, sensor and resources, to merge into your own.

    `prefix` goes before every asset key and name, so that two projects can share a code location.
    """
    from platform_assets.definitions import build_definitions
    from resources.settings.load import load_settings

    return build_definitions(load_settings(config), prefix)


def read(
    table: str,
    first: date | str | None = None,
    last: date | str | None = None,
    config: str | Path | None = None,
    *,
    away: int | None = None,
) -> pl.DataFrame:
    """What `ebbline export` gives, from the day `first` to the day `last`. Starts no Spark."""
    from platform_assets.exports import exported, in_one_frame
    from platform_assets.project import Project
    from resources.settings.load import load_settings

    days = _day(first or date.min), _day(last or date.max)
    return in_one_frame(*exported(Project(load_settings(config)), table, *days, away))


def _day(day: date | str) -> date:
    """A datetime, such as a notebook's timestamp, stands for its day."""
    return date.fromisoformat(day) if isinstance(day, str) else date(day.year, day.month, day.day)


def __getattr__(name: str) -> Any:
    if name == "jobs":
        return import_module("ebbline.jobs")
    if name == "table":
        return import_module("platform_assets.declaring").table
    raise AttributeError(f"module 'ebbline' has no attribute {name!r}")
