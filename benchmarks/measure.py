"""Time a whole command, and watch the memory of all its processes."""

import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from benchmarks.peers.totals import totals
from tests.sandbox import EBBLINE


class Measured(NamedTuple):
    seconds: float
    gigabytes: float = 0
    output: str = ""


def measure(*command, **variables):
    began, peak, done = time.perf_counter(), 0, threading.Event()
    process = subprocess.Popen(
        list(map(str, command)),
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )

    def watch():
        nonlocal peak
        while not done.wait(0.25):
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                peak = max(peak, sum(p.memory_info().rss for p in [parent, *parent.children(True)]))

    threading.Thread(target=watch).start()
    output, errors = process.communicate()
    done.set()
    assert process.returncode == 0, errors[-3000:]
    return Measured(time.perf_counter() - began, peak / 1e9, output.strip())


def timed(call, *arguments):
    began = time.perf_counter()
    call(*arguments)
    return Measured(time.perf_counter() - began)


def ebbline(folder, *arguments, **variables):
    return measure(EBBLINE, *arguments, "--config", folder / "ebbline.toml", **variables)


def make_cold(folder):
    shutil.rmtree(folder / ".ebbline", ignore_errors=True)


def from_cold(folder, *options, **variables):
    make_cold(folder)
    return ebbline(folder, "run", *options, **variables)


def python(module, *arguments, **variables):
    return measure(sys.executable, "-m", f"benchmarks.{module}", *arguments, **variables)


def exported_totals(folder, table, sums, first, last):
    file = folder / "export.parquet"
    ebbline(folder, "export", table, "--from", first, "--to", last, "--output", file)
    return totals(file, sums)


def show_row(*cells):
    print("|", " | ".join([*cells, *[""] * (5 - len(cells))]), "|", flush=True)


def _cells(measured):
    return f"{measured.seconds:.3g} s", f"{measured.gigabytes:.1f} GB" if measured.gigabytes else ""


def show(work, ours, other_name="", other=None):
    cells = [work, *_cells(ours)]
    if other:
        cells += [f"{other_name}, {other.seconds:.3g} s", f"{other.seconds / ours.seconds:.2f}x"]
    show_row(*cells)


def show_cost(work, ours, usual_name, usual):
    """Beside another run of ebbline's own, which is expected to be the quicker."""
    against = f"{usual_name}, {usual.seconds:.3g} s", f"{ours.seconds / usual.seconds:.2f}x as long"
    show_row(work, *_cells(ours), *against)


def compare(work, ours, our_totals, name, other):
    assert our_totals == other.output, f"{work}: ebbline has {our_totals}, {name} {other.output}"
    show(work, ours, name, other)
