"""HDFS as an fsspec file system, on hdfs-native's client, which needs no JVM."""

import io
import os
from concurrent.futures import wait
from typing import Any
from uuid import uuid4

from fsspec import AbstractFileSystem

from spark_jobs.background import in_background
from spark_jobs.storage.hadoop_paths import HadoopPaths
from spark_jobs.storage.name_service import NameService

DRAFT_SUFFIX = ".new"

# A write may first have to give up on a DataNode.
_MORE_SECONDS_TO_WRITE = 30
_SLOWEST_BYTES_PER_SECOND = 2**20


class Hdfs(HadoopPaths, AbstractFileSystem):  # type: ignore[misc]
    protocol = "hdfs"
    cachable = False

    def __init__(self, service: NameService) -> None:
        super().__init__()
        self._service = service

    def info(self, path: str, **_: object) -> dict[str, Any]:
        path = self._strip_protocol(path)
        return _details(self._service.call(lambda client: client.get_file_info(path)))

    def ls(self, path: str, detail: bool = True, **_: object) -> list[Any]:
        path = self._strip_protocol(path)
        found = self._service.call(lambda client: list(client.list_status(path)))
        return [_details(each) if detail else each.path for each in found]

    def rm(self, path: str | list[str], recursive: bool = False, **_: object) -> None:
        for each in [path] if isinstance(path, str) else path:
            self._delete(self._strip_protocol(each), recursive)

    def rm_file(self, path: str) -> None:
        self.rm(path)

    def pipe_file(self, path: str, value: bytes, **_: object) -> None:
        """All of the new file or all of the old one. A kill may leave a draft beside it."""
        from hdfs_native import WriteOptions

        path, options = self._strip_protocol(path), WriteOptions()
        options.permission = 0o666 & ~self._service.umask

        def write(client: Any) -> None:
            draft = f"{path}.{uuid4().hex}{DRAFT_SUFFIX}"
            file = client.create(draft, options)
            file.write(value)
            _close(file, draft, len(value), client)
            client.rename(draft, path, overwrite=True)

        self._service.call(write, _MORE_SECONDS_TO_WRITE + len(value) / _SLOWEST_BYTES_PER_SECOND)

    def _open(self, path: str, mode: str = "rb", **options: object) -> io.BufferedReader:
        if mode != "rb":
            raise ValueError("Files on HDFS are written whole, with pipe_file.")
        blocks = _Blocks(self._service, path)
        return io.BufferedReader(blocks, 2**16 if options.get("cache_type") == "none" else 2**20)

    def _delete(self, path: str, recursive: bool) -> None:
        self._service.call(lambda client: client.delete(path, recursive))


class _Blocks(io.RawIOBase):
    """hdfs-native's own reader lacks `readinto`, and panics past the end of a file."""

    def __init__(self, service: NameService, path: str) -> None:
        self._service, self._path, self._position = service, path, 0
        self._file = service.call(lambda client: client.read(path))
        self.size = len(self._file)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if (length := min(len(buffer), self.size - self._position)) <= 0:
            return 0
        with self._service.explaining(self._path):
            buffer[:length] = self._file.read_range(self._position, length)
        self._position += length
        return length


def _details(status: Any) -> dict[str, Any]:
    return {
        "name": status.path,
        "size": status.length,
        "type": "directory" if status.isdir else "file",
        "modificationTime": status.modification_time,
    }


def _close(file: Any, path: str, size: int, client: Any) -> None:
    """If a DataNode reports its block a moment late, hdfs-native sleeps for half a second.

    A reader counts only reported blocks. Once it sees them all, ending the lease closes the file.
    """
    closing, pause = in_background(file.close), 0.01
    while not wait([closing], pause).done:
        if len(client.read(path)) == size and client.recover_lease(path):
            return
        pause = min(2 * pause, 0.5)
    closing.result()
