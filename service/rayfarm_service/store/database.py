"""The connection to SQLite or PostgreSQL: one server at a time, and one writer within it."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import alembic.command
import alembic.config
import alembic.util
import sqlalchemy as sa

from rayfarm_service.store.backends import backend_for
from rayfarm_service.store.disk import DiskSpace
from rayfarm_service.store.errors import DiskFull, StoreUnavailable

_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
_FULL = ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE", "53100")
# PostgreSQL reports these errors in its set-up as programming errors.
_NEEDS_RIGHTS = (
    "its user must be able to create and change tables, as after `ALTER DATABASE NAME OWNER TO "
    "USER` or `GRANT ALL ON SCHEMA public TO USER`"
)
_ADVICE = {
    "42501": _NEEDS_RIGHTS,  # insufficient_privilege
    "3F000": _NEEDS_RIGHTS,  # invalid_schema_name: the user may use no schema.
    "42P07": "give rayfarm a database of its own",  # duplicate_table
}


class Database:
    def __init__(self, where: str | Path, disk: DiskSpace) -> None:
        self._backend = backend_for(where, disk)
        self.engine = self._backend.engine
        self.lock = threading.RLock()  # Held by every write, so rows commit in sequence order.
        self._last_sequence = 0
        try:
            with translated_errors(starting=True):
                self._backend.claim()
                with self.write(use_reserve=True) as connection:
                    check_integrity(connection)
                    migrate(connection)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with translated_errors(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self, *, use_reserve: bool = False) -> Iterator[sa.Connection]:
        """Open a transaction. On a full disk, only one with `use_reserve` goes through.

        The reserve is for cancelling, deleting and revoking, which must always work.
        """
        with (
            self.lock,
            translated_errors(),
            self._backend.writing(use_reserve),
            self.engine.begin() as connection,
        ):
            yield connection

    def rows(self, query: sa.Executable) -> list[Any]:
        with self.read() as connection:
            return list(connection.execute(query))

    def next_sequence(self, at_least: int = 0) -> int:
        """Return a number above all earlier ones, for cursors.

        It starts from the clock, so it also grows across a restart that follows deletions.
        """
        with self.lock:
            self._last_sequence = max(self._last_sequence + 1, at_least, time.time_ns() // 1000)
            return self._last_sequence

    def check(self) -> None:
        """Raise unless the database answers, is still ours, and has room for a write."""
        self.rows(sa.select(1))
        with self.lock, translated_errors(), self._backend.writing(use_reserve=False):
            self._backend.claim()

    def vacuum(self) -> None:
        with self.lock, translated_errors():
            self._backend.claim()
            self._backend.vacuum()

    def close(self) -> None:
        with self.lock:
            self._backend.release()
            self.engine.dispose()


def migrate(connection: sa.Connection, revision: str = "head") -> None:
    """Bring the tables up to a revision, within the connection's transaction."""
    config = alembic.config.Config()
    config.set_main_option("script_location", "rayfarm_service.store:migrations")
    if connection.dialect.name == "sqlite":  # Its driver begins no transaction for CREATE TABLE.
        connection.exec_driver_sql("BEGIN")
    config.attributes["connection"] = connection
    try:
        alembic.command.upgrade(config, revision)
    except alembic.util.CommandError as error:
        raise StoreUnavailable(f"the database is from a newer rayfarm ({error})") from None


def check_integrity(connection: sa.Connection) -> None:
    """Refuse a corrupt SQLite file, such as an old copy onto which a newer WAL was replayed."""
    if connection.dialect.name == "sqlite":
        verdict = connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar_one()
        if verdict != "ok":
            raise _damaged(verdict.splitlines()[-1])


def _damaged(reason: str) -> StoreUnavailable:
    return StoreUnavailable(
        f"the database is damaged ({reason}): put a backup in its place with `rayfarm restore`"
    )


@contextmanager
def translated_errors(*, starting: bool = False) -> Iterator[None]:
    """Turn the driver's errors into the store's. Unless `starting`, a bug keeps its traceback."""
    try:
        yield
    except (sa.exc.DatabaseError, sqlite3.DatabaseError) as error:
        cause = getattr(error, "orig", error)
        code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or ""
        if code in _FULL:
            raise DiskFull from error
        bugs = sa.exc.IntegrityError | sa.exc.ProgrammingError | sa.exc.DataError
        if isinstance(error, bugs) and not starting and code not in _ADVICE:
            raise
        reason = str(cause).partition("\n")[0] + (f": {_ADVICE[code]}" if code in _ADVICE else "")
        if code.startswith(_DAMAGED):
            raise _damaged(reason) from error
        raise StoreUnavailable(f"the database cannot be used: {reason}") from error
