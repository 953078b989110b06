"""Churn beside its peers, the strongest first."""

import shutil

from benchmarks.measure import compare, ebbline, exported_totals, from_cold, python, show
from benchmarks.peers import totals
from benchmarks.peers.read_once import kept_days
from benchmarks.workload import (
    DATA,
    USERS,
    day,
    event_files,
    not_yet_arrived,
    sixty_days,
    write_project,
)

CHURN = ("--only", "churn")
_FIRST, _LAST = day(30), day(59)
_DUCKDB = {"DuckDB, read once": ("read_once", "duckdb")}
_SPARK_SQL = {"Spark SQL, read once": ("read_once", "spark")}
_MAP_REDUCE = {"PySpark, as MapReduce": ("map_reduce", "spark")}


def _backfill(peers):
    folder = sixty_days()
    ours = from_cold(folder, *CHURN, "--from", _FIRST)
    sums = exported_totals(folder, "churn", totals.CHURN, _FIRST, _LAST)
    for name, (method, engine) in peers.items():
        shutil.rmtree(kept_days(folder, engine), ignore_errors=True)
        other = python("peers", method, engine, folder, _FIRST, _LAST)
        compare("Churn, 30 report days from cold", ours, sums, name, other)


def _one_more_day(project, users, peers):
    """Both have the three earlier days boiled down. The report day's file then arrives."""
    folder = write_project(DATA / project, event_files((0, 16, 23, 30), users, seed=1))
    with not_yet_arrived(folder, _FIRST):
        show(f"Churn, three earlier days of {users:,} users from cold", from_cold(folder, *CHURN))
    ours = ebbline(folder, "run", *CHURN, "--from", _FIRST)
    sums = exported_totals(folder, "churn", totals.CHURN, _FIRST, _FIRST)
    for name, (method, engine) in peers.items():
        command = ("peers", method, engine, folder, _FIRST, _FIRST)
        if method == "read_once":
            shutil.rmtree(kept := kept_days(folder, engine), ignore_errors=True)
            python(*command)
            newest = kept / f"{_FIRST}.parquet"
            shutil.rmtree(newest) if newest.is_dir() else newest.unlink()
        compare(f"Churn, one more day of {users:,} users", ours, sums, name, python(*command))


def backfill(_scratch):
    _backfill(_DUCKDB)


def backfill_beside_spark(_scratch):
    _backfill(_DUCKDB | _SPARK_SQL)


def one_day(_scratch):
    _one_more_day("one-day", USERS, _DUCKDB)


def one_day_beside_spark(_scratch):
    _one_more_day("one-day", USERS, _DUCKDB | _SPARK_SQL | _MAP_REDUCE)


def tenfold(_scratch):
    _one_more_day("tenfold", 10 * USERS, _DUCKDB)
