"""Zip archives. Each member is a file of its own, with a URL that leads to it."""

import posixpath
import re
import zlib
from contextlib import AbstractContextManager, suppress
from functools import lru_cache
from lzma import LZMAError
from typing import IO, NamedTuple
from zipfile import BadZipFile, ZipFile, ZipInfo

from spark_jobs.errors import InputError
from spark_jobs.ingest.formats.faults import damage_in, require_no_bomb
from spark_jobs.ingest.formats.file_names import is_data
from spark_jobs.storage.locations import file_system

ZIP = re.compile(rb"PK(\x03\x04|\x05\x06)")

_APART = "\0"  # No path has one.
_IS_ENCRYPTED, _IS_UTF8 = 0x1, 0x800
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}
_TABLE_LOG = re.compile(r"(^|/)(_delta_log/|\.hoodie/|metadata/[^/]*\.metadata\.json$)")


class Member(NamedTuple):
    name: str
    url: str
    size: int


def open_file(url: str) -> IO[bytes]:
    # Not fsspec.open, which would take the brackets in a file's name for a pattern.
    fs, path = file_system(url) if "://" in url else (None, url)
    return fs.open(path, "rb") if fs else open(path, "rb")


def damage_in_zip() -> AbstractContextManager[None]:
    # A damaged header may name any method, version or encoding.
    errors = (BadZipFile, EOFError, zlib.error, LZMAError, NotImplementedError, ValueError)
    return damage_in("zip", *errors)


def read_directory(stream: IO[bytes]) -> ZipFile:
    with damage_in_zip():
        archive = ZipFile(stream)
        size = stream.seek(0, 2)
        if not all(0 <= f.header_offset <= size - f.compress_size for f in archive.infolist()):
            raise BadZipFile("A member lies outside the file.")
    require_no_bomb(sum(each.file_size for each in archive.infolist()), size)
    if any(each.flag_bits & _IS_ENCRYPTED for each in archive.infolist()):
        raise InputError("this zip archive has a password. Unpack it first.")
    return archive


def is_workbook(archive: ZipFile) -> bool:
    return not _WORKBOOK_PARTS.isdisjoint(archive.namelist())


def data_in(archive: ZipFile) -> dict[str, ZipInfo]:
    """By name, oldest first."""
    by_age = sorted(archive.infolist(), key=lambda each: each.date_time)
    files = [(_name(each), each) for each in by_age if not each.filename.endswith(("/", "\\"))]
    if any(_TABLE_LOG.search(name) for name, _ in files):
        raise InputError("this zip archive holds a Delta, Hudi or Iceberg table. Unpack it first.")
    data = [(name, each) for name, each in files if is_data(name)]
    if len(dict(data)) < len(data):
        raise InputError("this zip archive has two files of one name. Unpack the one that counts.")
    return dict(data)


@lru_cache(2**14)
def members(url: str, stamp: str) -> list[Member] | None:
    """None for any other file. `stamp` changes with the file, so each version is opened once."""
    with open_file(url) as file:
        if "://" not in url and not ZIP.match(file.read(4)):
            return None
        archive = read_directory(file)
    if is_workbook(archive):
        return None
    return [
        Member(name, _APART.join([url, stamp, each.filename]), each.file_size)
        for name, each in data_in(archive).items()
    ]


def member_at(url: str) -> tuple[ZipFile, ZipInfo] | None:
    if _APART not in url:
        return None
    location, stamp, name = url.split(_APART)
    archive = _kept_open(location, stamp)
    try:
        return archive, archive.getinfo(name)
    except KeyError:
        raise FileNotFoundError("its archive has changed meanwhile") from None


@lru_cache(1)
def _kept_open(url: str, stamp: str) -> ZipFile:
    """Or each of a thousand members would have the whole directory read again."""
    return read_directory(open_file(url))


def _name(member: ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _IS_UTF8:
        with suppress(UnicodeError):  # macOS and Linux write it without saying so.
            name = name.encode("cp437").decode()
    return posixpath.normpath("/" + name.replace("\\", "/")).lstrip("/")
