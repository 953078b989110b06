"""The warehouse resource: whose it is, which days it holds, and the way to publish more."""

import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date

import sqlalchemy as sa

from resources.settings.model import Settings
from resources.warehouse import exact_text, sqlite, user_tables
from resources.warehouse.catalog import catalog
from resources.warehouse.connection import Database, alone
from resources.warehouse.migrate import migrate, require_free
from resources.warehouse.owner import OtherOwner, Owner, read_owner, refusal
from resources.warehouse.publisher import Publisher, RowsDiffer
from resources.warehouse.schema import FIXED_COPIES, FLAT_TABLES, SHARED_OR_RENAMED, Schema
from resources.warehouse.survey import Days, Survey
from spark_jobs.columns import Table

__all__ = ["OtherOwner", "Publisher", "RowsDiffer", "Warehouse"]

_SECONDS_FOR_A_LOOK = 20
"""The sensor looks, and its tick is ended after a minute."""


class Warehouse:
    def __init__(self, settings: Settings, project_id: str | None = None) -> None:
        """A lake with no id yet owns no warehouse, and can only look."""
        self._database, self._prefix = Database(settings), settings.warehouse.prefix
        self._project_id, self._place = project_id, f"{socket.gethostname()}:{settings.file}"
        self.name = self._database.name
        wanted = ["sales", "best_sellers"] if settings.orders else []
        wanted += ["cohorts"] if settings.cohorts else []
        self._wanted = {self._prefix + name for name in wanted}

    @staticmethod
    def has_schema_for(copy: str) -> bool:
        """Whether it goes through `publishing`. Any other goes through `publishing_table`."""
        return copy in FIXED_COPIES

    def published(self) -> Days:
        """Each copy's days that are really there, with their fingerprints. Changes nothing."""
        if self._lacks_file():
            return {}
        with self._database.connect(_SECONDS_FOR_A_LOOK) as connection:
            survey = Survey(connection, Schema(self._prefix))
            if survey.owner:
                self._require_ours(survey.owner)
            return survey.published

    def claim(self, recognises: Callable[[Days], bool]) -> None:
        """Migrate and mend a warehouse that exists. `recognises` judges days with no owner."""
        if not self._lacks_file():
            with self._connected() as (connection, schema):
                if (survey := Survey(connection, schema)).exists:
                    self._make_ours(connection, schema, survey, recognises)

    def take_over(self) -> None:
        """Empty the warehouse and own it. If this is cut short, the next claim finishes it."""
        with self._connected() as (connection, schema), alone(connection, self._prefix):
            owner = self._as_owner()._replace(is_taking_over=True)
            self._migrate(connection, schema, Survey(connection, schema), owner)

    def empty_own_tables(
        self, sound: Mapping[str, Mapping[date, str]], recognises: Callable[[Days], bool]
    ) -> dict[str, set[date]]:
        """In the user's tables, leave no trace of a day that is not published as in `sound`."""
        if self._lacks_file():
            return {}
        self.claim(recognises)
        emptied: dict[str, set[date]] = {}
        with self._connected() as (connection, schema), alone(connection, self._prefix):
            for entry in catalog(connection, schema).values():
                if user_tables.is_ours(entry, schema):
                    copy = entry.name.removeprefix(self._prefix)
                    days = user_tables.empty_days(connection, schema, entry, sound.get(copy, {}))
                    if days:
                        emptied[copy] = days
        if self._database.file:
            sqlite.compact(self._database.file)
        return emptied

    @contextmanager
    def publishing(self, copy: str) -> Iterator[Publisher]:
        flat = FLAT_TABLES.get(SHARED_OR_RENAMED.get(copy, copy))
        with self._connected() as (connection, schema):
            survey = self._make_ours(connection, schema, Survey(connection, schema))
            table = schema.table_of(copy)
            require_free(survey.taken & {table.name})
            yield self._publisher(connection, schema, copy, table, flat.key if flat else ())

    @contextmanager
    def publishing_table(self, table: Table) -> Iterator[Publisher]:
        """For a user's own table. If its columns or key have changed, it starts with no days."""
        with self._connected() as (connection, schema):
            declared = user_tables.declared(table, schema)
            self._make_ours(connection, schema, Survey(connection, schema))
            with alone(connection, self._prefix):
                self._require_ours(read_owner(connection, schema))
                found = catalog(connection, schema).get((self._prefix + table.name).lower())
                user_tables.follow(connection, schema, declared, found)
            yield self._publisher(connection, schema, table.name, declared, table.key)

    @contextmanager
    def _connected(self) -> Iterator[tuple[sa.Connection, Schema]]:
        with self._database.connect() as connection:
            is_sqlite = self._database.file is not None
            collation = None if is_sqlite else exact_text.collation(connection, self._prefix)
            yield connection, Schema(self._prefix, collation)

    def _make_ours(
        self,
        connection: sa.Connection,
        schema: Schema,
        survey: Survey,
        recognises: Callable[[Days], bool] = lambda _: False,
    ) -> Survey:
        """Returns the survey that it went by."""
        if survey.is_sound:
            self._require_ours(survey.owner)
            connection.commit()
            return survey
        with alone(connection, self._prefix):
            survey = Survey(connection, schema)  # Another run may have come first.
            if survey.owner or (survey.holds_days and not recognises(survey.marks)):
                self._require_ours(survey.owner)
            self._migrate(connection, schema, survey, survey.owner or self._as_owner())
        return survey

    def _migrate(
        self, connection: sa.Connection, schema: Schema, survey: Survey, owner: Owner
    ) -> None:
        if not survey.exists:
            # Now, while a prefix would leave no tables behind.
            require_free(survey.taken - (survey.left_out - self._wanted))
        migrate(connection, schema, survey, owner)

    def _publisher(
        self,
        connection: sa.Connection,
        schema: Schema,
        copy: str,
        table: sa.Table,
        key: Sequence[str],
    ) -> Publisher:
        def hold_ownership() -> None:
            self._require_ours(read_owner(connection, schema, hold=True))

        return Publisher(connection, schema, copy, table, key, hold_ownership)

    def _require_ours(self, owner: Owner | None) -> None:
        if owner is None or owner.project_id != self._project_id:
            raise refusal(self.name, owner)

    def _as_owner(self) -> Owner:
        assert self._project_id, "Only a lake with an id can own a warehouse"
        return Owner(self._project_id, self._place)

    def _lacks_file(self) -> bool:
        return self._database.file is not None and not self._database.file.exists()
