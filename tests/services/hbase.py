"""A standalone HBase, and Thrift gateways in front of it.

The jars are those in the folder that EBBLINE_TEST_HBASE names, such as an HBase's `lib`, else
Maven's. The gateway is Apache's if they include it, else the stand-in in `gateway/`.
"""

import json
import os
import shlex
import shutil
import subprocess
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from socket import gethostname
from urllib.request import urlopen

from resources.hbase.connection import FAULTS, Connection
from resources.hbase.gateway import Gateways
from spark_jobs.errors import EbblineError
from spark_jobs.ingest.settings import EventTables
from tests.services.base import (
    HOST,
    NotInstalled,
    NotServed,
    Process,
    free_port,
    is_listening,
    maven_jars,
    wait_until,
)
from tests.services.hadoop import write_site

_OWN_JARS = os.environ.get("EBBLINE_TEST_HBASE")
_OPENS = (
    *("java.io", "java.nio", "java.lang", "java.lang.reflect", "java.util", "java.util.concurrent"),
    *("sun.nio.ch", "jdk.internal.ref"),
)
_EXPORTS = (
    *("java.base/jdk.internal.misc", "java.base/sun.net.dns", "java.base/sun.net.util"),
    "java.security.jgss/sun.security.krb5",
)
_JAVA = [
    *("java", "-Xmx2g", "--add-modules=jdk.unsupported", "-Dlog4j2.level=WARN"),
    "-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true",
    *(f"--add-opens=java.base/{each}=ALL-UNNAMED" for each in _OPENS),
    *(f"--add-exports={each}=ALL-UNNAMED" for each in _EXPORTS),
]
_ACCESS_CONTROL = "org.apache.hadoop.hbase.security.access.AccessController"


@cache
def jars():
    if _OWN_JARS:
        found = Path(_OWN_JARS).resolve().rglob("*.jar")
        return sorted(jar for jar in found if jar.parent.name != "shaded-clients")
    try:
        return sorted(maven_jars("hbase", "apache-gateway").glob("*.jar"))
    except NotServed:
        return sorted(maven_jars("hbase").glob("*.jar"))


def has_apaches_gateway():
    return any(jar.name.startswith("hbase-thrift-") for jar in jars())


class HBase:
    """With a `kdc` it is secured, and its superuser is `hbase`."""

    def __init__(self, folder, kdc=None):
        self.folder, self.kdc, master_port = folder, kdc, free_port()
        self.site = _site(folder, master_port) | (_secured(kdc) if kdc else {})
        java = self.java(folder, {})

        # Its web server gives the metrics, but Maven's jars have no pages for it.
        for pages in ("regionserver", "static"):
            (folder / "conf" / "hbase-webapps" / pages).mkdir(parents=True, exist_ok=True)

        # Like bin/hbase, it runs the class that it is given.
        self.command = folder / "hbase"
        self.command.write_text(f'#!/bin/sh\nexec {shlex.join(java)} "$@"\n')
        self.command.chmod(0o755)

        master = [*java, "org.apache.hadoop.hbase.master.HMaster", "start"]
        self.master = Process(master, folder / "master.log", lambda: is_listening(master_port))
        if not has_apaches_gateway():
            self.compile(*Path(__file__).with_name("gateway").glob("*.java"))
        self.gateway = Gateway(self)
        self.url, self.events = self.gateway.url, self.gateway.events

    def start(self):
        self.master.start()
        try:
            self.gateway.server.start()
        except BaseException:
            self.master.kill()
            raise
        return self

    def kill(self):
        self.gateway.server.kill()
        self.master.kill()

    @contextmanager
    def another_gateway(self, **modes):
        gateway = Gateway(self, **modes)
        gateway.server.start()
        try:
            yield gateway
        finally:
            gateway.server.kill()

    def connect(self):
        return self.gateway.connect()

    def cached_blocks(self):
        port, bean = self.site["hbase.regionserver.info.port"], "name=RegionServer,sub=Server"

        def beans():
            with urlopen(f"http://{HOST}:{port}/jmx?qry=Hadoop:service=HBase,{bean}") as reply:
                return json.load(reply)["beans"]

        return wait_until(beans, 30, "the metrics, which restart")[0]["blockCacheCount"]

    def split(self, table):
        source = Path(__file__).with_name("Split.java")
        subprocess.run([self.command, source, table], check=True, capture_output=True)

    def grant(self, user, rights):
        """On every table. HBase keeps the rights in a table of its own, and watches it."""

        def is_granted():
            with suppress(*FAULTS):
                self.connect().table("hbase:acl").put("hbase:acl", {f"l:{user}": rights})
                return True

        with self.as_superuser():
            wait_until(is_granted, 60, "HBase to create its table of rights")

    @contextmanager
    def as_superuser(self):
        before = os.environ.copy()
        if self.kdc:
            os.environ["KRB5_CONFIG"] = str(self.kdc.config)
            os.environ["KRB5CCNAME"] = str(self.kdc.ticket_cache("hbase"))
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(before)

    def compile(self, *sources):
        if not shutil.which("javac"):
            raise NotInstalled("Install a JDK, which then compiles the stand-in gateway")
        classes, path = self.folder / "classes", ":".join(map(str, jars()))
        subprocess.run(["javac", "-proc:none", "-d", classes, "-cp", path, *sources], check=True)

    def java(self, folder, properties):
        """The command of a JVM whose hbase-site.xml, in `folder`, has these properties too."""
        (folder / "conf").mkdir(parents=True, exist_ok=True)
        for name in ("hbase-site.xml", "core-site.xml"):
            write_site(folder / "conf" / name, self.site | properties)
        # Apache's gateway takes this machine's name for the host in its principal.
        (folder / "hosts").write_text(f"{HOST} localhost {gethostname()}\n")
        options = [f"-Djdk.net.hosts.file={folder / 'hosts'}"]
        options += [f"-Djava.security.krb5.conf={self.kdc.config}"] if self.kdc else []
        path = [folder / "conf", self.folder / "classes", *jars()]
        return [*_JAVA, *options, "-cp", ":".join(map(str, path))]


class Gateway:
    """`events` has the settings that reach it."""

    def __init__(self, hbase, transport="buffered", protocol="binary", protection="privacy"):
        self._hbase, self.port = hbase, free_port()
        # A principal names a host, never an address.
        self.url = f"hbase://{'localhost' if hbase.kdc else HOST}:{self.port}"
        self.events = {"source": self.url, "transport": transport, "protocol": protocol}
        self.events["kerberos"] = bool(hbase.kdc)
        modes = {"framed": transport == "framed", "http": transport == "http"}
        modes |= {"compact": protocol == "compact", "port": self.port}
        properties = {f"hbase.regionserver.thrift.{name}": each for name, each in modes.items()}
        if hbase.kdc and transport != "http":
            properties["hbase.thrift.security.qop"] = protection
        folder = hbase.folder / f"gateway-{self.port}"
        main = "org.apache.hadoop.hbase.thrift.ThriftServer"
        command = hbase.java(folder, properties)
        command += [main if has_apaches_gateway() else "StandInGateway"]
        self.server = Process(command, folder / "gateway.log", self._is_ready)

    def connect(self):
        connection = Connection(EventTables(**self.events), self.url.removeprefix("hbase://"))
        connection.allow(120)
        return connection

    def _is_ready(self):
        if not is_listening(self.port):
            return False
        # The port opens well before HBase can answer.
        try:
            with self._hbase.as_superuser():
                Gateways(EventTables(**self.events)).ask(lambda hbase: hbase.tables())
        except EbblineError:
            return False
        return True


def _site(folder, master_port):
    loopback = ("zookeeper.quorum", "zookeeper.property.clientPortAddress")
    loopback += ("master.ipc.address", "regionserver.ipc.address", "regionserver.thrift.ipaddress")
    loopback += ("regionserver.info.bindAddress",)
    settings = {
        **dict.fromkeys(loopback, HOST),
        **dict.fromkeys(("master.hostname", "unsafe.regionserver.hostname"), "localhost"),
        **dict.fromkeys(("master.info.port", "thrift.info.port"), -1),
        **dict.fromkeys(("cluster.distributed", "unsafe.stream.capability.enforce"), "false"),
        "regionserver.metrics.period": 200,
        "tmp.dir": folder / "data",
        "master.port": master_port,
        "regionserver.info.port": free_port(),
        "regionserver.port": free_port(),
        "zookeeper.property.clientPort": free_port(),
        # The default of 10 s is too short beside a busy Spark.
        "zookeeper.property.maxSessionTimeout": 180_000,
    }
    properties = {f"hbase.{name}": value for name, value in settings.items()}
    return properties | {"zookeeper.session.timeout.localHBaseCluster": 180_000}


def _secured(kdc):
    service, web = (f"{name}/localhost@{kdc.realm}" for name in ("hbase", "HTTP"))
    keytab, servers = kdc.keytab(service, web), ("master", "regionserver", "thrift")
    return {
        **{f"{each}.security.authentication": "kerberos" for each in ("hadoop", "hbase")},
        **{f"hbase.{each}.kerberos.principal": service for each in servers},
        **{f"hbase.{each}.keytab.file": keytab for each in (*servers, "thrift.spnego")},
        **{f"hadoop.proxyuser.hbase.{each}": "*" for each in ("hosts", "users")},
        **{
            f"hbase.coprocessor.{each}.classes": _ACCESS_CONTROL
            for each in ("master", "region", "regionserver")
        },
        "hbase.thrift.spnego.principal": web,
        "hbase.security.authorization": "true",
        "hbase.superuser": "hbase",
    }
