"""Turn ids and dimensions into small integers, on which the kernels do their arithmetic."""

import zlib
from collections.abc import Iterable
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]

USER = ["id_hash", "app", "user_id"]

# Up to here, the bits that a row's position leaves of 64 seldom confuse two ids.
_MOST_IDS_FOR_SHORT_HASH = 2**20


class Numbering(NamedTuple):
    of_row: Ints
    """Each row's number, from 0 with none skipped."""
    examples: Ints
    """For each number, one row that has it."""


def id_hash(ids: pl.Series) -> Ints:
    """CRC-32 of each id's UTF-8 bytes. It is stored in the lake, so it must never change."""
    return np.fromiter(map(zlib.crc32, ids.cast(pl.Binary).to_list()), np.int64, len(ids))


def codes(categories: pl.Series) -> Ints:
    """Equal values have equal codes, also across the frames that a process holds."""
    return categories.to_physical().to_numpy()


def codes_of(rows: pl.DataFrame, names: Iterable[str]) -> dict[str, Ints]:
    """In one call, which for a small frame takes no longer than one column would."""
    return {each.name: each.to_numpy() for each in rows.select(pl.col(list(names)).to_physical())}


def number(*columns: Ints) -> Numbering:
    """Number the distinct rows of non-negative columns, in their sort order."""
    keys = columns[0].astype(np.int64)
    space = int(keys.max(initial=0)) + 1
    for column in columns[1:]:
        lowest = int(column.min()) if len(column) else 0
        radix = int(column.max(initial=0)) - lowest + 1
        if (space + 1) * radix >= 2**63:
            keys = _number_keys(keys).of_row.astype(np.int64, copy=False)
            space = len(keys)
        keys *= radix
        keys += column - lowest if lowest else column
        space *= radix
    return _number_keys(keys)


def number_ids(ids: pl.Series, within: Ints | None = None) -> Numbering:
    """Number distinct ids, or distinct pairs of an id and a code such as the app's."""
    # Sorting hashes is faster than a table of strings. Comparing the text afterwards keeps it
    # exact: should two ids ever collide, the next seed parts them.
    for seed in count():
        keys = ids.hash(seed).to_numpy()
        if len(ids) <= _MOST_IDS_FOR_SHORT_HASH:
            keys = keys >> np.uint64(len(ids).bit_length() + 1)  # See `_in_order`.
        if within is not None:
            keys = keys + within.astype(np.uint64)
        numbering = _number_keys(keys)
        example = numbering.examples.take(numbering.of_row)
        others = np.flatnonzero(example != np.arange(len(ids)))
        if ids.gather(others).eq_missing(ids.gather(example.take(others))).all():
            break
    return numbering


def number_users(rows: pl.DataFrame) -> Numbering:
    return number_ids(rows["user_id"], codes(rows["app"]))


def same_users(ours: pl.DataFrame, theirs: pl.DataFrame) -> tuple[Ints, Ints]:
    """The positions in each of the users whom both have. Each has a user once, and `id_hash`."""
    our_hashes, their_hashes = ours.select("id_hash"), theirs.select("id_hash")
    pairs = our_hashes.with_row_index("ours").join(their_hashes.with_row_index("theirs"), "id_hash")
    left, right = pairs["ours"].to_numpy(), pairs["theirs"].to_numpy()
    # The hash only proposes pairs: the id and the app decide.
    is_same = (ours["user_id"].gather(left) == theirs["user_id"].gather(right)).to_numpy()
    is_same = is_same & (codes(ours["app"]).take(left) == codes(theirs["app"]).take(right))
    return left.compress(is_same), right.compress(is_same)


def hash_order(ids: pl.Series, numbering: Numbering, hashes: Ints | None) -> tuple[Ints, Ints]:
    """Each row's hash, and its id's position when ids are sorted by hash."""
    examples = numbering.examples
    distinct = id_hash(ids.gather(examples)) if hashes is None else hashes[examples]
    position = np.empty(len(distinct), np.int64)
    position[_in_order(distinct)[0]] = np.arange(len(distinct))
    return distinct.take(numbering.of_row), position.take(numbering.of_row)


def in_hash_order(rows: pl.DataFrame, id_column: str) -> pl.DataFrame:
    """Add `id_hash` and sort by it, so that a task can read just its range of ids."""
    hashes, _ = hash_order(rows[id_column], number_ids(rows[id_column]), None)
    return rows.with_columns(id_hash=hashes).sort("id_hash")


def _number_keys(keys: Ints) -> Numbering:
    space = int(keys.max(initial=0)) + 1
    if space <= 4 * len(keys):
        example_of_key = np.full(space, -1, np.int32)
        example_of_key[keys] = np.arange(len(keys), dtype=np.int32)
        present = example_of_key >= 0
        return Numbering((np.cumsum(present) - 1).take(keys), example_of_key.compress(present))
    order, ordered = _in_order(keys)
    starts = np.ones(len(keys), bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    of_row = np.empty(len(keys), np.int64)
    of_row[order] = np.cumsum(starts) - 1
    return Numbering(of_row, order.compress(starts))


def _in_order(keys: Ints) -> tuple[Ints, Ints]:
    """The rows in the order of their keys, and those keys."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 64:
        order = np.argsort(keys)
        return order, keys.take(order)
    # With each row's position in the spare bits, a plain sort does it in a third of the time.
    packed = keys.astype(np.uint64) << np.uint64(bits) | np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    return (packed & np.uint64(2**bits - 1)).view(np.int64), packed >> np.uint64(bits)
