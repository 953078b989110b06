"""The process's default credentials, against a real KDC."""

import os
import stat
import subprocess
import time
from pathlib import Path

import pytest

from resources.kerberos import require_ticket
from resources.settings.load import load_settings
from spark_jobs.errors import InputError, TransientError
from tests.conftest import skipping_if_unavailable
from tests.services.kerberos import Kdc

pytestmark = pytest.mark.slow


@pytest.fixture
def kdc(tmp_path, monkeypatch):
    with skipping_if_unavailable():
        server = Kdc(tmp_path / "kdc", ticket_seconds=4)
    monkeypatch.setenv("KRB5_CONFIG", str(server.config))
    monkeypatch.setenv("KRB5CCNAME", str(tmp_path / "no-tickets"))
    yield server.start()
    server.kill()


@pytest.fixture
def log_in(project, kdc):
    def load(keytab=None, principal=None):
        login = {"keytab": keytab and str(keytab), "principal": principal}
        load_settings(project.configure(events={"source": "x"}, kerberos=login).file)

    yield load
    load()


def test_a_keytab_keeps_a_private_cache_fresh_for_child_processes(kdc, log_in, monkeypatch):
    own = kdc.ticket_cache("me")
    monkeypatch.setenv("KRB5CCNAME", str(own))
    before = own.read_bytes()
    log_in(kdc.keytab("first", "etl"), "etl")
    cache = Path(os.environ["KRB5CCNAME"].removeprefix("FILE:"))
    assert [stat.S_IMODE(each.stat().st_mode) for each in (cache, cache.parent)] == [0o600, 0o700]
    time.sleep(9)
    assert subprocess.run(["klist", "-s"]).returncode == 0
    assert require_ticket() == f"etl@{kdc.realm}"

    log_in()
    assert own.read_bytes() == before and not cache.parent.exists()
    with pytest.raises(InputError, match=r"has expired\. Run `kinit`"):
        require_ticket()


def test_each_fault_names_its_cure(kdc, log_in):
    def told(*login, kind=InputError):
        log_in(*login)
        with pytest.raises(kind) as raised:
            require_ticket()
        return str(raised.value)

    keytab = kdc.keytab("etl", "job")
    assert "no valid Kerberos ticket" in told()
    assert "gone.keytab is missing" in told("gone.keytab")
    assert "it has no key of other" in told(keytab, "other")
    kdc.admin("cpw", "-randkey", "etl")
    assert "ask for a new keytab" in told(keytab)
    kdc.kill()
    assert "Cannot contact any KDC" in told(keytab, "job", kind=TransientError)
    kdc.start()
    assert require_ticket() == f"job@{kdc.realm}"
