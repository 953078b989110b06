"""Kerberos for a gateway, with the process's default credentials: SASL, and SPNEGO for HTTP."""

import struct
from base64 import b64encode
from io import BytesIO

import gssapi
from thriftpy2.transport import TSocket, TTransportException

from resources.kerberos import require_ticket
from spark_jobs.errors import InputError

_START, _OK, _COMPLETE = 1, 2, 5
_PLAIN, _SIGNED, _ENCRYPTED = 1, 2, 4
_SPNEGO = gssapi.OID.from_int_seq("1.3.6.1.5.5.2")


def spnego_header(service: str, host: str) -> str:
    return f"Negotiate {b64encode(_begun(service, host, _SPNEGO)[1]).decode()}"


class SaslSocket(TSocket):  # type: ignore[misc]
    """GSSAPI as in RFC 4752, in Thrift's frames. thriftpy2's own cannot sit under a buffer."""

    def __init__(self, service: str, host: str, port: int) -> None:
        super().__init__(host, port)
        self._service, self._to_send, self._received = service, bytearray(), BytesIO()

    def open(self) -> None:
        self._context, token = _begun(self._service, self.host, gssapi.MechType.kerberos)
        super().open()
        self._say(_START, b"GSSAPI")
        challenge = self._exchange(token)
        while not self._context.complete:
            challenge = self._exchange(self._context.step(challenge) or b"")
        offered = self._context.unwrap(challenge).message[0]
        self._protection = next((each for each in (_ENCRYPTED, _SIGNED) if offered & each), _PLAIN)
        largest_frame = bytes(3) if self._protection == _PLAIN else b"\xff\xff\xff"
        self._exchange(self._context.wrap(bytes([self._protection]) + largest_frame, False).message)

    def write(self, data: bytes) -> None:
        self._to_send += data

    def flush(self) -> None:
        frame, self._to_send = bytes(self._to_send), bytearray()
        if self._protection != _PLAIN:
            frame = self._context.wrap(frame, self._protection == _ENCRYPTED).message
        super().write(struct.pack(">I", len(frame)) + frame)

    def read(self, most: int) -> bytes:
        if data := self._received.read(most):
            return data
        frame = self._frame()
        is_plain = self._protection == _PLAIN
        self._received = BytesIO(frame if is_plain else self._context.unwrap(frame).message)
        return self._received.read(most)

    def _say(self, status: int, payload: bytes) -> None:
        super().write(struct.pack(">BI", status, len(payload)) + payload)

    def _exchange(self, payload: bytes) -> bytes:
        self._say(_OK, payload)
        status, answer = self._exactly(1)[0], self._frame()
        if status not in (_OK, _COMPLETE):
            raise TTransportException(message=f"the login was refused: {answer!r}")
        return answer

    def _frame(self) -> bytes:
        return self._exactly(int.from_bytes(self._exactly(4)))

    def _exactly(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            data += super().read(min(size - len(data), 2**20))
        return bytes(data)


def _begun(service: str, host: str, mechanism: object) -> tuple[gssapi.SecurityContext, bytes]:
    name = gssapi.Name(f"{service}@{host}", gssapi.NameType.hostbased_service)
    needs = gssapi.RequirementFlag
    flags = [needs.mutual_authentication, needs.out_of_sequence_detection]
    flags += [needs.integrity, needs.confidentiality]
    context = gssapi.SecurityContext(name=name, usage="initiate", mech=mechanism, flags=flags)
    try:
        return context, context.step()
    except gssapi.exceptions.GSSError as error:
        require_ticket()
        raise InputError(
            f"Kerberos gave no ticket for {service}/{host}. The gateway's principal must be made "
            f"of events.kerberos_service and the host in events.source.\n{error}"
        ) from None
