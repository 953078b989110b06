"""The Java that Spark would run on."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from resources.spark.home import pyspark_version
from spark_jobs.errors import InputError

INSTALL_JAVA = (
    "Spark needs Java 17 or later. Install it (`apt install openjdk-17-jre-headless`, or "
    "`brew install openjdk@17`) and put `java` on PATH, or set JAVA_HOME."
)


def require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if not (java := shutil.which(os.path.join(home, "bin", "java") if home else "java")):
        raise InputError(f"Java was not found. {INSTALL_JAVA}")
    version = _major_version(Path(java))
    if version and version < 17 and not pyspark_version().startswith("3."):
        raise InputError(f"{java} is Java {version}, which is too old. {INSTALL_JAVA}")


def _major_version(java: Path) -> int | None:
    with suppress(OSError):
        release = (java.resolve().parent.parent / "release").read_text(errors="replace")
        if version := re.search(r'JAVA_VERSION="(?:1\.)?(\d+)', release):
            return int(version[1])
    return None
