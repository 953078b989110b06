"""What a project asks of YARN, by its settings, spark-defaults.conf and ebbline's defaults."""

import re

from resources.settings.model import Settings
from resources.spark.home import spark_defaults
from resources.spark.yarn.hadoop_config import HadoopConfig
from spark_jobs.errors import InputError

OVERHEAD = "spark.executor.memoryOverhead"

_MB_PER_PYTHON_TASK = 2048
_LEAST_JVM_OVERHEAD_MB = 384


class Request:
    def __init__(self, project: Settings) -> None:
        self.project = project
        self.config = spark_defaults() | project.spark.config
        self.hadoop = HadoopConfig(self.config)

    @property
    def queue(self) -> str | None:
        return self.config.get("spark.yarn.queue")

    @property
    def overhead_mb(self) -> int:
        """Python runs outside the heap. A cluster's default is meant for jobs that run inside."""
        if OVERHEAD in self.project.spark.config:
            return self._megabytes(OVERHEAD)
        tasks = max(1, self.cores // self._count("spark.task.cpus"))
        python = tasks * _MB_PER_PYTHON_TASK - self._megabytes("spark.executor.pyspark.memory")
        jvm = max(_LEAST_JVM_OVERHEAD_MB, self._heap_mb // 10)
        return max(max(python, 0) + jvm, self._megabytes(OVERHEAD))

    @property
    def container_mb(self) -> int:
        total = self._heap_mb + self.overhead_mb + self._megabytes("spark.executor.pyspark.memory")
        if self.config.get("spark.memory.offHeap.enabled", "").lower() == "true":
            total += self._megabytes("spark.memory.offHeap.size", plain_unit="b")
        return total

    @property
    def cores(self) -> int:
        return self._count("spark.executor.cores")

    def added_to(self, key: str, *items: str) -> dict[str, str]:
        """One of Spark's lists, with the user's own items kept."""
        return {key: ",".join(filter(None, [self.config.get(key), *items]))} if items else {}

    @property
    def _heap_mb(self) -> int:
        return self._megabytes("spark.executor.memory") or 1024

    def _count(self, key: str) -> int:
        written = self.config.get(key, "1")
        if not re.fullmatch(r"[1-9]\d*", written):
            raise InputError(f'{key} is "{written}", not a whole number from 1.')
        return int(written)

    def _megabytes(self, key: str, plain_unit: str = "m") -> int:
        written = self.config.get(key, "0")
        if not (size := re.fullmatch(r"(\d+)([bkmgtp]?)b?", written.strip().lower())):
            raise InputError(f'{key} is "{written}", not a size such as "4g" or "512m".')
        return (int(size[1]) << 10 * "bkmgtp".index(size[2] or plain_unit)) >> 20
