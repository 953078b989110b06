"""A project with every feature, built by the command, from Python and in the UI."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from itertools import chain
from unittest.mock import patch

import dagster as dg
import polars as pl
from dagster_graphql import DagsterGraphQLClient

from benchmarks.measure import Measured, ebbline, from_cold, make_cold, measure, python, show, timed
from benchmarks.privacy import MASK
from benchmarks.questions import COHORTS, DIMENSIONS
from benchmarks.workload import (
    DATA,
    START,
    day,
    event_files,
    order_files,
    with_plans,
    write_project,
)
from ebbline.demo import tables as own_tables
from platform_assets.automation.jobs import DAILY, with_options
from platform_assets.instance import open_instance
from platform_assets.names import Names
from platform_assets.runs import range_tags
from resources.settings.load import load_settings
from tests.sandbox import EBBLINE
from tests.services.base import HOST, free_port, wait_until

_DAYS = range(35)
_SETTINGS = f"""start = {START}
modules = ["tables.py"]
[orders]
source = "orders"
[products]
source = "products.csv"
[events]
source = "events"
start_events = ["start"]
{DIMENSIONS}{COHORTS}"""
_STEPS = {
    "reading and masking, with Spark's start": ("event_files", "order_files", "products"),
    "churn with own dimensions": ("daily_activity", "churn"),
    "cohorts": ("cohorts",),
    "shop tables": ("order_sums", "monthly_order_sums", "sales", "best_sellers"),
    "a user's table": ("basket_sizes",),
}


def _files(size, seed):
    customer = pl.format("c{}", pl.col("order_id").hash() % size)
    orders = (
        (name, rows.with_columns(customer_id=customer) if "order_id" in rows else rows)
        for name, rows in order_files(_DAYS, size, seed)
    )
    return chain(with_plans(event_files(_DAYS, size, "csv", seed)), orders)


def _instance(folder):
    return open_instance(load_settings(folder / "ebbline.toml"))


def _show_build(way, whole, folder, runs=None):
    """Each feature's part is the time of its steps, as Dagster recorded them."""
    show(f"{way}: all tables", whole)
    with _instance(folder) as instance:
        ids = runs or [run.run_id for run in instance.get_runs()]
        steps = [step for run in ids for step in instance.get_run_step_stats(run)]
    for feature, names in _STEPS.items():
        spent = [each.end_time - each.start_time for each in steps if each.step_key in names]
        assert spent, f"No step of {names} among {[each.step_key for each in steps]}"
        show(f"{way}: {feature}", Measured(sum(spent)))


def _by_command(folder, scratch):
    sources = [f"--{name}={folder / name}" for name in ("events", "orders")]
    show("`init`", ebbline(scratch, "init", *sources, "--products", folder / "products.csv"))
    _show_build("`run`", from_cold(folder), folder)
    for table in ("cohorts", "sales", "customers", "users", "basket_sizes"):
        show(f"`export {table}`", ebbline(folder, "export", table, "--output", scratch / "out"))
    show("`report`", ebbline(folder, "report", "--output", scratch / "report.html"))


def _from_python(folder):
    make_cold(folder)
    _show_build("Python", python("embedded", folder, START, day(_DAYS[-1])), folder)
    for table in ("cohorts", "sales", "users"):
        read = f"import ebbline; ebbline.read({table!r}, config={str(folder / 'ebbline.toml')!r})"
        show(f'`ebbline.read("{table}")`', measure(sys.executable, "-c", read))


@contextmanager
def _served(folder):
    port, quiet = free_port(), {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([EBBLINE, "ui", "--port", str(port)], cwd=folder, **quiet) as server:
        try:
            show("`ui`, until it answers", timed(server.stdout.readline))
            yield DagsterGraphQLClient(HOST, port)
        finally:
            server.terminate()


def _in_the_ui(folder):
    """It forces what is built, since the sensor would be first to anything stale."""
    with _served(folder) as client, _instance(folder) as instance:
        run_id = client.submit_job_execution(
            DAILY,
            run_config=with_options(Names(), force=True),
            tags=range_tags(START, day(_DAYS[-1])),
        )
        whole = timed(wait_until, lambda: instance.get_run_by_id(run_id).is_finished, 600, "a run")
        assert instance.get_run_by_id(run_id).status == dg.DagsterRunStatus.SUCCESS
    _show_build("The UI", whole, folder, [run_id])


def _every_way(folder, scratch):
    (folder / "ebbline.toml").write_text(_SETTINGS)
    shutil.copy(own_tables.__file__, folder)
    with patch.dict(os.environ, MASK):
        _by_command(folder, scratch)
        _from_python(folder)
        _in_the_ui(folder)


def interfaces(scratch):
    _every_way(write_project(DATA / "interfaces", _files(2000, seed=10)), scratch)


def large_interfaces(scratch):
    _every_way(write_project(DATA / "large-interfaces", _files(60_000, seed=11)), scratch)
