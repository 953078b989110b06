"""Faults injected under the scanner. There is no HBase here: see test_gateways.py for that."""

from itertools import islice
from random import Random
from unittest.mock import Mock

import pytest
from thriftpy2.thrift import TApplicationException
from thriftpy2.transport import TTransportException

from resources.hbase import gateway, scan
from resources.hbase.cells import KEY
from resources.hbase.event_filter import EventFilter, EventNames
from resources.hbase.messages import Cell, Row
from resources.hbase.replies import Reply
from spark_jobs.errors import InputError, TransientError
from spark_jobs.ingest.settings import EventTables
from tests.services.base import free_port

KEYS = sorted(bytes([n]) + tail for n in range(40) for tail in (b"", b"\0", b"\xff"))
DROPPED, EXPIRED = TTransportException(message="closed"), TApplicationException(message="expired")


class FaultyConnection:
    """Each fetch first asks `fault` for an error to raise, or for "silence": no rows, too early."""

    def __init__(self, fault):
        self.fault, self.client = fault, self

    def scannerOpenWithScan(self, _table, request, _attributes):
        self.request, self.is_new = request, True
        return (key for key in KEYS if request.start <= key < (request.stop or b"\xff"))

    def next_rows(self, keys, count):
        if isinstance(fault := self.fault(self.request), Exception):
            raise fault
        is_silent, self.is_new = fault == "silence" and not self.is_new, False
        keys = islice(keys, 0 if is_silent else count)
        return Reply([Row(key, {b"info:q": Cell(key.hex().encode())}) for key in keys], b"")

    scannerClose = allow = close = Mock()


@pytest.fixture
def scanning(monkeypatch):
    monkeypatch.setattr(scan, "ROWS_PER_CALL", 4)
    monkeypatch.setattr(scan, "_SECONDS_BEFORE_RETRY", [0] * 6)

    def keys(fault, **options):
        monkeypatch.setattr(gateway, "Connection", lambda *_: FaultyConnection(fault))
        gateways = gateway.Gateways(EventTables(source="hbase://127.0.0.1"))
        region = scan.Scan(gateways, "t", {"q": None}, **options)
        return [key for each in region.replies() for key in region.cells(each)[0][KEY].to_pylist()]

    return keys


@pytest.mark.parametrize("seed", range(5))
def test_no_row_is_lost_or_repeated(scanning, seed):
    random = Random(seed)
    faults = [DROPPED, EXPIRED, TimeoutError(), "silence", *[None] * 10]
    assert scanning(lambda _: random.choice(faults)) == KEYS
    assert scanning(lambda _: random.choice(faults), start=KEYS[10], stop=KEYS[61]) == KEYS[10:61]


def test_events_too_rare_to_fill_a_batch_in_time_are_picked_out_here(scanning):
    rare = EventFilter("q", None, EventNames(frozenset(["03ff"]), frozenset(["27"])))
    found = scanning(lambda request: request.filter and TimeoutError(), events=rare)
    assert found == [b"\x03\xff", b"\x27"]


def test_a_lasting_fault_ends_the_scan_with_its_cause(scanning):
    with pytest.raises(TransientError, match="failed on t: closed"):
        scanning(lambda _: DROPPED)
    with pytest.raises(InputError, match="t is disabled"):
        scanning(lambda _: TApplicationException(message="TableNotEnabledException: t"))


def test_an_unreachable_server_is_an_error_and_never_an_empty_day(project, monkeypatch):
    monkeypatch.setattr("platform_assets.execution.step.SECONDS_BEFORE_RETRY", (0, 0, 0))
    address = f"127.0.0.1:{free_port()}"
    project.configure(events={"source": f"hbase://{address}"})
    error = project.fail("run")
    assert f"HBase cannot be reached at {address}" in error
    assert error.count("Trying again") == 3
    assert project.command("status").status == 1
