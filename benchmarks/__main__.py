"""Prints the tables of docs/performance.md. Name groups to run only those."""

import os
import platform
import sys
import tempfile
from pathlib import Path

import psutil

from benchmarks import churn, commands, history, orders, questions, reading, sensor
from benchmarks.hbase import hbase
from benchmarks.interfaces import interfaces, large_interfaces
from benchmarks.measure import show_row
from benchmarks.privacy import privacy
from benchmarks.publishing import publishing
from benchmarks.workload import DATA
from tests.services.base import NotInstalled, NotServed

_ALL = (
    *(churn.backfill, churn.one_day, churn.tenfold),
    *(churn.backfill_beside_spark, churn.one_day_beside_spark),
    *(orders.orders, orders.shop_year),
    *(reading.formats, reading.skew, reading.large_file),
    *(history.small_days, history.two_years),
    *(commands.lake, commands.commands, commands.demo),
    *(sensor.many_files, sensor.s3_tick),
    *(questions.questions, questions.tenfold_questions),
    *(privacy, publishing, hbase, interfaces, large_interfaces),
)
GROUPS = {each.__name__: each for each in _ALL}


def main(names):
    if unknown := set(names) - GROUPS.keys():
        sys.exit(f"No group is called {', '.join(unknown)}. There are: {', '.join(GROUPS)}.")
    memory = psutil.virtual_memory().total / 2**30
    print(f"{os.cpu_count()} cores, {memory:.0f} GiB, Python {platform.python_version()}\n")
    print("| Work | ebbline | Memory | Against | Ratio |\n|---|--:|--:|---|--:|", flush=True)
    for name in names or GROUPS:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            try:
                GROUPS[name](Path(scratch))
            except (NotInstalled, NotServed) as error:
                show_row(f"{name}: not measured. {error}")


if __name__ == "__main__":
    # An empty cache: as installed, without the archive of `ebbline warm-up`.
    os.environ["XDG_CACHE_HOME"] = str(DATA / "no-cache")
    main(sys.argv[1:])
