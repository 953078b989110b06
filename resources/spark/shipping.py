"""Send ebbline's code to Python workers that may not have it."""

from __future__ import annotations

import atexit
import shutil
import sys
import zipfile
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakSet

from resources.spark.scratch import new_scratch_folder

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

CODE_FOLDER = Path(__file__).resolve().parents[2]
OWN_PACKAGES = ("ebbline", "platform_assets", "resources", "spark_jobs")

_supplied: WeakSet[SparkSession] = WeakSet()


def ship_code(session: SparkSession) -> None:
    if session in _supplied:
        return
    archive = _zipped_code()
    if any(".connect." in kind.__module__ for kind in type(session).__mro__):
        session.addArtifacts(str(archive), pyfile=True)
    else:
        session.sparkContext.addPyFile(str(archive))
        # Spark also puts it first on our own path, and deletes it when the session ends.
        sys.path[:] = [entry for entry in sys.path if Path(entry).name != archive.name]
    _supplied.add(session)


@cache
def _zipped_code() -> Path:
    """Executors fetch it from here for as long as the session lasts."""
    archive = new_scratch_folder() / "ebbline.zip"
    atexit.register(shutil.rmtree, archive.parent, ignore_errors=True)
    with zipfile.ZipFile(archive, "w", strict_timestamps=False) as code:
        for package in OWN_PACKAGES:
            for file in (CODE_FOLDER / package).rglob("*.py"):
                code.write(file, file.relative_to(CODE_FOLDER))
    return archive
