"""HBase under Kerberos, with access control, read by a user who may do nothing else."""

from contextlib import ExitStack

import pytest

from tests.conftest import skipping_if_unavailable
from tests.deployed import ebbline, finish
from tests.hbase_tables import Tables, is_seen_unchanged_without_spark, users
from tests.sandbox import START, event
from tests.services.hbase import HBase
from tests.services.kerberos import Kdc

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with ExitStack() as running:
        with skipping_if_unavailable():
            kdc = Kdc(tmp_path_factory.mktemp("kdc"))
            hbase = HBase(tmp_path_factory.mktemp("hbase"), kdc)
        for server in (kdc, hbase):
            running.callback(server.start().kill)
        hbase.grant("reader", "R")
        yield hbase


@pytest.fixture
def filled(secured, project, monkeypatch):
    monkeypatch.setenv("KRB5_CONFIG", str(secured.kdc.config))
    with secured.as_superuser():
        Tables(secured, project).put(0, users(*range(20_000)))
    return project


@pytest.mark.parametrize(
    "modes",
    [
        {"protection": "authentication"},
        {"protection": "integrity", "protocol": "compact"},
        {"protection": "privacy"},
        {"transport": "http"},
    ],
    ids=str,
)
def test_a_reader_with_a_ticket_or_a_keytab(filled, secured, modes):
    ticket = {"KRB5CCNAME": str(secured.kdc.ticket_cache("reader"))}
    with secured.another_gateway(**modes) as gateway:
        filled.configure(events=gateway.events)
        finish(ebbline(filled, "run", "--only", "churn", **ticket))
        assert filled.counters(START)["events.starts"] == 20_000
        with secured.as_superuser():
            assert is_seen_unchanged_without_spark(filled)

        filled.configure(kerberos={"keytab": str(secured.kdc.keytab("reader"))})
        assert "1 found, all read" in finish(ebbline(filled, "status"))

        file = filled.write_rows("e.csv", [event(0, "u1")])
        load = ebbline(filled, "hbase-load", file, "--to", gateway.url)
        assert "hbase-load RWC" in finish(load, 1)


def test_each_mistake_names_its_cure(filled, secured):
    def status(**variables):
        return "".join(ebbline(filled, "status", **variables).communicate())

    assert "Run `kinit`" in status()
    ticket = {"KRB5CCNAME": str(secured.kdc.ticket_cache("reader"))}
    filled.configure(events={"kerberos_service": "thrift"})
    assert "no ticket for thrift/localhost" in status(**ticket)
    filled.configure(events={"kerberos_service": None, "kerberos": False})
    assert "and events.kerberos" in status(**ticket)
