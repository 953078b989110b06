"""Follow cohorts through the days, for one range of users.

All that is kept of the past is each user's last day in each stream of events. A user starts when
that day of the start stream lies before the period, or for `first_time` when there is none. At a
period's end, a member is retained when that day of the return stream lies within the period.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from spark_jobs.customers import customer_sums
from spark_jobs.kernels import periods
from spark_jobs.kernels.breakdowns import ALL
from spark_jobs.kernels.numbering import Ints, codes, id_hash, number
from spark_jobs.kernels.roster import Roster
from spark_jobs.ports import Days, HashRange, Part, Reader

STARTS = "start events"
"""The stream of `daily_activity`."""
ORDERS = "orders"
"""That of the customers in `order_sums`. Each of the other streams is a condition."""


@dataclass(frozen=True)
class Definition:
    name: str
    starts: str
    returns: str
    period: periods.Period
    periods: int
    first_time: bool
    by: tuple[str, ...]

    def last_day(self, cohort: int) -> date:
        """The last that bears on the cohort of this period."""
        return periods.last_day(self.period, cohort + self.periods)


Due = Mapping[Definition, Collection[int]]
"""The periods whose cohorts are to be counted."""


def follow(
    due: Due, streams: Mapping[str, Days], days: Sequence[date], users: HashRange, reader: Reader
) -> Iterator[tuple[Definition, int, pl.DataFrame]]:
    """Each cohort's counts, as of the last of `days`."""
    roster, under_way = Roster(), dict[tuple[Definition, int], _Cohort]()
    arrivals = {definition: list[_Arrivals]() for definition in due}
    spent = {definition: list[pl.DataFrame]() for definition in due if definition.returns == ORDERS}
    for day in days:
        now = {definition: periods.number_of(definition.period, day) for definition in due}
        recruiting = [definition for definition in due if now[definition] in due[definition]]
        for stream, parts in ((name, each[day]) for name, each in streams.items() if each.get(day)):
            starting = [definition for definition in recruiting if definition.starts == stream]
            by = sorted({name for definition in starting for name in definition.by})
            if stream == ORDERS:
                rows = _customers(parts, by, users, reader)
            else:
                rows = reader.read(parts, ["app", "user_id"], users, by)
            user = roster.numbers(rows)
            if stream == ORDERS:
                for amounts in spent.values():
                    amounts.append(rows.select("amount", user=user).drop_nulls())
            for each in starting:
                since = date.min if each.first_time else periods.first_day(each.period, now[each])
                is_new = roster[stream].take(user) < since.toordinal()
                values = [rows[name].filter(is_new) for name in ("app", *each.by)]
                arrivals[each].append(_Arrivals(day, user[is_new], values))
            roster[stream][user] = day.toordinal()

        for each, period in now.items():
            if day not in (days[-1], periods.last_day(each.period, period)):
                continue
            if any(len(some.users) for some in arrivals[each]):
                under_way[each, period] = _Cohort(arrivals[each], each.by)
            arrivals[each] = []
            for cohort in [cohort for its, cohort in under_way if its is each]:
                began = periods.first_day(each.period, period)
                under_way[each, cohort].end_period(began, roster[each.returns], spent.get(each))
                if day in (days[-1], each.last_day(cohort)):
                    yield each, cohort, under_way.pop((each, cohort)).counts()
            spent.get(each, []).clear()


def _customers(
    parts: Sequence[Part], by: Sequence[str], users: HashRange, reader: Reader
) -> pl.DataFrame:
    """As events. A row has its customer's amount for the day, or else one of their segments."""
    dimension = pl.col("dimension")
    rows = customer_sums(parts, reader).filter(dimension.is_in([ALL, *by]))
    hashes = id_hash(rows["customer_id"])
    return rows.filter((users.low <= hashes) & (hashes < users.high)).select(
        *(pl.when(dimension == name).then("segment").alias(name) for name in by),
        app=pl.lit(ALL, pl.Categorical),
        user_id="customer_id",
        amount=pl.when(dimension == ALL).then("amount"),
    )


@dataclass(frozen=True)
class _Arrivals:
    """The rows of the users who start on one day: their numbers, apps and segments."""

    day: date
    users: Ints
    values: Sequence[pl.Series]


class _Cohort:
    """A member has a place in their app's total, and in each segment of their start day."""

    def __init__(self, arrivals: Sequence[_Arrivals], by: Sequence[str]) -> None:
        users = np.concatenate([each.users for each in arrivals])
        days = np.concatenate(
            [np.full(len(e.users), e.day.toordinal(), np.int32) for e in arrivals]
        )
        app, *segments = map(pl.concat, zip(*(each.values for each in arrivals), strict=True))
        members, total = number(users), pl.repeat(ALL, len(app), dtype=pl.Categorical, eager=True)
        self._users, self._start_day = users[members.examples], days[members.examples]

        cells, member_of_place, cell_of_place = list[pl.DataFrame](), [], []
        for dimension, segment in zip((ALL, *by), (total, *segments), strict=True):
            rows = pl.DataFrame({"member": members.of_row, "app": app, "segment": segment})
            rows = rows.drop_nulls()
            member, cell = (
                rows["member"].to_numpy(),
                number(codes(rows["app"]), codes(rows["segment"])),
            )
            places = number(member, cell.of_row).examples
            member_of_place.append(member[places])
            cell_of_place.append(cell.of_row[places] + sum(map(len, cells)))
            cells.append(rows[cell.examples].select("app", "segment", dimension=pl.lit(dimension)))
        self._cells = pl.concat(cells)
        self._member, self._cell = (
            np.concatenate(each).astype(np.int32) for each in (member_of_place, cell_of_place)
        )
        self._retained: list[Ints] = []
        self._amounts: list[pl.DataFrame] = []
        self._periods_to_last_return = np.zeros(len(self._users), np.int16)

    def end_period(
        self, began: date, last_return: Ints, spent: Sequence[pl.DataFrame] | None
    ) -> None:
        is_back = last_return.take(self._users) >= np.maximum(self._start_day, began.toordinal())
        cells = self._cell.compress(is_back.take(self._member))
        if spent:
            places = pl.DataFrame({"user": self._users.take(self._member), "cell": self._cell})
            row = len(self._retained) * len(self._cells) + pl.col("cell")
            sums = places.join(pl.concat(spent), on="user").group_by(row=row)
            self._amounts.append(sums.agg(pl.sum("amount"), amounts=pl.len()))
        self._retained.append(np.bincount(cells, minlength=len(self._cells)))
        self._periods_to_last_return[is_back] = len(self._retained)

    def counts(self) -> pl.DataFrame:
        cells, ended = len(self._cells), len(self._retained)
        last = self._periods_to_last_return.take(self._member).astype(np.int64)
        by_last = np.bincount(last * cells + self._cell, minlength=(ended + 1) * cells)
        # Row n has those whose last return took n periods or more; row 0 has everyone.
        at_least = by_last.reshape(-1, cells)[::-1].cumsum(axis=0)[::-1]
        counts = self._cells[np.tile(np.arange(cells), ended)].with_columns(
            row=np.arange(cells * ended),
            periods_since=np.repeat(np.arange(ended), cells),
            cohort_users=np.tile(at_least[0], ended),
            retained_users=np.concatenate(self._retained),
            retained_later_users=at_least[1:].ravel(),
        )
        return counts.join(pl.concat(self._amounts), "row", "left") if self._amounts else counts
