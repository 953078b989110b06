"""Files of the lake that hold the rows of several small contents, each as a piece."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import polars as pl
from msgspec import structs

from resources.lake.files import LakeFiles
from resources.lake.ledger import Ledger
from spark_jobs.ports import PIECE, Part, Piece, row_count


def pieces_of(parts: Iterable[Part], files: LakeFiles) -> dict[int, list[Part]]:
    """Of whole files, by number."""
    found = defaultdict(list)
    for part in parts:
        for number, rows in files.read([part], [PIECE])[PIECE].value_counts().rows():
            found[number].append(Part(part.path, part.size, rows, piece=Piece(number, part.rows)))
    return found


def read_apart(of_one_file: Sequence[Part], files: LakeFiles) -> list[pl.DataFrame]:
    """Each part's rows. The file is read once."""
    rows = files.read([structs.replace(of_one_file[0], piece=None)])
    if PIECE not in rows:
        return [rows]
    pieces = rows.partition_by(PIECE, as_dict=True, include_key=False)
    return [pieces[(part.piece.number,)] for part in of_one_file if part.piece]


def repacked(ledger: Ledger, files: LakeFiles) -> Ledger:
    """What the ledger no longer names must leave the disk, so the rest moves to new files."""
    by_file = defaultdict[tuple[str, int], dict[int, Part]](dict)
    for content in ledger.contents.values():
        for part in content.files():
            if part.piece:
                by_file[part.path, part.piece.rows_in_file][part.piece.number] = part

    moved = {}
    for (path, rows_in_file), pieces in by_file.items():
        if row_count(pieces.values()) < rows_in_file:
            rows = files.read([Part(path, 0, rows_in_file)]).filter(pl.col(PIECE).is_in(pieces))
            new = files.put_new(path.rpartition("/")[0], rows)
            for number, part in pieces.items():
                piece = Piece(number, new.rows)
                moved[part] = [structs.replace(part, path=new.path, size=new.size, piece=piece)]
    if not moved:
        return ledger
    return ledger.changed({key: each.replacing(moved) for key, each in ledger.contents.items()})
