"""Calendar periods, numbered so that the next one is one more. Weeks begin on Monday."""

from collections.abc import Iterable
from datetime import date, timedelta
from typing import Literal

Period = Literal["day", "week", "month", "year"]


def number_of(period: Period, day: date) -> int:
    if period == "year":
        return day.year
    if period == "month":
        return 12 * day.year + day.month - 1
    # The day with the ordinal 1 was a Monday.
    return (day.toordinal() - 1) // (7 if period == "week" else 1)


def first_day(period: Period, number: int) -> date:
    if period == "year":
        return date(number, 1, 1)
    if period == "month":
        return date(number // 12, number % 12 + 1, 1)
    return date.fromordinal(number * (7 if period == "week" else 1) + 1)


def last_day(period: Period, number: int) -> date:
    return first_day(period, number + 1) - timedelta(1)


def begun_on(period: Period, day: date, start: date) -> int | None:
    """The period that is stored under this day. One that `start` cuts is stored under `start`."""
    number = number_of(period, day)
    return number if day in (start, first_day(period, number)) else None


def last_day_of_any(periods: Iterable[Period], day: date, start: date) -> date | None:
    """The end of the longest of these periods that is stored under this day."""
    begun = ((each, begun_on(each, day, start)) for each in periods)
    return max((last_day(each, n) for each, n in begun if n is not None), default=None)
