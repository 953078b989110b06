"""`users`: everyone who has been active, and how long they have been away."""

from datetime import date
from functools import partial

import polars as pl

from spark_jobs.columns import APP, DATE, SMALL, USER_ID, Column, Table
from spark_jobs.kernels.roster import Roster
from spark_jobs.kernels.timeline import on_threads
from spark_jobs.ports import Days, HashRange, Reader

USERS = Table(
    "users",
    "Each user's first and last active day, as of a day.",
    (
        APP,
        USER_ID,
        Column("first_day", DATE, "Their first active day since `start`."),
        Column("last_day", DATE, "Their last active day."),
        Column("active_days", SMALL, "The days on which they were active."),
        Column("days_away", SMALL, "Days since `last_day`."),
    ),
    key=("app", "user_id"),
)

_EPOCH = date(1970, 1, 1)


def users_as_of(day: date, activity: Days, reader: Reader) -> pl.DataFrame:
    """`activity` has the days up to `day` that have rows, earliest first."""
    found = pl.concat(on_threads(partial(_sweep, activity, reader), activity, reader))
    return found.with_columns(days_away=(pl.lit(day) - pl.col("last_day")).dt.total_days())


def _sweep(activity: Days, reader: Reader, users: HashRange) -> pl.DataFrame:
    roster = Roster()
    for day, parts in activity.items():
        user, today = roster.numbers(reader.read(parts, ["app", "user_id"], users)), day - _EPOCH
        days_so_far = roster["active_days"].take(user)
        roster["first_day"][user[days_so_far == 0]] = roster["last_day"][user] = today.days
        roster["active_days"][user] = days_so_far + 1  # Once, however many rows the user has.
    everyone = roster.everyone()
    number = everyone["number"].to_numpy()
    figures = {name: roster[name].take(number) for name in ("first_day", "last_day", "active_days")}
    return everyone.with_columns(**figures).cast({"first_day": pl.Date, "last_day": pl.Date})
