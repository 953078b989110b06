"""Past one machine: every way of running gives local mode's tables."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack

import psutil
import pytest

from tests.deployed import ebbline, filled, finish
from tests.services import spark
from tests.services.base import HOST

pytestmark = pytest.mark.slow


@pytest.fixture
def start():
    with ExitStack() as running:
        yield lambda *processes: [running.callback(each.start().kill) for each in processes]


def test_a_standalone_cluster_that_loses_a_worker(project, local, start, tmp_path):
    url, processes = spark.standalone(tmp_path / "cluster")
    start(*processes)
    filled(project).configure(spark={"master": url})

    poor = spark.python_without_ebbline(tmp_path / "poor", lacking=["polars"])
    assert "executors lack polars" in finish(
        ebbline(project, "run", "--only", "churn", PYSPARK_PYTHON=poor), 1
    )

    run = ebbline(project, "run", PYSPARK_PYTHON=spark.python_without_ebbline(tmp_path / "python"))
    next(line for line in run.stderr if "Building churn" in line)
    time.sleep(0.5)
    assert any(p.name() == "java" for p in psutil.Process(processes[1].process.pid).children())
    processes[1].kill()
    finish(run)
    assert project.tables() == local


def test_executors_that_cannot_reach_the_lake_say_so(project, start, tmp_path):
    python = spark.python_without_ebbline(tmp_path / "python")
    url, server = spark.connect_server(tmp_path / "server", python)
    lake = project.folder / ".ebbline"
    lake.mkdir()
    if subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("Hiding a folder from the server needs root")
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs "$0" && exec "$@"', str(lake)]
    server.command = hide + server.command
    start(server)
    filled(project).configure(spark={"remote": url})
    assert "cannot reach the lake" in finish(ebbline(project, "run", "--only", "churn"), 1)


def test_spark_connect_with_no_java_on_the_client(project, local, start, tmp_path):
    url, server = spark.connect_server(
        tmp_path / "server", spark.python_without_ebbline(tmp_path / "python")
    )
    start(server)
    filled(project).configure(spark={"remote": url})
    finish(ebbline(project, "run", JAVA_HOME=str(tmp_path / "none")))
    assert project.tables() == local


NOTEBOOK = """
import sys
from pyspark.sql import SparkSession
import ebbline

where = sys.argv[1]
builder = SparkSession.builder
spark = (builder.remote(where) if "://" in where else builder.master(where)).getOrCreate()
starts = [("2026-03-01", 1), ("2026-03-01", 2), ("2026-03-08", 2)]
churn = ebbline.jobs.churn(spark.createDataFrame(starts, ["day", "user_id"]))
lines = spark.createDataFrame([(1, "a", 2), (1, "b", 1)], ["order_id", "product_id", "quantity"])
products = spark.createDataFrame([("a", 1.5), ("b", 4.0)], ["product_id", "price"])
top = ebbline.jobs.top_n(ebbline.jobs.join_products(lines, products), "order_id", "amount", 1)
print(churn.count(), churn.first().churn_rate, top.first().amount)
"""


@pytest.mark.parametrize("is_remote", [False, True])
def test_the_jobs_run_on_a_notebooks_own_session(start, tmp_path, is_remote):
    python, where = spark.python_without_ebbline(tmp_path / "python"), "local[2]"
    if is_remote:
        where, server = spark.connect_server(tmp_path / "server", python)
        start(server)
    variables = os.environ | {"PYSPARK_PYTHON": python, "SPARK_LOCAL_IP": HOST}
    command = [sys.executable, "-c", NOTEBOOK, where]
    printed = subprocess.check_output(command, cwd=tmp_path, env=variables, text=True, timeout=300)
    assert printed == "24 0.5 4.0000\n"
