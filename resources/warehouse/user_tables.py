"""Tables that users declare. Each bears a stamp, which says that it is ours and what its shape is.

The stamp is made in the same statement as the table and goes with it, so no list can fall behind.
"""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import date
from hashlib import sha256

import sqlalchemy as sa

from resources.warehouse.catalog import Entry
from resources.warehouse.column_types import sql_type
from resources.warehouse.ids import ROW_ID, row_id_column
from resources.warehouse.schema import SHARED_OR_RENAMED, Schema
from spark_jobs.columns import Table
from spark_jobs.errors import InputError

_LEGAL_NAME = re.compile(r"[\x01-\uffff]{1,64}(?<!\s)")
_NAME_RULE = "A name has 1 to 64 characters, no emoji, and no space at its end. Rename it."


def declared(table: Table, schema: Schema) -> sa.Table:
    _check_name(table, schema)
    _check_columns(table)
    name = schema.prefix + table.name
    shape = [table.name, table.key, *((each.name, str(each.type)) for each in table.columns)]
    stamp = _stamp(name, schema) + _digest(shape)
    return sa.Table(
        name,
        sa.MetaData(),
        *(sa.Column(column.name, sql_type(column), quote=True) for column in table.columns),
        row_id_column(),
        sa.PrimaryKeyConstraint(ROW_ID, name=stamp),
        # Unlike a plain index, this is part of CREATE TABLE, so a kill cannot part them.
        sa.UniqueConstraint("day", ROW_ID, name="by_day"),
        comment=stamp,
        quote=True,
        **schema.options,
    )


def is_ours(entry: Entry, schema: Schema) -> bool:
    return not entry.is_view and _stamp(entry.name, schema) in entry.note


def follow(connection: sa.Connection, schema: Schema, table: sa.Table, found: Entry | None) -> None:
    """Make the table as declared. One of another shape is dropped, with its days."""
    if found and not is_ours(found, schema):
        raise InputError(
            f"The warehouse already has {found.name}, which ebbline did not create and will not "
            "touch. Rename your table, set warehouse.prefix, or use another database."
        )
    if found and str(table.comment) in found.note:
        return
    days, copy = schema["ebbline_days"], table.name.removeprefix(schema.prefix)
    connection.execute(days.delete().where(sa.func.lower(days.c.content) == sa.func.lower(copy)))
    if found:
        sa.Table(found.name, sa.MetaData(), quote=True).drop(connection)
    table.create(connection)


def empty_days(
    connection: sa.Connection, schema: Schema, entry: Entry, sound: Mapping[date, str]
) -> set[date]:
    """Empty every day that is not published with its fingerprint in `sound`, and say which."""
    days, copy = schema["ebbline_days"], entry.name.removeprefix(schema.prefix)
    marks = connection.execute(sa.select(days.c.day, days.c.fingerprint).filter_by(content=copy))
    kept = [day for day, mark in marks if sound.get(day) == mark]
    table = sa.table(sa.quoted_name(entry.name, True), sa.column("day", sa.Date))
    emptied = set(connection.scalars(sa.select(table).distinct().where(table.c.day.not_in(kept))))
    connection.execute(days.delete().where(days.c.content == copy, days.c.day.in_(emptied)))
    connection.execute(table.delete().where(table.c.day.in_(emptied)))
    return emptied


def _stamp(name: str, schema: Schema) -> str:
    """Neither a copy under another name nor the table of another prefix passes for ours."""
    return f"ebbline_{_digest([schema.prefix, name.lower()])}_"


def _digest(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:16]


def _check_name(table: Table, schema: Schema) -> None:
    own, name = table.name.lower(), schema.prefix + table.name
    built_in = {*schema.metadata.tables, *schema.views}
    if name.lower() in built_in or own in SHARED_OR_RENAMED or own.startswith("ebbline_"):
        raise InputError(
            f"The warehouse keeps the name {table.name} for itself. Rename your table."
        )
    if not _LEGAL_NAME.fullmatch(name):
        raise InputError(f"The warehouse cannot have a table named `{name}`. {_NAME_RULE}")


def _check_columns(table: Table) -> None:
    uses = Counter(column.name.lower() for column in table.columns)
    for column in table.columns:
        if column.name.lower() == ROW_ID:
            reason = f"The warehouse adds its own {ROW_ID}. Rename it."
        elif uses[column.name.lower()] > 1:
            reason = "Another differs from it only by letter case. Rename one."
        elif not _LEGAL_NAME.fullmatch(column.name):
            reason = _NAME_RULE
        else:
            continue
        raise InputError(f"{table.name} cannot publish its column `{column.name}`. {reason}")
