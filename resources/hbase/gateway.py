"""The Thrift gateways: which one to use, and what their errors mean."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from typing import TypeVar

from thriftpy2.thrift import TException
from thriftpy2.transport import TTransportException

from resources.hbase.connection import FAULTS, Connection
from spark_jobs.errors import EbblineError, InputError, TransientError
from spark_jobs.ingest.settings import EventTables

T = TypeVar("T")

_SECONDS_FOR_A_SMALL_CALL = 20
_DAY_IN_NAME = "yyyyMMdd"

# Tried last by this process, so that it waits for a hung gateway only once.
_failing: set[str] = set()


class Unanswered(TransientError):
    """A call outlasted its time-out."""


class Disabled(InputError):
    """A table is disabled."""


@dataclass(frozen=True)
class Gateways:
    """Holds no connection, so it can be sent to tasks."""

    settings: EventTables

    @property
    def addresses(self) -> list[str]:
        return self.settings.source.removeprefix("hbase://").rstrip("/").split(",")

    def table_name(self, day: date) -> str:
        return self.settings.table.replace(_DAY_IN_NAME, f"{day:%Y%m%d}").removeprefix("default:")

    def table_day(self, name: str) -> date | None:
        at = self.settings.table.removeprefix("default:").index(_DAY_IN_NAME)
        try:
            day = datetime.strptime(name[at : at + len(_DAY_IN_NAME)], "%Y%m%d").date()
        except ValueError:
            return None
        return day if self.table_name(day) == name else None

    def ask(self, question: Callable[[Connection], T], table: str = "") -> T:
        """The first answer that any gateway gives to a few small calls."""
        failures = []
        for address in self._in_turn(0):
            try:
                with self._connection(address, table) as hbase:
                    return question(hbase)
            except TransientError as error:
                failures.append(error)
        raise TransientError("\n".join(map(str, failures)))

    @contextmanager
    def connection(self, turn: int, table: str) -> Iterator[Connection]:
        """To gateway number `turn`, or to the next if that one has failed."""
        with self._connection(self._in_turn(turn)[0], table) as hbase:
            yield hbase

    def _in_turn(self, turn: int) -> list[str]:
        first = turn % len(self.addresses)
        return sorted(self.addresses[first:] + self.addresses[:first], key=_failing.__contains__)

    @contextmanager
    def _connection(self, address: str, table: str) -> Iterator[Connection]:
        try:
            with closing(Connection(self.settings, address)) as hbase:
                hbase.allow(min(self.settings.timeout, _SECONDS_FOR_A_SMALL_CALL))
                _failing.discard(address)
                yield hbase
        except FAULTS as error:
            explained = _explained(error, address, table)
            if isinstance(explained, TransientError):
                _failing.add(address)
            raise explained from None


def _explained(error: BaseException, address: str, table: str) -> EbblineError:
    message = getattr(error, "message", None) or repr(error)
    message = message.decode(errors="replace") if isinstance(message, bytes) else str(message)
    cause = message.strip().partition("\n")[0][:300]
    if "TableNotEnabled" in message or "is disabled" in message:
        return disabled(table)
    if "AccessDeniedException" in message:
        return InputError(
            f"HBase refused access{f' to {table}' if table else ''}. Reading needs the right R, "
            f"and hbase-load RWC.\n{cause}"
        )
    if absent := re.search(r"Column family (\S+) does not exist", message):
        families = ", ".join(dict.fromkeys(re.findall(r"\{NAME => '([^']+)'", message)))
        return InputError(
            f"{table} has no column family {absent[1]!r}, only {families}. Set events.family."
        )
    if isinstance(error, ConnectionRefusedError) or cause.startswith("Could not connect"):
        return TransientError(
            f"HBase cannot be reached at {address}. Is its Thrift server running there?"
        )
    failed = f"HBase at {address} failed{f' on {table}' if table else ''}"
    if isinstance(error, TException) and not isinstance(error, TTransportException):
        return TransientError(f"{failed}.\n{cause}")  # The server's words may quote a row's key.
    cure = "If it never answers, check events.transport, events.protocol and events.kerberos."
    kind = Unanswered if isinstance(error, TimeoutError) else TransientError
    return kind(f"{failed}: {cause}\n{cure}")


def disabled(table: str) -> Disabled:
    return Disabled(f"The HBase table {table} is disabled. Enable it, or drop it for a gap.")
