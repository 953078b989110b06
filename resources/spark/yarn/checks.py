"""Whether the cluster would take the application. YARN itself would often wait for ever."""

from collections.abc import Iterator, Mapping
from typing import Any

from resources.spark.yarn.credentials import require_login
from resources.spark.yarn.manager import CannotAsk, active_manager
from resources.spark.yarn.request import OVERHEAD, Request
from spark_jobs.days import few
from spark_jobs.errors import InputError, TransientError

SMALLER_EXECUTORS = (
    "Lower spark.executor.memory or spark.executor.cores in [spark.config], or lower "
    f"{OVERHEAD} there together with spark.rows_per_task."
)

Queue = Mapping[str, Any]


def checked_cluster(request: Request) -> str:
    """What was found, in words. Raises if an application could not run."""
    require_login(request)
    try:
        manager = active_manager(request.hadoop)
        nodes = (manager.get("nodes?states=RUNNING")["nodes"] or {}).get("node", [])
        scheduler = manager.get("scheduler")["scheduler"]["schedulerInfo"]
    except CannotAsk as error:
        return f"accepts connections; its nodes and queues were not checked, since {error}"
    if not nodes:
        raise TransientError(f"The ResourceManager at {manager.url} has no running node.")
    name = request.queue or "default"
    queue = _queue(request, name, scheduler)
    sizes = [node["usedMemoryMB"] + node["availMemoryMB"] for node in nodes]
    _require_room(request, max(sizes), (queue or {}).get("maximumAllocation") or {})
    found = f"{manager.url} has {len(nodes):,} running node(s) with {sum(sizes) / 1024:,.0f} GB"
    if queue is None:
        return f"{found}; the queue was not checked, since YARN may choose or create it"
    return f"ok, {found}, and the queue {name} is open"


def _queue(request: Request, name: str, scheduler: Queue) -> Queue | None:
    queues = dict(_queues("root", scheduler.get("rootQueue", scheduler)))
    leaves = {path: queue for path, queue in queues.items() if not _children(queue)}
    for path, queue in leaves.items():
        if name in (path, path.removeprefix("root."), path.rpartition(".")[2]):
            if queue.get("state", "RUNNING") == "RUNNING":
                return queue
            if request.queue:
                raise InputError(f"The YARN queue {name} is stopped. Change spark.yarn.queue.")
    is_fixed = scheduler.get("type") == "capacityScheduler" and not any(
        map(_grows, queues.values())
    )
    if request.queue and is_fixed:
        raise InputError(
            f"YARN has no queue {name} that takes applications. Set spark.yarn.queue in "
            f"[spark.config] to one of: {few(sorted(leaves), 10)}."
        )
    return None


def _queues(path: str, queue: Queue) -> Iterator[tuple[str, Queue]]:
    yield path, queue
    for child in _children(queue):
        yield from _queues(f"{path}.{child['queueName'].rpartition('.')[2]}", child)


def _children(queue: Queue) -> list[Queue]:
    """As the Capacity Scheduler lists them, or the Fair Scheduler."""
    listed = queue.get("queues") or queue.get("childQueues") or []
    children = listed.get("queue", []) if isinstance(listed, dict) else listed
    return children if isinstance(children, list) else [children]


def _grows(queue: Queue) -> bool:
    is_flexible = queue.get("autoCreationEligibility", "off") != "off"
    return is_flexible or bool(queue.get("autoCreateChildQueueEnabled"))


def _require_room(request: Request, largest_node_mb: int, allowed: Mapping[str, int]) -> None:
    most_mb = min(largest_node_mb, allowed.get("memory") or largest_node_mb)
    if request.container_mb > most_mb:
        raise InputError(
            f"An executor needs {request.container_mb:,} MB, {request.overhead_mb:,} of them "
            f"outside the heap, but YARN's largest container is {most_mb:,} MB. {SMALLER_EXECUTORS}"
        )
    if request.cores > (allowed.get("vCores") or request.cores):
        raise InputError(
            f"An executor needs {request.cores} cores, but YARN's largest container has "
            f"{allowed['vCores']}. Lower spark.executor.cores in [spark.config]."
        )
