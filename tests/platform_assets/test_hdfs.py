"""Sources and the lake on HDFS with two NameNodes."""

import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from platform_assets.automation import sensor
from resources.lake import tables
from resources.sources.listing import list_files
from spark_jobs.errors import TransientError
from spark_jobs.ports import Built
from spark_jobs.storage import name_service
from spark_jobs.storage.locations import file_system
from tests.conftest import skipping_if_unavailable
from tests.daemon import Daemon
from tests.deployed import ebbline, erases_and_masks, filled, finish, upload
from tests.sandbox import day
from tests.services.base import HOST, free_port
from tests.services.hadoop import Hdfs, write_site

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with skipping_if_unavailable():
        server = Hdfs(tmp_path_factory.mktemp("hdfs"), core={"fs.permissions.umask-mode": "027"})
    yield server.start()
    server.kill()


@pytest.fixture
def hdfs(cluster, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(cluster.conf))
    monkeypatch.setenv("HADOOP_USER_NAME", "etl")
    return cluster


def client():
    from hdfs_native import Client

    return Client()


def test_a_lake_is_its_owners_alone_and_is_erased_from_and_masked(project, hdfs, monkeypatch):
    erases_and_masks(project, "hdfs:///erasing/data", monkeypatch)
    assert client().get_file_info("/erasing/data/lake").permission == 0o700


def test_a_projects_life_with_fail_overs_in_mid_run(project, local, hdfs, monkeypatch):
    upload(filled(project), f"{hdfs.url}/life/in")
    project.configure(data_dir="hdfs:///life/data")
    run = ebbline(project, "run")
    for moment, crash in (("Reading", False), ("Building churn", True), ("Building order", False)):
        next(line for line in run.stderr if moment in line)
        hdfs.fail_over(seconds=1, crash=crash)
    finish(run)
    assert project.tables() == local
    assert "Nothing to do" in project.run()
    assert "stale" not in project.succeed("status")
    project.succeed("report", "--output", page := project.folder / "report.html")
    assert str(day(8)) in page.read_text()
    assert not (project.folder / ".ebbline" / "lake").exists()
    monkeypatch.setattr(sensor, "SECONDS_TO_SETTLE", 0)
    assert Daemon(project).settle() == ([], "Every day is up to date.")

    lake = project.opened().lake
    fs, before = lake.files.fs, project.stored_files("churn")
    cut, lost = (lake.files.locate(lake.days("churn")[day(n)].parts[0].path) for n in (2, 3))
    fs.pipe_file(cut, fs.cat_file(cut)[:100])
    fs.rm_file(lost)
    fs.pipe_file(draft := lake.files.locate("sources/events/ledger.json.0.new"), b"{")
    fs.pipe_file("/life/in/events/copy.csv", fs.cat_file("/life/in/events/a.csv"))
    assert {each.job_name for each in Daemon(project).tick().run_requests} == {
        "read_sources",
        "build_churn",
    }
    finish(ebbline(project, "run"))
    assert project.rebuilt_since("churn", before) == {day(2), day(3)}
    assert project.tables() == local
    assert fs.exists(cut) and not fs.exists(draft)

    monkeypatch.setattr(tables, "_HOURS_TO_KEEP_OLD_FILES", 0)
    opened = project.opened()
    store = opened.lake.store(opened.columns("churn"), {day(99): "f"})
    opened.lake.commit(store, {day(99): Built([])})
    assert not fs.exists(cut)
    assert project.tables() == local


@pytest.mark.parametrize(
    "server", ["hdfs://mini", "hdfs://", "hdfs://{rpc}", "webhdfs://etl@{http}"]
)
def test_listing_and_init(project, hdfs, server):
    server = server.format(rpc=hdfs.address(), http=hdfs.address("http"))
    fs, folder = file_system(f"{hdfs.url}/{project.folder.parent.name}")
    data = ["d=1/a #1 100%é.csv", "d=2/b.csv"]
    for name in (*data, "d=1/_SUCCESS", "d=2/c.csv._COPYING_", "_temporary/0/d.csv", ".e.csv.crc"):
        fs.pipe_file(f"{folder}/{name}", b"time,user_id\n2026-03-04,u1\n")
    assert "start = 2026-03-04" in project.succeed("init", "--events", server + folder)
    settings = project.opened().settings

    def stamps(pattern):
        found = list_files(server + folder + pattern, settings)
        return {name.partition(f"{folder}/")[2]: each.stamp for name, each in found.items()}

    before = stamps("/")
    assert sorted(before) == data
    assert list(stamps("/d=?/b*")) == list(stamps("//d=2/b.csv")) == data[1:]
    assert stamps("/none/*") == stamps("/d=2/b.csv/under") == {}
    fs.pipe_file(f"{folder}/{data[1]}", b"time,user_id\n2026-03-04,u2\n")
    assert [name for name, stamp in stamps("").items() if stamp != before[name]] == data[1:]


def test_a_file_is_replaced_whole_closed_and_without_a_pause(hdfs):
    fs, path = file_system(f"{hdfs.url}/whole/ledger.json")
    versions = [bytes([n]) * (50_000 + n) for n in range(40)]
    fs.pipe_file(path, versions[0])
    seen, began = set(), time.monotonic()
    with ThreadPoolExecutor(1) as writer:
        writes = [writer.submit(fs.pipe_file, path, each) for each in versions]
        while not writes[-1].done():
            seen.add(fs.info(path)["size"])
    assert time.monotonic() - began < 6
    assert len(seen) > 1 and seen <= set(map(len, versions))
    hdfs.fail_over(crash=True)
    assert fs.cat_file(path) == versions[-1] and fs.ls("/whole", detail=False) == [path]
    status = client().get_file_info(path)
    assert (status.owner, status.permission, status.length) == ("etl", 0o640, len(versions[-1]))


def test_writes_outlast_fail_overs(hdfs):
    fs, folder = file_system(f"{hdfs.url}/busy")
    files = {}
    with ThreadPoolExecutor(1) as admin:
        orders = [admin.submit(hdfs.fail_over, 0.3, crash) for crash in (False, True, False)]
        while not orders[-1].done():
            path, content = f"{folder}/{len(files)}", os.urandom(30_000)
            fs.pipe_file(path, content)
            files[path] = content
    assert [each.result() for each in orders] and len(files) > 3
    assert all(fs.cat_file(path) == content for path, content in files.items())


FORKING = """
import os
from spark_jobs.storage.locations import file_system

file_system("hdfs:///")[0].pipe_file("/forked/parent", b"1")
if os.fork():
    assert os.wait()[1] == 0
print(file_system("hdfs:///")[0].info("/forked/parent")["size"])
"""


def test_a_forked_process_finds_hadoop_home_and_connects_anew(hdfs, tmp_path, monkeypatch):
    monkeypatch.delenv("HADOOP_CONF_DIR")
    shutil.copytree(hdfs.conf, tmp_path / "etc" / "hadoop")
    monkeypatch.setenv("HADOOP_HOME", str(tmp_path))
    assert subprocess.check_output([sys.executable, "-c", FORKING], timeout=30) == b"1\n1\n"


def test_a_silent_name_node_is_left_for_the_other(project, hdfs, tmp_path, monkeypatch):
    monkeypatch.setattr(name_service, "SECONDS_FOR_AN_ANSWER", 2)
    with socket.create_server((HOST, 0)) as silent:
        site = {
            "dfs.ha.namenodes.Prod": "a, b",
            "dfs.namenode.rpc-address.Prod.a": f"{HOST}:{silent.getsockname()[1]}",
            "dfs.namenode.rpc-address.Prod.b": "${active}",
            "active": hdfs.address(),
        }
        write_site(tmp_path / "hdfs-site.xml", site)
        monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
        opened = project.configure(data_dir="hdfs://Prod/silent", events={"source": "x"}).opened()
        with opened.lake.writing(print):
            store = opened.lake.store(opened.columns("churn"), {day(0): "f"})
            opened.lake.commit(store, {day(0): Built([])})
        assert list(project.opened().lake.days("churn")) == [day(0)]


def test_a_lost_block_is_named(hdfs):
    fs, path = file_system(f"{hdfs.url}/lost.csv")
    fs.pipe_file(path, b"x" * 12_345)
    [block] = [each for each in hdfs.folder.rglob("blk_*") if each.stat().st_size == 12_345]
    block.write_bytes(b"y" * 12_345)
    with pytest.raises(TransientError, match=r"/lost.csv: no DataNode has a sound copy"):
        fs.cat_file(path)


@pytest.mark.parametrize("setting", ["source", "data_dir"])
@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("hdfs://other/x", "no such name service in {conf} (it has: mini)"),
        ("hdfs://mini/private/x", 'permission denied: user=etl, access=EXECUTE, inode="/private"'),
        (f"hdfs://{HOST}:{{closed}}/x", "no active NameNode answers (Connection refused"),
    ],
)
def test_a_fault_is_told_at_once(project, hdfs, setting, url, message):
    client().mkdirs("/private", 0)
    url = url.format(closed=free_port())
    project.configure(events={"source": url if setting == "source" else "events"})
    project.configure(data_dir=url if setting == "data_dir" else None)
    began, told = time.monotonic(), project.fail("run")
    assert message.format(conf=hdfs.conf) in told and "org.apache" not in told
    assert time.monotonic() - began < 20
