"""What both ways to HDFS do unlike fsspec's defaults."""

import posixpath
import re
from collections.abc import Callable, Mapping
from typing import Any


class HadoopPaths:
    root_marker = "/"
    info: Callable[..., Mapping[str, Any]]

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        """`?`, `#` and `%` are part of a name."""
        return posixpath.normpath("/" + re.sub(r"^\w+://[^/]*", "", path).lstrip("/"))

    def exists(self, path: str, **_: object) -> bool:
        return self._kind(path) is not None

    def isfile(self, path: str) -> bool:
        return self._kind(path) == "file"

    def isdir(self, path: str) -> bool:
        return self._kind(path) == "directory"

    def _kind(self, path: str) -> str | None:
        """A server that is down, or that refuses, must not pass for a file that is gone."""
        try:
            return str(self.info(path)["type"])
        except FileNotFoundError:
            return None
