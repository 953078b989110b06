"""What is refused before Spark starts, and the Python that is packed for YARN."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

import msgspec
import psutil
import pyspark
import pytest

from resources.spark.session import Spark
from resources.spark.yarn.archives import PYTHON
from resources.spark.yarn.request import Request
from tests.deployed import ebbline, finish
from tests.sandbox import event
from tests.services.base import HOST, free_port
from tests.services.hadoop import write_site


@pytest.fixture
def app(project, monkeypatch):
    for name in ("SPARK_HOME", "SPARK_CONF_DIR", "HADOOP_CONF_DIR", "YARN_CONF_DIR"):
        monkeypatch.delenv(name, raising=False)
    project.write_rows("events.csv", [event(0, "u1")])
    return project.configure(events={"source": "events.csv"})


def status(project):
    outcome = project.command("status")
    [line] = [each for each in outcome.out.splitlines() if each.startswith("spark: ")]
    return outcome.status, line


def test_a_spark_home_of_another_version_is_refused_by_name(app, monkeypatch):
    home = app.write("spark/jars/spark-core_2.12-3.5.1-amzn-0.jar", "").parents[1]
    monkeypatch.setenv("SPARK_HOME", str(home))
    code, line = status(app)
    assert code == 1
    for message in (line, finish(ebbline(app, "run"), 1)):
        assert (
            f"{home}, which holds Spark 3.5.1, but PySpark here is {pyspark.__version__}" in message
        )
        assert "Unset SPARK_HOME" in message and "pip install pyspark==3.5.1" in message

    monkeypatch.setenv("SPARK_HOME", str(app.folder))
    assert "holds no Spark" in status(app)[1]


def test_a_matching_spark_home_is_used_with_its_defaults(app, monkeypatch):
    home = app.write("spark/conf/spark-defaults.conf", "spark.team  growth\n").parents[1]
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).with_name(name))
    monkeypatch.setenv("SPARK_HOME", str(home))
    assert status(app) == (0, "spark: local: ok")
    monkeypatch.delenv("PYSPARK_PYTHON", raising=False)
    Spark.stop()
    try:
        assert Spark(app.opened().settings).session().conf.get("spark.team") == "growth"
    finally:
        Spark.stop()
    assert "PYSPARK_PYTHON" not in os.environ  # A launch on YARN would take it for the user's.


@pytest.mark.parametrize(
    ("spark", "code", "words"),
    [
        ({"master": "yarn-client"}, 1, 'It takes "yarn"'),
        ({"master": "localhost:7077"}, 1, 'It takes "yarn"'),
        ({"master": f"k8s://https://{HOST}:1"}, 0, "not checked"),
        ({"master": "spark://two..dots:7077"}, 1, "not an address"),
        ({"master": "yarn"}, 1, "needs HADOOP_CONF_DIR"),
        ({"config": {"spark.master": "yarn"}}, 1, "under [spark]"),
        ({"master": "yarn", "config": {"spark.submit.deployMode": "cluster"}}, 1, "client mode"),
    ],
)
def test_status_never_says_ok_unchecked(app, spark, code, words):
    found, line = status(app.configure(spark=spark))
    assert found == code and words in line and ": ok" not in line


def test_a_dead_master_is_named(app):
    code, line = status(app.configure(spark={"master": f"spark://{HOST}:{free_port()}"}))
    assert code == 1 and "refused" in line


def test_a_dead_resource_manager_is_named_at_once(app, monkeypatch):
    web, rpc = f"{HOST}:{free_port()}", f"{HOST}:{free_port()}"
    monkeypatch.setenv("YARN_CONF_DIR", str(app.folder))
    assert "no yarn-site.xml" in status(app.configure(spark={"master": "yarn"}))[1]

    site = {"yarn.resourcemanager.webapp.address": web, "yarn.resourcemanager.address": rpc}
    write_site(app.folder / "yarn-site.xml", site)
    monkeypatch.setattr("platform_assets.execution.step.SECONDS_BEFORE_RETRY", ())
    for message in (status(app)[1], app.fail("run")):
        assert f"No ResourceManager is active: http://{web} does not answer" in message


@pytest.mark.parametrize(
    ("defaults", "own", "overhead", "container"),
    [
        ("", {}, 2432, 3456),
        ("spark.executor.memoryOverhead=512\nspark.executor.cores 4", {}, 8576, 9600),
        ("spark.executor.memoryOverhead 6g", {"spark.executor.memory": "2G"}, 6144, 8192),
        ("", {"spark.executor.memoryOverhead": "1g"}, 1024, 2048),
    ],
)
def test_executors_have_room_for_python(app, monkeypatch, defaults, own, overhead, container):
    app.write("spark-defaults.conf", defaults)
    write_site(app.folder / "yarn-site.xml", {})
    for name in ("SPARK_CONF_DIR", "HADOOP_CONF_DIR"):
        monkeypatch.setenv(name, str(app.folder))
    request = Request(app.configure(spark={"config": own}).opened().settings)
    assert (request.overhead_mb, request.container_mb) == (overhead, container)


PACKING = """
import sys
from pathlib import Path
sys.path.append(sys.argv[1])
from resources.spark.yarn.archives import python_archive

archive = python_archive()
print(archive.version)
for target in sys.argv[2:]:
    archive.write(Path(target))
"""


def test_a_pack_has_an_editable_package_but_not_its_checkout(project, tmp_path):
    code = project.write("checkout/mine/__init__.py", "ANSWER = 1")
    project.write("checkout/data/secret.csv", "")
    project.write("checkout/mine/etl.keytab", "")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    [site] = tmp_path.glob("venv/lib/*/site-packages")
    (site / "mine.pth").write_text(str(code.parents[1]))
    for library in (msgspec, psutil):
        (site / library.__name__).symlink_to(Path(library.__file__).parent)

    def version(*target):
        command = [tmp_path / "venv/bin/python", "-c", PACKING, Path(__file__).parents[2], *target]
        return subprocess.check_output(command, cwd=tmp_path)

    first = version()
    code.write_text("ANSWER = 42")
    assert first != version(tmp_path / "pack") == version()

    with tarfile.open(tmp_path / "pack") as pack:
        assert not [name for name in pack.getnames() if "secret.csv" in name or "keytab" in name]
        pack.extractall(tmp_path / "unpacked", filter="data")
    code.unlink()
    use = "import mine, msgspec, os, ssl, sqlite3; print(mine.ANSWER, os.__file__)"
    printed = subprocess.check_output([f"unpacked/{PYTHON}", "-c", use], cwd=tmp_path, env={})
    assert printed.decode().startswith(f"42 {tmp_path}/unpacked/")
