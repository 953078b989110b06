"""The row of totals that a spreadsheet or a report puts under its lines."""

import numpy as np
import polars as pl
import pyarrow as pa

from spark_jobs.ingest.chunks import Chunk
from spark_jobs.ingest.columns import Columns
from spark_jobs.ingest.spec import ReaderSpec
from spark_jobs.ingest.values import as_text, edge_bytes
from spark_jobs.kernels.numbering import Ints

TOTAL = "is a total of other rows"

_WORDS = (
    *("total", "totals", "grand total", "subtotal", "sub-total", "sum", "summe", "gesamt"),
    *("合计", "总计", "小计", "合計"),
)
_WORD = f"(?i)(?:{'|'.join(_WORDS)})"
_LABEL = rf"^{_WORD}(?:[\s:\uff1a(]|$)"
_LABEL_FIRST = rf'^[\s,;|"]*{_WORD}(?:[\s:\uff1a(,;|"]|$)'
_MAY_BEGIN_LABEL = np.isin(
    np.arange(256), [each.encode()[0] for word in (" ", *_WORDS) for each in (word, word.upper())]
)


def without_totals(chunk: Chunk, spec: ReaderSpec) -> Chunk:
    """Reject the rows that have such a label for a time, or for the id of no real line."""
    source, columns = spec.source, Columns(chunk, spec)
    found = {field: columns.find(name) for field, name in spec.column_names.items()}
    arrays = {field: column.values for field, column in found.items() if column}

    def cells(field: str, rows: Ints) -> pl.Series:
        return as_text(arrays[field].take(rows), source.null_values).per_row()

    def labelled(field: str) -> Ints:
        if field not in arrays or arrays[field].type not in (pa.string(), pa.large_string()):
            return np.empty(0, np.int64)
        first, _ = edge_bytes(arrays[field].combine_chunks())
        rows = np.flatnonzero(_MAY_BEGIN_LABEL.take(first))
        return rows.compress(cells(field, rows).str.contains(_LABEL).fill_null(False).to_numpy())

    totals = labelled("time")
    if source.name != "events" and len(rows := labelled(source.required[0])):
        for field in ("product_id", "time") if source.name != "products" else ("product_name",):
            if field in arrays:
                totals = np.union1d(totals, rows[cells(field, rows).is_null().to_numpy()])
        if source.name == "orders":
            totals = np.union1d(totals, np.intersect1d(rows, labelled("product_id")))
    return chunk.rejecting(totals, TOTAL) if len(totals) else chunk


def with_totals_named(rejects: pl.DataFrame) -> pl.DataFrame:
    """For rows that lack an id, a time or whole columns, and have the label in any first cell."""
    lacks = pl.col("reason").str.contains(r"^time '' |^\w+ is empty$|^has \d+ columns")
    is_total = lacks & pl.col("text").str.contains(_LABEL_FIRST)
    return rejects.with_columns(reason=pl.when(is_total).then(pl.lit(TOTAL)).otherwise("reason"))
