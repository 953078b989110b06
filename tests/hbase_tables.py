"""Daily tables in the tests' HBase, written with plain happybase."""

from itertools import count

from resources.hbase.recheck import unchanged
from resources.sources.intake import origin_of
from tests.sandbox import day

_PROJECTS = count()


class Tables:
    """Under a name that no other test uses. The project is set to read them."""

    def __init__(self, hbase, project):
        self.hbase, self.pattern = hbase, f"p{next(_PROJECTS)}_yyyyMMdd"
        project.configure(events=hbase.events | {"table": self.pattern})

    def name(self, on):
        return self.pattern.replace("yyyyMMdd", f"{day(on):%Y%m%d}")

    def put(self, on, rows, family="info"):
        connection = self.hbase.connect()
        if self.name(on).encode() not in connection.tables():
            connection.create_table(self.name(on), {family: {"block_cache_enabled": True}})
        with connection.table(self.name(on)).batch(batch_size=1000) as batch:
            for key, cells in rows.items():
                batch.put(key, {f"{family}:{name}": value for name, value in cells.items()})


def users(*names):
    return {str(name).encode(): {"c_uuid": str(name)} for name in names}


def is_seen_unchanged_without_spark(project):
    opened = project.opened()
    ledger, origin = opened.lake.ledger("events"), origin_of(opened.settings, "events")
    return unchanged(list(map(origin.inspect, ledger.entries)), ledger).keys() == {*ledger.entries}
