"""Which cells a user's rows have in common, as a bit for each grouping.

One user has three rows on a day. With four of the groupings, in the order of their bits:

    row  platform  channel | (all)  platform  channel  both
     1   android   store   |   1       1         1      1
     2   android   ads     |   0       0         1      1
     3   ios       ads     |   0       1         0      1

The bits are each row's `first` mask: 1 where no earlier row of the user is in the same cell. So a
cell's sum of a bit counts the user once: `android` is 1 + 0, `ads` is 1 + 0, `(all)` is 1 + 0 + 0.

If the user comes back as (ios, store), the rows share 1010, 1000 and 1100 with that one. Those
masks & `first` are 1010, 0000 and 0100: retained in the cells `(all)`, `store` and `ios`.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from spark_jobs.kernels.breakdowns import BIT, Dimensions
from spark_jobs.kernels.numbering import USER, Ints, codes_of, number

# Up to here, comparing row with row is quickest. Past it, such as for a placeholder id with
# 50,000 rows, that would take quadratic time.
_MOST_ROWS_TO_PAIR = 48

_Codes = Mapping[str, Ints]


def shared_cells(
    rows: pl.DataFrame, others: pl.DataFrame, start: Ints, count: Ints, dimensions: Dimensions
) -> Ints:
    """For each row, the groupings in which one of `others[start : start + count]` is in its cell.

    `start` is the first row of a user in `others`, and the slice stays within that user.
    """
    ours, theirs = codes_of(rows, dimensions.names), codes_of(others, dimensions.names)
    mask, bits = dimensions.mask_type, dimensions.bits
    parted_by = {name: mask(sum(bits[each] for each in bits if name in each)) for name in ours}
    shared = np.zeros(len(rows), mask)

    open_rows = np.flatnonzero((count > 0) & (count <= _MOST_ROWS_TO_PAIR))
    offset = 0
    while len(open_rows):
        partners = start.take(open_rows) + offset
        parted = np.zeros(len(open_rows), mask)
        for name, groupings in parted_by.items():
            parted |= (ours[name].take(open_rows) != theirs[name].take(partners)) * groupings
        shared[open_rows] |= sum(bits.values()) & ~parted
        offset += 1
        open_rows = open_rows.compress(count.take(open_rows) > offset)

    crowded = np.flatnonzero(count > _MOST_ROWS_TO_PAIR)
    if len(crowded):
        ours = {name: each[crowded] for name, each in ours.items()}
        shared[crowded] = _by_numbering(ours, theirs, start[crowded], count[crowded], dimensions)
    return shared


def _by_numbering(
    ours: _Codes, theirs: _Codes, start: Ints, count: Ints, dimensions: Dimensions
) -> Ints:
    """Grouping by grouping: number each user's cells, and find the earliest of `theirs` in each."""
    spans = pl.DataFrame({"user": start, "end": start + count}).group_by("user").max()
    candidates = spans.select("user", row=pl.int_ranges("user", "end")).explode("row")
    row, user = candidates["row"].to_numpy(), np.concatenate([start, candidates["user"]])
    both = {name: np.concatenate([ours[name], theirs[name][row]]) for name in ours}
    shared = np.zeros(len(start), dimensions.mask_type)
    for grouping, bit in dimensions.bits.items():
        cells = number(user, *(both[name] for name in grouping))
        earliest = np.full(len(cells.examples), np.iinfo(np.int64).max)
        np.minimum.at(earliest, cells.of_row[len(start) :], row)
        shared[earliest[cells.of_row[: len(start)]] < start + count] |= bit
    return shared


def users_of(activity: pl.DataFrame) -> pl.DataFrame:
    """Each user once."""
    return activity.select(USER).filter(is_users_first_row(activity))


def is_users_first_row(activity: pl.DataFrame) -> np.ndarray[tuple[int, ...], np.dtype[np.bool_]]:
    return np.asarray(activity["first"].to_numpy() & BIT[()] != 0)
