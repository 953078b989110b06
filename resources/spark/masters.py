"""Which kind of Spark the settings name, and whether it could be had. Starts nothing."""

import re
import socket

from resources.settings.model import Settings, SparkSettings
from resources.spark.home import spark_home
from resources.spark.java import require_java
from spark_jobs.errors import EbblineError, InputError, TransientError

_SERVER = r"(?:[\w.-]+|\[[\da-fA-F:]+\])"
_MASTERS = re.compile(
    r"local(\[(\*|[1-9]\d*)(\s*,\s*\d+)?\])?|local-cluster\[[\d,\s]+\]|yarn|k8s://.+"
    rf"|spark://{_SERVER}:\d+(,{_SERVER}:\d+)*"
)


def require_known_master(settings: SparkSettings) -> None:
    if settings.master and not _MASTERS.fullmatch(settings.master):
        raise InputError(
            f'spark.master cannot be "{settings.master}". '
            'It takes "yarn", "spark://host:7077" or "local[4]".'
        )
    master = settings.config.get("spark.master")
    if master and master != settings.master and not master.startswith("local"):
        raise InputError(f'Write master = "{master}" under [spark], not under [spark.config].')
    if settings.config.get("spark.submit.deployMode", "client") != "client":
        raise InputError(
            "ebbline's own process is Spark's driver, so only client mode works. "
            "Take spark.submit.deployMode out of [spark.config]."
        )


def spark_status(project: Settings) -> tuple[bool, str]:
    """Whether no fault was found, and in words. They say "ok" only of what was checked."""
    settings = project.spark
    url = settings.remote.get_secret_value() if settings.remote else settings.master or "local"
    name = url.partition(";")[0].rstrip("/")  # A token may follow.
    try:
        if settings.remote:
            return True, f"{name}: {_listening(name, 15002)}"
        require_known_master(settings)
        require_java()
        spark_home()
        return True, f"{name}: {_cluster_status(project, name)}"
    except EbblineError as error:
        return False, f"{name}: {error}"


def _cluster_status(project: Settings, master: str) -> str:
    if master == "yarn":
        from resources.spark.yarn.checks import checked_cluster
        from resources.spark.yarn.request import Request

        return checked_cluster(Request(project))
    if master.startswith("spark://"):
        return _listening(master, 7077)
    return "ok" if master.startswith("local") else "not checked; ebbline cannot ask Kubernetes"


def _listening(url: str, default_port: int) -> str:
    """A standalone cluster may name several masters."""
    fault = "this is not an address"
    for host, port in re.findall(rf"(?://|,)({_SERVER})(?::(\d+))?", url):
        try:
            socket.create_connection((host.strip("[]"), int(port or default_port)), 3).close()
        except (OSError, OverflowError, UnicodeError) as error:
            fault = str(error) if isinstance(error, OSError) else fault
        else:
            return "accepts connections; its version and workers were not checked"
    raise TransientError(fault)
