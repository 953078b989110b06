"""A private MIT Kerberos realm on loopback."""

import os
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path
from uuid import uuid4

from tests.services.base import HOST, NotInstalled, Process, free_port, is_listening

_PROGRAMS = ("krb5kdc", "kdb5_util", "kadmin.local", "kinit")
_PATH = f"{os.environ.get('PATH', '')}:/usr/sbin"

# Java and MIT's client ignore the sections and keys that only the KDC knows.
_CONFIG = """\
[libdefaults]
default_realm = {realm}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1
forwardable = true
clockskew = {skew}
default_ccache_name = FILE:{folder}/no-tickets
default_client_keytab_name = FILE:{folder}/no-keytab

[realms]
{realm} = {{
    kdc = {address}
    kdc_listen = {address}
    kdc_tcp_listen = {address}
    database_name = {folder}/database
    key_stash_file = {folder}/stash
    max_life = {life}s
    supported_enctypes = aes256-cts-hmac-sha1-96:normal
}}

[logging]
kdc = STDERR
"""


class Kdc:
    """Principals can be made before it starts. Clients need `KRB5_CONFIG` to be `config`."""

    realm = "EBBLINE.TEST"

    def __init__(self, folder, ticket_seconds=36_000):
        if not all(shutil.which(program, path=_PATH) for program in _PROGRAMS):
            raise NotInstalled("Install MIT Kerberos: krb5-kdc, krb5-admin-server and krb5-user")
        if not find_spec("gssapi"):
            raise NotInstalled('Install libkrb5-dev, then: pip install ".[kerberos]"')
        self.folder, port = Path(folder), free_port()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config = self.folder / "krb5.conf"
        self.config.write_text(
            _CONFIG.format(
                realm=self.realm,
                folder=self.folder,
                address=f"{HOST}:{port}",
                life=ticket_seconds,
                # A ticket is honoured for this long after its end.
                skew=min(300, max(2, ticket_seconds // 10)),
            )
        )
        self._variables = dict.fromkeys(("KRB5_CONFIG", "KRB5_KDC_PROFILE"), str(self.config))
        self._variables["PATH"] = _PATH
        self._run("kdb5_util", "create", "-s", "-P", uuid4().hex)
        self._principals = set()
        self.server = Process(
            ["krb5kdc", "-n"],
            self.folder / "kdc.log",
            lambda: is_listening(port),
            **self._variables,
        )

    def start(self):
        self.server.start()
        return self

    def kill(self):
        self.server.kill()

    def keytab(self, *principals):
        """A new keytab. Earlier ones of the same principals stay valid."""
        file = self.folder / f"{uuid4().hex}.keytab"
        for principal in principals:
            name = principal.removesuffix(f"@{self.realm}")
            if name not in self._principals:
                self.admin("addprinc", "-randkey", name)
                self._principals.add(name)
            self.admin("ktadd", "-norandkey", "-k", file, name)
        return file

    def ticket_cache(self, principal, seconds=None):
        """A file for `KRB5CCNAME`, as `kinit` leaves it."""
        file = self.folder / f"{uuid4().hex}.tickets"
        life = ("-l", f"{seconds}s") if seconds else ()
        self._run("kinit", "-k", "-t", self.keytab(principal), "-c", file, *life, principal)
        return file

    def admin(self, *command):
        self._run("kadmin.local", "-p", "admin", *command)

    def _run(self, *command):
        done = subprocess.run(
            list(map(str, command)),
            env=os.environ | self._variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
