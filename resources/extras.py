"""What only some projects need, and is installed as an extra."""

from collections.abc import Iterator
from importlib.util import find_spec

from resources.settings.model import Settings
from spark_jobs.errors import needs_extra

_MODULES = {
    "s3": ("s3fs",),
    "hdfs": ("hdfs_native",),
    "kerberos": ("gssapi", "requests_gssapi"),
    "connect": ("grpc_status", "zstandard"),
}


def missing_extras(settings: Settings) -> Iterator[str]:
    """A sentence for each setting that needs an extra which is not installed."""
    for setting, extra in _needed(settings):
        if not is_installed(extra):
            yield f"`{setting}` {needs_extra(extra)}"


def is_installed(extra: str) -> bool:
    return all(map(find_spec, _MODULES[extra]))


def _needed(settings: Settings) -> Iterator[tuple[str, str]]:
    for setting, location in settings.locations.items():
        if location.startswith(("s3://", "s3a://")):
            yield setting, "s3"
        if location.startswith("hdfs://"):
            yield setting, "hdfs"
    if settings.events and settings.events.kerberos:
        yield "events.kerberos", "kerberos"
    if settings.kerberos.keytab:
        yield "kerberos.keytab", "kerberos"
    if settings.spark.remote:
        yield "spark.remote", "connect"
