"""Replace or remove one day of one copy, in a single transaction."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import cached_property

import polars as pl
import sqlalchemy as sa

from resources.warehouse import exact_text
from resources.warehouse.bulk import insert
from resources.warehouse.connection import alone
from resources.warehouse.ids import ROW_ID, numbered
from resources.warehouse.schema import DIMENSIONS, Schema, has_rows, is_of
from resources.warehouse.star import Star
from spark_jobs.errors import InputError


class RowsDiffer(InputError):
    """The warehouse did not take a day as it was sent. The day was rolled back."""


class Publisher:
    def __init__(
        self,
        connection: sa.Connection,
        schema: Schema,
        copy: str,
        table: sa.Table,
        key: Sequence[str],
        hold_ownership: Callable[[], None],
    ) -> None:
        self._connection, self._schema, self._copy = connection, schema, copy
        self._table, self._key, self._hold_ownership = table, key, hold_ownership
        self._exact_columns: set[str] = set()

    def replace(
        self, day: date, fingerprint: str, frames: Iterable[pl.DataFrame], *, undated: bool = False
    ) -> int:
        """Readers see the old day until the new one is whole. `undated` rows go along with it."""
        if self._schema.collation == exact_text.PADDING:
            self._keep_spaces_apart(frames := list(frames))
        sent = 0
        self._delete(day, undated)
        for rows in self._shaped(rows for rows in frames if len(rows)):
            insert(self._connection, self._table, rows)
            sent += len(rows)
        count = sa.select(sa.func.count()).select_from(self._table).where(self._is_of(day, undated))
        if (stored := self._connection.scalar(count)) != sent:
            self._connection.rollback()
            self.__dict__.pop("_star", None)  # It remembers ids that were just rolled back.
            raise RowsDiffer(
                f"{self._table.name} has {stored} rows for {day} where the lake has {sent}, so "
                "the day was not published. Is a trigger or another program writing to it?"
            )
        mark = {"content": self._copy, "day": day, "fingerprint": fingerprint}
        found = sent > 0
        if undated:
            found = bool(self._connection.scalar(sa.select(has_rows(self._copy, self._table, day))))
        self._connection.execute(self._schema["ebbline_days"].insert(), mark | {"has_rows": found})
        self._connection.commit()
        return sent

    def remove(self, day: date) -> None:
        self._delete(day, undated=False)
        self._connection.commit()

    @cached_property
    def _star(self) -> Star:
        return Star(self._connection, self._schema)

    def _keep_spaces_apart(self, frames: Sequence[pl.DataFrame]) -> None:
        """Before the day's transaction, which a change of a column would commit."""
        if not (names := exact_text.ending_in_a_space(frames) - self._exact_columns):
            return
        dimensions = [self._schema[f"dim_{name}"] for name in DIMENSIONS]
        with alone(self._connection, self._schema.prefix):
            self._hold_ownership()
            for table in dimensions if self._copy == "churn" else [self._table]:
                exact_text.keep_as_bytes(self._connection, table, names)
        self._exact_columns |= names

    def _shaped(self, frames: Iterable[pl.DataFrame]) -> Iterable[pl.DataFrame]:
        if self._copy == "churn":
            return (self._star.facts(rows) for rows in frames)
        if ROW_ID in self._table.c and (frames := list(frames)):
            rows = pl.concat(frames, how="vertical_relaxed")
            declared = [rows[name] for name in self._table.c.keys()[:-1]]
            return [numbered(pl.DataFrame(declared), self._copy, self._key)]
        return frames

    def _delete(self, day: date, undated: bool) -> None:
        # SQLite waits for another writer only if the transaction starts with a write.
        days = self._schema["ebbline_days"]
        self._connection.execute(days.delete().filter_by(content=self._copy, day=day))
        self._hold_ownership()
        self._connection.execute(self._table.delete().where(self._is_of(day, undated)))

    def _is_of(self, day: date, undated: bool) -> sa.ColumnElement[bool]:
        days = (day, None) if undated else (day,)
        return sa.or_(*(is_of(self._copy, self._table, each) for each in days))
