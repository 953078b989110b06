"""The cluster's client configuration, as Hadoop itself would read it."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

from spark_jobs.errors import InputError

# Spark puts the driver's files here. A container's HADOOP_CONF_DIR may be its NodeManager's own.
_IN_A_CONTAINER = Path("__spark_conf__/__hadoop_conf__")
_INCLUDE = "{http://www.w3.org/2001/XInclude}include"
_REFERENCE = re.compile(r"\$\{([^${}]+)\}")
_MOST_SUBSTITUTIONS = 20


def conf_folder() -> Path | None:
    if (_IN_A_CONTAINER / "core-site.xml").is_file():
        return _IN_A_CONTAINER.absolute()
    if named := os.environ.get("HADOOP_CONF_DIR") or os.environ.get("YARN_CONF_DIR"):
        return Path(named).absolute()
    home = os.environ.get("HADOOP_HOME")
    return Path(home, "etc/hadoop").absolute() if home else None


def conf_files() -> tuple[tuple[Path, float], ...]:
    """Each with the time of its last change."""
    folder = conf_folder()
    files = [folder / "core-site.xml", folder / "hdfs-site.xml"] if folder else []
    return tuple((file, file.stat().st_mtime) for file in files if file.is_file())


@lru_cache(maxsize=8)
def properties(files: tuple[tuple[Path, float], ...]) -> Mapping[str, str]:
    """With includes and `${references}` followed, which hdfs-native does not do."""
    written = {name: value for file, _ in files for name, value in _written(file) if value}

    def meaning(reference: re.Match[str]) -> str:
        if variable := re.fullmatch(r"env\.(\w+)(?::?-(.*))?", reference[1]):
            return os.environ.get(variable[1]) or variable[2] or reference[0]
        return written.get(reference[1], reference[0])

    def resolved(value: str) -> str:
        for _ in range(_MOST_SUBSTITUTIONS):
            if "${" not in value:
                break
            value = _REFERENCE.sub(meaning, value)
        return value

    return {name: resolved(value) for name, value in written.items()}


def _written(file: Path) -> Iterator[tuple[str, str]]:
    try:
        root = ElementTree.parse(file).getroot()
    except (OSError, ElementTree.ParseError) as error:
        raise InputError(f"{file} cannot be read: {error}.") from None
    for element in root.iter():
        if element.tag == "property":
            yield element.findtext("name", "").strip(), element.findtext("value", "").strip()
        elif element.tag == _INCLUDE:
            included = file.parent / element.get("href", "").removeprefix("file:")
            if included.is_file():
                yield from _written(included)
