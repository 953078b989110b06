"""Start and end a session: a JVM of our own, or a connection to a Spark Connect server."""

from __future__ import annotations

import logging
import os
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import psutil

from resources.settings.model import Settings, SparkSettings
from resources.spark import private_spark
from resources.spark.config import is_local, spark_config, spark_environment
from resources.spark.home import spark_defaults, spark_home
from resources.spark.java import INSTALL_JAVA, require_java
from resources.spark.masters import require_known_master
from resources.spark.scratch import new_scratch_folder
from resources.spark.shipping import ship_code
from spark_jobs.errors import InputError, TransientError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from resources.spark.yarn.application import Application

_SECONDS_THAT_A_REFUSAL_HOLDS = 30
# They would print an error a second time, with its trace.
_ECHOING_LOGGERS = (
    "DataFrameQueryContextLogger",
    "SQLQueryContextLogger",
    "pyspark.sql.connect.logging",
)


def hosts_session() -> SparkSession | None:
    """The session of a notebook, or of the Dagster that loaded us. Ask while we have none."""
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    with suppress(PySparkRuntimeError):
        return SparkSession.active()
    # A process has one JVM, so one that the host has started is the host's Spark too.
    return SparkSession.builder.getOrCreate() if private_spark.has_jvm() else None


class Launched:
    session: SparkSession
    _waiting_for_yarn: ClassVar[Launched | None] = None
    _last_refusal: ClassVar[tuple[Settings | None, float, str]] = None, 0, ""

    def __init__(
        self, settings: SparkSettings, log_file: Path, project: Settings | None = None
    ) -> None:
        self.settings, self._project, self._scratch = settings, project, new_scratch_folder()
        self._jvm: subprocess.Popen[bytes] | None = None
        self._application: Application | None = None
        try:
            if settings.remote:
                self._connect(settings.remote.get_secret_value())
            else:
                self._start(log_file)
            for name in _ECHOING_LOGGERS:
                logging.getLogger(name).setLevel(logging.CRITICAL)
            if not is_local(settings):
                ship_code(self.session)
        except BaseException as error:
            if self._application and isinstance(error, InputError):
                # It took a while to get, and every other step of the run would get it again.
                Launched._last_refusal = project, time.monotonic(), str(error)
            self.end()
            raise
        finally:
            Launched._waiting_for_yarn = None

    @classmethod
    def abandon_start(cls) -> None:
        """Makes a start on another thread fail, which a full queue could hold up for hours."""
        if (waiting := cls._waiting_for_yarn) and waiting._application and waiting._jvm:
            waiting._application.kill()
            waiting._jvm.kill()

    @property
    def is_alive(self) -> bool:
        return self._jvm is None or self._jvm.poll() is None

    def end(self, *, gently: bool = False) -> None:
        """A local JVM holds nothing worth waiting for, so by default it is killed."""
        if self._application and self.is_alive:
            self._application.end()
        elif hasattr(self, "session") and self.is_alive and not is_local(self.settings):
            with suppress(Exception):
                self.session.stop()
        if self._jvm:
            workers = []
            with suppress(psutil.NoSuchProcess):
                workers = psutil.Process(self._jvm.pid).children(recursive=True)
            if not gently:
                self._jvm.kill()
            self._jvm.communicate()
            for worker in workers:
                with suppress(psutil.NoSuchProcess):
                    worker.kill()
        private_spark.forget_session()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _connect(self, url: str) -> None:
        from pyspark.sql import SparkSession

        self.session = SparkSession.builder.remote(url).create()
        private_spark.give_up_soon(self.session)
        for key, value in self.settings.config.items():
            self.session.conf.set(key, value)

    def _start(self, log_file: Path) -> None:
        from pyspark.sql import SparkSession

        require_known_master(self.settings)
        require_java()
        own_python = self._users_python()
        defaults = spark_environment(self.settings)
        variables = {"SPARK_HOME": str(spark_home())}
        if own_python:
            variables["PYSPARK_PYTHON"] = own_python
        config = spark_config(self.settings, self._scratch) | {"spark.submit.deployMode": "client"}
        if self.settings.master == "yarn":
            self._application = self._new_application(sends_python=not own_python)
            variables |= self._application.variables
            config |= self._application.config
            if self._application.is_on_loopback:
                defaults["SPARK_LOCAL_IP"] = "127.0.0.1"
        unset = {name: value for name, value in defaults.items() if not os.environ.get(name)}
        with _environment(unset | variables):
            self._start_jvm(config, log_file)
            if self._application:
                Launched._waiting_for_yarn = self
                self.session = self._application.start(private_spark.java_classes(), log_file)
            else:
                self.session = SparkSession.builder.getOrCreate()
                private_spark.hush_lost_jvm(self.session)

    def _users_python(self) -> str | None:
        """PySpark heeds only the variable, unless spark-submit has started it."""
        defaults = {} if is_local(self.settings) else spark_defaults()
        return (
            self.settings.config.get("spark.pyspark.python")
            or os.environ.get("PYSPARK_PYTHON")
            or defaults.get("spark.pyspark.python")
        )

    def _new_application(self, *, sends_python: bool) -> Application:
        from resources.spark.yarn.application import Application

        assert self._project
        project, when, refusal = Launched._last_refusal
        if project == self._project and time.monotonic() < when + _SECONDS_THAT_A_REFUSAL_HOLDS:
            raise InputError(refusal)
        return Application(self._project, self._scratch, sends_python=sends_python)

    def _start_jvm(self, config: Mapping[str, str], log_file: Path) -> None:
        from pyspark.errors import PySparkRuntimeError

        log_file.parent.mkdir(parents=True, exist_ok=True)
        log_file.touch(0o600)  # A task's error may quote a row.
        log_file.write_bytes(b"")
        with log_file.open("ab") as log:
            try:
                self._jvm = private_spark.start_jvm(config, log)
            except PySparkRuntimeError:
                if "UnsupportedClassVersion" in log_file.read_text(errors="replace"):
                    raise InputError(f"This Java is too old. {INSTALL_JAVA}") from None
                raise TransientError(f"Spark did not start; {log_file} says why.") from None


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Left in place, they would pass for the user's own at the next launch."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
