"""The active ResourceManager, through its REST API."""

import getpass
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import requests

from resources.spark.yarn.hadoop_config import HadoopConfig
from spark_jobs.errors import TransientError

_SECONDS_TO_CONNECT, _SECONDS_TO_ANSWER = 3, 10


class CannotAsk(Exception):
    """The web port is closed to us. Spark uses another, so a run may still work."""


@dataclass(frozen=True)
class Manager:
    url: str
    rpc_address: str
    is_secured: bool

    def get(self, path: str) -> Any:
        with requests.Session() as session:
            session.trust_env = False  # A proxy is for the internet.
            session.verify = _trusted_certificates()
            if self.is_secured:
                from requests_gssapi import HTTPSPNEGOAuth

                session.auth = HTTPSPNEGOAuth()
            else:
                user = os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
                session.params = {"user.name": user}
            try:
                answer = session.get(
                    f"{self.url}/ws/v1/cluster/{path}",
                    headers={"Accept": "application/json"},
                    timeout=(_SECONDS_TO_CONNECT, _SECONDS_TO_ANSWER),
                )
                if not answer.ok:
                    raise CannotAsk(f"{self.url} answers with status {answer.status_code}")
                return answer.json()
            except requests.exceptions.SSLError:
                raise CannotAsk(
                    f"{self.url} has a certificate that is not trusted (see REQUESTS_CA_BUNDLE)"
                ) from None
            except requests.JSONDecodeError:
                raise CannotAsk(f"{self.url} does not answer as a ResourceManager") from None
            except requests.RequestException:
                raise CannotAsk(f"{self.url} does not answer") from None

    def takes_connections(self) -> bool:
        host, _, port = self.rpc_address.rpartition(":")
        try:
            socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_CONNECT).close()
        except (OSError, ValueError, OverflowError):
            return False
        return True


def managers(hadoop: HadoopConfig) -> list[Manager]:
    is_paired = hadoop.is_on("yarn.resourcemanager.ha.enabled")
    ids = hadoop.get("yarn.resourcemanager.ha.rm-ids").replace(",", " ").split()
    is_https = hadoop.get("yarn.http.policy").upper() == "HTTPS_ONLY"

    def address(kind: str, suffix: str, port: int) -> str:
        host = hadoop.get(f"yarn.resourcemanager.hostname{suffix}", "0.0.0.0")
        written = hadoop.get(f"yarn.resourcemanager.{kind}{suffix}", host)
        return written if ":" in written else f"{written}:{port}"

    return [
        Manager(
            f"https://{address('webapp.https.address', suffix, 8090)}"
            if is_https
            else f"http://{address('webapp.address', suffix, 8088)}",
            address("address", suffix, 8032),
            hadoop.is_secured,
        )
        for suffix in ([f".{each}" for each in ids] if is_paired and ids else [""])
    ]


def active_manager(hadoop: HadoopConfig) -> Manager:
    known = managers(hadoop)
    with ThreadPoolExecutor(len(known)) as pool:
        states = dict(zip(known, pool.map(_state, known), strict=True))
    for manager, state in states.items():
        if state == "ACTIVE":
            return manager
    for manager, state in states.items():
        if isinstance(state, CannotAsk) and manager.takes_connections():
            raise state
    faults = "; ".join(
        f"{manager.url} is {state.lower()}" if isinstance(state, str) else str(state)
        for manager, state in states.items()
    )
    raise TransientError(
        f"No ResourceManager is active: {faults}. Start one, or check the yarn-site.xml in "
        "HADOOP_CONF_DIR."
    )


def _state(manager: Manager) -> str | CannotAsk:
    try:
        return str(manager.get("info")["clusterInfo"]["haState"])
    except (LookupError, TypeError):
        return CannotAsk(f"{manager.url} does not answer as a ResourceManager")
    except CannotAsk as error:
        return error


def _trusted_certificates() -> str | bool:
    return os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("SSL_CERT_FILE") or True
