"""Make the process's default GSSAPI credentials those of [kerberos].

Every client here uses the default ones, and child processes find them through the environment.
"""

import atexit
import os
import re
import shutil
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from resources.settings.model import Settings
from spark_jobs.errors import EbblineError, InputError, TransientError

_CACHE, _KEYTAB = "KRB5CCNAME", "KRB5_CLIENT_KTNAME"
_JAVA_OPTIONS, _OURS = "SPARK_SUBMIT_OPTS", "-Debbline.follows=KRB5_CONFIG"
_MOST_SECONDS_BETWEEN_RENEWALS = 60
# MIT's KRB5_KDC_UNREACH, and KRB5_FCC_NOFILE, which it also gives for a keytab that lacks the key.
_KDC_UNREACHABLE, _NO_CACHE = -1765328228 % 2**32, -1765328189 % 2**32


class _KeytabLogin:
    """Keeps tickets in a cache of its own, so the user's is never touched."""

    def __init__(self, keytab: str, principal: str | None) -> None:
        self.keytab, self.principal = keytab, principal
        self._folder, self._owner = Path(tempfile.mkdtemp(prefix="ebbline-krb5-")), os.getpid()
        self._users_own = {name: os.environ.get(name) for name in (_CACHE, _KEYTAB)}
        self._ended = threading.Event()
        atexit.register(self.end)
        os.environ[_CACHE] = f"FILE:{self._folder}/tickets"
        os.environ.pop(_KEYTAB, None)
        wait = self._renew()
        threading.Thread(target=self._keep_fresh, args=[wait], daemon=True).start()

    def credentials(self) -> Any:
        """MIT's library asks the KDC only when the cached ticket is past half its life."""
        import gssapi

        if not os.access(self.keytab, os.R_OK):
            raise InputError(
                f"kerberos.keytab: {self.keytab} is missing, or this user may not read it."
            )
        store = {"client_keytab": f"FILE:{self.keytab}", "ccache": f"FILE:{self._folder}/tickets"}
        try:
            name = self.principal and gssapi.Name(
                self.principal, gssapi.NameType.kerberos_principal
            )
            found = gssapi.Credentials(
                name=name, usage="initiate", store=store, mechs=[gssapi.MechType.kerberos]
            )
            _ = found.lifetime
        except gssapi.exceptions.GSSError as error:
            if error.min_code == _KDC_UNREACHABLE:
                raise TransientError(f"Kerberos: {_reason(error)}.") from None
            no_key = f"it has no key of {self.principal or 'any principal'}"
            reason = no_key if error.min_code == _NO_CACHE else _reason(error)
            raise InputError(
                f"Kerberos cannot log in with {self.keytab}: {reason}. Check "
                "kerberos.principal against `klist -k`, or ask for a new keytab."
            ) from None
        # Only now: with an empty cache, the library would log in as the keytab's first principal.
        if not self._ended.is_set():
            os.environ[_KEYTAB] = store["client_keytab"]
        return found

    def end(self) -> None:
        if self._ended.is_set() or os.getpid() != self._owner:
            return
        self._ended.set()
        shutil.rmtree(self._folder, ignore_errors=True)
        for name, value in self._users_own.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    def _keep_fresh(self, wait: float) -> None:
        """GSSAPI renews for its own callers, but a JVM only reads the cache."""
        while not self._ended.wait(wait):
            wait = self._renew()

    def _renew(self) -> float:
        """The seconds until the next look. A failure is reported by whoever needs the ticket."""
        with suppress(EbblineError):
            return float(min(_MOST_SECONDS_BETWEEN_RENEWALS, 1 + self.credentials().lifetime / 4))
        return _MOST_SECONDS_BETWEEN_RENEWALS


_login: _KeytabLogin | None = None
_changing = threading.Lock()


def use_credentials(settings: Settings) -> None:
    """Never fails, so that a KDC that is down stops only the work that needs it."""
    global _login
    keytab, principal = settings.keytab, settings.kerberos.principal
    with _changing:
        _tell_java_the_realms()
        if _login and (_login.keytab, _login.principal) != (keytab, principal):
            _login.end()
            _login = None
        if keytab and not _login:
            _login = _KeytabLogin(keytab, principal)


def require_ticket() -> str:
    """The principal of the default credentials. Raises, with the cure, if they cannot be used."""
    import gssapi

    if _login:
        return str(_login.credentials().name)
    try:
        found = gssapi.Credentials(usage="initiate", mechs=[gssapi.MechType.kerberos])
        if found.lifetime:
            return str(found.name)
        fault = "The Kerberos ticket has expired"
    except gssapi.exceptions.ExpiredCredentialsError:
        fault = "The Kerberos ticket has expired"
    except gssapi.exceptions.GSSError as error:
        fault = f"There is no valid Kerberos ticket ({_reason(error)})"
    raise InputError(f"{fault}. Run `kinit`, or set kerberos.keytab.")


def require_keytab_for(url: str) -> None:
    """HDFS would only say that there is no ticket, and not why the keytab gave none."""
    if _login and url.partition("://")[0] in ("hdfs", "webhdfs", "swebhdfs"):
        _login.credentials()


def own_krb5_conf() -> Path | None:
    """The first file in KRB5_CONFIG, since Java takes only one."""
    named = (Path(each).absolute() for each in os.environ.get("KRB5_CONFIG", "").split(":"))
    return next((file for file in named if file.is_file()), None)


def _tell_java_the_realms() -> None:
    """Java ignores KRB5_CONFIG, and even a local Spark logs in if HADOOP_CONF_DIR is secured."""
    before = os.environ.get(_JAVA_OPTIONS, "")
    options = re.sub(f'"[^"]*" {_OURS} ', "", before)
    if file := own_krb5_conf():
        options = f'"-Djava.security.krb5.conf={file}" {_OURS} {options}'
    if options != before:
        os.environ[_JAVA_OPTIONS] = options


def _reason(error: Any) -> str:
    is_minor = bool(error.min_code)
    code = error.min_code if is_minor else error.maj_code
    return "; ".join(error.get_all_statuses(code, not is_minor))
