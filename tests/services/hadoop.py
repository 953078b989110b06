"""HDFS: Hadoop's mini cluster, with two NameNodes under one name service."""

import subprocess
from pathlib import Path
from uuid import uuid4
from xml.etree import ElementTree

from tests.services.base import HOST, Process, free_port, maven_jars, wait_until

NAME_SERVICE = "mini"
# Kerberos knows a server by its name, not by its address.
HOST_NAME = "localhost"

_NAME_NODES = ("nn1", "nn2")
_STORE_PASSWORD = "for-tests"


def write_site(file, properties):
    root = ElementTree.Element("configuration")
    for name, value in properties.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = str(value)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(file)


class Hdfs:
    """Permissions are checked, and anyone may write in `/`, `/user` and `/tmp`.

    A client needs `variables`. `core` adds to core-site.xml, as for proxy users.
    """

    url = f"hdfs://{NAME_SERVICE}"

    def __init__(self, folder, kdc=None, core=None):
        jars = maven_jars("hdfs")
        self.folder, self.kdc, self.active = Path(folder), kdc, 0
        self.conf, self.certificate = self.folder / "conf", self.folder / "certificate.pem"
        self.conf.mkdir(parents=True)
        self._ports = {
            kind: [free_port() for _ in _NAME_NODES] for kind in ("rpc", "http", "https")
        }
        self.variables = {"HADOOP_CONF_DIR": str(self.conf)}
        core_site, hdfs_site = {"fs.defaultFS": self.url}, self._hdfs_site()
        options = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        if kdc:
            self.variables["KRB5_CONFIG"] = str(kdc.config)
            options.append(f"-Djava.security.krb5.conf={kdc.config}")
            self._secure(core_site, hdfs_site)
        write_site(self.conf / "core-site.xml", core_site | (core or {}))
        write_site(self.conf / "hdfs-site.xml", hdfs_site)
        self._write_certificate()
        self._order_file = self.folder / "order"
        command = [
            *("java", *options, "--add-opens=java.base/java.lang=ALL-UNNAMED"),
            *("-cp", f"{self.conf}:{self.folder / 'tls'}:{jars}/*"),
            Path(__file__).with_name("MiniHdfs.java"),
        ]
        self.server = Process(command, self.folder / "hdfs.log", self._has_obeyed)

    def start(self):
        """With no files, also when it has run before."""
        self.active = 0
        self._order_file.write_text("ready")
        self.server.start()
        return self

    def kill(self):
        self.server.kill()

    def address(self, kind="rpc"):
        """The active NameNode's `host:port` for rpc, http or https."""
        return f"{HOST_NAME}:{self._ports[kind][self.active]}"

    def fail_over(self, seconds=0, crash=False):
        """For `seconds`, neither is active. A NameNode that crashed comes back as the standby."""
        self._order("crash" if crash else "fail-over", int(seconds * 1000))
        self.active = 1 - self.active

    def token_file(self, user):
        """A delegation token, in the file that YARN names in HADOOP_TOKEN_FILE_LOCATION."""
        file = self.folder / f"{uuid4().hex}.tokens"
        self._order("token", user, self.kdc.keytab(user), file)
        return file

    def _order(self, *words):
        draft = self._order_file.with_suffix(".new")
        draft.write_text("\n".join(map(str, words)))
        draft.rename(self._order_file)
        wait_until(self._has_obeyed, 90, f"HDFS to obey {words[0]}")

    def _has_obeyed(self):
        assert self.server.process.poll() is None, self.server.log.read_text()[-3000:]
        return not self._order_file.exists()

    def _hdfs_site(self):
        addresses = {
            f"dfs.namenode.{kind}-address.{NAME_SERVICE}.{name}": f"{HOST_NAME}:{port}"
            for kind, ports in self._ports.items()
            for name, port in zip(_NAME_NODES, ports, strict=True)
        }
        return addresses | {
            "dfs.nameservices": NAME_SERVICE,
            f"dfs.ha.namenodes.{NAME_SERVICE}": ",".join(_NAME_NODES),
            f"dfs.client.failover.proxy.provider.{NAME_SERVICE}": (
                "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
            ),
            "dfs.replication": 1,
            "dfs.heartbeat.interval": "1s",
            "dfs.http.policy": "HTTP_AND_HTTPS",
            "dfs.datanode.https.address": f"{HOST}:0",
        }

    def _secure(self, core_site, hdfs_site):
        server, web = (f"{name}/{HOST_NAME}@{self.kdc.realm}" for name in ("hdfs", "HTTP"))
        keytab = self.kdc.keytab(server, web)
        core_site |= {
            "hadoop.security.authentication": "kerberos",
            "hadoop.security.authorization": "true",
            "hadoop.http.authentication.type": "kerberos",
            "hadoop.http.authentication.kerberos.principal": web,
            "hadoop.http.authentication.kerberos.keytab": keytab,
        }
        hdfs_site |= {
            "dfs.namenode.kerberos.principal": server,
            "dfs.namenode.keytab.file": keytab,
            "dfs.datanode.kerberos.principal": server,
            "dfs.datanode.keytab.file": keytab,
            "dfs.web.authentication.kerberos.principal": web,
            "dfs.web.authentication.kerberos.keytab": keytab,
            "dfs.block.access.token.enable": "true",
            "dfs.data.transfer.protection": "authentication",
            # Otherwise a secured DataNode insists on a port below 1024, or on HTTPS alone.
            "ignore.secure.ports.for.testing": "true",
        }

    def _write_certificate(self):
        (folder := self.folder / "tls").mkdir()
        store = ["-keystore", folder / "keys.p12", "-storepass", _STORE_PASSWORD]
        names = ["-dname", f"CN={HOST_NAME}", "-ext", f"san=dns:{HOST_NAME},ip:{HOST}"]
        for command in (
            ["-genkeypair", "-keyalg", "EC", *names],
            ["-exportcert", "-rfc", "-file", self.certificate],
        ):
            subprocess.run(["keytool", *command, *store], check=True, capture_output=True)
        keystore = {"location": store[1], "password": _STORE_PASSWORD, "type": "pkcs12"}
        write_site(
            folder / "ssl-server.xml",
            {f"ssl.server.keystore.{key}": value for key, value in keystore.items()},
        )
