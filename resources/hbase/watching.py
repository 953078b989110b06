"""Which tables to scan again, and when. Thrift tells neither their size nor when they changed."""

from collections.abc import Mapping
from datetime import date, timedelta
from math import inf

from resources.lake.ledger import Ledger

# A table is listed before it is full, and a load that has failed is begun again within a day.
SECONDS_TO_SETTLE = 24 * 3600
LEAST_SECONDS_BETWEEN_LOOKS = 60
# Leaves HBase alone nine tenths of the time, even under a steady trickle of late rows.
_ROWS_LOOKED_AT_PER_SECOND = 10_000
BACK_OFF = 4


def next_looks(
    days: Mapping[str, date], ledger: Ledger, late_days: int, yesterday: date
) -> dict[str, float]:
    """For the newest tables, and for those that may have been read while they were being filled."""
    newest = min(max(days.values(), default=date.min), yesterday)
    recent = {name for name, day in days.items() if newest - day < timedelta(late_days)}
    entries = {name: ledger.entries[name] for name in days if name in ledger.entries}
    contents = {name: ledger.contents[e.content] for name, e in entries.items() if e.content}
    # Every read scans all of these, so the last one is the last look at each.
    quiet_for = {name: ledger.read_at - each.modified for name, each in contents.items()}
    unsettled = {name for name, seconds in quiet_for.items() if seconds < SECONDS_TO_SETTLE}
    names = recent | unsettled

    rows = sum(contents[name].counted("events.read") for name in names & contents.keys())
    wait = max(
        BACK_OFF * min((quiet_for[name] for name in unsettled), default=inf),
        LEAST_SECONDS_BETWEEN_LOOKS,
        rows / _ROWS_LOOKED_AT_PER_SECOND,
    )
    return dict.fromkeys(names, ledger.read_at + wait)
