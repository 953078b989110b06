"""Every table gets a primary key, and marks say whether a day has rows.

Each step looks at what is there, so it can be repeated, or run on a table that is already new.
The owner's table is made beforehand, as any missing table is. Revision 3 makes the views again.
"""

from typing import Any

import sqlalchemy as sa
from alembic import context, op

from resources.warehouse.ids import FIRST_POSITION, IDS_PER_DAY, ROW_ID, row_id_column, sql_date_id
from resources.warehouse.schema import Schema, has_rows

revision = "2"
down_revision = "1"

_ORDER_IN_A_DAY = {
    "counters": "name",
    "retention": "cohort_day cohort app platform channel days_since",
    "top_products": "category rank product_id",
    "top_order_lines": "order_id rank product_id product_name category quantity unit_price amount "
    "matched",
}
_COPIES = (
    *("churn", "event_counters", "order_counters"),
    *("engagement", "retention", "top_products", "top_order_lines"),
)


def upgrade() -> None:
    connection, schema = op.get_bind(), context.config.attributes["schema"]
    # First, as it is quick and finds out whether the user has the two new grants.
    _note_days_with_rows(connection, schema)
    _add_key(connection, schema, "engagement", ["day", "app"])
    for name in _ORDER_IN_A_DAY:
        _add_key(connection, schema, name, [ROW_ID])


def _note_days_with_rows(connection: sa.Connection, schema: Schema) -> None:
    days = schema["ebbline_days"]
    if "has_rows" not in sa.Table(days.name, sa.MetaData(), autoload_with=connection).c:
        op.add_column(days.name, sa.Column("has_rows", sa.Boolean))
    for copy in _COPIES:
        unknown = days.update().where(days.c.content == copy, days.c.has_rows.is_(None))
        found = has_rows(copy, schema.table_of(copy), days.c.day)
        connection.execute(unknown.values(has_rows=found))


def _add_key(connection: sa.Connection, schema: Schema, name: str, key: list[str]) -> None:
    """By a copy: SQLite cannot add a key, and sql_require_primary_key forbids several steps."""
    keyed, former = f"{schema.prefix}ebbline_copy", f"{schema.prefix}ebbline_former"
    for left_over in (keyed, former):
        op.drop_table(left_over, if_exists=True)
    old = sa.Table(schema.prefix + name, sa.MetaData(), autoload_with=connection)
    if old.primary_key.columns.keys() == key:
        return
    # MySQL may have added an invisible key of its own.
    kept = [column for column in old.c if column.autoincrement is not True]
    new = op.create_table(
        keyed,
        *(sa.Column(c.name, c.type, nullable=c.name not in key, comment=c.comment) for c in kept),
        *([row_id_column()] if ROW_ID in key else []),
        sa.PrimaryKeyConstraint(*key),
        **schema.options,
    )
    rows = sa.select(*kept, *([_row_id(old, name)] if ROW_ID in key else []))
    # A day at a time, so that no statement takes long however large the table is.
    for day in connection.scalars(sa.select(old.c.day).distinct().order_by(old.c.day)).all():
        connection.execute(new.insert().from_select(new.c.keys(), rows.where(old.c.day == day)))
    if connection.dialect.name == "sqlite":
        # Otherwise the rename fails if a user's view reads the table.
        op.execute("pragma legacy_alter_table = on")
        op.drop_table(old.name)
        op.rename_table(keyed, old.name)
        for index in old.indexes:
            index.create(connection)
    else:
        for index in old.indexes:
            columns = index.columns.keys()
            op.create_index(index.name, keyed, columns, unique=index.unique, **index.dialect_kwargs)
        op.execute(f"rename table {old.name} to {former}, {keyed} to {old.name}")
        op.drop_table(former)


def _row_id(old: sa.Table, name: str) -> sa.ColumnElement[Any]:
    """Revision 1 could be made only on servers that have window functions."""
    first: sa.ColumnElement[Any] = sa.literal(0)
    if name == "counters":
        is_of_orders = old.c.name.startswith("orders.")
        first = sa.case((is_of_orders, FIRST_POSITION["order_counters"]), else_=0)
    order = [old.c[column] for column in _ORDER_IN_A_DAY[name].split()]
    position = sa.func.row_number().over(
        partition_by=first if name == "counters" else None, order_by=order
    )
    return sa.func.coalesce(sql_date_id(old.c.day), 0) * IDS_PER_DAY + first + position
