"""The connection to SQLite or PostgreSQL: one server at a time, and one writer within it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import alembic.command
import alembic.config
import alembic.util
import filelock
import sqlalchemy as sa

from rayfarm_service.store.errors import DiskFull, StoreUnavailable

WAL_BYTES = 16 * 2**20
_ADVISORY_LOCK = int.from_bytes(b"rayfarm")
_LOCK_WAIT = 2.0  # A killed server's lock takes a moment to go.
_IN_USE = "another rayfarm server is using this database"


class Database:
    def __init__(self, url: str | Path) -> None:
        self.engine = _create_engine(url)
        self.lock = threading.RLock()  # Held by every write, so rows commit in `tick` order.
        self._last_tick = 0
        self._file_lock: filelock.BaseFileLock | None = None
        self._lock_holder: sa.Connection | None = None
        self._wal = Path(f"{self.engine.url.database}-wal") if self._is_sqlite else None
        try:
            with _translated_errors():
                self._claim()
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
            self._bound_wal()
            with self.engine.begin() as connection:
                yield connection

    def rows(self, query: sa.Executable) -> list[sa.Row[Any]]:
        with self.read() as connection:
            return list(connection.execute(query))

    def tick(self, at_least: int = 0) -> int:
        """A number above all earlier ones, for cursors. Starting from the clock keeps that true
        across a restart even if the newest rows were deleted."""
        with self.lock:
            self._last_tick = max(self._last_tick + 1, at_least, time.time_ns() // 1000)
            return self._last_tick

    def check(self) -> None:
        """Raise unless the database answers and is still ours."""
        self.rows(sa.select(1))
        if self._is_sqlite:
            return
        with self.lock, _translated_errors():
            try:
                self._take_advisory_lock()
            except sa.exc.SQLAlchemyError:  # PostgreSQL restarted, and forgot the lock.
                self._drop_advisory_lock()
                self._take_advisory_lock()

    def close(self) -> None:
        self._drop_advisory_lock()
        self.engine.dispose()
        if self._file_lock:
            self._file_lock.release()

    @property
    def _is_sqlite(self) -> bool:
        return self.engine.dialect.name == "sqlite"

    def _claim(self) -> None:
        if not self._is_sqlite:
            self._take_advisory_lock()
            return
        self._file_lock = filelock.FileLock(f"{self.engine.url.database}.lock", thread_local=False)
        try:
            self._file_lock.acquire(timeout=_LOCK_WAIT)
        except filelock.Timeout:
            raise StoreUnavailable(f"{_IN_USE}: {self.engine.url.database}") from None

    def _take_advisory_lock(self) -> None:
        if self._lock_holder is None:
            self._lock_holder = self.engine.connect().execution_options(
                isolation_level="AUTOCOMMIT"
            )
        deadline = time.monotonic() + _LOCK_WAIT
        while not self._lock_holder.scalar(sa.select(sa.func.pg_try_advisory_lock(_ADVISORY_LOCK))):
            if time.monotonic() > deadline:
                raise StoreUnavailable(_IN_USE)
            time.sleep(0.1)

    def _drop_advisory_lock(self) -> None:
        if self._lock_holder is not None:
            self._lock_holder.invalidate()
            self._lock_holder.close()
            self._lock_holder = None

    def _migrate(self) -> None:
        config = alembic.config.Config()
        config.set_main_option("script_location", "rayfarm_service.store:migrations")
        with self.engine.begin() as connection:
            if self._is_sqlite:  # Its driver opens no transaction for CREATE TABLE.
                connection.exec_driver_sql("BEGIN")
            config.attributes["connection"] = connection
            try:
                alembic.command.upgrade(config, "head")
            except alembic.util.CommandError as error:
                raise StoreUnavailable(f"the database is from a newer rayfarm ({error})") from None

    def _bound_wal(self) -> None:
        """Overlapping readers can keep SQLite from ever starting its log afresh."""
        if self._wal and self._wal.exists() and self._wal.stat().st_size > WAL_BYTES:
            with self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def _create_engine(where: str | Path) -> sa.Engine:
    try:
        is_file = isinstance(where, Path)
        url = sa.URL.create("sqlite", database=str(where)) if is_file else sa.make_url(str(where))
    except (sa.exc.ArgumentError, ValueError):
        raise StoreUnavailable("RAYFARM_DATABASE_URL is not a URL") from None
    options: dict[str, Any] = {"hide_parameters": True, "pool_size": 8, "max_overflow": 48}
    if url.get_backend_name() == "sqlite" and url.database:
        engine = sa.create_engine(url, **options)
        sa.event.listen(engine, "connect", _configure_sqlite)
        return engine
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise StoreUnavailable("RAYFARM_DATABASE_URL must start with postgresql:// or sqlite:///")
    url = url.set(drivername="postgresql+psycopg")
    try:
        return sa.create_engine(
            url, pool_pre_ping=True, connect_args={"connect_timeout": 10}, **options
        )
    except ImportError:
        raise StoreUnavailable("PostgreSQL needs: pip install 'rayfarm[postgres]'") from None


def _configure_sqlite(connection: Any, _record: object) -> None:
    for pragma in (
        "busy_timeout = 10000",
        "journal_mode = WAL",
        "synchronous = FULL",  # An accepted job outlives a power cut.
        "foreign_keys = ON",
        "secure_delete = ON",
        f"journal_size_limit = {WAL_BYTES}",
    ):
        connection.execute(f"PRAGMA {pragma}")


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except sa.exc.OperationalError as error:
        code = getattr(error.orig, "sqlite_errorname", None) or getattr(error.orig, "sqlstate", "")
        if code in ("SQLITE_FULL", "53100"):
            raise DiskFull from error
        reason = str(error.orig).partition("\n")[0]
        raise StoreUnavailable(f"the database cannot be used: {reason}") from error
