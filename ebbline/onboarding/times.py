"""Choose the column that dates a row, and see which zone its times are in."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import polars as pl

from ebbline.onboarding.look import Look
from ebbline.onboarding.naming import is_own_name
from ebbline.onboarding.readings import NEARLY_ALL, as_times, has_clock, share
from ebbline.onboarding.wording import shortened, sql_name
from spark_jobs.ingest.names import IN_UTC

_ROWS_TO_READ = 5000
_EARLIEST = datetime(2000, 1, 1)


class _Times(NamedTuple):
    column: str
    days: pl.Series
    has_clock: bool

    @property
    def share(self) -> float:
        return share(self.days.is_not_null())

    def days_from(self, other: "_Times") -> pl.Series:
        return (self.days - other.days).dt.total_days().abs()


def choose_time(
    look: Look, columns: Sequence[str], *, finer: Sequence[str] = (), is_known: bool = False
) -> None:
    """One of `finer` may stand in for a date. With `is_known`, the columns are a vendor's."""
    look.passed_over.update(columns)
    judged = [_judged(look, column) for column in columns]
    least = NEARLY_ALL * max(each.share for each in judged)
    sound = [e for e in judged if e.share >= least and holds_times(look, e.column)] or judged[:1]
    first = best = sound[0]
    if not first.has_clock:
        # A date was cut off in some zone, which may not be the project's.
        others = [*sound, *(_judged(look, column) for column in finer)]
        full = (each for each in others if each.has_clock and each.share >= first.share)
        best = next((e for e in full if share(e.days_from(first) <= 1) >= NEARLY_ALL), first)
    look.chosen["time"] = best.column

    unsound = [each.column for each in judged[: judged.index(first)]]
    if examples := [f"{c} has the likes of {e!r}" for c in unsound if (e := _unread(look, c))]:
        look.note("time", f"time is {best.column}, since {' and '.join(examples)}.")
    differing = [each.column for each in sound if (each.days_from(best) > 0).any()]
    if differing and not (is_known or (best is judged[0] and is_own_name(best.column, "time"))):
        look.doubt("time", f"time could also be {' or '.join(differing)}, with other days.")
    if best.has_clock:
        _place_in_a_zone(look, best.column)
    elif clock := next((c for c in columns if _is_clock(look.values(c))), None):
        _add_clock(look, best.column, clock)


def holds_times(look: Look, column: str) -> bool:
    values = look.values(column).drop_nulls().head(_ROWS_TO_READ)
    return share(as_times(values, look.source, look.timezone).is_not_null()) > 0.5


def look_like_times(look: Look, values: pl.Series) -> bool:
    """For a column with no telling name. Most long ids would pass for epochs of some year."""
    times = as_times(values.drop_nulls().head(_ROWS_TO_READ), look.source, look.timezone)
    recent = times.is_between(_EARLIEST, datetime.now() + timedelta(366))
    return share(recent.fill_null(False)) >= NEARLY_ALL


def _judged(look: Look, column: str) -> _Times:
    values, source = look.values(column), look.source
    if "order_id" in look.chosen:  # An order's time may be on its first line alone.
        values = values.filter(look.values(look.chosen["order_id"]).is_first_distinct())
    values = values.gather_every(len(values) // _ROWS_TO_READ + 1)
    if IN_UTC.search(column):
        source = source.model_copy(update={"source_timezone": "UTC"})
    days = as_times(values, source, look.timezone).cast(pl.Date)
    return _Times(column, days, has_clock(values, look.source))


def _unread(look: Look, column: str) -> str | None:
    values = look.values(column).drop_nulls()
    return shortened(values[0]) if len(values) and not holds_times(look, column) else None


def _is_clock(values: pl.Series) -> bool:
    return share(values.str.contains(r"^\d\d?:\d\d(:[\d.]+)?( ?[AaPp][Mm])?$")) >= NEARLY_ALL


def _add_clock(look: Look, day: str, clock: str) -> None:
    """A date alone could not be moved from one zone to another."""
    if not (look.source.time_format or look.values(day).str.contains(":").any()):
        look.derive("time", f"concat_ws(' ', {sql_name(day)}, {sql_name(clock)})")
        _ask_for_zone(look)


def _place_in_a_zone(look: Look, column: str) -> None:
    values = look.values(column).drop_nulls().head(_ROWS_TO_READ)
    here, there = (
        as_times(values, look.source.model_copy(update={"source_timezone": zone}), "UTC")
        for zone in ("UTC", "Asia/Tokyo")
    )
    if here.equals(there):  # They have offsets.
        return
    if IN_UTC.search(column):
        look.propose(source_timezone="UTC")
    _ask_for_zone(look)


def _ask_for_zone(look: Look) -> None:
    if look.source.source_timezone:
        return
    text = "times have no offset, so they are taken to be in `timezone`. If not, name their zone."
    if look.timezone == "UTC":
        look.note("source_timezone", f"The {text}", {"source_timezone": "America/New_York"})
    else:
        look.doubt("source_timezone", f"the {text}", {"source_timezone": "UTC"})
