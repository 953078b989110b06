"""What [events] means to `hbase-load`: how to read the files, or how to write the tables."""

from collections.abc import Sequence

from resources.sources.lacking import require_named_columns
from spark_jobs.errors import SettingsError
from spark_jobs.ingest.chunks import Wanted, column_key
from spark_jobs.ingest.column_map import find_column
from spark_jobs.ingest.content import Content
from spark_jobs.ingest.formats.files import file_chunks
from spark_jobs.ingest.settings import Events, EventTables
from spark_jobs.ingest.spec import ReaderSpec

_ABOUT_HBASE = {
    *("dimensions", "table", "family", "types", "transport", "protocol", "timeout"),
    *("kerberos", "kerberos_service"),
}
_NOT_ABOUT_FILES = {"source", "start_events", "columns", "derive", "where", "labels"}


class FilesAsDescribed:
    """The section describes the files, and the default qualifiers are written."""

    def __init__(self, events: Events, url: str) -> None:
        self._events = events
        self.target = EventTables(source=url, **events.model_dump(include=_ABOUT_HBASE))
        taken = {column_key(name): field for field, name in self.target.default_columns.items()}
        for name in events.dimensions:
            if field := taken.get(column_key(name)):
                raise SettingsError(
                    f"events.dimensions: {name!r} is the qualifier that {field} is written to. "
                    "Choose another name, and map it under [events.columns]."
                )

    def columns_in_sql(self, spec: ReaderSpec) -> list[str]:
        """`derive` and `where` are applied on the way, so only counters and cohorts need theirs."""
        later = (sql for name, sql in spec.expressions.items() if not name.startswith("events."))
        return [operand.column for sql in later for operand in sql.operands]

    def source_for(self, file: str) -> Events:
        return self._events.model_copy(update={"source": file, "start_events": None})

    def require_columns(self, contents: Sequence[Content], spec: ReaderSpec) -> None:
        require_named_columns(contents, spec)


class FilesLikeTables:
    """The section describes the tables. A file's columns go by the fields' names, or by theirs."""

    def __init__(self, events: EventTables, url: str) -> None:
        self._about_files = events.model_dump(exclude=_NOT_ABOUT_FILES)
        about_target = events.model_dump(include={*_ABOUT_HBASE, "columns"})
        self.target = EventTables(source=url, **about_target)

    def columns_in_sql(self, spec: ReaderSpec) -> list[str]:
        return list(spec.sql_columns)

    def source_for(self, file: str) -> Events:
        events = Events(source=file, **self._about_files)
        keys = ReaderSpec(events, "UTC", {}).wanted.keys
        first = next(file_chunks(file, events, Wanted(keys, everything=True)), None)
        names = first.names if first else []
        columns = {
            field: qualifier
            for field, qualifier in ReaderSpec(self.target, "UTC", {}).column_names.items()
            if find_column(field, names) is None and find_column(qualifier, names) is not None
        }
        return events.model_copy(update={"columns": columns})

    def require_columns(self, contents: Sequence[Content], spec: ReaderSpec) -> None:
        if not any("user_id" in content.fields for content in contents):
            raise spec.missing_column("user_id", contents[0].columns)


def input_of(events: Events, url: str) -> FilesAsDescribed | FilesLikeTables:
    if isinstance(events, EventTables):
        return FilesLikeTables(events, url)
    return FilesAsDescribed(events, url)
