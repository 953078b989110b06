"""Small Spark expressions that the DataFrame jobs share."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

import pyarrow as pa

from spark_jobs.columns import COUNT, DATE, RATE, SMALL, TEXT
from spark_jobs.errors import InputError

if TYPE_CHECKING:
    from pyspark.sql import Column

_REFUSAL = re.compile(r"(?:\[USER_RAISED_EXCEPTION\]|Exception:) ebbline: (.*\n  \{.*\})")


def named(name: str) -> Column:
    """The column of exactly that name. `col` would take a dot for a struct's field."""
    from pyspark.sql import functions as F

    return F.col("`" + name.replace("`", "``") + "`")


def once_for_each(pairs: Mapping[str, Column], key: str, value: str) -> Column:
    """In a `select`, repeats each row with each of these names and its value."""
    from pyspark.sql import functions as F

    rows = (F.struct(F.lit(name).alias(key), each.alias(value)) for name, each in pairs.items())
    return F.inline(F.array(*rows))


def try_cast(sql: str, kind: str) -> Column:
    """Null where it does not fit, in ANSI mode or out of it. Spark 3.5 has it only in SQL."""
    from pyspark.sql import functions as F

    return F.expr(f"try_cast({sql} as {kind})")


def sql_type(kind: pa.DataType) -> str:
    """Of a built-in table's column."""
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision}, {kind.scale})"
    plain = {DATE: "date", TEXT: "string", COUNT: "bigint", SMALL: "int", RATE: "double"}
    return "boolean" if kind == pa.bool_() else plain[kind]


def sql_columns(schema: pa.Schema) -> str:
    return ", ".join(f"`{field.name}` {sql_type(field.type)}" for field in schema)


def refusal(message: str, *row: Column) -> Column:
    """Fails the job where it is evaluated. The row's values go on the message's second line."""
    from pyspark.sql import functions as F

    return F.raise_error(F.concat(F.lit(f"ebbline: {message}\n  "), F.to_json(F.struct(*row))))


def refusal_in(spark_error: str) -> InputError | None:
    return InputError(found[1]) if (found := _REFUSAL.search(spark_error)) else None
