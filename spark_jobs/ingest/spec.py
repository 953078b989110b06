"""All that decides how a source is read, and the fingerprints that its stored rows keep of it."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from msgspec import structs

from spark_jobs.fingerprint import fingerprint
from spark_jobs.ingest.additions import CUSTOMERS, Additions, of_condition, of_counter, of_dimension
from spark_jobs.ingest.chunks import column_key
from spark_jobs.ingest.column_map import ColumnMap
from spark_jobs.ingest.content import Content
from spark_jobs.ingest.settings import Orders

_VERSION = 1
_SETTINGS_THAT_SHAPE_ROWS = {
    *("columns", "labels", "derive", "where", "null_values", "start_events", "family", "types"),
    *("header", "encoding", "delimiter", "decimal", "time_format", "day", "dimensions", "lines"),
    *("source_timezone", "quote", "escape", "sheet"),
}
_SETTINGS_BY_FIELD = ("columns", "labels", "derive", "types")


class ReaderSpec(ColumnMap):
    @cached_property
    def fingerprint(self) -> str:
        """Defaults are left out, so that a new setting does not outdate what is stored."""
        settings = self.source.model_dump(include=_SETTINGS_THAT_SHAPE_ROWS, exclude_defaults=True)
        return fingerprint(_VERSION, settings, self._zone, self.counters)

    def fingerprint_for(self, columns: Sequence[str]) -> str:
        """Of the settings that shape the rows of a file with these columns."""
        keys = self.renamed.keys() & map(column_key, columns)
        renamed = {key: column_key(self.renamed[key]) for key in keys}
        own = fingerprint(self.fingerprint, renamed) if renamed else self.fingerprint
        filled = sorted(self.filled.keys() & self.keys_of(columns))
        return fingerprint(own, filled) if filled else own

    @cached_property
    def additions(self) -> Additions:
        def filled(keys: Iterable[str]) -> list[list[str]]:
            found = sorted(self.filled.keys() & keys)
            return [found] if found else []

        def definition(name: str) -> str:
            by_field = {key: getattr(self.source, key, {}).get(name) for key in _SETTINGS_BY_FIELD}
            by_field["columns"] = column_key(self.column_names.get(name, ""))
            return fingerprint(by_field, *filled(self.keys_behind(name)))

        def counter(name: str, sql: str) -> str:
            if not self.filled:
                return fingerprint(sql)
            operands = self.expressions[f"counters.{self.source.name}.{name}"].operands
            keys = [key for each in operands for key in self.keys_meant_by(each.column)]
            return fingerprint(sql, *filled(keys))

        has_customers = "customer_id" in self.source.optional
        return {
            **({CUSTOMERS: definition("customer_id")} if has_customers else {}),
            **{of_dimension(name): definition(name) for name in self.source.dimensions},
            **{of_counter(name): counter(name, sql) for name, sql in self.counters.items()},
            **{of_condition(sql): "" for sql in self.conditions.values()},
        }

    @cached_property
    def bare(self) -> "ReaderSpec":
        """Without the additions, and without the settings that are only about them."""
        source, own = self.source, self.source.later_fields
        by_field = {
            setting: {name: each for name, each in values.items() if name not in own}
            for setting in _SETTINGS_BY_FIELD
            if (values := getattr(source, setting, None))
        }
        source = source.model_copy(update={**by_field, "dimensions": [], "renamed": {}})
        in_use = ReaderSpec(source, self.timezone, {}).wanted.keys - {"customerid"}
        unused = self.wanted.keys - in_use
        left: dict[str, Any] = {
            "renamed": {
                other: name
                for other, name in self.source.renamed.items()
                if column_key(self.renamed[column_key(other)]) in in_use
            }
        }
        if isinstance(source, Orders):
            left["fill"] = [name for key, name in self.filled.items() if key in in_use]
        if types := by_field.get("types"):
            columns = {name: column_key(self.column_names.get(name, name)) for name in types}
            left["types"] = {name: types[name] for name in types if columns[name] not in unused}
        return ReaderSpec(source.model_copy(update=left), self.timezone, {})

    def noted_on(self, content: Content) -> Content:
        """The content, with the settings that it was read with."""
        return structs.replace(
            content,
            reader=self.fingerprint_for(content.columns),
            basis=self.bare.fingerprint_for(content.columns),
            additions=self.additions,
        )
