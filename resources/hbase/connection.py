"""A happybase connection over any of the gateway's transports."""

from contextlib import suppress
from http.client import HTTPException
from typing import Any

import happybase
from thriftpy2.protocol import TBinaryProtocol, TCompactProtocol
from thriftpy2.protocol.cybin import ProtocolError
from thriftpy2.thrift import TClient, TException
from thriftpy2.transport import TBufferedTransport, TFramedTransport, TSocket

from resources.hbase.http_mode import Posts
from resources.hbase.messages import KEYS_ALONE, WHOLE_ROWS
from resources.hbase.replies import Reply
from spark_jobs.ingest.settings import EventTables

# HBase's own IOError is a TException, not an OSError.
FAULTS = (TException, ProtocolError, OSError, HTTPException)

_SECONDS_TO_CONNECT = 5
_BUFFER_BYTES = 2**18
_PROTOCOLS = {"binary": TBinaryProtocol, "compact": TCompactProtocol}


class Connection(happybase.Connection):  # type: ignore[misc]
    def __init__(self, settings: EventTables, address: str) -> None:
        host, _, port = address.partition(":")
        super().__init__(host, int(port or 9090), autoconnect=False)
        self._line = _Recorded(_line(settings, host, self.port))
        is_framed = settings.transport == "framed"
        layer, self._frame_bytes = (TFramedTransport, 4) if is_framed else (TBufferedTransport, 0)
        self.transport = layer(self._line, _BUFFER_BYTES)
        protocol = _PROTOCOLS[settings.protocol](self.transport, decode_response=False)
        self.client = TClient(WHOLE_ROWS, protocol)
        is_binary = settings.protocol == "binary"
        self._scanning = TClient(KEYS_ALONE, protocol) if is_binary else self.client
        self.allow(min(settings.timeout, _SECONDS_TO_CONNECT))
        self._line.open()

    def allow(self, seconds: float) -> None:
        """To each call from now on."""
        self._line.set_timeout(seconds * 1000)

    def next_rows(self, scanner: int, count: int) -> Reply:
        rows = self._scanning.scannerGetList(scanner, count)
        return Reply(rows, b"".join(self._line.received)[self._frame_bytes :])

    def close(self) -> None:
        with suppress(*FAULTS):
            self._line.close()


def _line(settings: EventTables, host: str, port: int) -> Any:
    if settings.transport in ("http", "https"):
        return Posts(settings, host, port)
    if settings.kerberos:
        from resources.hbase.secured import SaslSocket

        return SaslSocket(settings.kerberos_service or "hbase", host, port)
    return TSocket(host, port)


class _Recorded:
    """A line that keeps what has come in since the last call went out."""

    def __init__(self, line: Any) -> None:
        self._line, self.received = line, list[bytes]()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._line, name)

    def flush(self) -> None:
        self.received = []
        self._line.flush()

    def read(self, most: int) -> bytes:
        self.received.append(self._line.read(most))
        return self.received[-1]
