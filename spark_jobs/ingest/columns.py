"""A chunk's columns by the names that the settings use for them."""

from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_jobs.errors import InputError
from spark_jobs.ingest.chunks import Chunk, column_key, is_inside
from spark_jobs.ingest.column_map import find_column
from spark_jobs.ingest.spec import ReaderSpec
from spark_jobs.ingest.values import Column


class Columns:
    def __init__(self, chunk: Chunk, spec: ReaderSpec) -> None:
        self._chunk, self._names = chunk, chunk.columns.column_names
        self._spec = spec
        present = set(map(column_key, self._names))
        # A table that has both names means two things by them. JSON may change names midway.
        self._renamed = {
            position: column_key(spec.renamed[key])
            for position, key in enumerate(map(column_key, self._names))
            if key in spec.renamed
            and (chunk.sparse or column_key(spec.renamed[key]) not in present)
        }

    def find(self, name: str) -> Column | None:
        beside, other = self._find(name), self._spec.in_list.get(column_key(name))
        inside = self._find(other) if other else None
        if beside and inside:
            field = str(other).rpartition(".")[2]
            raise InputError(
                f"{beside.name!r} and {inside.name!r} could each be {field}. "
                f"Set orders.columns.{field} to one of them."
            )
        return beside or inside or self._lacked_key(name)

    def _lacked_key(self, name: str) -> Column | None:
        """Not for a currency, which is only looked for in case it is there."""
        named = (*self._spec.column_names.values(), *self._spec.sql_columns)
        is_looked_for = name in self._spec.currency_columns and name not in named
        if is_looked_for or not is_inside(name, self._chunk.keyed):
            return None
        return self.absent()._replace(name=name)

    def _find(self, name: str) -> Column | None:
        own = find_column(name, self._names)
        positions = [] if own is None or own in self._renamed else [own]
        positions += [n for n, key in self._renamed.items() if key == column_key(name)]
        if not positions:
            return None
        names = [self._names[n] for n in positions]
        arrays = [self._chunk.columns.column(n) for n in positions]
        values = pc.coalesce(*arrays) if self._chunk.sparse and arrays[1:] else arrays[0]
        if (fractions := self._chunk.fractions) is None:
            return Column(values, names[0])
        return Column(values, names[0], lambda: reduce(np.logical_or, map(fractions, names)))

    def absent(self) -> Column:
        return Column(pa.chunked_array([pa.nulls(self._chunk.size)]))
