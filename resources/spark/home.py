"""The Spark that is launched: PySpark's own, or the one in SPARK_HOME if it is the same version."""

import os
import re
from importlib.util import find_spec
from pathlib import Path

from spark_jobs.errors import InputError

_OLDEST_SUPPORTED = (3, 5)
_PROPERTY = re.compile(r"^[ \t]*(spark\.[^\s=:]+)[ \t]*[=:]?[ \t]*(.*?)\s*$", re.MULTILINE)


def spark_home() -> Path:
    named = os.environ.get("SPARK_HOME")
    if not named:
        return _pyspark_folder()
    home, wanted = Path(named).absolute(), pyspark_version()
    found = _spark_version(home)
    if _is_too_old(wanted):
        raise InputError(
            f"PySpark {wanted} is imported from {_pyspark_folder()}, but ebbline needs 3.5 or "
            f"later. Take it out of PYTHONPATH, and unset SPARK_HOME ({home})."
        )
    if found == wanted:
        return home
    unset = (
        "Unset SPARK_HOME, so that PySpark's own Spark runs (SPARK_CONF_DIR can still name "
        "the folder of your spark-defaults.conf)"
    )
    if not found:
        raise InputError(
            f"SPARK_HOME is {home}, which holds no Spark. {unset}, or point it at Spark {wanted}."
        )
    if _is_too_old(found):
        match = f"point it at Spark {wanted}, since ebbline needs 3.5 or later"
    else:
        match = f"match it with `pip install pyspark=={found}`"
    raise InputError(
        f"SPARK_HOME is {home}, which holds Spark {found}, but PySpark here is {wanted}. "
        f"{unset}, or {match}."
    )


def spark_defaults() -> dict[str, str]:
    """What spark-submit will read from spark-defaults.conf."""
    file = Path(os.environ.get("SPARK_CONF_DIR") or spark_home() / "conf", "spark-defaults.conf")
    if not file.is_file():
        return {}
    return dict(_PROPERTY.findall(re.sub(r"\\\n\s*", "", file.read_text(errors="replace"))))


def pyspark_version() -> str:
    """Read rather than imported, since importing PySpark is slow."""
    return str(re.findall(r"\d+\.\d+\.\d+", (_pyspark_folder() / "version.py").read_text())[-1])


def _is_too_old(version: str) -> bool:
    return tuple(map(int, version.split("."))) < _OLDEST_SUPPORTED


def _pyspark_folder() -> Path:
    spec = find_spec("pyspark")
    folder = Path(spec.origin).parent if spec and spec.origin else None
    if not (folder and folder.is_dir()):
        raise InputError(
            "PySpark must be installed with pip or conda. If PYTHONPATH names a pyspark.zip, "
            "take that out."
        )
    return folder


def _spark_version(home: Path) -> str | None:
    """Without a vendor's suffix, as in spark-core_2.12-3.5.1-amzn-0.jar."""
    for jar in home.glob("jars/spark-core_*.jar"):
        if version := re.match(r"spark-core_[\d.]+-(\d+\.\d+\.\d+)", jar.name):
            return version[1]
    return None
