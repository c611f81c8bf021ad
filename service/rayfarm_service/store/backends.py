"""What differs between SQLite and PostgreSQL: how a server claims one, and keeps it small."""

import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import sqlalchemy as sa
import structlog

from rayfarm_service.store.disk import DiskSpace, Reserve, file_size, free_bytes
from rayfarm_service.store.errors import StoreUnavailable
from rayfarm_service.store.tables import TEXT_ENCODINGS

log = structlog.get_logger()

WAL_BYTES = 16 * 2**20
MIN_RESERVE_BYTES, MAX_RESERVE_BYTES = 4 * 2**20, 64 * 2**20
LOCK_WAIT = 2.0  # A killed server's lock takes a moment to go.
_ADVISORY_LOCK = int.from_bytes(b"rayfarm")
_VACUUM = "PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)"
_IN_USE = "another rayfarm server is using this database"
_OPTIONS: dict[str, Any] = {"hide_parameters": True, "pool_size": 8, "max_overflow": 48}
# Left to the system, each end takes two hours to notice that the other has lost its power or its
# cable. All that time our queries would hang, and PostgreSQL would keep a dead server's lock.
_KEEPALIVES = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 4}
_CLIENT_OPTIONS = {
    "connect_timeout": 10,
    "tcp_user_timeout": 30_000,
    "client_encoding": "utf8",  # Under SQL_ASCII, the driver would return bytes for all text.
    **_KEEPALIVES,
}


class DatabaseBackend(ABC):
    engine: sa.Engine

    @abstractmethod
    def claim(self) -> None:
        """Raise unless this server is, or can become, the only one."""

    @abstractmethod
    def release(self) -> None:
        """Let another server claim the database."""

    @abstractmethod
    def writing(self, use_reserve: bool) -> AbstractContextManager[None]:
        """Do what the database needs around each write. See `Database.write`."""

    @abstractmethod
    def vacuum(self) -> None:
        """Give back the space of deleted rows."""


class Sqlite(DatabaseBackend):
    def __init__(self, url: sa.URL, disk: DiskSpace) -> None:
        self.engine = sa.create_engine(url, **_OPTIONS)
        sa.event.listen(self.engine, "connect", self._configure)
        self._lock = filelock.FileLock(f"{url.database}.lock", thread_local=False)
        self._disk, self._file = disk, Path(str(url.database))
        self._wal = Path(f"{url.database}-wal")
        self._reserve = Reserve(Path(f"{url.database}.reserve"))

    def claim(self) -> None:
        try:
            if not self._lock.is_locked:
                self._lock.acquire(timeout=LOCK_WAIT)
        except filelock.Timeout:
            raise StoreUnavailable(f"{_IN_USE}: {self.engine.url.database}") from None

    def release(self) -> None:
        self._lock.release()

    @contextmanager
    def writing(self, use_reserve: bool) -> Iterator[None]:
        """Keep a reserve of disk space, since even deleting a row first grows the WAL."""
        folder, reserve_bytes = self._file.parent, self._reserve_bytes()
        if not use_reserve:
            if file_size(self._wal) > WAL_BYTES:  # Overlapping readers can keep it from shrinking.
                self._run("PRAGMA wal_checkpoint(TRUNCATE)")
            self._disk.require(folder, self._reserve.fill(reserve_bytes))
            self._reserve.fill(reserve_bytes)  # With the space that caches have given up.
            yield
        elif free_bytes(folder) >= reserve_bytes:
            yield
        else:
            self._reserve.release()
            try:
                yield
            finally:
                with suppress(sqlite3.Error, sa.exc.DatabaseError):
                    self._run(_VACUUM)
                self._reserve.fill(self._reserve_bytes())

    def vacuum(self) -> None:
        # Never with the reserve: each release lets whatever fills the disk take it.
        if free_bytes(self._file.parent) >= self._reserve_bytes():
            self._run(_VACUUM)
        self._reserve.fill(self._reserve_bytes())

    def _reserve_bytes(self) -> int:
        """Enough for a transaction that rewrites every page, in whole MiB."""
        size = file_size(self._file) + file_size(self._wal)
        return min(MIN_RESERVE_BYTES + (size >> 20 << 20), MAX_RESERVE_BYTES)

    def _run(self, script: str) -> None:
        # As a statement, the driver would take only the first step of a vacuum.
        with self.engine.connect() as connection:
            connection.connection.executescript(script)

    @staticmethod
    def _configure(connection: Any, _record: object) -> None:
        connection.execute("PRAGMA busy_timeout = 10000")
        if connection.execute("PRAGMA page_count").fetchone() == (0,):
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
        for pragma in (
            "journal_mode = WAL",
            "synchronous = FULL",  # An accepted job outlives a power cut.
            "foreign_keys = ON",
            "secure_delete = ON",
        ):
            connection.execute(f"PRAGMA {pragma}")


class Postgresql(DatabaseBackend):
    def __init__(self, url: sa.URL) -> None:
        self._lock_connection: sa.Connection | None = None
        try:
            self.engine = sa.create_engine(
                url.set(drivername="postgresql+psycopg"),
                pool_pre_ping=True,
                connect_args=_CLIENT_OPTIONS,
                **_OPTIONS,
            )
        except ImportError:
            raise StoreUnavailable("PostgreSQL needs: pip install 'rayfarm[postgres]'") from None

    def claim(self) -> None:
        if self._lock_connection is not None:
            with suppress(sa.exc.SQLAlchemyError):
                self._lock_connection.execute(sa.select(1))
                return
            self.release()  # The connection was lost, and the lock with it.
        self._lock_connection = self.engine.connect().execution_options(
            isolation_level="AUTOCOMMIT"
        )
        self._check_encoding(self._lock_connection)
        for name, value in _KEEPALIVES.items():
            self._lock_connection.exec_driver_sql(f"SET tcp_{name} = {value}")
        deadline = time.monotonic() + LOCK_WAIT
        while not self._lock_connection.scalar(
            sa.select(sa.func.pg_try_advisory_lock(_ADVISORY_LOCK))
        ):
            if time.monotonic() > deadline:
                self.release()
                raise StoreUnavailable(_IN_USE)
            time.sleep(0.1)

    def release(self) -> None:
        if self._lock_connection is not None:
            self._lock_connection.invalidate()
            self._lock_connection.close()
            self._lock_connection = None

    @contextmanager
    def writing(self, use_reserve: bool) -> Iterator[None]:
        """There is no reserve, since PostgreSQL's disk is not the server's to manage."""
        self.claim()  # Another server may have taken the lock while PostgreSQL restarted.
        yield

    def vacuum(self) -> None:
        """PostgreSQL vacuums by itself."""

    def _check_encoding(self, connection: sa.Connection) -> None:
        """Refuse a new database that cannot hold all text. One that is in use must still open."""
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding == "UTF8":
            return
        message = (
            f"the database's encoding is {encoding}, and rayfarm needs UTF8: make one with "
            "`createdb --encoding=UTF8 --template=template0 NAME`"
        )
        if not sa.inspect(connection).has_table("jobs"):
            self.release()
            raise StoreUnavailable(message)
        log.warning(
            "Characters that the database cannot hold are stored as escapes",
            reason=f"{message}, and fill it with `pg_dump --encoding=UTF8 OLD | psql NAME`",
        )
        if encoding != "SQL_ASCII":  # That one stores any bytes as they are.
            connection.execute(sa.select(sa.func.set_config("client_encoding", encoding, False)))
            driver: Any = connection.connection.driver_connection
            TEXT_ENCODINGS[self.engine.dialect] = driver.info.encoding


def backend_for(where: str | Path, disk: DiskSpace) -> DatabaseBackend:
    if isinstance(where, Path):
        return Sqlite(sa.URL.create("sqlite", database=str(where)), disk)
    try:
        url = sa.make_url(where)
    except (sa.exc.ArgumentError, ValueError):
        raise StoreUnavailable("RAYFARM_DATABASE_URL is not a URL") from None
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return Sqlite(url, disk)
    if url.get_backend_name() in ("postgresql", "postgres"):
        return Postgresql(url)
    raise StoreUnavailable("RAYFARM_DATABASE_URL must be postgresql://... or sqlite:///FILE")
