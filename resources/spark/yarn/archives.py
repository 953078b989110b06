"""What YARN unpacks for the executors: this Python, made to run from anywhere, and Spark's jars."""

import io
import os
import sys
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from resources.spark.yarn import environment
from resources.spark.yarn.environment import CERTIFICATES, INTERPRETER, STANDARD_LIBRARY, ZONES
from resources.spark.yarn.libraries import outside_libraries
from spark_jobs.errors import InputError
from spark_jobs.fingerprint import fingerprint

PYTHON = "bin/python"

_START_PYTHON = f"""\
#!/bin/sh
pack=$(cd "${{0%/*}}/.." && pwd)
export PYTHONHOME="$pack" PYTHONNOUSERSITE=1 PYTHONDONTWRITEBYTECODE=1
export LD_LIBRARY_PATH="$pack/lib${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
export PYTHONTZPATH="$pack/{ZONES}"
if [ -z "$SSL_CERT_FILE" ] && [ -f "$pack/{CERTIFICATES}" ]; then
    export SSL_CERT_FILE="$pack/{CERTIFICATES}"
fi
exec "$pack/{INTERPRETER}" "$@"
"""
_FIND_LIBRARIES = """\
import os, site, sys

for folder in sorted(os.listdir(os.path.join(sys.prefix, "site"))):
    site.addsitedir(os.path.join(sys.prefix, "site", folder))
"""
_SCRIPTS = {PYTHON: _START_PYTHON, f"{STANDARD_LIBRARY}/sitecustomize.py": _FIND_LIBRARIES}


@dataclass(frozen=True)
class Archive:
    what: str
    name: str
    version: str
    """Changes with any file's name, size or time."""
    write: Callable[[Path], None]


def python_archive() -> Archive:
    if sys.platform != "linux":
        raise InputError(
            "Only a Python on Linux can be sent to YARN's workers. Run ebbline on Linux, or name "
            "a Python that the workers have in PYSPARK_PYTHON."
        )
    files = environment.environment_files()
    # Bytecode appears as modules are first imported, and is the same code.
    sources = {name: path for name, path in files.items() if "/__pycache__/" not in name}
    # Finding the shared libraries is slow, so the records of their installers stand for them.
    records = filter(os.path.exists, ["/etc/ld.so.cache", f"{sys.base_prefix}/conda-meta/history"])
    version = fingerprint(_SCRIPTS, ascii(list(sources)), _stamps([*sources.values(), *records]))
    return Archive("this Python", "python.tar.gz", version, partial(_write_python, files))


def jars_archive(spark_home: Path) -> Archive:
    jars = sorted(spark_home.glob("jars/*.jar"))
    version = fingerprint([jar.name for jar in jars], _stamps(jars))
    return Archive("Spark's jars", "jars.zip", version, partial(_write_jars, jars))


def _stamps(files: Iterable[str | Path]) -> list[tuple[int, int]]:
    return [(each.st_size, each.st_mtime_ns) for each in map(os.stat, files)]


def _write_python(files: Mapping[str, str], target: Path) -> None:
    def add(name: str, size: int, content: io.BufferedIOBase, time: float = 0) -> None:
        entry = tarfile.TarInfo(name)
        # Bytecode is only used if its source keeps its time.
        entry.size, entry.mtime, entry.mode = size, int(time), 0o755
        pack.addfile(entry, content)

    libraries = outside_libraries(files[INTERPRETER], files.values())
    names = {path: name for name, path in libraries.items()}
    with tarfile.open(target, "w:gz", compresslevel=1) as pack:
        for name, script in _SCRIPTS.items():
            add(name, len(script), io.BytesIO(script.encode()))
        for name, path in [*files.items(), *((f"lib/{n}", path) for path, n in names.items())]:
            with open(path, "rb") as content:
                stat = os.fstat(content.fileno())
                add(name, stat.st_size, content, stat.st_mtime)
        for name, path in libraries.items():
            if name != names[path]:
                link = tarfile.TarInfo(f"lib/{name}")
                link.type, link.linkname = tarfile.SYMTYPE, names[path]
                pack.addfile(link)


def _write_jars(jars: Iterable[Path], target: Path) -> None:
    with zipfile.ZipFile(target, "w", strict_timestamps=False) as archive:
        for jar in jars:
            archive.write(jar, jar.name)
