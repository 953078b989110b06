"""Rows as the bytes of each format, and bytes under each compression."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from datetime import datetime
from decimal import Decimal

import fastavro
import openpyxl
import pyarrow as pa
import pyarrow.csv
import pyarrow.orc
import pyarrow.parquet

AVRO_TYPES = {
    str: "string",
    int: "long",
    float: "double",
    datetime: {"type": "long", "logicalType": "local-timestamp-micros"},
    Decimal: {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 4},
}


def written(write):
    write(out := io.BytesIO())
    return out.getvalue()


def text(table, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(table)
    return out.getvalue()


def parquet(columns, **options):
    return written(lambda out: pa.parquet.write_table(pa.table(columns), out, **options))


def by_arrow(write):
    return lambda rows: written(lambda out: write(pa.Table.from_pylist(rows), out))


def avro(rows, types=None, **options):
    """A column's type is that of its values, unless it is given."""
    found = {name: type(value) for row in rows for name, value in row.items() if value is not None}
    types = {name: ["null", AVRO_TYPES.get(kind)] for name, kind in found.items()} | (types or {})
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    schema = {"type": "record", "name": "Row", "fields": fields}
    return written(lambda out: fastavro.writer(out, schema, rows, **options))


def workbook(hidden=(), **sheets):
    """Each sheet is its rows, or its cells by address."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, content in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for each in content:
            if isinstance(content, dict):
                sheet[each] = content[each]
            else:
                sheet.append(each)
    return written(book.save)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    def write(out):
        with zipfile.ZipFile(out, "w", method) as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return written(write)


FORMATS = {
    "CSV": by_arrow(pa.csv.write_csv),
    "JSON Lines": lambda rows: "".join(json.dumps(r, default=str) + "\n" for r in rows).encode(),
    "JSON array": lambda rows: json.dumps(rows, default=str).encode(),
    "pretty JSON array": lambda rows: json.dumps(rows, default=str, indent=2).encode(),
    "Parquet": by_arrow(pa.parquet.write_table),
    "ORC": by_arrow(pa.orc.write_table),
    "Avro": avro,
    "workbook": lambda rows: workbook(Rows=[list(rows[0]), *(list(r.values()) for r in rows)]),
}
COMPRESSIONS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda content: pa.compress(content, "zstd", asbytes=True),
    "zip": lambda content: zipped({"data": content}),
}
