"""The Spark resource. The tests of a JVM's life also hold `private_spark.py` to PySpark."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pickle import PicklingError
from threading import Lock

import pytest
from py4j.protocol import Py4JNetworkError
from pyspark import errors
from pyspark.sql import functions as F

from resources.settings.load import checked_settings
from resources.spark.session import Spark
from tests.services.base import HOST, free_port
from tests.services.spark import python_without_ebbline

PRELUDE = """
import os, pathlib, signal, threading, time, psutil, pytest
from resources.settings.load import checked_settings
from resources.spark.session import Spark
from spark_jobs.errors import TransientError
from spark_jobs.tasks import Work, run_all

def resource(**spark):
    written = {"start": "2026-01-01", "events": {"source": "none"}, "spark": spark}
    return Spark(checked_settings(written, pathlib.Path("ebbline.toml").resolve()))

def works(spark):
    with spark.working("Adding") as session:
        return run_all(session, [Work(int, 1)]) == [0]

def interrupt(spark):
    began = pathlib.Path("began").resolve()

    def signal_once_begun():
        while not began.exists():
            time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=signal_once_begun, daemon=True).start()
    with pytest.raises(KeyboardInterrupt), spark.working("Sleeping") as session:
        session.range(1).mapInArrow(lambda _: (began.touch(), time.sleep(150)), "id int").collect()
"""


def in_own_process(folder, script):
    """Returns what it printed. Like the `ebbline` command, it imports nothing from its folder."""
    command = [sys.executable, "-P", "-c", PRELUDE + textwrap.dedent(script)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def resource(tmp_path):
    written = {"start": "2026-01-01", "events": {"source": "none"}}
    return Spark(checked_settings(written, tmp_path / "ebbline.toml"))


@pytest.mark.slow
def test_a_dead_jvm_is_replaced_and_an_interrupt_leaves_nothing_all_in_silence(tmp_path):
    for name in ("resources", "spark_jobs", "polars"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('from the current folder')")
    script = """
        spark = resource()
        assert works(spark)
        with pytest.raises(TransientError, match="^Spark failed. Its log is .*spark.log.\\n"):
            with spark.working("Dying") as session:
                psutil.Process().children()[0].kill()
                session.range(1).collect()
        assert works(spark)

        started = psutil.Process().children(recursive=True)
        interrupt(spark)
        left = psutil.wait_procs(started, 1)[1]
        assert len(started) > 1 and all(each.status() == "zombie" for each in left)
    """
    assert in_own_process(tmp_path, script) == ""
    assert "log level" in (tmp_path / ".ebbline" / "spark.log").read_text()


@pytest.mark.slow
def test_a_hosts_session_is_used_in_our_dialect_and_outlives_an_interrupt_of_our_tasks(tmp_path):
    script = f"""
        from pyspark.sql import SparkSession

        os.environ["PYSPARK_PYTHON"] = {python_without_ebbline(tmp_path / "python")!r}
        os.environ["SPARK_LOCAL_IP"] = {HOST!r}
        builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", False)
        host = builder.config("spark.sql.ansi.enabled", False).getOrCreate()
        host.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
        spark = resource()
        assert spark.session() is host and works(spark)
        hour, misfit = "select hour(timestamp_seconds(0))", "select int('a')"
        with pytest.raises(Exception, match="CAST_INVALID_INPUT"), spark.working("Casting"):
            assert host.sql(hour).first()[0] == 0
            host.sql(misfit).first()
        assert (host.sql(hour).first()[0], host.sql(misfit).first()[0]) == (9, None)
        interrupt(spark)
        Spark.stop()
        assert host.range(3).count() == 3  # It has one core, which the sleeping task held.
    """
    in_own_process(tmp_path, script)


@pytest.mark.slow
def test_an_absent_connect_server_is_given_up_and_leaves_local_mode_working(tmp_path):
    script = f"""
        with pytest.raises(TransientError, match="^Spark failed.\\\\n"):
            works(resource(remote="sc://{HOST}:{free_port()}"))
        assert works(resource())
    """
    assert "Traceback" not in in_own_process(tmp_path, script)


def test_spark_connect_is_refused_on_pyspark_3(tmp_path):
    script = f"""
        from resources.spark import session
        from spark_jobs.errors import InputError

        session.pyspark_version = lambda: "3.5.1"
        with pytest.raises(InputError, match="needs PySpark 4, and this is 3.5.1"):
            works(resource(remote="sc://{HOST}:{free_port()}"))
    """
    in_own_process(tmp_path, script)


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        (lambda: F.col("nowhere"), errors.AnalysisException),
        (lambda: F.udf(lambda _: __import__("nowhere"), "int")("id"), errors.PythonException),
        (lambda: 1 / F.col("id"), errors.ArithmeticException),
        (lambda: F.col("id") + (2**63 - 1) + 1, errors.ArithmeticException),
        (lambda: F.concat(F.lit("a"), "id").cast("int"), errors.NumberFormatException),
        (lambda: F.raise_error(F.col("id").cast("string")), errors.SparkRuntimeException),
        (lambda: F.udf(partial(id, Lock()), "int")(), PicklingError),
    ],
)
def test_a_fault_of_the_query_reaches_the_caller_and_spark_goes_on(resource, column, kind):
    with pytest.raises(kind), resource.working("Failing") as session:
        session.range(1).select(column()).collect()
    assert resource.session() is session


def test_a_thread_that_did_not_start_spark_has_its_dialect_too(resource):
    def overflow():
        with pytest.raises(errors.ArithmeticException), resource.working("Adding") as session:
            session.range(1, 2).select(F.col("id") + (2**63 - 1)).collect()

    with ThreadPoolExecutor(1) as other_thread:
        resource.session()
        other_thread.submit(overflow).result()


def test_an_interrupt_is_not_hidden_by_a_failed_clean_up(resource):
    with pytest.raises(KeyboardInterrupt), resource.working("Sleeping"):
        try:
            raise KeyboardInterrupt
        finally:
            raise Py4JNetworkError("Answer from Java side is empty")


def test_a_pandas_udf_works(spark):
    doubled = F.pandas_udf(lambda numbers: numbers * 2, "long")
    assert [row[0] for row in spark.range(3).select(doubled("id")).collect()] == [0, 2, 4]
