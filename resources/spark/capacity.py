"""The cores and the memory that this process may use: in a container, less than the machine has."""

import os
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path, PurePosixPath

import psutil

_PROCESS = Path("/proc/self")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [*_limits("cpu", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cores or 1, *(ceil(quota / period) for quota, period in quotas)])


def usable_bytes() -> int:
    limits = [*_limits("memory", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in these files, from each group that sets them. `max` and -1 mean no limit."""
    with suppress(OSError):  # Only Linux has control groups.
        for folder in _groups(controller):
            with suppress(OSError):
                words = [word for name in files for word in (folder / name).read_text().split()]
                if words and all(map(str.isdigit, words)):
                    yield list(map(int, words))


def _groups(controller: str) -> Iterator[Path]:
    """The folders of our control group and those above it, whose limits hold too."""
    ours = {}
    for line in (_PROCESS / "cgroup").read_text(errors="replace").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            ours["cgroup" if controllers else "cgroup2"] = PurePosixPath(group)
    for line in (_PROCESS / "mountinfo").read_text(errors="replace").splitlines():
        mount, _, file_system = line.partition(" - ")
        root, folder = mount.split()[3:5]
        kind, *_, options = file_system.split()
        if kind in ours and (kind == "cgroup2" or controller in options.split(",")):
            # A container is shown only its own branch of the hierarchy.
            inside = ours[kind].relative_to(root) if ours[kind].is_relative_to(root) else Path()
            yield from (Path(folder, each) for each in (inside, *inside.parents))
