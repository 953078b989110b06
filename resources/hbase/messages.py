"""Leaner forms of the Thrift structs that every cell passes through.

thriftpy2 reads and writes any class that has a `thrift_spec`. Those that happybase generates run
Python code for each instance, which is slow.
"""

from typing import Any

import happybase  # noqa: F401  (loads Hbase_thrift)
import Hbase_thrift as idl
from msgspec import Struct
from thriftpy2.thrift import TPayload, TType


class Cell(Struct, gc=False):
    value: bytes = b""
    timestamp: int = 0

    thrift_spec = idl.TCell.thrift_spec


class Row(Struct, gc=False):
    row: bytes = b""
    columns: Any = None
    """`Cell`s by column."""

    thrift_spec = {
        1: (TType.BINARY, "row", False),
        2: (TType.MAP, "columns", (TType.BINARY, (TType.STRUCT, Cell)), False),
    }


class _Key(Row):
    thrift_spec = {1: Row.thrift_spec[1]}


class ScanRequest(Struct):
    """`TScan`. happybase's lacks field 10, without which a scan fills the servers' caches."""

    start: bytes
    stop: bytes | None
    columns: list[bytes]
    rows_per_call: int
    filter: bytes | None = None
    cache_blocks: bool = False

    thrift_spec = {
        1: (TType.BINARY, "start", False),
        2: (TType.BINARY, "stop", False),
        4: (TType.LIST, "columns", TType.BINARY, False),
        5: (TType.I32, "rows_per_call", False),
        6: (TType.BINARY, "filter", False),
        10: (TType.BOOL, "cache_blocks", False),
    }


class Put(Struct, gc=False):
    """`Mutation`. The server's defaults for the other fields are a put, and a logged one."""

    column: bytes
    value: bytes

    thrift_spec = {2: (TType.BINARY, "column", False), 3: (TType.BINARY, "value", False)}


class RowPuts(Struct, gc=False):
    row: bytes
    mutations: list[Put]

    thrift_spec = idl.BatchMutation.thrift_spec


def _service(row: type) -> Any:
    """happybase's, but for the rows that a scanner gives."""
    usual = idl.Hbase.scannerGetList_result

    class Result(TPayload):  # type: ignore[misc]
        thrift_spec = usual.thrift_spec | {0: (TType.LIST, "success", (TType.STRUCT, row), False)}
        default_spec, oneway = usual.default_spec, False

    return type("Service", (idl.Hbase,), {"scannerGetList_result": Result})


WHOLE_ROWS, KEYS_ALONE = _service(Row), _service(_Key)
