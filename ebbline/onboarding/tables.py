"""Look at daily HBase tables: their days, and the first rows of the last one."""

from collections import Counter
from contextlib import suppress

import polars as pl

from ebbline.onboarding.choices import choose_columns
from ebbline.onboarding.look import Look
from ebbline.onboarding.trial import show
from resources.hbase.cells import text_of
from resources.hbase.daily_table import first_rows
from resources.hbase.gateway import Gateways
from resources.hbase.origin import HBaseOrigin
from resources.lake.ledger import Ledger
from resources.settings.model import Settings
from spark_jobs.errors import InputError, SettingsError
from spark_jobs.ingest.chunks import Chunk
from spark_jobs.ingest.rows import RowReader
from spark_jobs.ingest.settings import EventTables


def look_at_tables(look: Look, source: EventTables, settings: Settings) -> None:
    origin = HBaseOrigin(look.spec, settings)
    if not (names := sorted(origin.listing(Ledger()))):
        raise SettingsError(f"{source.source} has no table named like event_logs_yyyyMMdd.")
    look.days = look.active_days = set(map(origin.day_of, names))
    look.is_complete = True
    look.columns = origin.inspect(names[-1]).qualifiers
    look.rows = _first_rows(source, names[-1])
    look.sample = look.counted_rows()
    choose_columns(look, has_dated_paths=True)
    seen = HBaseOrigin(look.spec, settings).inspect(names[-1]).event_names
    look.event_names = Counter(dict.fromkeys(seen, 0))

    if look.chosen.get("user_id") in look.columns and look.chosen["user_id"] not in look.rows:
        look.doubt("user_id", "its cells are not text. For Java's numbers, set `types`.")
    reader, rows = RowReader(look.spec, names[-1], origin.day_of(names[-1])), look.rows
    chunk = Chunk(
        rows.columns, rows.to_arrow(), len(rows), None, lambda n: [""] * len(n), sparse=True
    )
    with suppress(InputError):  # Only the rows to show are at stake.
        show(look, reader, reader.read(chunk))
    look.first_rows = look.first_rows.drop("time", strict=False)


def _first_rows(source: EventTables, table: str) -> pl.DataFrame:
    family = [source.family.encode()]
    rows, binary = list[dict[str, str]](), set[str]()
    for row in Gateways(source).ask(lambda hbase: first_rows(hbase, table, family), table):
        rows.append({})
        for column, cell in row.columns.items():
            name, text = text_of(column, None).partition(":")[2], text_of(cell.value, None)
            if text.encode() != cell.value:  # Without `types`, its rows would be rejected.
                binary.add(name)
            elif text.strip() not in ("", *source.null_values):
                rows[-1][name] = text.strip()
    names = sorted(set[str]().union(*rows) - binary)
    return pl.DataFrame(
        [pl.Series(name, [row.get(name) for row in rows], pl.String) for name in names]
    )
