"""YARN: Hadoop's mini cluster, on a node that has Java and nothing else."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.services.base import LOCAL, Process, free_port, maven_jars
from tests.services.hadoop import HOST_NAME, write_site

NODE_MB, LARGEST_CONTAINER_MB = 8192, 6144

_MANAGERS = ("rm1", "rm2")
_ADDRESSES = (
    *("address", "scheduler.address", "resource-tracker.address", "admin.address"),
    *("webapp.address", "webapp.https.address"),
)
_WEB_LOGIN = "org.apache.hadoop.security.AuthenticationFilterInitializer"
_QUEUES = {
    "root.queues": "default,nightly,closed",
    "root.default.capacity": 50,
    "root.nightly.capacity": 50,
    "root.nightly.user-limit-factor": 2,
    "root.default.user-limit-factor": 2,
    "root.closed.capacity": 0,
    "root.closed.state": "STOPPED",
    "maximum-am-resource-percent": 0.5,
}


def can_hide_files():
    return subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0


class Yarn:
    """Adds yarn-site.xml to the configuration of `hdfs`, and is secured if that is.

    Where root allows, the node sees no Python, nor this checkout, nor the folders in `hidden`.
    Its limits on memory, real and virtual, are enforced as Hadoop does by default.
    """

    def __init__(self, folder, hdfs, hidden=()):
        self.folder, self._kdc = Path(folder), hdfs.kdc
        self.folder.mkdir(parents=True)
        site = {
            f"yarn.resourcemanager.{kind}.{name}": f"{HOST_NAME}:{free_port()}"
            for kind in _ADDRESSES
            for name in _MANAGERS
        }
        self.url = f"http://{site['yarn.resourcemanager.webapp.address.rm2']}"
        site |= {
            "yarn.resourcemanager.ha.enabled": "true",
            "yarn.resourcemanager.ha.rm-ids": ",".join(_MANAGERS),
            "yarn.resourcemanager.ha.automatic-failover.enabled": "false",
            "yarn.resourcemanager.cluster-id": "mini",
            "yarn.minicluster.fixed.ports": "true",
            "yarn.minicluster.use-rpc": "true",
            "yarn.minicluster.control-resource-monitoring": "true",
            "yarn.minicluster.yarn.nodemanager.resource.memory-mb": NODE_MB,
            "yarn.scheduler.maximum-allocation-mb": LARGEST_CONTAINER_MB,
            "yarn.nodemanager.resource.memory.enforced": "false",  # By polling, not by cgroups.
            "yarn.nodemanager.disk-health-checker.enable": "false",
            "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": 100,
            "yarn.client.failover-sleep-base-ms": 200,
        }
        options = ["-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        # Without its native library, Hadoop starts a `chmod` for each file that it unpacks.
        options.append("-Djdk.lang.Process.launchMechanism=VFORK")
        # A real node has the realm in /etc/krb5.conf.
        for_containers = ["-XX:TieredStopAtLevel=1"]
        if self._kdc:
            site |= self._secured()
            options.append(f"-Djava.security.krb5.conf={self._kdc.config}")
            for_containers.append(options[-1])
        site["yarn.nodemanager.admin-env.JAVA_TOOL_OPTIONS"] = " ".join(for_containers)
        site["yarn.nodemanager.admin-env.MALLOC_ARENA_MAX"] = 4  # As Hadoop's scripts do.
        write_site(hdfs.conf / "yarn-site.xml", site)
        queues = {f"yarn.scheduler.capacity.{key}": value for key, value in _QUEUES.items()}
        write_site(self.folder / "capacity-scheduler.xml", queues)

        jars, source = maven_jars("yarn"), Path(__file__).with_name("MiniYarn.java")
        hiding = []
        if can_hide_files():
            hiding, jars = self._hiding(hidden, jars), self.folder / "jars"
        command = [
            *(*hiding, "java", *options, "--add-opens=java.base/java.lang=ALL-UNNAMED"),
            *("-cp", f"{hdfs.conf}:{self.folder}:{jars}/*", shutil.copy(source, self.folder)),
        ]
        self.server = Process(command, self.folder / "yarn.log", (self.folder / "ready").exists)
        java = Path(shutil.which("java")).resolve()
        self.server.environment = {
            "JAVA_HOME": str(java.parents[1]),
            "PATH": f"{java.parent}:{os.defpath}",
        }

    def start(self):
        self.server.start()
        return self

    def kill(self):
        """Containers have sessions of their own."""
        containers = []
        if self.server.process and self.server.process.poll() is None:
            containers = psutil.Process(self.server.process.pid).children(recursive=True)
        self.server.kill()
        for each in containers:
            with suppress(psutil.NoSuchProcess):
                each.kill()

    def _secured(self):
        principal = f"yarn/{HOST_NAME}@{self._kdc.realm}"
        login = {"principal": principal, "keytab": self._kdc.keytab(principal)}
        return {
            f"yarn.{server}.{key}": value
            for server in ("resourcemanager", "nodemanager")
            for key, value in login.items()
        } | {"hadoop.http.filter.initializers": _WEB_LOGIN}

    def _hiding(self, hidden, jars):
        (own_jars := self.folder / "jars").mkdir()
        (nothing := self.folder / "nothing").touch()
        folders = {*hidden, LOCAL.parent, sys.prefix, sys.base_prefix} - {"/usr", "/usr/local"}
        folders |= {*Path("/usr").glob("lib/python3*"), *Path("/usr").glob("local/lib/python3*")}
        programs = {each.resolve() for each in Path("/usr/bin").glob("python3*")}
        mounts = [
            ("--bind", jars, own_jars),
            *(("--bind", nothing, each) for each in programs),
            *(("-t", "tmpfs", "tmpfs", each) for each in sorted(map(str, folders), reverse=True)),
        ]
        script = " && ".join(shlex.join(["mount", *map(str, each)]) for each in mounts)
        return ["unshare", "--mount", "sh", "-c", f'{script} && exec "$@"', "sh"]
