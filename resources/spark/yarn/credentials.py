"""Who Spark's JVM is to Hadoop, and what its Python tasks get to prove the same."""

from pathlib import Path
from typing import Any

from resources.extras import is_installed
from resources.kerberos import own_krb5_conf, require_ticket
from resources.spark.yarn.request import Request
from spark_jobs.errors import InputError, needs_extra
from spark_jobs.storage.name_service import name_service

_TICKETS, _REALMS = "ebbline-tickets", "ebbline-krb5.conf"


def require_login(request: Request) -> str | None:
    """The principal, if the cluster or the events need one."""
    if not (request.hadoop.is_secured or _tasks_need_a_ticket(request)):
        return None
    if not is_installed("kerberos"):
        raise InputError(f"This cluster uses Kerberos, which {needs_extra('kerberos')}")
    return require_ticket()


class Credentials:
    """`variables` and `config` are for spark-submit. Tickets go in the private `scratch`."""

    def __init__(self, request: Request, scratch: Path) -> None:
        self._request = request
        self.variables: dict[str, str] = {}
        self.config: dict[str, str] = {}
        if not (principal := require_login(request)):
            return
        keytab, realms = request.project.keytab, own_krb5_conf()
        tickets = scratch / _TICKETS
        _write_tickets(tickets, principal, keytab)
        self.variables["KRB5CCNAME"] = f"FILE:{tickets}"
        if request.hadoop.is_secured:
            self.config |= request.added_to(
                "spark.kerberos.access.hadoopFileSystems", *self._file_systems()
            )
            if keytab:
                self.config["spark.kerberos.keytab"] = keytab
                self.config["spark.kerberos.principal"] = principal
        if _tasks_need_a_ticket(request):
            # A ticket expires, and a keytab would stay in the nodes' caches.
            files = [tickets.as_uri()]
            self.config["spark.executorEnv.KRB5CCNAME"] = f"FILE:{_TICKETS}"
            if realms:
                files.append(f"{realms.as_uri()}#{_REALMS}")
                self.config["spark.executorEnv.KRB5_CONFIG"] = f"{_REALMS}:/etc/krb5.conf"
            self.config |= request.added_to("spark.yarn.dist.files", *files)

    def for_hdfs_in_tasks(self, java: Any, hadoop: Any) -> dict[str, str]:
        """Tasks find the application's delegation tokens by themselves, with two exceptions."""
        user = java.org.apache.hadoop.security.UserGroupInformation.getCurrentUser()
        if not self._request.hadoop.is_secured:
            # There are none, and containers run as the NodeManager's user.
            return {"spark.executorEnv.HADOOP_USER_NAME": user.getShortUserName()}
        for url in self._file_systems():
            # Hadoop files a lone NameNode's token under its IP address. Tasks look for its name.
            files = java.org.apache.hadoop.fs.Path(f"{url}/").getFileSystem(hadoop)
            service, name = files.getCanonicalServiceName(), url.removeprefix("hdfs://")
            if service != name and not service.startswith("ha-hdfs:"):
                renewer = java.org.apache.hadoop.mapred.Master.getMasterPrincipal(hadoop)
                token = files.getDelegationToken(renewer)
                token.setService(java.org.apache.hadoop.io.Text(name))
                user.addToken(token)
        return {}

    def _file_systems(self) -> list[str]:
        urls = self._request.project.locations.values()
        return sorted({name_service(url).url for url in urls if url.startswith("hdfs://")})


def _tasks_need_a_ticket(request: Request) -> bool:
    """HBase's Thrift gateway has no delegation tokens."""
    return bool(request.project.events and request.project.events.kerberos)


def _write_tickets(file: Path, principal: str, keytab: str | None) -> None:
    """Java reads a cache only from a file. From a keytab, the ticket has its whole life ahead."""
    import gssapi

    kerberos, cache = gssapi.MechType.kerberos, {"ccache": f"FILE:{file}"}
    name = gssapi.Name(principal, gssapi.NameType.kerberos_principal)
    try:
        if keytab:
            store = cache | {"client_keytab": f"FILE:{keytab}"}
            _ = gssapi.Credentials(
                name=name, usage="initiate", mechs=[kerberos], store=store
            ).lifetime
        else:
            found = gssapi.Credentials(usage="initiate", mechs=[kerberos])
            found.store(cache, usage="initiate", mech=kerberos, overwrite=True)
    except gssapi.exceptions.GSSError as error:
        raise InputError(f"Kerberos gave no ticket of {principal} for Spark: {error}") from None
