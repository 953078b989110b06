"""How a table's columns are declared, and the columns that several tables share."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from spark_jobs.kernels.breakdowns import UNKNOWN

DATE, TEXT, COUNT, SMALL, RATE = pa.date32(), pa.string(), pa.int64(), pa.int32(), pa.float64()
MONEY = pa.decimal128(18, 4)
FACTOR = pa.decimal128(18, 8)
"""A quantity or a unit price: finer than money, since only their product is rounded."""
MONEY_SUM, FACTOR_SUM = pa.decimal128(28, MONEY.scale), pa.decimal128(28, FACTOR.scale)


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType
    description: str
    internal: bool = False
    """Stored, but left out of exports."""
    before: str | None = None
    """Its value on days that were stored before it existed, until they are built again."""


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    columns: tuple[Column, ...]
    key: tuple[str, ...]
    """The order of exported rows."""
    version: int = 1
    """Raise it when the same inputs would give other rows: stored days then become stale."""

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([(column.name, column.type) for column in self.columns])

    @property
    def exported(self) -> list[str]:
        return [column.name for column in self.columns if not column.internal]


def day_column(description: str, *, internal: bool = False) -> Column:
    return Column("day", DATE, description, internal)


def id_hash_column(of: str) -> Column:
    return Column("id_hash", COUNT, f"CRC-32 of `{of}` in UTF-8; the sort order.", internal=True)


def dimension_columns(*names: str, rolled_up: bool) -> list[Column]:
    roll_up = ", `(all)` in a roll-up" if rolled_up else ""
    return [Column(name, TEXT, f"The {name}: `(unknown)` if empty{roll_up}.") for name in names]


def own_columns(names: Sequence[str]) -> list[Column]:
    description = "A dimension of your own: `(unknown)` if empty."
    return [Column(name, TEXT, description, before=UNKNOWN) for name in names]


APP = Column("app", TEXT, "The app, `(unknown)` if empty. A user is a user id within one app.")
USER_ID = Column("user_id", TEXT, "The user's id, trimmed.")
COHORT_DAY = Column("cohort_day", DATE, "The day on which the cohort was active.")
COHORT_USERS = Column("cohort_users", COUNT, "Distinct users in the cell on the cohort day.")
RETAINED_USERS = Column(
    "retained_users", COUNT, "Of those, active in the app on `day`, in any cell."
)
RANK = Column("rank", SMALL, "The position, from 1.")

PRODUCT_ID = Column("product_id", TEXT, "The product's id.")
CUSTOMER_ID = Column("customer_id", TEXT, "The customer's id; empty for a guest.")
