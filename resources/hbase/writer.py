"""Create daily tables and put rows into them. A row that is there already is left as it is."""

import subprocess
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import polars as pl

from resources.hbase.cells import KEY, cell_of
from resources.hbase.connection import Connection
from resources.hbase.daily_table import first_rows
from resources.hbase.gateway import Gateways
from resources.hbase.messages import Put, RowPuts
from spark_jobs.errors import InputError

_ROWS_PER_CALL = 2_000
_BYTES_PER_CALL = 1_900_000  # A framed gateway takes 2 MB.
_BYTES_AROUND_A_CELL = 20
_CALLS_AT_ONCE = 3
# happybase's defaults have no block cache and no bloom filter, unlike HBase's own.
_FAMILY = {"max_versions": 1, "block_cache_enabled": True, "bloom_filter_type": "ROW"}


class TableWriter:
    def __init__(
        self, gateways: Gateways, types: Mapping[str, str | None], command: str | None, regions: int
    ) -> None:
        """`types` has every qualifier to write, and `command` is HBase's own."""
        self._gateways, self._family, self._types = gateways, gateways.settings.family, types
        self._command, self._regions = command, regions
        self._tables = {name.decode() for name in gateways.ask(lambda hbase: hbase.tables())}
        self._had_rows: dict[str, bool] = {}
        """Only in such a table can a row be there already."""

    def put(self, table: str, rows: pl.DataFrame) -> int:
        """How many were added. `rows` is text, and no key may come twice to one writer."""
        if table not in self._tables:
            self._create(table)
            self._tables.add(table)
        if table not in self._had_rows:
            sample = self._gateways.ask(lambda hbase: first_rows(hbase, table, []), table)
            self._had_rows[table] = bool(sample)

        def put_batch(batch: pl.DataFrame) -> int:
            return self._gateways.ask(partial(self._put, table, batch), table)

        # In order of keys, a call goes to one region, and HBase finds each row's place sooner.
        with ThreadPoolExecutor(_CALLS_AT_ONCE) as calls:
            return sum(calls.map(put_batch, self._batches(rows.sort(KEY))))

    def _batches(self, rows: pl.DataFrame) -> Iterable[pl.DataFrame]:
        longest = rows.select(pl.all().str.len_bytes().max().fill_null(0)).row(0)
        around = sum(len(self._column(name)) + _BYTES_AROUND_A_CELL for name in rows.columns)
        return rows.iter_slices(min(_ROWS_PER_CALL, 1 + _BYTES_PER_CALL // (sum(longest) + around)))

    def _put(self, table: str, rows: pl.DataFrame, hbase: Connection) -> int:
        hbase.allow(self._gateways.settings.timeout)
        keys = rows[KEY].cast(pl.Binary)
        if self._had_rows[table]:
            any_column = self._column(next(iter(self._types)))
            there = [key for key, _ in hbase.table(table).rows(keys.to_list(), [any_column])]
            is_new = ~keys.is_in(pl.Series(there, dtype=pl.Binary).implode())
            rows, keys = rows.filter(is_new), keys.filter(is_new)
        columns = [self._puts(rows[qualifier]) for qualifier in self._types]
        by_row = zip(keys.to_list(), zip(*columns, strict=True), strict=True)
        if puts := [RowPuts(key, list(filter(None, cells))) for key, cells in by_row]:
            hbase.client.mutateRows(table.encode(), puts, {})
        return len(puts)

    def _puts(self, values: pl.Series) -> Iterable[Put | None]:
        column, kind, texts = self._column(values.name), self._types[values.name], values.to_list()
        made = {text: Put(column, cell_of(text, kind)) for text in set(texts) if text}
        return map(made.get, texts)

    def _column(self, qualifier: str) -> bytes:
        return f"{self._family}:{qualifier}".encode()

    def _create(self, table: str) -> None:
        """Thrift 1 cannot give a new table split points, so that takes HBase's own command."""
        if self._command is None or self._regions < 2:
            with self._gateways.connection(0, table) as hbase:
                hbase.allow(self._gateways.settings.timeout)
                hbase.create_table(table, {self._family: _FAMILY})
            return
        splitter = "org.apache.hadoop.hbase.util.RegionSplitter"
        options = ["-c", str(self._regions), "-f", self._family]
        command = [self._command, splitter, table, "HexStringSplit", *options]
        try:
            subprocess.run(command, capture_output=True, text=True, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            cause = getattr(error, "stderr", None) or str(error)
            raise InputError(f"{table} could not be created: {cause.strip()[-500:]}") from None
