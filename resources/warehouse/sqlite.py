"""An engine for a SQLite file, which dashboards may read at any time and as any user."""

import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import sqlalchemy as sa

from spark_jobs.errors import TransientError

_SECONDS_TO_WAIT = 60


def engine(file: Path) -> sa.Engine:
    made = sa.create_engine("sqlite://", creator=lambda: _connect(file), poolclass=sa.NullPool)
    # Python's driver would not begin a transaction before DDL or a read.
    sa.event.listen(made, "begin", lambda c: c.exec_driver_sql(c.info.pop("begin", "begin")))
    return made


def lock(connection: sa.Connection) -> None:
    """Keep other writers out until the next commit."""
    connection.info["begin"] = "begin immediate"
    connection.begin()


def compact(file: Path) -> None:
    """Deleted rows linger in a SQLite file's free pages and in its log, until this."""
    try:
        with closing(_open(file)) as connection:
            connection.execute("vacuum")
            [(is_busy, *_)] = connection.execute("pragma wal_checkpoint(truncate)")
    except sqlite3.Error as error:
        raise TransientError(f"{file} cannot be compacted: {error}.") from None
    if is_busy:
        raise TransientError(f"{file} cannot be compacted while a reader keeps it open.")


class _Connection(sqlite3.Connection):
    """Leaves the -wal and -shm files, which a user who may not write needs and cannot create."""

    file: Path

    def close(self) -> None:
        with suppress(sqlite3.Error):
            self.execute("pragma busy_timeout = 0")
            self.execute("pragma wal_checkpoint(truncate)")
        # The last connection to close deletes them, unless it is read-only.
        read_only = f"{self.file.as_uri()}?mode=ro"
        with suppress(sqlite3.Error), closing(sqlite3.connect(read_only, uri=True)) as last:
            last.execute("pragma schema_version")
            super().close()
        super().close()


def _open(file: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(file, _SECONDS_TO_WAIT, isolation_level=None, factory=_Connection)
    connection.file = file
    return connection


def _connect(file: Path) -> sqlite3.Connection:
    file.parent.mkdir(parents=True, exist_ok=True)
    connection = _open(file)
    deadline = time.monotonic() + _SECONDS_TO_WAIT
    while True:
        try:
            connection.execute("pragma journal_mode = wal")
            break
        except sqlite3.OperationalError as error:
            # Of two that switch a new file at once, one is refused without waiting.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.05)
    connection.execute("pragma synchronous = normal")
    connection.execute("pragma cache_size = -65536")
    return connection
