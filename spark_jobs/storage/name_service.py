"""The NameNodes behind an hdfs:// URL, and calls that find the active one in bounded time.

hdfs-native alone tries a dead NameNode for three minutes, waits on a silent one for ever, and
gives up a write that a fail-over cuts.
"""

import ctypes
import os
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import wait
from contextlib import contextmanager
from typing import Any, TypeVar

from spark_jobs.background import in_background
from spark_jobs.errors import InputError, TransientError
from spark_jobs.storage.hadoop_conf import conf_files, conf_folder, properties
from spark_jobs.storage.hdfs_failures import failure

SECONDS_FOR_AN_ANSWER = 10
SECONDS_FOR_A_FAIL_OVER = 20

_SECONDS_FOR_A_DATA_NODE = 20
_DEFAULT_PORT = 8020
_IDENTITY = ("HADOOP_USER_NAME", "HADOOP_PROXY_USER", "HADOOP_TOKEN_FILE_LOCATION", "KRB5CCNAME")

T = TypeVar("T")


class NameService:
    """Either a name with several NameNodes, or one NameNode's address."""

    def __init__(self, authority: str, conf: Mapping[str, str]) -> None:
        authority = authority or _default_authority(conf)
        self._conf, self._ids_key = conf, f"dfs.ha.namenodes.{authority}"
        ids = conf.get(self._ids_key, "").replace(",", " ").split()
        self.url = f"hdfs://{authority if ids else _address(authority, conf)}"
        # The one that answered last comes first.
        self._name_nodes = ids or [""]
        self._clients: dict[str, Any] = {}
        self._down_since: float | None = None

    @property
    def umask(self) -> int:
        written = self._conf.get("fs.permissions.umask-mode", "022")
        if written.isdigit():
            return int(written, 8)
        allowed = dict(each.partition("=")[::2] for each in written.split(","))
        bits = [right not in allowed.get(who, "") for who in "ugo" for right in "rwx"]
        return sum(bit << place for place, bit in enumerate(reversed(bits)))

    def call(self, work: Callable[[Any], T], more_seconds: float = 0) -> T:
        """`work` gets a client, and must be safe to repeat."""
        patience = SECONDS_FOR_A_FAIL_OVER if len(self._name_nodes) > 1 else 1
        # Each retry of a step need not wait out the same outage again.
        began = self._down_since or time.monotonic()
        while True:
            for node in self._name_nodes:
                try:
                    return self._ask(node, work, SECONDS_FOR_AN_ANSWER + more_seconds)
                except TransientError as error:
                    last = error
            if time.monotonic() > began + patience:
                self._down_since = began
                raise last
            time.sleep(0.5)

    def delta_options(self) -> dict[str, str]:
        """Its newer hdfs-native has time-outs, and fails over by itself in about as long."""
        answer = str(1000 * SECONDS_FOR_AN_ANSWER)
        return self._options(self._name_nodes) | {
            "dfs.client.failover.max.attempts": str(7 * len(self._name_nodes)),
            "dfs.client.failover.sleep.max.millis": "3000",
            "ipc.client.connect.timeout": answer,
            "ipc.client.rpc-timeout.ms": answer,
        }

    @contextmanager
    def explaining(self, path: str = "") -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise
        except (OSError, RuntimeError) as error:
            if "(is not a directory)" in str(error):
                raise FileNotFoundError(f"{self.url}: a file is in the place of a folder") from None
            if "os error" in str(error) or "RPC listener disconnected" in str(error):
                raise self._unreachable(str(error).splitlines()[-1].rpartition("[0m")[2]) from None
            raise failure(error, self.url + path) from None

    def _ask(self, node: str, work: Callable[[Any], T], seconds: float) -> T:
        with self.explaining():
            client = self._client(node)
            answer = in_background(lambda: work(client))
            if not wait([answer], seconds).done:
                self._clients.pop(node, None)
                raise self._unreachable(f"no answer in {seconds:.0f} s")
            if isinstance(answer.exception(), FileNotFoundError | None):
                self._down_since = None
                self._name_nodes = sorted(self._name_nodes, key=lambda each: each != node)
            return answer.result()

    def _client(self, node: str) -> Any:
        if (client := self._clients.get(node)) is None:
            from hdfs_native import Client

            options = self._options([node]) | {"dfs.client.failover.max.attempts": "0"}
            client = self._clients[node] = Client(self.url, options)
        return client

    def _options(self, nodes: list[str]) -> dict[str, str]:
        return {
            "dfs.client.socket-timeout": str(1000 * _SECONDS_FOR_A_DATA_NODE),
            **{k: v for k, v in self._conf.items() if k.startswith(("dfs.", "fs.", "hadoop."))},
            self._ids_key: ",".join(nodes),
        }

    def _unreachable(self, reason: str) -> TransientError:
        # A secured NameNode hangs up on a client that does not know of Kerberos.
        hint = "" if self._conf else " If it uses Kerberos, set HADOOP_CONF_DIR."
        return TransientError(f"{self.url}: no active NameNode answers ({reason.strip()}).{hint}")


_services: dict[object, NameService] = {}
# Not freed even at exit: a forked child would wait for ever on the threads of its parent's client.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_services))


def name_service(url: str) -> NameService:
    """One for each process, user and configuration, so that its connection is used again."""
    authority, files = url.split("/")[2].rpartition("@")[2], conf_files()
    key = (os.getpid(), authority, files, *map(os.environ.get, _IDENTITY))
    if key not in _services:
        _services[key] = NameService(authority, properties(files))
    return _services[key]


def _default_authority(conf: Mapping[str, str]) -> str:
    default = conf.get("fs.defaultFS", "")
    if not default.startswith("hdfs://"):
        raise InputError(
            f"hdfs:/// stands for fs.defaultFS, which is {default or 'not set'}{_where()}. "
            "Set HADOOP_CONF_DIR to the cluster's configuration, or write hdfs://host:port/."
        )
    return default.split("/")[2]


def _address(authority: str, conf: Mapping[str, str]) -> str:
    if ":" in authority:
        return authority
    if address := conf.get(f"dfs.namenode.rpc-address.{authority}"):
        return address
    if "." in authority or conf.get("fs.defaultFS", "").rstrip("/") == f"hdfs://{authority}":
        return f"{authority}:{_DEFAULT_PORT}"
    known = f" (it has: {names})" if (names := conf.get("dfs.nameservices")) else ""
    raise InputError(
        f"hdfs://{authority}: there is no such name service{_where()}{known}. Set "
        "HADOOP_CONF_DIR to the cluster's configuration, or write hdfs://host:port/."
    )


def _where() -> str:
    return f" in {folder}" if (folder := conf_folder()) else ""
