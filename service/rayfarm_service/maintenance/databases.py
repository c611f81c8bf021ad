"""Reading a database beside its running server, and copying it between SQLite and PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from rayfarm_service.store import StoreUnavailable, tables
from rayfarm_service.store.backends import DatabaseBackend, backend_for
from rayfarm_service.store.database import migrate, translated_errors
from rayfarm_service.store.disk import DiskSpace

_ROWS_PER_INSERT = 200


def sqlite_file(backend: DatabaseBackend) -> Path | None:
    url = backend.engine.url
    return Path(str(url.database)) if url.get_backend_name() == "sqlite" else None


@contextmanager
def claimed(location: str | Path) -> Iterator[DatabaseBackend]:
    """Keep every server away from the database. Raises StoreUnavailable if one is running."""
    backend = backend_for(location, DiskSpace())
    try:
        with translated_errors(starting=True):
            backend.claim()
            yield backend
    finally:
        backend.release()
        backend.engine.dispose()


@contextmanager
def snapshot(location: str | Path) -> Iterator[sa.Connection]:
    """Read the database as it is now, whatever a server writes meanwhile. Nothing is migrated."""
    backend = backend_for(location, DiskSpace())
    file = sqlite_file(backend)
    if file and not file.is_file():
        raise StoreUnavailable(f"there is no farm's database at {file}: check --data-dir")
    engine = _plain_sqlite(file) if file else backend.engine
    try:
        with translated_errors(), engine.connect() as connection:
            if file:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            if not has_tables(connection):
                raise StoreUnavailable("the database holds no farm")
            yield connection
    finally:
        engine.dispose()


def has_tables(connection: sa.Connection) -> bool:
    return sa.inspect(connection).has_table("alembic_version")


def copy_to_sqlite(source: sa.Connection, path: Path) -> None:
    path.unlink(missing_ok=True)
    with translated_errors(), _plain_sqlite(path).begin() as target:
        target.exec_driver_sql("PRAGMA auto_vacuum = INCREMENTAL")
        copy_tables(source, target)


def drop_tables(connection: sa.Connection) -> None:
    tables.metadata.drop_all(connection)
    connection.exec_driver_sql("DROP TABLE IF EXISTS alembic_version")


def copy_tables(source: sa.Connection, target: sa.Connection) -> None:
    """Create the farm's tables in the target, at the source's revision, and copy their rows."""
    others = sa.inspect(target).get_table_names()  # PostgreSQL's database may be shared.
    migrate(target, source.exec_driver_sql("SELECT version_num FROM alembic_version").scalar_one())
    ours = set(sa.inspect(target).get_table_names()) - {*others, "alembic_version"}
    source_tables = _reflect(source).tables
    for table in _reflect(target).sorted_tables:
        if table.name in ours:
            query = source_tables[table.name].select().execution_options(yield_per=_ROWS_PER_INSERT)
            for rows in source.execute(query).mappings().partitions():
                target.execute(table.insert(), [dict(row) for row in rows])


def _reflect(connection: sa.Connection) -> sa.MetaData:
    metadata = sa.MetaData()

    @sa.event.listens_for(metadata, "column_reflect")
    def keep_sql_nulls(_inspector: object, _table: object, column: dict[str, Any]) -> None:
        if isinstance(column["type"], sa.JSON):
            column["type"] = sa.JSON(none_as_null=column["nullable"])

    metadata.reflect(connection)
    return metadata


def _plain_sqlite(path: Path) -> sa.Engine:
    """An engine without the server's pragmas, which would change a backup's file."""
    url = sa.URL.create("sqlite", database=str(path))
    return sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True)
