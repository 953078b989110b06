"""Avro's container files."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from operator import itemgetter
from typing import IO, Any
from zlib import crc32

import pyarrow as pa

from spark_jobs.errors import EbblineError, InputError
from spark_jobs.ingest.chunks import Wanted
from spark_jobs.ingest.formats.columnar import Columnar, fields_holding
from spark_jobs.ingest.formats.faults import damaged, require_no_bomb

_ROWS_PER_CHUNK = 2**17
# Rows are Python objects on their way, and take many times the memory.
_ROWS_AT_ONCE = 2**11
_CHECKSUM, _SYNC_MARKER = 4, 16
_PRIMITIVE = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int64(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "bytes": pa.binary(),
    "fixed": pa.binary(),
    "string": pa.string(),
    "enum": pa.string(),
}
_LOGICAL = {
    "date": pa.date32(),
    "time-millis": pa.time64("us"),
    "time-micros": pa.time64("us"),
    "timestamp-millis": pa.timestamp("us", "UTC"),
    "timestamp-micros": pa.timestamp("us", "UTC"),
    "timestamp-nanos": pa.timestamp("ns", "UTC"),
    "local-timestamp-millis": pa.timestamp("us"),
    "local-timestamp-micros": pa.timestamp("us"),
    "local-timestamp-nanos": pa.timestamp("ns"),
}


def open_avro(stream: IO[bytes], wanted: Wanted) -> Columnar:
    import fastavro  # Slow to import.

    with _naming_damage():
        record = _arrow_type(fastavro.reader(stream).writer_schema, {})
    if not pa.types.is_struct(record):
        raise InputError("this Avro file holds single values, not records with named fields.")
    schema = pa.schema(record)

    def batches(columns: Sequence[str], size: int) -> Iterator[pa.RecordBatch]:
        stream.seek(0)
        with _naming_damage():
            fields = list(map(schema.field, fields_holding(columns, schema)))
            reader = _checked_rows(fastavro.block_reader(stream), stream)
            while rows := list(islice(reader, min(size, _ROWS_AT_ONCE))):
                arrays = [_array(list(map(itemgetter(f.name), rows)), f.type) for f in fields]
                yield pa.record_batch(arrays, pa.schema(fields))

    return Columnar(schema, batches, _ROWS_PER_CHUNK)


def avro_rows(stream: IO[bytes]) -> int:
    import fastavro

    with _naming_damage():
        return sum(block.num_records for block in fastavro.block_reader(stream))


def _checked_rows(blocks: Iterable[Any], stream: IO[bytes]) -> Iterator[Any]:
    """fastavro passes over the checksum that snappy, Spark's usual codec, has for each block."""
    expanded = 0
    for block in blocks:
        data, end = block.bytes_.getvalue(), stream.tell()
        require_no_bomb(expanded := expanded + len(data), end)
        if block.codec == "snappy":
            stream.seek(end - _CHECKSUM - _SYNC_MARKER)
            if stream.read(_CHECKSUM + _SYNC_MARKER)[:_CHECKSUM] != crc32(data).to_bytes(_CHECKSUM):
                raise damaged("Avro", "A block's checksum is wrong.")
        yield from block


@contextmanager
def _naming_damage() -> Iterator[None]:
    """fastavro has no error of its own for it, and each codec's library has another."""
    try:
        yield
    except Exception as error:
        if isinstance(error, EbblineError) or getattr(error, "errno", None):
            raise
        raise damaged("Avro", repr(error)) from None


def _arrow_type(schema: Any, named: dict[str, pa.DataType]) -> pa.DataType:
    """A union of several types is text, and so is a record inside itself."""
    if isinstance(schema, str):
        return _PRIMITIVE.get(schema) or named.get(schema, pa.string())
    if isinstance(schema, list):
        kinds = {_arrow_type(each, named) for each in schema} - {pa.null()}
        return kinds.pop() if len(kinds) == 1 else pa.string()
    if (logical := schema.get("logicalType")) in _LOGICAL:
        kind = _LOGICAL[logical]
    elif logical == "decimal":
        decimal = pa.decimal128 if schema["precision"] <= 38 else pa.decimal256
        kind = decimal(min(schema["precision"], 76), schema.get("scale", 0))
    elif schema["type"] == "record":
        kind = pa.struct({f["name"]: _arrow_type(f["type"], named) for f in schema["fields"]})
    elif schema["type"] == "array":
        kind = pa.list_(_arrow_type(schema["items"], named))
    elif schema["type"] == "map":
        kind = pa.map_(pa.string(), _arrow_type(schema["values"], named))
    else:
        kind = pa.string() if logical == "uuid" else _arrow_type(schema["type"], named)
    if "name" in schema:
        named[schema["name"]] = kind
    return kind


def _array(values: list[Any], kind: pa.DataType) -> pa.Array:
    try:
        return pa.array(values, kind)
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        return pa.array([_with_text(each, kind) for each in values], kind)


def _with_text(value: Any, kind: pa.DataType) -> Any:
    if value is None:
        return None
    if pa.types.is_struct(kind):
        return {each.name: _with_text(value[each.name], each.type) for each in kind}
    if pa.types.is_map(kind):
        return {key: _with_text(each, kind.item_type) for key, each in value.items()}
    if pa.types.is_list(kind):
        return [_with_text(each, kind.value_type) for each in value]
    if kind != pa.string():
        return value
    if isinstance(value, bytes):  # A UUID of fixed size, most likely.
        return value.hex()
    return str(value).lower() if isinstance(value, bool) else str(value)
