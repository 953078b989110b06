"""HDFS and WebHDFS under Kerberos."""

import shutil
import subprocess
import sys

import pytest

from tests.conftest import skipping_if_unavailable
from tests.deployed import ebbline, filled, finish, upload
from tests.services.hadoop import Hdfs
from tests.services.kerberos import Kdc

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with skipping_if_unavailable():
        kdc = Kdc(tmp_path_factory.mktemp("kdc"))
        server = Hdfs(tmp_path_factory.mktemp("hdfs"), kdc)
    kdc.start()
    try:
        yield server.start()
    finally:
        server.kill()
        kdc.kill()


@pytest.fixture
def hdfs(cluster, monkeypatch):
    """This process has a ticket."""
    variables = cluster.variables | {"KRB5CCNAME": str(cluster.kdc.ticket_cache("etl"))}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return cluster


def test_a_run_from_a_keytab_outlives_its_tickets(project, local, hdfs, tmp_path):
    upload(filled(project), f"{hdfs.url}/keytab/in")
    keytab = hdfs.kdc.keytab("someone", "etl/job")
    hdfs.kdc.admin("modprinc", "-maxlife", "4 seconds", "etl/job")
    project.configure(data_dir=f"{hdfs.url}/keytab/data")
    project.configure(kerberos={"keytab": str(keytab), "principal": "etl/job"})
    run = ebbline(project, "run", KRB5CCNAME=str(tmp_path / "none"))
    next(line for line in run.stderr if "Building churn" in line)
    hdfs.fail_over(seconds=5)
    finish(run)
    assert project.configure(kerberos=None).tables() == local
    assert not (tmp_path / "none").exists()


def test_sources_over_https_from_a_ticket_cache(project, local, hdfs):
    upload(filled(project), f"{hdfs.url}/web")
    server = f"swebhdfs://{hdfs.address('https')}"
    project.configure(**{n: {"source": f"{server}/web/{n}"} for n in ("events", "orders")})
    assert "REQUESTS_CA_BUNDLE" in finish(ebbline(project, "run"), 1)
    finish(ebbline(project, "run", REQUESTS_CA_BUNDLE=str(hdfs.certificate)))
    assert project.tables() == local


TASK = """
import pyarrow as pa
from resources.lake.files import LakeFiles

files = LakeFiles("hdfs:///container", 10)
files.fs.pipe_file("/container/format.json", b"{}")
print(files.read([files.put("t/a.parquet", pa.table({"n": [7]}))]).item())
"""


def test_a_task_needs_only_what_a_yarn_container_has(hdfs, tmp_path):
    shutil.copytree(hdfs.conf, tmp_path / "__spark_conf__" / "__hadoop_conf__")
    variables = {
        "HADOOP_TOKEN_FILE_LOCATION": str(hdfs.token_file("etl")),
        "HADOOP_CONF_DIR": str(tmp_path / "the-node-managers"),
        "KRB5_CONFIG": str(hdfs.kdc.config),
    }
    command = [sys.executable, "-c", TASK]
    assert subprocess.check_output(command, cwd=tmp_path, env=variables, timeout=60) == b"7\n"


def test_a_missing_login_names_its_cure(project, hdfs, tmp_path):
    def told(source, **variables):
        project.configure(events={"source": source})
        return finish(ebbline(project, "run", **variables), 1)

    expiring, none = hdfs.kdc.ticket_cache("etl", seconds=1), str(tmp_path / "none")
    assert "no Kerberos ticket. Run `kinit`" in told("hdfs:///x", KRB5CCNAME=none)
    assert "Run `kinit`" in told(f"webhdfs://{hdfs.address('http')}/x", KRB5CCNAME=none)
    assert "HADOOP_CONF_DIR" in told(f"hdfs://{hdfs.address()}/x", HADOOP_CONF_DIR=none)
    assert "has expired. Run `kinit`" in told("hdfs:///x", KRB5CCNAME=str(expiring))
    project.configure(kerberos={"keytab": str(hdfs.kdc.keytab("etl")), "principal": "other"})
    assert "it has no key of other" in told("hdfs:///x")
