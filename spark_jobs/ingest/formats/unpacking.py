"""Open a file, and take off whatever compression its first bytes tell of."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

import pyarrow as pa

from spark_jobs.errors import InputError
from spark_jobs.ingest.formats import archives
from spark_jobs.ingest.formats.faults import damage_in, require_no_bomb

_Limit = Callable[[int], None]

_HEAD = 2**12
_MOST_LAYERS = 4
_CODECS: dict[str, tuple[bytes, Callable[[IO[bytes]], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", bz2.open),
    "xz": (rb"\xfd7zXZ\0", lzma.open),
    "zstd": (
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        lambda stream: pa.CompressedInputStream(stream, "zstd"),
    ),
}
_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, pa.ArrowInvalid, BadZipFile)


class Unpacked(NamedTuple):
    stream: IO[bytes]
    head: bytes
    """Its first bytes, which are still to be read."""


@contextmanager
def unpacked(url: str) -> Iterator[Unpacked]:
    """What is still a zip archive after this is a workbook."""
    with ExitStack() as stack:
        if member := archives.member_at(url):
            outer, entry = member
            limit: _Limit = partial(
                require_no_bomb, stored=entry.compress_size, among=len(outer.infolist())
            )
            found = _expanding("zip", stack.enter_context(_opened(outer, entry)), limit)
        else:
            stored = stack.enter_context(archives.open_file(url))
            found, limit = _from_its_start(stored), partial(_within_what_was_read, stored)
        for _ in range(_MOST_LAYERS):
            if archives.ZIP.match(found.head):
                file = stack.enter_context(seekable(found.stream))
                archive = archives.read_directory(file)
                if archives.is_workbook(archive):
                    found = _from_its_start(file)
                    break
                found = _expanding("zip", stack.enter_context(_only_member(archive)), limit)
            elif kind := _codec(found.head):
                found = _expanding(kind, _CODECS[kind][1](found.stream), limit)
            else:
                break
        else:
            raise InputError(f"this is compressed {_MOST_LAYERS} times or more. Unpack it first.")
        yield found


@contextmanager
def seekable(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """For the formats that are read from their end."""
    if stream.seekable():
        yield stream
        return
    with TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


class _Expanding(io.RawIOBase):
    """Names any damage, and stops a bomb as it goes off."""

    def __init__(self, kind: str, stream: IO[bytes], limit: _Limit) -> None:
        self._kind, self._stream, self._limit, self._size = kind, stream, limit, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with damage_in(self._kind, *_ERRORS):
            data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self._size += len(data)
        self._limit(self._size)
        return len(data)


def _expanding(kind: str, stream: IO[bytes], limit: _Limit) -> Unpacked:
    buffered = io.BufferedReader(_Expanding(kind, stream, limit), 2**18)
    return Unpacked(buffered, buffered.peek(_HEAD)[:_HEAD])


def _within_what_was_read(file: IO[bytes], expanded: int) -> None:
    require_no_bomb(expanded, file.tell())


def _from_its_start(file: IO[bytes]) -> Unpacked:
    file.seek(0)
    head = file.read(_HEAD)
    file.seek(0)
    return Unpacked(file, head)


def _codec(head: bytes) -> str | None:
    return next((kind for kind, (magic, _) in _CODECS.items() if re.match(magic, head)), None)


def _opened(archive: ZipFile, member: ZipInfo) -> IO[bytes]:
    with archives.damage_in_zip():
        try:
            return archive.open(member)
        except NotImplementedError as error:
            raise InputError(
                "its zip archive is damaged, or uses a method such as Deflate64. Unpack it first."
                f"\n{error}"
            ) from None


def _only_member(archive: ZipFile) -> IO[bytes]:
    """An archive that the listing did not open is just one more compression."""
    data = list(archives.data_in(archive).values())
    if data[1:]:
        raise InputError(
            f"this zip archive has {len(data):,} files, which are read only if it is named .zip "
            "and is not itself compressed. Rename it, or unpack it."
        )
    return _opened(archive, data[0]) if data else io.BytesIO()
