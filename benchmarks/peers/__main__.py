"""python -m benchmarks.peers {read_once,map_reduce,orders} {duckdb,spark} FOLDER FIRST LAST"""

import sys
import tempfile
from datetime import date
from importlib import import_module
from pathlib import Path

from benchmarks.peers.engines import ENGINES
from benchmarks.peers.totals import totals
from spark_jobs.days import days_from

name, engine, folder, *span = sys.argv[1:]
peer, days = import_module(f"benchmarks.peers.{name}"), days_from(*map(date.fromisoformat, span))
with tempfile.TemporaryDirectory() as out:
    print(totals(*peer.run(ENGINES[engine](), Path(folder).resolve(), days, Path(out))))
