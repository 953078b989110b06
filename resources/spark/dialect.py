"""The settings that hold while a step works, so that a table has the same rows on any Spark."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

DIALECT = {
    "spark.sql.session.timeZone": "UTC",
    # The rest are Spark 4's defaults. Without the first, an overflow wraps and a bad cast is null.
    "spark.sql.ansi.enabled": "true",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    "spark.sql.legacy.ctePrecedencePolicy": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
}


# Compiling a query, and sharing it among tasks, takes longer than a few rows do.
FOR_FEW_ROWS = {
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.shuffle.partitions": "1",
}


@contextmanager
def configured(
    session: SparkSession, values: Mapping[str, str], chosen: Mapping[str, str]
) -> Iterator[None]:
    """Others may have set the session up, and get it back as it was. `chosen` is [spark.config]."""
    before = {name: session.conf.get(name, None) for name in values}
    for name, value in values.items():
        session.conf.set(name, chosen.get(name, value))
    try:
        yield
    finally:
        with suppress(Exception):  # A lost session must not hide the error that says why.
            for name, theirs in before.items():
                if theirs is None:
                    session.conf.unset(name)
                else:
                    session.conf.set(name, theirs)
