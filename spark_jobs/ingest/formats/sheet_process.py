"""A program that takes a workbook as its input and writes out its sheets' rows.

calamine holds a whole sheet as a rectangle, with a copy of each repeated text, and ends its process
if memory runs out. A tiny file can bring that about, so it gets a process of its own, with a limit.
"""

import copyreg
import pickle
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

MOST_BYTES = 2 * 2**30
MOST_CELLS = 20_000_000
TOO_LARGE, LOCKED = 3, 4

_CELLS_PER_BATCH = 2**19
_FEWEST_ROWS_PER_BATCH = 200


def batches(chosen: str, most_rows: int) -> Iterator[tuple[str, bytes]]:
    """Each sheet's name: first alone, then with each batch of its rows that are not empty."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book, cells = CalamineWorkbook.from_filelike(sys.stdin.buffer), 0
    for about in book.sheets_metadata:
        yield about.name, b""
        is_shown = about.visible == SheetVisibleEnum.Visible
        is_read = is_named(about.name, chosen) if chosen else is_shown
        if not is_read or about.typ != SheetTypeEnum.WorkSheet:
            continue
        sheet = book.get_sheet_by_name(about.name)
        if not sheet.height:
            continue
        if (cells := cells + sheet.height * sheet.width) > MOST_CELLS:
            raise MemoryError
        rows: Iterator[Any] = sheet.iter_rows(preserve_errors=True)
        # As tuples, which the garbage collector soon leaves alone.
        numbered = ((n, tuple(row)) for n, row in enumerate(rows, 1) if row.count("") < len(row))
        filled = islice(numbered, most_rows or None)
        size = max(_CELLS_PER_BATCH // sheet.width, _FEWEST_ROWS_PER_BATCH)
        while batch := list(islice(filled, size)):
            yield about.name, pickle.dumps(batch)


def is_named(sheet: str, name: str) -> bool:
    """No two sheets' names differ only in case."""
    return sheet.strip().casefold() == name.strip().casefold()


def _as_text(error: Any) -> Any:
    """`#N/A` for a quantity rejects its row. Left empty, it would be one unit."""
    return str, (error.value,)


def main(chosen: str, most_rows: int) -> int:
    from python_calamine import CellError, PasswordError

    copyreg.pickle(CellError, _as_text)
    with suppress(ValueError):  # There is a lower limit already, or the system has none.
        resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        for batch in batches(chosen, most_rows):
            pickle.dump(batch, sys.stdout.buffer)
    except MemoryError:
        return TOO_LARGE
    except PasswordError:
        return LOCKED
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2])))
