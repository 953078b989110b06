"""Churn by ebbline's own method (docs/architecture.md), in plain SQL: the strongest peer known.

Its boiled-down days stay in the project, so a later run reads only the new day's events.
"""

from datetime import timedelta

from benchmarks.peers import totals
from benchmarks.peers.cells import COUNTS, WINDOWS, labels
from spark_jobs.kernels.breakdowns import BIT, BREAKDOWNS, CELL, DIMENSIONS

_EVERY_GROUPING = sum(BIT.values())
_SAME_USER = "mine.user_id = other.user_id and mine.app = other.app"


def kept_days(folder, engine_name):
    return folder / f"days-of-{engine_name}"


def _of(side, names):
    return ", ".join(f"{side}.{name}" for name in names)


def _apart():
    """The groupings in which two rows are in different cells."""
    keeping = {name: sum(BIT[kept] for kept in BIT if name in kept) for name in DIMENSIONS}
    return " | ".join(f"if(mine.{name} = other.{name}, 0, {keeping[name]})" for name in DIMENSIONS)


def _boiled_down(events):
    """A row is its user's first in a cell if it is apart from all those that sort before it."""
    is_earlier = f"({_of('other', DIMENSIONS)}) < ({_of('mine', DIMENSIONS)})"
    return f"""
        with starts as (
          select distinct user_id, {", ".join(CELL)} from {events} where event = 'start')
        select mine.*, bit_and(if({is_earlier}, {_apart()}, {_EVERY_GROUPING})) as first_in
        from starts mine join starts other on {_SAME_USER}
        group by all"""


def _met(cohorts, today):
    """Each row of each window's cohort, with the groupings in which it counts."""
    rows = " union all ".join(
        f"select {window} as window_days, * from {cohort}" for window, cohort in cohorts.items()
    )
    return f"""
        with compared as (
          select mine.*, count(other.user_id) > 0 as is_back, bit_and({_apart()}) as apart
          from ({rows}) mine left join {today} other on {_SAME_USER}
          group by all)
        select window_days, {", ".join(CELL)}, first_in as cohort_users,
          if(is_back, first_in, 0) as retained_users,
          if(is_back, first_in & ~apart, 0) as retained_in_cell_users
        from compared"""


def _tallied(groupings):
    """Most rows of a breakdown's finest cell have the same masks, and are counted together."""
    bits = sum(BIT[kept] for kept in groupings)
    masks = ", ".join(f"{name} & {bits} as {name}" for name in COUNTS)
    finest = ", ".join(max(groupings, key=len))
    return f"select window_days, app, {finest}, {masks}, count(*) as alike from met group by all"


def _counted(breakdown, kept):
    sums = (f"cast(sum(if({n} & {BIT[kept]} = 0, 0, alike)) as bigint) as {n}" for n in COUNTS)
    return f"""
        select window_days, app, {labels(breakdown, kept)}, {", ".join(sums)}
        from by_{breakdown} group by {", ".join(["window_days", "app", *kept])}"""


def run(engine, folder, days, out):
    engine.expect_small_queries()
    (stored := kept_days(folder, engine.name)).mkdir(exist_ok=True)

    def starts(day):
        if not (file := stored / f"{day}.parquet").exists():
            engine.write(_boiled_down(engine.parquet(folder / "events" / file.name)), file)
        return engine.parquet(file)

    cells = " union all ".join(
        _counted(name, kept) for name, groupings in BREAKDOWNS.items() for kept in groupings
    )
    for day in days:
        cohorts = {window: starts(day - timedelta(window)) for window in WINDOWS}
        engine.hold("met", _met(cohorts, starts(day)))
        for name, groupings in BREAKDOWNS.items():
            engine.hold(f"by_{name}", _tallied(groupings))
        engine.write(cells, out / f"{day}.parquet")
    return out, totals.CHURN
