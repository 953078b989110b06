"""One application on YARN: its settings, its start and its end."""

from __future__ import annotations

import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from resources.settings.model import Settings
from resources.spark import private_spark
from resources.spark.home import spark_home
from resources.spark.shipping import ship_code
from resources.spark.yarn.archives import PYTHON, jars_archive, python_archive
from resources.spark.yarn.checks import checked_cluster
from resources.spark.yarn.credentials import Credentials
from resources.spark.yarn.manager import managers
from resources.spark.yarn.refusals import explained
from resources.spark.yarn.request import OVERHEAD, Request
from resources.spark.yarn.store import Store
from resources.spark.yarn.trial import try_workers

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_PACK, _ARCHIVES = "ebbline-python", "spark.yarn.dist.archives"
_DEFAULTS = {
    # With it, Spark 4 starts Python in another folder than the one that YARN has filled.
    "spark.sql.artifact.isolation.enabled": "false",
    # Spark puts the driver's Hadoop configuration here.
    "spark.executorEnv.HADOOP_CONF_DIR": "__spark_conf__/__hadoop_conf__",
    # YARN also limits virtual memory, of which Arrow would reserve 1 GB in each Python process.
    "spark.executorEnv.MIMALLOC_ARENA_RESERVE": "128MiB",
    # Hadoop's default is to try for 15 minutes.
    "spark.hadoop.yarn.resourcemanager.connect.max-wait.ms": "60000",
    "spark.hadoop.yarn.resourcemanager.connect.retry-interval.ms": "3000",
}
# A JVM's 1 GB for classes takes the application's master to the edge of that limit.
_LESS_VIRTUAL_MEMORY = "-XX:CompressedClassSpaceSize=256m"
_JVM_OPTIONS = ("spark.yarn.am.extraJavaOptions", "spark.executor.defaultJavaOptions")

log = logging.getLogger("ebbline")


class Application:
    """`variables` and `config` are for spark-submit. Raises if the cluster would refuse it."""

    def __init__(self, project: Settings, scratch: Path, *, sends_python: bool) -> None:
        self._request = request = Request(project)
        checked_cluster(request)
        self._scratch, self._sends_python = scratch, sends_python
        self._tag, self._credentials = f"ebbline-{uuid4().hex}", Credentials(request, scratch)
        self._java: Any = None
        self._session: SparkSession | None = None
        self.variables = dict(self._credentials.variables)
        if sends_python:
            self.variables["PYSPARK_PYTHON"] = f"./{_PACK}/{PYTHON}"
        self.is_on_loopback = all(
            re.match(r"(localhost|127\.[\d.]+):", each.rpc_address)
            for each in managers(request.hadoop)
        )
        self.config = (
            {key: value for key, value in _DEFAULTS.items() if key not in project.spark.config}
            | {key: f"{_LESS_VIRTUAL_MEMORY} {request.config.get(key, '')}" for key in _JVM_OPTIONS}
            | {OVERHEAD: f"{request.overhead_mb}m"}
            | request.added_to("spark.yarn.tags", self._tag)
            | self._credentials.config
        )

    def start(self, java: Any, log_file: Path) -> SparkSession:
        """Once spark-submit has logged in. Returns when an executor has run a task."""
        from pyspark.sql import SparkSession

        self._java = java
        try:
            builder = SparkSession.builder.config(map=self._uploaded())
            log.info("Waiting for YARN, in the queue %s", self._request.queue or "default")
            self._session = session = builder.getOrCreate()
            private_spark.hush_lost_jvm(session)
            ship_code(session)
            try_workers(session, self._request.project)
            return session
        except Exception as error:
            if not type(error).__module__.startswith(("py4j", "pyspark")):
                raise
            raise explained(error, log_file) from None

    def end(self) -> None:
        with suppress(Exception):
            if self._session:
                self._session.stop()
                return
        self.kill()

    def kill(self) -> None:
        """One that is still waiting in its queue would outlive the JVM."""
        if self._java is None:
            return
        with suppress(Exception):  # The JVM or the cluster may be gone.
            yarn, util = self._java.org.apache.hadoop.yarn, self._java.java.util
            client = yarn.client.api.YarnClient.createYarnClient()
            client.init(self._hadoop())
            client.start()
            state = yarn.api.records.YarnApplicationState
            ended = util.EnumSet.of(state.FINISHED, state.FAILED, state.KILLED)
            unfinished = util.EnumSet.complementOf(ended)
            for report in client.getApplications({"SPARK"}, unfinished, {self._tag}):
                client.killApplication(report.getApplicationId())

    def _uploaded(self) -> dict[str, Any]:
        request, hadoop = self._request, self._hadoop()
        config = self._credentials.for_hdfs_in_tasks(self._java, hadoop)
        sends_jars = not {"spark.yarn.jars", "spark.yarn.archive"} & request.config.keys()
        if not (sends_jars or self._sends_python):
            return config
        store = Store(self._java, hadoop, request.config.get("spark.yarn.stagingDir"))
        if sends_jars:
            config["spark.yarn.archive"] = store.url_of(jars_archive(spark_home()), self._scratch)
        if self._sends_python:
            url = store.url_of(python_archive(), self._scratch)
            # By now spark-submit has gathered the user's own here.
            own = self._java.org.apache.spark.SparkConf().get(_ARCHIVES, "")
            config[_ARCHIVES] = f"{own},{url}#{_PACK}".lstrip(",")
        return config

    def _hadoop(self) -> Any:
        apache = self._java.org.apache
        hadoop = apache.spark.deploy.SparkHadoopUtil.get().newConfiguration(
            apache.spark.SparkConf()
        )
        return apache.hadoop.yarn.conf.YarnConfiguration(hadoop)
