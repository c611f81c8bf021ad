"""The PostgreSQL and S3 of `.ci/services`."""

import os
import secrets
from contextlib import contextmanager

import pytest
import sqlalchemy as sa


@contextmanager
def empty_stores():
    """Yield the settings of a new database and a new prefix in the bucket, or skip the test."""
    database, bucket = (os.environ.get(f"RAYFARM_TEST_{x}_URL") for x in ("DATABASE", "BLOB"))
    if not (database and bucket):
        pytest.skip("needs RAYFARM_TEST_DATABASE_URL and RAYFARM_TEST_BLOB_URL: see .ci/services")
    name, url = f"test_{secrets.token_hex(6)}", sa.make_url(database)
    server = sa.create_engine(url.set(drivername="postgresql+psycopg"), poolclass=sa.NullPool)
    with server.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        own = url.set(database=name).render_as_string(hide_password=False)
        yield {"database_url": own, "blob_url": f"{bucket}/{name}"}
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
