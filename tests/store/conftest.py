"""Every store test runs on SQLite with a folder, and on PostgreSQL with S3."""

import os
import secrets
from contextlib import closing

import pytest
import sqlalchemy as sa

from rayfarm_service.settings import Settings
from rayfarm_service.store import JobSpec, NewJob, Store


@pytest.fixture(params=["sqlite-folder", "postgresql-s3"])
def settings(request, tmp_path):
    if request.param == "sqlite-folder":
        yield Settings(data_dir=tmp_path / "farm ?#% ü")
        return
    database, bucket = (os.environ.get(f"RAYFARM_TEST_{x}_URL") for x in ("DATABASE", "BLOB"))
    if not (database and bucket):
        pytest.skip("needs RAYFARM_TEST_DATABASE_URL and RAYFARM_TEST_BLOB_URL: see .ci/services")
    name, url = f"test_{secrets.token_hex(6)}", sa.make_url(database)
    server = sa.create_engine(url.set(drivername="postgresql+psycopg"), poolclass=sa.NullPool)
    with server.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        own = url.set(database=name).render_as_string(hide_password=False)
        yield Settings(data_dir=tmp_path / "farm", database_url=own, blob_url=f"{bucket}/{name}")
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def store(settings):
    with closing(Store(settings)) as store:
        yield store


@pytest.fixture
def add(store):
    """Adds jobs with these names, and returns the id of the batch or the first job."""

    def add(*names, owner="ann", assets=None, job=None, **options):
        jobs = [NewJob(name, 4, 3, 8, **job or {}) for name in names or ["job"]]
        spec = JobSpec({"objects": []}, assets or {})
        return store.job_repository.add(owner, spec, jobs, renderer_version="1", **options)

    return add
