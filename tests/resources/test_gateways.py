"""Every way to reach a real HBase, and what a scan must survive on the way."""

import socket
import time
from random import Random

import pytest

from resources.hbase import scan
from resources.hbase.gateway import Gateways
from spark_jobs.errors import TransientError
from spark_jobs.ingest.settings import EventTables
from tests.hbase_tables import is_seen_unchanged_without_spark, users
from tests.sandbox import START, event
from tests.services.base import HOST, wait_until

USERS = sorted(str(n).encode() for n in range(3000))


def scanned_users(events, table):
    region = scan.Scan(Gateways(EventTables(**events)), table, {"c_uuid": None})
    for reply in region.replies():
        yield from region.cells(reply)[0]["c_uuid"].to_pylist()


@pytest.fixture
def table(tables, monkeypatch):
    tables.put(0, {Random(user).randbytes(6): {"c_uuid": user} for user in USERS})
    monkeypatch.setattr(scan, "ROWS_PER_CALL", 100)
    return tables.name(0)


@pytest.mark.parametrize(
    ("transport", "protocol"),
    [("buffered", "compact"), ("framed", "binary"), ("framed", "compact"), ("http", "binary")],
)
@pytest.mark.slow
def test_loading_and_reading_over_each_transport(project, tables, hbase, transport, protocol):
    # Together these are more than a framed gateway takes in one call.
    long = dict.fromkeys(("channel", "version", "city"), "长" * 200)
    file = project.write_rows("e.csv", [event(0, f"u{n}", **long) for n in range(1500)])
    with hbase.another_gateway(transport=transport, protocol=protocol) as gateway:
        project.configure(events=gateway.events)
        assert "1,500 added" in project.succeed("hbase-load", file, "--to", gateway.url)
        assert project.take_in("events").counters(START)["events.starts"] == 1500
        assert is_seen_unchanged_without_spark(project)
        tables.put(0, {next(hbase.connect().table(tables.name(0)).scan())[0]: {"city": "b"}})
        assert not is_seen_unchanged_without_spark(project)

        mistaken = EventTables(source=gateway.url, timeout=1)
        with pytest.raises(TransientError, match=r"check events\.transport, events\.protocol"):
            Gateways(mistaken).ask(lambda connection: connection.tables())


@pytest.mark.slow
def test_a_gateway_that_hangs_is_left_for_the_next(project, tables, hbase):
    for on in range(5):
        tables.put(on, users("u1"))
    with socket.create_server((HOST, 0)) as silent:
        both = hbase.url.replace("//", f"//{HOST}:{silent.getsockname()[1]},")
        project.configure(events={"source": both, "timeout": 3})
        assert len(project.take_in("events").contents) == 5


def test_a_scan_survives_a_restart_of_its_gateway(hbase, table):
    with hbase.another_gateway() as gateway:
        rows = scanned_users(gateway.events, table)
        first = next(rows)
        gateway.server.kill()
        gateway.server.start()
        assert sorted([first, *rows]) == USERS


@pytest.mark.slow
def test_a_scan_survives_a_split_of_its_region(hbase, table):
    rows = scanned_users(hbase.events, table)
    first = next(rows)
    hbase.split(table)
    assert len(hbase.connect().table(table).regions()) == 2
    assert sorted([first, *rows]) == USERS


@pytest.mark.slow
def test_a_scan_leaves_the_block_cache_alone(hbase, tables):
    def cached_blocks():
        time.sleep(1.2)  # The server's figures lag.
        return hbase.cached_blocks()

    tables.put(0, users(*(f"{n:01000}" for n in range(2000))))
    connection, name = hbase.connect(), tables.name(0)
    connection.disable_table(name)  # From memory to files, of about 60 blocks.
    connection.enable_table(name)
    before = cached_blocks()
    assert len(list(scanned_users(hbase.events, name))) == 2000
    assert cached_blocks() < before + 10
    list(connection.table(name).scan())
    wait_until(lambda: cached_blocks() > before + 50, 30, "a plain scan to fill the cache")
