"""Accounts, certificates and server settings."""

import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from spark_jobs.errors import InputError
from tests.resources.warehouse_rig import DAY, NEXT, Target, marks, server, target
from tests.services.base import HOST

__all__ = ["server", "target"]

MANUAL = Path(__file__).parents[2] / "docs" / "warehouse.md"
ON_SERVERS = pytest.mark.parametrize(
    "server",
    ["mysql", *(pytest.param(name, marks=pytest.mark.slow) for name in ("mysql-5.7", "mariadb"))],
    indirect=True,
)


@ON_SERVERS
def test_the_documented_grants_are_enough_and_the_views_outlive_the_account(target):
    user = target.server.user(target.database, re.search("GRANT (.*) ON", MANUAL.read_text())[1])
    target.log_in(user)
    target.fill()
    target.sql("drop table ebbline_version")
    target.open().take_over()
    target.fill()
    target.log_in(target.server.user(target.database, "SELECT"))
    target.server.query(None, f"drop user {user}@'{HOST}'")
    assert target.sql("select count(*) from churn_totals") == [(2,)]
    assert target.open().published() == marks()


@ON_SERVERS
@pytest.mark.parametrize("grants", ["", "SELECT", "SELECT, CREATE, INSERT, DELETE"])
def test_a_lacking_grant_is_given_to_paste(target, grants):
    target.log_in(target.server.user(target.database.replace("_", r"\_"), grants))
    with pytest.raises(InputError) as raised:
        target.publish(DAY, ["a"])
    target.server.query(None, re.search("GRANT .*;", str(raised.value))[0])
    target.publish(DAY, ["a"])
    assert target.sql("select channel from churn") == [("a",)]


def test_the_servers_own_authority_is_trusted_without_a_host_name(project, mysql):
    target = Target(project, mysql)
    target.log_in("ebbline", f"?ssl_ca={mysql.authority}")
    assert target.sql("show session status like 'Ssl_version'")[0][1].startswith("TLS")

    key = serialization.load_pem_private_key(
        mysql.authority.with_name("ca-key.pem").read_bytes(), None
    )
    name, now = x509.Name.from_rfc4514_string("CN=A company"), datetime.now(UTC)
    company = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
    pem = company.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    for authorities, reason in (
        (pem, "self.signed|unable to get"),
        (pem + mysql.authority.read_bytes(), "mismatch"),
        (b"", "PEM file"),
    ):
        target.log_in("ebbline", f"?ssl_ca={project.write('ca.pem', authorities)}")
        with pytest.raises(InputError, match=reason):
            target.open().published()


def test_a_user_who_may_not_write_can_read_the_file(project):
    read = """if True:
        import os, sqlite3
        if os.getuid() == 0:  # Root may write anywhere.
            os.setuid(65534)
        print(*sqlite3.connect("warehouse.db").execute("select count(*) from churn").fetchone())"""
    with TemporaryDirectory() as folder:  # Other users cannot enter pytest's own.
        target = Target(project.configure(state_dir=folder), None)
        target.publish(DAY, ["a"])
        target.publish(NEXT, ["b"])
        for path in (*Path(folder).iterdir(), Path(folder)):
            path.chmod(0o555)
        assert subprocess.check_output([sys.executable, "-c", read], cwd=folder) == b"2\n"


def test_a_damaged_file_is_named_with_its_cure(project):
    project.write(".ebbline/warehouse.db", "not a database" * 100)
    with pytest.raises(InputError, match="Delete the file"):
        Target(project, None).open().published()
