"""`cohorts`: of those who started in a day, week or month, how many returned in each later one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import partial
from math import ceil
from typing import TYPE_CHECKING

import polars as pl
import pyarrow as pa

from spark_jobs.columns import COUNT, DATE, MONEY_SUM, SMALL, TEXT, Column, Table, day_column
from spark_jobs.days import days_from
from spark_jobs.kernels import periods
from spark_jobs.kernels.breakdowns import ALL
from spark_jobs.kernels.following import STARTS, Definition, Due, follow
from spark_jobs.kernels.known_periods import History, KnownPeriods
from spark_jobs.kernels.totals import Block, Counts, sum_over_ranges
from spark_jobs.ports import (
    Built,
    Days,
    HashRange,
    Part,
    Reader,
    Store,
    Summary,
    even_ranges,
    row_count,
)
from spark_jobs.tasks import ROWS_PER_SPARK_TASK, Work

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

COHORTS = Table(
    "cohorts",
    "Each of your cohorts: who started in a period, and who returned in each period since.",
    (
        day_column("`cohort_start`, or `start` if that is later.", internal=True),
        Column("name", TEXT, "The name of its section in the settings."),
        Column("cohort_start", DATE, "The first day of the period in which they started."),
        Column("app", TEXT, "The app; `(all)` for orders."),
        Column("dimension", TEXT, "One of `by`, or `(all)` in the total."),
        Column("segment", TEXT, "Its value on their start day, or `(all)` in the total."),
        Column("periods_since", SMALL, "0 for the cohort's own period."),
        Column("cohort_users", COUNT, "Distinct users who started in the cohort's period."),
        Column("retained_users", COUNT, "Of those, with a return in this period, once started."),
        Column("retained_later_users", COUNT, "Of those, with a return in it or a later one."),
        Column("amount", MONEY_SUM, "For orders, the sum of those users' lines in this period."),
        Column("complete", pa.bool_(), "Whether this period and the cohort's own are known whole."),
    ),
    key=("cohort_start", "name", "app", "dimension", "segment", "periods_since"),
)

_FIGURES = ("cohort_users", "retained_users", "retained_later_users")
# A member of a cohort takes a few numbers, where a task's row has an id and every dimension.
_PLACES_PER_ROW = 16


def build_cohorts(
    spark: SparkSession,
    days: Sequence[date],
    definitions: Sequence[tuple[History, Sequence[Definition]]],
    store: Store,
) -> dict[date, Built]:
    """The cohorts that begin on these days. One sweep over a history serves all of them."""
    facts, counting = {day: list[pl.DataFrame]() for day in days}, list[Work[Counts]]()
    for history, of_history in definitions:
        due = dict[Definition, list[int]]()
        for each in of_history:
            known = KnownPeriods(each, history)
            for day in (day for day in days if day <= history.last):
                if (cohort := periods.begun_on(each.period, day, history.first)) is None:
                    continue
                facts[day].append(known.facts(cohort))
                if known.has(each.starts, cohort):
                    due.setdefault(each, []).append(cohort)
                else:
                    zeros = [(day, _named(known.uncounted(cohort), each))]
                    counting.append(Work(partial(list, zeros), 0))
        counting += _counting(due, history, store) if due else []
    finishes = {day: partial(_finish, of_day) for day, of_day in facts.items()}
    return sum_over_ranges(spark, [Block((), counting)], finishes, store)


def _counting(due: Due, history: History, reader: Reader) -> Iterator[Work[Counts]]:
    last = min(history.last, max(each.last_day(max(cohorts)) for each, cohorts in due.items()))
    streams, places = dict[str, dict[date, Sequence[Part]]](), 0
    for name, days in history.streams.items():
        using = [each for each in due if name in (each.starts, each.returns)]
        first = min(
            (history.stored_under(each, min(due[each])) for each in using), default=date.max
        )
        starting = [each for each in using if each.starts == name]
        # To know who is new takes all that came before, which `first_seen` has in brief.
        earlier = history.first_seen if name == STARTS else days
        earlier = earlier if any(each.first_time for each in starting) else {}
        streams[name] = {day: parts for day, parts in earlier.items() if day < first}
        streams[name] |= {day: parts for day, parts in days.items() if first <= day <= last}
        places += sum(map(row_count, streams[name].values())) * max(
            1, sum(1 + len(each.by) for each in starting if not each.first_time)
        )

    rows = sum(row_count(parts) for days in streams.values() for parts in days.values())
    users = sum(map(row_count, history.first_seen.values())) if streams.get(STARTS) else 0
    # Each range opens every file, so there are only as many as memory and two cores call for.
    count = ceil(max(users, places / _PLACES_PER_ROW) / reader.rows_per_task / 2) * 2
    ranges = even_ranges(count if rows > min(ROWS_PER_SPARK_TASK, reader.rows_per_task) else 1)
    first = min((day for days in streams.values() for day in days), default=last)
    sweep = partial(_count, due, streams, days_from(first, last), history.first, reader)
    return (Work(partial(sweep, ids), rows // len(ranges)) for ids in ranges)


def _count(
    due: Due,
    streams: Mapping[str, Days],
    days: Sequence[date],
    start: date,
    reader: Reader,
    users: HashRange,
) -> Counts:
    for definition, cohort, counts in follow(due, streams, days, users, reader):
        began = periods.first_day(definition.period, cohort)
        yield max(start, began), _named(counts, definition)


def _named(counts: pl.DataFrame, definition: Definition) -> pl.DataFrame:
    """With the same columns for every definition. What was not counted is 0."""
    types = dict.fromkeys([*_FIGURES, "amounts"], pl.Int64()) | {
        "amount": pl.Decimal(38, MONEY_SUM.scale)
    }
    counts = counts.with_columns(**{name: 0 for name in types if name not in counts})
    return counts.select(
        pl.col("app", "segment").cast(pl.Categorical),
        *("dimension", "periods_since"),
        *(pl.col(name).fill_null(0).cast(kind) for name, kind in types.items()),
        name=pl.lit(definition.name),
    )


def _finish(facts: Sequence[pl.DataFrame], counts: pl.DataFrame) -> tuple[pl.DataFrame, Summary]:
    has_gap = pl.col("gaps").list.contains(pl.col("app").cast(pl.String))
    # Nobody's lines come to 0, but lines that have no amount come to none.
    is_priced = (pl.col("amounts") > 0) | (pl.col("retained_users") == 0)
    rows = counts.join(pl.concat(facts), on=["name", "periods_since"]).with_columns(
        *(pl.when(f"has_{name}").then(name).alias(name) for name in _FIGURES),
        amount=pl.when("is_of_orders", "has_retained_users", is_priced).then("amount"),
        complete=pl.col("is_whole") & pl.col("has_retained_users") & ~has_gap,
    )
    totals = rows.filter(dimension=ALL, periods_since=0).drop_nulls("cohort_users")
    sizes = totals.group_by("name").agg(pl.sum("cohort_users")).sort("name").rows()
    return rows, Summary(figures={f"{name}.cohort_users": users for name, users in sizes})
