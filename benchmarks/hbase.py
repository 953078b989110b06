"""Three daily tables in HBase: loading, reading and checking them, beside happybase and Java."""

from contextlib import closing
from pathlib import Path

import happybase
import polars as pl

from benchmarks import workload
from benchmarks.measure import Measured, ebbline, from_cold, measure, show, timed
from platform_assets.project import Project
from resources.lake.ledger import Ledger
from resources.settings.load import load_settings
from resources.sources.intake import origin_of
from resources.spark.session import Spark
from spark_jobs.ingest.settings import EventTables
from spark_jobs.kernels.breakdowns import CELL
from spark_jobs.tasks import Work, run_all
from tests.services.base import HOST
from tests.services.hbase import HBase, has_apaches_gateway

_DAYS, _REGIONS = (0, 1, 7), 4
_TABLES = [f"event_logs_{workload.day(on):%Y%m%d}" for on in _DAYS]
_QUALIFIERS = [EventTables.default_columns.get(each, each) for each in ("event", "user_id", *CELL)]


def hbase(scratch):
    events = workload.event_files(_DAYS, workload.USERS)
    files = workload.write_project(workload.DATA / "hbase", events)
    rows = pl.scan_parquet(files / "events").select(pl.len()).collect().item()
    gateway = "Apache's gateway" if has_apaches_gateway() else "the stand-in gateway"
    server = HBase(scratch / "hbase").start()
    try:
        split = ("--hbase-command", server.command, "--regions", _REGIONS)
        loading = ebbline(files, "hbase-load", files / "events", "--to", server.url, *split)
        show(f"`hbase-load`, {rows:,} rows, through {gateway}", loading)
        for table in _TABLES:  # Flushes it, as a day's table has been by the time it is read.
            server.connect().disable_table(table)
            server.connect().enable_table(table)
        (project := scratch / "project").mkdir()
        (project / "ebbline.toml").write_text(
            (files / "ebbline.toml").read_text().replace('"events"', f'"{server.url}"')
        )
        _read(server, project)
    finally:
        server.kill()


def _read(server, project):
    def with_java():
        source = Path(__file__).with_name("JavaScan.java")
        output = measure(server.command, source, ",".join(_QUALIFIERS), *_TABLES).output
        count, seconds = output.splitlines()[-1].split()
        return int(count), Measured(float(seconds))

    def with_happybase():
        with closing(happybase.Connection(HOST, server.gateway.port)) as connection:
            columns = [f"info:{name}" for name in _QUALIFIERS]
            rows = (
                row for name in _TABLES for _, row in connection.table(name).scan(columns=columns)
            )
            assert sum(row.get(b"info:en") == b"start" for row in rows) == starts

    # Both servers compile their code while they scan for the first time.
    with_java()
    _scanning(project)
    starts, java = with_java()
    scanning, cold = _scanning(project), from_cold(project, "--only", "churn")
    counters = pl.read_csv(ebbline(project, "export", "counters").output.encode())
    assert counters.filter(name="events.starts")["value"].sum() == starts
    show("Churn from cold", cold, "plain happybase scan", timed(with_happybase))
    show("Its scanning", scanning, "Java client's filtered scan", java)
    show("A run with nothing changed", ebbline(project, "run", "--only", "churn"), "cold", cold)


def _scanning(project):
    """Spark is started first, as the Java client's JVM and connection are."""
    opened = Project(load_settings(project / "ebbline.toml"))
    origin, spark = origin_of(opened.settings, "events"), Spark(opened.settings)
    run_all(spark.session(), [Work(int, 10**6)] * 2)
    with opened.lake.writing(on_wait=print):
        tables = list(origin.listing(Ledger()).values())
        scanning = timed(origin.read, tables, Ledger(), opened.lake.files, spark)
    Spark.stop()
    return scanning
