"""Sources over WebHDFS. fsspec takes HTTPS and Kerberos as arguments; here the server decides."""

import re
from functools import partial
from importlib.util import find_spec
from typing import Any, Self
from urllib.parse import urlsplit

import requests
from fsspec.implementations.webhdfs import WebHDFile, WebHDFS

from spark_jobs.errors import EbblineError, InputError, TransientError, needs_extra
from spark_jobs.storage.hadoop_paths import HadoopPaths

_SECONDS_TO_CONNECT_AND_TO_ANSWER = (10, 30)


class WebHdfs(HadoopPaths, WebHDFS):  # type: ignore[misc]
    @classmethod
    def at(cls, url: str) -> Self:
        server = urlsplit(url)
        is_https = server.scheme == "swebhdfs"
        port = server.port or (9871 if is_https else 9870)
        login = {"user": server.username, "password": server.password}
        return cls(server.hostname, port, use_https=is_https, **login)

    def info(self, path: str, **_: object) -> Any:
        return WebHDFS.info(self, path)

    def _connect(self) -> None:
        super()._connect()
        self.session.request = partial(
            self.session.request, timeout=_SECONDS_TO_CONNECT_AND_TO_ANSWER
        )
        if self.session.auth is None and find_spec("requests_gssapi"):
            from requests_gssapi import HTTPSPNEGOAuth

            self.session.auth = HTTPSPNEGOAuth()  # It acts only when the server asks.

    def _open(self, path: str, mode: str = "rb", **_: object) -> WebHDFile:
        return _File(self, path, mode=mode, tempdir=self.tempdir, autocommit=True)

    def _call(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super()._call(*arguments, **options)
        except PermissionError as error:
            if "(is not a directory)" in str(error):
                raise FileNotFoundError(str(error)) from None
            raise
        except (requests.RequestException, RuntimeError) as error:
            raise _failure(error, self.url.removesuffix("/webhdfs/v1")) from None


class _File(WebHDFile):  # type: ignore[misc]
    def _fetch_range(self, start: int, end: int) -> bytes:
        """fsspec's own would take a DataNode's error page for the file's bytes."""
        if (length := min(end, self.size) - start) <= 0:
            return b""
        return bytes(self.fs._call("OPEN", path=self.path, offset=start, length=length).content)


def _failure(error: Exception, server: str) -> EbblineError:
    if isinstance(error, requests.exceptions.SSLError) and "CERTIFICATE_VERIFY" in str(error):
        return InputError(
            f"{server}: its certificate is not trusted, or is another host's. "
            "Name the cluster's CA file in REQUESTS_CA_BUNDLE."
        )
    response = getattr(error, "response", None)
    if response is not None and response.status_code == 401:
        if "negotiate" not in response.headers.get("WWW-Authenticate", "").lower():
            return InputError(f"{server} wants a user. Write it as webhdfs://user@host:port/.")
        if not find_spec("requests_gssapi"):
            return InputError(f"{server} uses Kerberos, which {needs_extra('kerberos')}")
        return InputError(
            f"{server} got no valid Kerberos ticket. Run `kinit`, or set kerberos.keytab, "
            "and write the host as its HTTP principal does."
        )
    # A DataNode's address holds a delegation token.
    reason = re.sub(r"\?\S+", "", str(error)).partition("\n")[0]
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        reason = next(iter(re.findall(r"\[Errno -?\d+\] ([\w ]+)", reason)), "no answer")
    return TransientError(f"{server} cannot be reached: {reason}.")
