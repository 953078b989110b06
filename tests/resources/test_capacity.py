"""The number of local workers, under the files that Linux shows for control groups."""

import os
from types import SimpleNamespace

import psutil
import pytest

from resources.settings.model import SparkSettings
from resources.spark import capacity
from resources.spark.config import spark_config

GB = 2**30
V2 = "0::/system.slice/ebbline.service", ["/ {}/v2 rw shared:4 - cgroup2 cgroup2 rw,nsdelegate"]
V2_CONTAINER = "0::/", V2[1]
V1_CONTAINER = (
    "5:cpuset:/\n4:memory:/docker/1f\n3:cpu,cpuacct:/docker/1f\n0::/",
    [
        "/docker/1f {}/memory ro - cgroup cgroup rw,memory",
        "/docker/1f {}/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct",
    ],
)
V1 = V1_CONTAINER[0], [mount.replace("/docker/1f", "/") for mount in V1_CONTAINER[1]]
SERVICE = "v2/system.slice/ebbline.service"


def v1_cpu(quota):
    return {"cpu,cpuacct/cpu.cfs_quota_us": quota, "cpu,cpuacct/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("layout", "files", "workers"),
    [
        (None, {}, 16),
        (V2, {f"{SERVICE}/cpu.max": "max 100000", f"{SERVICE}/memory.max": "max"}, 16),
        (V2, {f"{SERVICE}/cpu.max": "250000 100000"}, 3),
        (V2, {f"{SERVICE}/memory.max": 12 * GB, "v2/system.slice/memory.max": 9 * GB}, 4),
        (V2, {"v2/user.slice/memory.max": GB}, 16),
        (V2_CONTAINER, {"v2/cpu.max": "6400000 100000", "v2/memory.max": 10 * GB}, 5),
        (V2_CONTAINER, {"v2/cpu.max": "10000 100000", "v2/memory.max": GB}, 1),
        (V1_CONTAINER, v1_cpu(-1) | {"memory/memory.limit_in_bytes": 2**63 - 4096}, 16),
        (V1_CONTAINER, v1_cpu(200_000), 2),
        (V1_CONTAINER, {"memory/memory.limit_in_bytes": 6 * GB}, 3),
        (V1, {"memory/docker/1f/memory.limit_in_bytes": 14 * GB}, 7),
    ],
)
def test_workers_of_a_machine_with_16_cores(tmp_path, monkeypatch, layout, files, workers):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=64 * GB))
    monkeypatch.setattr(capacity, "_PROCESS", tmp_path)
    if layout:
        mounts = ["/ / rw - ext4 /dev/sda1 rw", *(each.format(tmp_path) for each in layout[1])]
        mountinfo = "\n".join(f"37 36 0:33 {each}" for each in mounts)
        files = files | {"cgroup": layout[0], "mountinfo": mountinfo}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert spark_config(SparkSettings(), tmp_path)["spark.master"] == f"local[{workers}]"
