"""The Spark resource: started on first use, shared by a process's runs, replaced if dead."""

from __future__ import annotations

import atexit
import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, ClassVar
from uuid import uuid4

from resources.settings.model import Settings
from resources.spark import private_spark
from resources.spark.config import is_local
from resources.spark.dialect import DIALECT, FOR_FEW_ROWS, configured
from resources.spark.failures import (
    callers_fault,
    hidden_interrupt,
    known_failure,
    lacking_on_executors,
)
from resources.spark.home import pyspark_version
from resources.spark.launch import Launched, hosts_session
from resources.spark.shipping import ship_code
from spark_jobs.errors import EbblineError, InputError, TransientError
from spark_jobs.tasks import Work, run_all

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_SECONDS_BETWEEN_PROGRESS = 10

log = logging.getLogger("ebbline")


class Spark:
    _launched: ClassVar[Launched | None] = None
    _lock = threading.RLock()

    def __init__(self, settings: Settings) -> None:
        self._project, self._settings = settings, settings.spark
        self._log_file = settings.state_folder / "spark.log"

    def session(self) -> SparkSession:
        """If the process has a session that we did not start, that one."""
        session = self._shared_session()
        private_spark.activate(session)
        return session

    def _shared_session(self) -> SparkSession:
        with Spark._lock:
            launched = Spark._launched
            if launched and launched.is_alive and launched.settings == self._settings:
                return launched.session
            Spark.stop()
            if hosts := hosts_session():
                ship_code(hosts)
                return hosts
            if self._settings.remote and pyspark_version().startswith("3."):
                raise InputError(
                    f"`spark.remote` needs PySpark 4, and this is {pyspark_version()}. "
                    "Upgrade it, or reach a Spark 3.5 cluster through `spark.master`."
                )
            Spark._launched = Launched(self._settings, self._log_file, self._project)
            return Spark._launched.session

    def start_early(self) -> None:
        """Start in the background while Dagster loads. A failure shows again on real use."""

        def start() -> None:
            with suppress(Exception):
                run_all(self.session(), [Work(int, 10**6)] * 2)

        threading.Thread(target=start, daemon=True).start()

    def clear_log(self) -> None:
        """It has the errors of tasks, which may quote rows."""
        with suppress(FileNotFoundError):
            os.truncate(self._log_file, 0)

    @classmethod
    def stop(cls) -> None:
        """Only ever a session that we started."""
        Launched.abandon_start()
        with cls._lock:
            if cls._launched:
                cls._launched.end()
            cls._launched = None

    @contextmanager
    def working(self, what: str, *, few_rows: bool = False) -> Iterator[SparkSession]:
        """Show progress, and turn Spark's own failures into ones that name the cause."""
        log.info(what)
        try:
            session = self.session()
            as_guest = nullcontext() if Spark._launched else _cancelling_our_jobs(session)
            # Not in a host's session, whose own queries would crawl meanwhile.
            values = DIALECT | FOR_FEW_ROWS if few_rows and Spark._launched else DIALECT
            dialect = configured(session, values, self._settings.config)
            with _showing_progress(session, what), as_guest, dialect:
                yield session
        except EbblineError:
            raise
        except Exception as error:
            if interrupt := hidden_interrupt(error):
                Spark.stop()
                raise interrupt from None
            if (failure := self._explained(error)) is not error:
                raise failure from None
            raise
        except BaseException:
            Spark.stop()  # Interrupted: its tasks would go on writing.
            raise

    def _explained(self, error: Exception) -> Exception:
        text, ours = type(error).__name__, Spark._launched
        with suppress(Exception):  # Printing a Java exception asks the JVM, which may be gone.
            text = str(error)
        shares_our_python = ours and is_local(ours.settings)
        if not shares_our_python and (failure := lacking_on_executors(text)):
            return failure
        if failure := known_failure(text):
            return failure
        is_lost = isinstance(error, ConnectionError) or (ours and not ours.is_alive)
        if not is_lost and (fault := callers_fault(error)):
            return fault
        Spark.stop()
        where = f" Its log is {self._log_file}." if ours and not ours.settings.remote else ""
        cause = " ".join(line.strip() for line in text.strip().splitlines()[:2])[:500]
        failure = TransientError(f"Spark failed.{where}\n  {cause}")
        failure.add_note(text[:20_000])
        return failure


@contextmanager
def _cancelling_our_jobs(session: SparkSession) -> Iterator[None]:
    """In a host's session, a tag tells our jobs from the host's."""
    from pyspark.sql.utils import is_remote

    tag = f"ebbline-{uuid4().hex}"
    add, cancel, remove = (
        (session.addTag, session.interruptTag, session.removeTag)
        if is_remote()
        # A classic session forgets its own tags when a call is interrupted.
        else ((jvm := session.sparkContext).addJobTag, jvm.cancelJobsWithTag, jvm.removeJobTag)
    )
    add(tag)
    try:
        yield
    except BaseException:
        cancel(tag)
        raise
    finally:
        remove(tag)


@contextmanager
def _showing_progress(session: SparkSession, what: str) -> Iterator[None]:
    began, done = time.monotonic(), threading.Event()

    def show() -> None:
        while not done.wait(_SECONDS_BETWEEN_PROGRESS):
            tasks = ""
            with suppress(Exception):  # Spark Connect has no status tracker.
                tracker = session.sparkContext.statusTracker()
                if stage := tracker.getStageInfo(min(tracker.getActiveStageIds())):
                    tasks = f"{stage.numCompletedTasks} of {stage.numTasks} tasks, "
            log.info("%s: %s%.0f s", what, tasks, time.monotonic() - began)

    threading.Thread(target=show, daemon=True).start()
    try:
        yield
    finally:
        done.set()


atexit.register(Spark.stop)
