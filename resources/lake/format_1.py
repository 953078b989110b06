"""What it takes to carry on from lake format 1."""

from collections.abc import Callable, Mapping
from datetime import date

import msgspec

from resources.lake.ledger import Ledger
from resources.lake.tables import StoredDay
from spark_jobs.fingerprint import fingerprint
from spark_jobs.ingest.content import DERIVED, UNDATED


class _Rolled(msgspec.Struct):
    rolled: dict[str, date] = {}
    """Earlier versions of files, each with the last day of it that counted."""


def without_rolled_days(ledger: Ledger, text: bytes) -> Ledger:
    """Format 1 kept an earlier version whole, beside a note of which days to pass over."""
    contents = ledger.contents
    return ledger.changed(
        {
            key: contents[key].cut_to(
                {day: rows for day, rows in contents[key].days.items() if UNDATED < day <= last}
            )
            for key, last in msgspec.json.decode(text, type=_Rolled).rolled.items()
            if key in ledger.earlier_versions and last != date.max
        }
    )


def without_sql(ledger: Ledger) -> Ledger:
    """Format 1 noted the text of `derive`."""
    for content in ledger.contents.values():
        derived = [name for name, each in content.fields.items() if each.startswith("derived: ")]
        content.fields.update(dict.fromkeys(derived, DERIVED))
    return ledger


def published_marks(days: Callable[[str], Mapping[date, StoredDay]]) -> list[str]:
    """How such a lake's days appear in its warehouse, which recorded no owner.

    Days with no rows are left out: those have the same fingerprint in every project.
    """
    built_from = {
        "churn": "daily_activity",
        "engagement": "daily_activity",
        "top_products": "order_lines",
    }
    return [
        fingerprint(f"warehouse_{table}", 1, None, [(0, stored.fingerprint)])
        for table, upstream in built_from.items()
        for day, stored in days(table).items()
        if day in days(upstream) and days(upstream)[day].parts
    ]
