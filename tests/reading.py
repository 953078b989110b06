"""Run the reader on a file, or read and judge a whole source, with no Spark."""

from typing import NamedTuple
from uuid import uuid4

from resources.lake.files import FORMAT_FILE
from resources.lake.ledger import Entry, Ledger
from resources.privacy.screen import FragmentStore, Screen
from resources.sources.base import Item
from resources.sources.judging import judge
from resources.sources.listing import files_in
from resources.sources.one_file import chunks_for, read_file
from spark_jobs.ingest.first_lines import require_fill_answered
from spark_jobs.ingest.formats.files import naming
from spark_jobs.ingest.rows import RowReader
from spark_jobs.ingest.settings import Events, OrderHeaders, Orders, Products
from spark_jobs.ingest.spec import ReaderSpec
from spark_jobs.ports import added

KINDS = {each.name: each for each in (Events, Orders, OrderHeaders, Products)}


class Read(NamedTuple):
    rows: list[dict]
    rejects: list[dict]
    counters: dict[str, int]

    def column(self, name):
        return [row[name] for row in self.rows]


def items_of(path, name):
    return files_in(Item(name, str(path), uuid4().hex, path.stat().st_size))


def read(path, kind="events", timezone="UTC", counters=None, name=None, **settings):
    spec = ReaderSpec(KINDS[kind](source=str(path), **settings), timezone, counters or {})
    rows, rejects, counted = [], [], []
    for item in items_of(path, name or "/".join(path.parts[-2:])):
        reader = RowReader(spec, item.name)
        with naming(item.name):
            for chunk in chunks_for(reader, item.url, spec):
                found = reader.read(chunk)
                rows += found.fields.filter(found.kept).drop("time").to_dicts()
                rejects += found.rejects.to_dicts()
            require_fill_answered(reader.content(), spec)
        counted += reader.counters.values()
    return Read(rows, rejects, added(counted))


def judged(folder, names, kind="events", gone=(), counters=None, **settings):
    """The ledger of these files, of which those in `gone` have since disappeared."""
    spec = ReaderSpec(KINDS[kind](source=str(folder), **settings), "UTC", counters or {})
    (folder / FORMAT_FILE).touch()
    files, entries, contents = FragmentStore(str(folder), 10**6, Screen()), {}, {}
    for item in (each for name in names for each in items_of(folder / name, name)):
        reading = read_file(item, spec, contents, files)
        entries[item.name] = Entry(None if item.name in gone else reading.stamp, reading.id)
        contents.setdefault(reading.id, reading.content)
    ledger = Ledger(entries=entries, contents=contents)
    judge(ledger, spec, files, recheck_rejects=True)
    return ledger
