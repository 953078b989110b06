"""HBase to MySQL on YARN, with the lake on HDFS and nothing but Java on the node."""

import os
import signal
import sys
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from uuid import uuid4

import pytest
import requests

from resources.spark.yarn.hadoop_config import HadoopConfig
from resources.spark.yarn.manager import active_manager
from tests.conftest import skipping_if_unavailable
from tests.deployed import ebbline, filled, finish, upload
from tests.hbase_tables import Tables
from tests.sandbox import Sandbox
from tests.services.base import wait_until
from tests.services.hadoop import Hdfs
from tests.services.hbase import HBase
from tests.services.kerberos import Kdc
from tests.services.yarn import LARGEST_CONTAINER_MB, Yarn, can_hide_files

pytestmark = pytest.mark.slow

PUBLISHED = ("churn", "retention", "engagement", "top_products")
WITNESS = f"""
import ebbline
from pyspark.sql import functions as F


@ebbline.table()
def witness(top_products):
    def describe(_):
        import ctypes, os, sqlite3, ssl, sys, yaml
        from importlib.util import find_spec

        libraries = {{line.split()[-1] for line in open("/proc/self/maps") if "libssl" in line}}
        pack = os.path.realpath("ebbline-python")
        paths = [sys.executable, os.__file__, yaml.__file__, *libraries]
        facts = {{
            "runs the pack": all(os.path.realpath(each).startswith(pack) for each in paths),
            "sees our Python": os.path.exists({os.path.realpath(sys.executable)!r}),
            "has Dagster": find_spec("dagster"),
            "has a ticket": "KRB5CCNAME" in os.environ,
        }}
        return ", ".join(fact for fact, holds in facts.items() if holds)

    return top_products.select("day", F.udf(describe)("day").alias("task"))
"""


@contextmanager
def running_cluster(folder, *, is_secured):
    with ExitStack() as running, pytest.MonkeyPatch.context() as patch:

        def started(server):
            running.callback(server.kill)
            return server.start()

        (projects := folder / "projects").mkdir()
        with skipping_if_unavailable():
            kdc = started(Kdc(folder / "kdc")) if is_secured else None
            hdfs = Hdfs(folder / "hdfs", kdc)
            yarn = Yarn(folder / "yarn", hdfs, hidden=[projects])
            hbase = started(HBase(folder / "hbase", kdc)) if kdc else None
        started(hdfs)
        started(yarn)
        user = {"KRB5CCNAME": str(kdc.ticket_cache("etl"))} if kdc else {"HADOOP_USER_NAME": "etl"}
        for name, value in (hdfs.variables | user).items():
            patch.setenv(name, value)
        for name in ("PYSPARK_PYTHON", "SPARK_HOME", "SPARK_CONF_DIR", "YARN_CONF_DIR"):
            patch.delenv(name, raising=False)
        yield SimpleNamespace(kdc=kdc, hdfs=hdfs, yarn=yarn, hbase=hbase, projects=projects)


@pytest.fixture
def project(cluster):
    """In a folder that the node cannot see."""
    return filled(Sandbox(cluster.projects / uuid4().hex))


def applications(states):
    found = active_manager(HadoopConfig({})).get(f"apps?states={states}")["apps"]
    return (found or {}).get("app", [])


def results(project, mysql, database):
    published = [sorted(mysql.query(database, f"select * from {t}"), key=str) for t in PUBLISHED]
    assert all(published)
    return project.tables(), published


def local_results_then_move_to_yarn(project, cluster, hbase, mysql):
    """Local mode gets the same HBase tables, with its files and its lake on this disk."""
    Tables(hbase, project)
    with hbase.as_superuser():
        finish(ebbline(project, "hbase-load", project.folder / "events", "--to", hbase.url))
    database, events = mysql.database(), project.written["events"]
    finish(ebbline(project.configure(warehouse={"url": mysql.url(database)}), "run"))
    local = results(project, mysql, database)

    home, database = f"{cluster.hdfs.url}/user/etl", mysql.database()
    upload(project, f"{home}/in")
    project.write("witness.py", WITNESS)
    project.configure(events=events, data_dir=f"{home}/data", state_dir="state")
    project.configure(warehouse={"url": mysql.url(database)}, modules=["witness.py"])
    project.configure(spark={"master": "yarn", "config": {"spark.yarn.queue": "nightly"}})
    return local, database


def what_tasks_saw(project):
    [seen] = {row["task"] for row in project.export("witness")}
    return seen if can_hide_files() else seen.replace(", sees our Python", "")


class TestPlain:
    @pytest.fixture(scope="class")
    def cluster(self, tmp_path_factory):
        with running_cluster(tmp_path_factory.mktemp("cluster"), is_secured=False) as cluster:
            yield cluster

    def test_hbase_to_mysql_equals_local_mode(self, project, cluster, hbase, mysql):
        local, database = local_results_then_move_to_yarn(project, cluster, hbase, mysql)
        assert f"yarn: ok, {cluster.yarn.url} has 1 running node" in project.succeed("status")
        finish(ebbline(project, "run"))
        assert results(project, mysql, database) == local
        assert what_tasks_saw(project) == "runs the pack"
        [ended] = wait_until(lambda: applications("FINISHED"), 30, "the application's end")
        assert (ended["user"], ended["queue"], ended["finalStatus"]) == (
            "etl",
            "root.nightly",
            "SUCCEEDED",
        )

    @pytest.mark.parametrize(
        ("config", "words"),
        [
            ({"spark.yarn.queue": "nighty"}, "one of: root.closed, root.default, root.nightly"),
            ({"spark.yarn.queue": "closed"}, "queue closed is stopped"),
            ({"spark.executor.cores": 3}, f"largest container is {LARGEST_CONTAINER_MB:,} MB"),
        ],
        ids=["unknown", "stopped", "large"],
    )
    def test_what_yarn_would_refuse_is_refused_first(self, project, config, words):
        project.configure(spark={"master": "yarn", "config": config})
        assert words in finish(ebbline(project, "run", "--only", "churn"), 1)
        assert not (project.folder / ".ebbline" / "spark.log").exists()
        assert words in project.command("status").out

    def test_paths_that_the_workers_cannot_see_are_named(self, project):
        if not can_hide_files():
            pytest.skip("Hiding a folder from the node needs root")
        said = finish(ebbline(project.configure(spark={"master": "yarn"}), "run"), 1)
        assert f"cannot see events.source ({project.folder}/events)" in said and "data_dir" in said
        assert said.count("Waiting for YARN") == 1

    def test_a_signal_leaves_no_application(self, project):
        run = ebbline(project.configure(spark={"master": "yarn"}), "run")
        wait_until(lambda: applications("ACCEPTED,RUNNING"), 180, "the application")
        run.send_signal(signal.SIGTERM)
        finish(run, 130)
        wait_until(lambda: not applications("ACCEPTED,RUNNING"), 10, "the application's end")


class TestSecured:
    @pytest.fixture(scope="class")
    def cluster(self, tmp_path_factory):
        with running_cluster(tmp_path_factory.mktemp("cluster"), is_secured=True) as cluster:
            yield cluster

    def test_hbase_to_mysql_equals_local_mode(self, project, cluster, mysql, tmp_path):
        cluster.hbase.grant("etl", "R")
        local, database = local_results_then_move_to_yarn(project, cluster, cluster.hbase, mysql)
        no_ticket = {"KRB5CCNAME": str(tmp_path / "none")}
        assert requests.get(f"{cluster.yarn.url}/ws/v1/cluster/info").status_code == 401
        assert "yarn: ok" in finish(ebbline(project, "status"))
        said = ebbline(project, "status", **no_ticket).communicate()
        assert "Run `kinit`" in "".join(said)

        finish(ebbline(project, "run", "--only", "churn"))

        keytab = cluster.kdc.keytab("someone", "etl")
        project.configure(kerberos={"keytab": str(keytab), "principal": "etl"})
        run = ebbline(project, "run", "--force", **no_ticket)
        said = run.communicate(timeout=600)[1]
        assert run.returncode == 0 and "Packing" not in said, said
        project.configure(kerberos=None)
        assert results(project, mysql, database) == local
        assert what_tasks_saw(project) == "runs the pack, has a ticket"
