"""What a long history costs: many small days, one more of them, and a late event."""

from itertools import chain

import polars as pl

from benchmarks.churn import CHURN
from benchmarks.measure import ebbline, from_cold, show, show_cost, show_row
from benchmarks.workload import (
    DATA,
    day,
    event_files,
    not_yet_arrived,
    order_files,
    write_project,
)

_SMALL_DAYS, _TWO_YEARS = 1000, 730
_USERS = _LINES = 1000


def small_days(_scratch):
    files = event_files(range(-_SMALL_DAYS, 0), 100, "csv", seed=2)
    cold = from_cold(write_project(DATA / "small", files, day(-_SMALL_DAYS)), *CHURN)
    show(f"Churn, {_SMALL_DAYS:,} small days from cold", cold)
    show_row("Each of those days", f"{cold.seconds / _SMALL_DAYS:.3f} s")


def _one_more_day_after(length):
    """The new day is December 31, when the most has to be added up."""
    days = range(-length - 1, 0)
    files = chain(event_files(days, _USERS, seed=8), order_files(days, _LINES, seed=8))
    folder = write_project(DATA / f"after-{length}", files, day(days[0]))
    (folder / "events" / "late.parquet").unlink(missing_ok=True)
    with not_yet_arrived(folder, day(-1)):
        show(f"All tables, {length} days of {_USERS:,} users and lines", from_cold(folder))
    return folder, ebbline(folder, "run")


def _write_late_event(events, on):
    """Of a user of the very first day, who was not yet known to be active on this one."""
    active = pl.read_parquet(events / f"{on}.parquet")
    starts = pl.read_parquet(min(events.iterdir())).filter(event="start")
    late = starts.join(active, "user_id", "anti", maintain_order="left").head(1)
    late.with_columns(time=active["time"][0]).write_parquet(events / "late.parquet")


def two_years(_scratch):
    _, young = _one_more_day_after(60)
    folder, old = _one_more_day_after(_TWO_YEARS)
    show_cost("One more day of everything, after two years", old, "after 60 days", young)
    _write_late_event(folder / "events", day(-_TWO_YEARS // 2))
    show_cost("One late event from a year ago", ebbline(folder, "run"), "one more day", old)
