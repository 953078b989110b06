"""The lake of 60 days, the commands that only read it, and the demo."""

import os
import sys

from benchmarks.churn import CHURN
from benchmarks.measure import ebbline, from_cold, measure, show, show_row
from benchmarks.workload import day, sixty_days
from tests.sandbox import EBBLINE

_TABLES = ("lapsed_users", "daily_activity", "churn", "counters", "rejects", "first_seen")
_TABLES += ("retention", "engagement")


def _size(folder):
    """A file with two names counts once, as for `du`."""
    sizes = {each.st_ino: each.st_size for each in map(os.stat, folder.rglob("*"))}
    return f"{sum(sizes.values()) / 1e9:.2f} GB"


def lake(_scratch):
    folder = sixty_days()
    show("Churn, 60 days from cold", from_cold(folder, *CHURN))
    show("Insights of those", ebbline(folder, "run", "--only", "insights"))
    show_row("The lake, 60 days", _size(folder / ".ebbline" / "lake"))


def commands(scratch):
    folder, page = sixty_days(), scratch / "report.html"
    ebbline(folder, "run")
    for table in _TABLES:
        options = ("--from", day(30), "--to", day(30), "--output", scratch / "day.csv")
        show(f"`export {table}`, a day", ebbline(folder, "export", table, *options))
    show("`export churn`, 60 days", ebbline(folder, "export", "churn", "--output", scratch / "all"))
    report = ebbline(folder, "report", "--output", page)
    show(f"`report` ({page.stat().st_size / 1e6:.1f} MB)", report)
    show("`--help`", measure(EBBLINE, "--help"))
    show("`status`", ebbline(folder, "status"))
    show("`run` with nothing to do", ebbline(folder, "run"))
    load = "from platform_assets.definitions import defs; defs().resolve_all_job_defs()"
    loading = measure(sys.executable, "-c", load, EBBLINE_CONFIG=str(folder / "ebbline.toml"))
    show("Loading the code location", loading)


def demo(scratch):
    show("`ebbline demo`", ebbline(scratch, "demo", scratch / "demo"))
