"""Spark's settings and environment. What the user wrote in [spark.config] comes last and wins."""

import os
import re
import sys
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

from resources.settings.model import SparkSettings
from resources.spark.capacity import usable_bytes, usable_cores
from resources.spark.dialect import DIALECT
from resources.spark.shipping import CODE_FOLDER
from spark_jobs.fingerprint import fingerprint

_BYTES_PER_WORKER = 2 * 2**30
_LAUNCHER_JVM = "-XX:+UseSerialGC -XX:-UsePerfData -XX:TieredStopAtLevel=1"
# Start-up is most of a small run, so the optimising compiler is kept for loops over many rows.
_LOCAL_JVM = (
    "-XX:+UseSerialGC -XX:-UsePerfData "
    "-XX:Tier3InvocationThreshold=1000 -XX:Tier3MinInvocationThreshold=500 "
    "-XX:Tier4InvocationThreshold=60000 -XX:Tier4MinInvocationThreshold=20000 "
    "-XX:Tier4CompileThreshold=100000 -XX:Tier4BackEdgeThreshold=200000 "
    "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote "  # It loads only Spark's jars.
    "-XX:+IgnoreUnrecognizedVMOptions -XX:+UseTransparentHugePages "  # Only Linux has them.
    "-XX:NewSize=256m -Darrow.enable_unsafe_memory_access=true"
)

_EVERYWHERE = DIALECT | {
    "spark.app.name": "ebbline",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "16384",
    # The one limit at which Spark does not measure its batch after every row.
    "spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1),
    "spark.sql.optimizer.windowGroupLimitThreshold": "1000000",
    "spark.executorEnv.POLARS_MAX_THREADS": "1",
    "spark.executorEnv.OMP_NUM_THREADS": "1",
    "spark.executorEnv.POLARS_ENGINE_AFFINITY": "in-memory",
    # Each of the three allocators keeps freed memory for the next chunk, which saves page faults.
    "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(2**25),
    "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(2**28),
    "spark.executorEnv.MIMALLOC_PURGE_DELAY": "5000",
    "spark.executorEnv._RJEM_MALLOC_CONF": "dirty_decay_ms:5000",
}
_LOCAL = {
    "spark.driver.memory": "2g",
    "spark.python.daemon.module": "resources.spark.daemon",
    "spark.executorEnv.PYTHONPATH": str(CODE_FOLDER),
    # Or a `resources.py` or `polars.py` in the current folder would be imported in their place.
    "spark.executorEnv.PYTHONSAFEPATH": "1",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.shuffle.partitions": "16",
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "10000",
    "spark.locality.wait": "0",
    # Or every column of an expression costs several more calls into the JVM.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.shuffle.checksum.enabled": "false",
    "spark.buffer.pageSize": "4m",  # Every sort begins by clearing a page.
}


def is_local(settings: SparkSettings) -> bool:
    return not settings.remote and (settings.master or "local").startswith("local")


def spark_config(settings: SparkSettings, scratch: Path) -> dict[str, str]:
    config = _EVERYWHERE | {"spark.local.dir": str(scratch)}
    config["spark.master"] = settings.master or f"local[{_local_workers()}]"
    if is_local(settings):
        archive = class_archive()
        shared = f' "-XX:SharedArchiveFile={archive}"' if archive.exists() else ""
        options = f'{_LOCAL_JVM} "-Djava.io.tmpdir={scratch}"{shared}'
        config |= _LOCAL | {"spark.driver.defaultJavaOptions": options}
    return config | settings.config


def spark_environment(settings: SparkSettings) -> dict[str, str]:
    """Defaults for variables that Spark reads when it launches."""
    variables = {"SPARK_LAUNCHER_OPTS": _LAUNCHER_JVM, "PYSPARK_PYTHON": sys.executable}
    if is_local(settings) or re.search(r"//(localhost|127\.[\d.]+):", settings.master or ""):
        variables["SPARK_LOCAL_IP"] = "127.0.0.1"
    return variables


def class_archive() -> Path:
    """Where `ebbline warm-up` keeps Spark's classes, parsed. The JVM ignores one that misfits."""
    key = fingerprint(sys.prefix, version("pyspark"), os.environ.get("JAVA_HOME"))
    return user_cache_path("ebbline") / f"spark-{key}.jsa"


def _local_workers() -> int:
    return max(1, min(usable_cores(), usable_bytes() // _BYTES_PER_WORKER))
