"""Keep only the events that are needed, as early as can be: on HBase's own servers."""

from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from resources.hbase.cells import text_of, where
from spark_jobs.ingest.chunks import column_key
from spark_jobs.ingest.rows import event_key
from spark_jobs.ingest.settings import Events
from spark_jobs.ingest.spec import ReaderSpec

_DOTTED_I = "\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}"
# Capitals that Java's patterns do not find from their small letters.
_CAPITALS = {_DOTTED_I.lower(): _DOTTED_I, "ß": "\N{LATIN CAPITAL LETTER SHARP S}"}


@dataclass(frozen=True)
class EventNames:
    """As cells have them, before any label."""

    starts: frozenset[str]
    """By `event_key`."""
    in_conditions: frozenset[str] = frozenset()
    """By `_sql_key`."""

    def __contains__(self, name: str) -> bool:
        return event_key(name) in self.starts or _sql_key(name) in self.in_conditions


@dataclass(frozen=True)
class EventFilter:
    qualifier: str
    kind: str | None
    """Its entry in `types`."""
    names: EventNames

    def among(self, cells: pa.Table) -> pa.Table:
        """This decides, so that the rows are the same with the server's help or without."""
        rows = where(cells[self.qualifier], self._passes)
        return cells if rows.all() else cells.filter(rows)

    def server_filter(self, family: str) -> bytes | None:
        """Passes at least the rows that `among` keeps."""
        if self.kind:
            return None
        names = map(_pattern, sorted(self.names.starts | self.names.in_conditions))
        pattern = rf"regexstring:(?iuU)^\s*(?:{'|'.join(names)})\s*$"
        column = f"{_quoted(family)}, {_quoted(self.qualifier)}"
        return f"SingleColumnValueFilter({column}, =, '{pattern}', true, true)".encode()

    def _passes(self, cell: bytes) -> bool:
        text = text_of(cell, self.kind)
        # The server does not see the escapes that stand for bytes which are not text.
        return text in self.names and (bool(self.kind) or text.encode() == cell)


def needed_events(spec: ReaderSpec) -> EventNames | None:
    """The start events and those that the cohorts need. None if any row may count."""
    events = spec.source
    assert isinstance(events, Events)
    if not events.start_events or spec.counters or "event" not in spec.column_names:
        return None
    starts = set(map(event_key, events.start_events))
    labels = events.labels.get("event", {})
    codes = {event_key(code) for code, label in labels.items() if event_key(label) in starts}
    if not spec.conditions:
        return EventNames(frozenset(starts | codes))
    from spark_jobs.ingest.sql.needs import any_of, needed_by  # sqlglot is slow to import.

    names = any_of([needed_by(sql, partial(_cells_for, spec)) for sql in spec.conditions.values()])
    return None if names is None else EventNames(frozenset(starts | codes), names)


def _cells_for(spec: ReaderSpec, column: str, text: str) -> frozenset[str] | None:
    """In a condition, a name means the field, which has labels, before it means a qualifier."""
    key, field = _sql_key(text), spec.field_named(column)
    if field == "event":
        labels = spec.source.labels.get("event", {})
        codes = (_sql_key(code) for code, label in labels.items() if _sql_key(label) == key)
        return frozenset([key, *codes])
    is_qualifier = not field and column_key(column) == column_key(spec.column_names["event"])
    return frozenset([key]) if is_qualifier else None


def _sql_key(name: str) -> str:
    """DuckDB's `nocase` lowers each letter by itself, and into one letter."""
    return "".join(letter.lower()[0] for letter in name.strip())


def _pattern(name: str) -> str:
    pattern = _spelt(name)
    for small, capital in _CAPITALS.items():
        pattern = pattern.replace(_spelt(small), f"(?:{_spelt(small)}|{_spelt(capital)})")
    return pattern


def _spelt(text: str) -> str:
    """By code point, so that no name can be taken for a pattern or for the filter's own syntax."""
    return "".join(rf"\x{{{ord(each):x}}}" for each in text)


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
