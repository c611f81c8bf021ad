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
from rayfarm_service.store.errors import DiskFull, StoreUnavailable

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
    def __init__(self, where: str | Path) -> None:
        self._backend = backend_for(where)
        self.engine = self._backend.engine
        self.lock = threading.RLock()  # Held by every write, so rows commit in sequence order.
        self._last_sequence = 0
        try:
            with _translated_errors(starting=True):
                self._backend.claim()
                self._migrate()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with _translated_errors(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        with self.lock, _translated_errors():
            self._backend.before_writing()
            with self.engine.begin() as connection:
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
        """Raise unless the database answers and is still ours."""
        self.rows(sa.select(1))
        with self.lock, _translated_errors():
            self._backend.claim()

    def vacuum(self) -> None:
        with self.lock, _translated_errors():
            self._backend.claim()
            self._backend.vacuum()

    def free_reserve(self) -> None:
        self._backend.free_reserve()

    def close(self) -> None:
        with self.lock:
            self._backend.release()
            self.engine.dispose()

    def _migrate(self) -> None:
        config = alembic.config.Config()
        config.set_main_option("script_location", "rayfarm_service.store:migrations")
        with self.engine.begin() as connection:
            if self.engine.dialect.name == "sqlite":  # Its driver begins none for CREATE TABLE.
                connection.exec_driver_sql("BEGIN")
            config.attributes["connection"] = connection
            try:
                alembic.command.upgrade(config, "head")
            except alembic.util.CommandError as error:
                raise StoreUnavailable(f"the database is from a newer rayfarm ({error})") from None


@contextmanager
def _translated_errors(*, starting: bool = False) -> Iterator[None]:
    """Turn the driver's errors into the store's. Unless `starting`, a bug keeps its traceback."""
    try:
        yield
    except (sa.exc.DatabaseError, sqlite3.DatabaseError) as error:
        cause = getattr(error, "orig", error)
        code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", "")
        if code in _FULL:
            raise DiskFull from error
        bugs = sa.exc.IntegrityError | sa.exc.ProgrammingError | sa.exc.DataError
        if isinstance(error, bugs) and not starting and code not in _ADVICE:
            raise
        reason = str(cause).partition("\n")[0] + (f": {_ADVICE[code]}" if code in _ADVICE else "")
        raise StoreUnavailable(f"the database cannot be used: {reason}") from error
