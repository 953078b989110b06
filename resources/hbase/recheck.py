"""See that tables have not changed, without Spark and without decoding a cell.

Every cell still has to be sent: Thrift 1 cannot ask for just the newer ones, and keys alone would
miss a corrected value. A table whose replies differ is read, and may yet prove to be the same.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from resources.hbase.daily_table import DailyTable
from resources.hbase.scan import Scan
from resources.lake.ledger import Ledger

# Past this, a cluster's tasks read the tables sooner than one process checks them.
_MOST_ROWS = 30_000_000
_SCANS_AT_ONCE = 4


def replies_digest(digests: Iterable[int]) -> str:
    return f"{sum(digests) % 2**64:x}"


def unchanged(tables: Sequence[DailyTable], known: Ledger) -> dict[str, str]:
    """The id of the stored content of each table that still has it."""
    keys = {name: entry.content or "" for name, entry in known.entries.items()}
    contents = {name: known.contents[key] for name, key in keys.items() if key in known.contents}
    stored = [each for each in tables if each.name in contents and contents[each.name].replies]
    if sum(contents[each.name].counted("events.read") for each in stored) > _MOST_ROWS:
        return {}
    stopping = Event()

    def digest_of(scan: Scan) -> int:
        total = 0
        for reply in scan.replies():
            total += reply.digest
            if stopping.is_set():
                break
        return total

    threads = ThreadPoolExecutor(_SCANS_AT_ONCE)
    try:
        digests = {t.name: threads.map(digest_of, t.scans) for t in stored if t.scans}
        return {
            name: keys[name]
            for name, of_regions in digests.items()
            if replies_digest(of_regions) == contents[name].replies
        }
    finally:
        stopping.set()
        threads.shutdown(wait=False, cancel_futures=True)
