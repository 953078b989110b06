"""The gateway's HTTP mode. thriftpy2's own client neither keeps its socket nor has SPNEGO."""

from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from io import BytesIO
from ssl import SSLCertVerificationError

from spark_jobs.errors import InputError
from spark_jobs.ingest.settings import EventTables


class Posts:
    """Stands where a socket would: each call is one POST."""

    def __init__(self, settings: EventTables, host: str, port: int) -> None:
        kind = HTTPSConnection if settings.transport == "https" else HTTPConnection
        self._settings, self._web = settings, kind(host, port)
        self._to_send, self._received = bytearray(), BytesIO()

    def open(self) -> None:
        try:
            self._web.connect()
        except SSLCertVerificationError as error:
            raise InputError(
                f"The certificate of {self._web.host} is not trusted: {error.verify_message}. "
                "Name your own authority's file in SSL_CERT_FILE."
            ) from None

    def close(self) -> None:
        self._web.close()

    def set_timeout(self, milliseconds: float) -> None:
        self._web.timeout = milliseconds / 1000
        if self._web.sock:
            self._web.sock.settimeout(self._web.timeout)

    def write(self, data: bytes) -> None:
        self._to_send += data

    def read(self, most: int) -> bytes:
        return self._received.read(most)

    def flush(self) -> None:
        headers = {"Content-Type": "application/x-thrift"}
        if self._settings.kerberos:
            from resources.hbase.secured import spnego_header

            service = self._settings.kerberos_service or "HTTP"
            headers["Authorization"] = spnego_header(service, self._web.host)
        call, self._to_send = self._to_send, bytearray()
        self._web.request("POST", "/", call, headers)
        reply = self._web.getresponse()
        self._received = BytesIO(reply.read())
        if reply.status == HTTPStatus.UNAUTHORIZED:
            has_tried = self._settings.kerberos
            cure = "Check events.kerberos_service" if has_tried else "Set events.kerberos = true"
            raise InputError(f"The gateway on {self._web.host} refused the login. {cure}.")
        if reply.status != HTTPStatus.OK:
            raise HTTPException(f"status {reply.status}, {reply.reason}")
