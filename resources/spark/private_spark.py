"""Every use of PySpark's insides. `tests/resources/test_spark.py` fails if one of them changes.

`SparkSession.builder` makes the sessions, but it hides the JVM. Its JVM writes warnings and the
workers' traces to our terminal, cannot be ended without waiting for its tasks, and once dead is
used for ever, since PySpark keeps it in class attributes.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from subprocess import Popen
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def has_jvm() -> bool:
    from pyspark import SparkContext

    return SparkContext._gateway is not None


def java_classes() -> Any:
    """YARN's client and Hadoop's file systems are needed before there is a session."""
    from pyspark import SparkContext

    return SparkContext._jvm


def start_jvm(config: Mapping[str, str], log: IO[bytes]) -> Popen[bytes]:
    """The builder's next session lives in this process."""
    from pyspark import SparkConf, SparkContext
    from pyspark.java_gateway import launch_gateway

    # A lost JVM is reported once, not with a trace for every call.
    logging.getLogger("py4j").setLevel(logging.CRITICAL)
    logging.getLogger().addFilter(_is_not_from_py4j)
    conf = SparkConf(loadDefaults=False).setAll(list(config.items()))
    gateway = launch_gateway(conf, {"stdout": log, "stderr": log})  # type: ignore[no-untyped-call]
    SparkContext._ensure_initialized(gateway=gateway)
    process: Popen[bytes] = gateway.proc
    return process


def hush_lost_jvm(session: SparkSession) -> None:
    """Its accumulator server would print a trace for every connection."""
    session.sparkContext._accumulatorServer.handle_error = lambda *_: None  # type: ignore[method-assign]


def give_up_soon(session: SparkSession) -> None:
    """A Spark Connect client's default is to try an absent server for ten minutes."""
    from pyspark.sql.connect.client.retries import DefaultPolicy

    session.client.set_retry_policies([DefaultPolicy(max_retries=5)])


def activate(session: SparkSession) -> None:
    """Spark 3.5 builds a Column by the settings of its thread's session, or else by the defaults.

    Only the thread that started a session has it, so any other would be out of ANSI mode.
    """
    if (jvm := getattr(session, "_jvm", None)) is not None:
        jvm.org.apache.spark.sql.SparkSession.setActiveSession(session._jsparkSession)


def causes(error: Exception) -> Iterator[Exception]:
    """What a Java exception wraps, as PySpark's own exceptions.

    Spark 4 raises a task's division by zero as just that. Spark 3.5 raises "Job aborted".
    """
    from pyspark.errors.exceptions import captured

    cause = getattr(error, "java_exception", None)
    with suppress(Exception):  # Each step asks the JVM, which may be gone.
        while cause := cause and cause.getCause():
            is_plain = cause.getClass().getName() == "java.lang.RuntimeException"
            if is_plain and ".catalyst.expressions." in cause.getStackTrace()[0].getClassName():
                yield captured.SparkRuntimeException(origin=cause)  # From `raise_error`.
            else:
                yield captured.convert_exception(cause)


def forget_session() -> None:
    """Lets the builder start afresh, with a JVM or without."""
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    SparkContext._gateway = SparkContext._jvm = SparkContext._active_spark_context = None
    SparkSession._instantiatedSession = SparkSession._activeSession = None
    os.environ.pop("SPARK_CONNECT_MODE_ENABLED", None)


def _is_not_from_py4j(record: logging.LogRecord) -> bool:
    return "py4j" not in record.pathname
