"""The rows of a workbook's sheets, as calamine reads them."""

import inspect
import pickle
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZipFile

from spark_jobs.errors import InputError
from spark_jobs.ingest.formats import archives, sheet_process
from spark_jobs.ingest.formats.faults import damaged

Cells = tuple[Any, ...]
Batch = list[tuple[int, Cells]]
"""Rows, each with its number."""

_MOST_XML = 2**30
_OUT_OF_ROOM = re.compile("memory allocation|limit exceeded|MemoryError")
_UNCALCULATED = re.compile(
    rb'<c (r="\w+")(?![^<>]*t="str")[^<>]*><f\b[^<>]*(?:/>|>[^<>]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


class Sheets:
    def __init__(self, written: IO[bytes]) -> None:
        self._written = written
        self._places: dict[str, list[int]] = {}
        size, place = written.seek(0, 2), written.seek(0)
        while place < size:
            name, batch = pickle.load(written)
            self._places.setdefault(name, []).extend([place] if batch else [])
            place = written.tell()
        self.names = list(self._places)
        self.with_rows = [name for name in self.names if self._places[name]]

    def batches(self, name: str) -> Iterator[Batch]:
        for place in self._places[name]:
            self._written.seek(place)
            yield pickle.loads(pickle.load(self._written)[1])


@contextmanager
def open_sheets(stream: IO[bytes], chosen: str | None, most_rows: int) -> Iterator[Sheets]:
    """With the rows of the chosen sheet, or else of all that are not hidden. 0 is all rows."""
    with ExitStack() as stack:
        book, written = (stack.enter_context(TemporaryFile()) for _ in range(2))
        is_zip = archives.ZIP.match(stream.read(4))
        stream.seek(0)
        copy = _unzip if is_zip else shutil.copyfileobj
        copy(stream, book)
        book.seek(0)
        # Not by its path: on a cluster, this code is inside an archive.
        program = inspect.getsource(sheet_process)
        command = [sys.executable, "-P", "-c", program, chosen or "", str(most_rows)]
        done = subprocess.run(command, stdin=book, stdout=written, stderr=subprocess.PIPE)
        complaint = done.stderr.decode(errors="replace").strip()
        if done.returncode == sheet_process.LOCKED:
            raise InputError("this workbook has a password. Save it without one.")
        if done.returncode == sheet_process.TOO_LARGE or _OUT_OF_ROOM.search(complaint):
            raise _too_large()
        if done.returncode:
            raise damaged("workbook", complaint.rpartition("\n")[2])
        yield Sheets(written)


def _unzip(stream: IO[bytes], book: IO[bytes]) -> None:
    """calamine checks neither sizes nor checksums."""
    archive = archives.read_directory(stream)
    if sum(each.file_size for each in archive.infolist()) > _MOST_XML:
        raise _too_large()
    with archives.damage_in_zip(), ZipFile(book, "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            is_sheet = re.fullmatch(r"xl/worksheets/.*\.xml", name)
            with archive.open(name) as part, copy.open(name, "w") as into:
                into.writelines(_with_formulas_marked(part) if is_sheet else _blocks(part))


def _blocks(part: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(part.read, 2**22), b"")


def _with_formulas_marked(sheet: IO[bytes]) -> Iterator[bytes]:
    """A formula with no result, as programs write it, must not pass for an empty quantity."""
    rest = b""
    for block in _blocks(sheet):
        rows, end, after = block.rpartition(b"row>")
        xml, rest = rest + rows + end, after
        if b"<f" in xml:
            xml = _UNCALCULATED.sub(rb'<c \1 t="str"><v>#UNCALCULATED</v></c>', xml)
        yield xml
    yield rest


def _too_large() -> InputError:
    return InputError(
        f"this workbook is over the limit of {sheet_process.MOST_CELLS:,} cells, "
        f"{_MOST_XML >> 30} GiB unpacked or {sheet_process.MOST_BYTES >> 30} GiB of memory. Delete "
        "any cell that lies far from the others, set `sheet`, or save the sheet as CSV."
    )
