"""Text that MySQL compares exactly. Its default collations take Store and Störe for one value.

MySQL before 8.0.17 has no collation that tells `a` from `a `. Only bytes compare exactly there,
but dashboards show them badly, so a column stays text until one of its values ends in a space.
"""

import logging
from collections.abc import Sequence

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

PADDING = "utf8mb4_bin"
_BEST_FIRST = ("utf8mb4_nopad_bin", "utf8mb4_0900_bin", PADDING)
_BYTES_PER_CHARACTER = 4
_COLLATION = sa.text("""select table_collation from information_schema.tables
    where table_schema = database() and table_name = :table""")
_PADDED_COLUMNS = sa.text(f"""select column_name from information_schema.columns
    where table_schema = database() and table_name = :table and collation_name = '{PADDING}'""")

log = logging.getLogger("ebbline")


def collation(connection: sa.Connection, prefix: str) -> str:
    """A warehouse keeps its own when the server is upgraded: tables with two cannot be joined."""
    its_own = connection.scalar(_COLLATION, {"table": f"{prefix}ebbline_days"})
    if its_own in _BEST_FIRST:
        return str(its_own)
    known = set(connection.exec_driver_sql("show collation where charset = 'utf8mb4'").scalars())
    return next(name for name in _BEST_FIRST if name in known)


def ending_in_a_space(frames: Sequence[pl.DataFrame]) -> set[str]:
    """The columns that have such a value."""
    texts = (each for rows in frames for each in rows if each.dtype in (pl.String, pl.Categorical))
    return {each.name for each in texts if each.cast(pl.String).str.ends_with(" ").any()}


def keep_as_bytes(connection: sa.Connection, table: sa.Table, names: set[str]) -> None:
    """Those of the table's columns with these names that are still text. MySQL commits."""
    padded = names.intersection(connection.scalars(_PADDED_COLUMNS, {"table": table.name}))
    for column in (table.c[name] for name in sorted(padded)):
        length = getattr(column.type, "length", None)
        kind = mysql.VARBINARY(length * _BYTES_PER_CHARACTER) if length else mysql.LONGBLOB()
        as_bytes = sa.Column(
            column.name, kind, nullable=column.nullable, comment=column.comment, quote=True
        )
        sa.Table(table.name, sa.MetaData(), as_bytes)
        definition = sa.schema.CreateColumn(as_bytes).compile(connection)
        quoted = connection.dialect.identifier_preparer.format_table(table)
        connection.exec_driver_sql(f"alter table {quoted} modify {definition}")
        log.warning(
            "A value of %s.%s ends in a space, which this warehouse would ignore in text. "
            "The column now holds UTF-8 bytes, which compare exactly.",
            *(table.name, column.name),
        )
