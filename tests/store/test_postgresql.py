"""A PostgreSQL that is set up wrongly gives the operator one message."""

import os
import secrets
from contextlib import closing

import pytest
import sqlalchemy as sa

from rayfarm_service.packed_specs import pack
from rayfarm_service.settings import Settings
from rayfarm_service.store import NewJob, Status, Store, StoreUnavailable, backends

NAME = f"test_{secrets.token_hex(6)}"  # Of a database, and of a user with no rights.


@pytest.fixture
def server():
    if not (url := os.environ.get("RAYFARM_TEST_DATABASE_URL")):
        pytest.skip("needs RAYFARM_TEST_DATABASE_URL: see .ci/services")
    url = sa.make_url(url)
    execute(url, f"CREATE USER {NAME} PASSWORD 'hush'")
    yield url
    execute(url, f"DROP DATABASE IF EXISTS {NAME} WITH (FORCE)")
    execute(url, f"DROP USER {NAME}")


def execute(url, statement):
    engine = sa.create_engine(url.set(drivername="postgresql+psycopg"), poolclass=sa.NullPool)
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql(statement)


def open_store(url, folder):
    Store(Settings(data_dir=folder, database_url=url.render_as_string(hide_password=False))).close()


def error_of(url, folder):
    with pytest.raises(StoreUnavailable) as error:
        open_store(url, folder)
    assert "\n" not in str(error.value) and "hush" not in str(error.value)
    return str(error.value)


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_another_encoding_is_refused_for_a_new_farm(server, tmp_path, encoding):
    execute(server, f"CREATE DATABASE {NAME} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    message = error_of(server.set(database=NAME), tmp_path)
    assert encoding in message and "createdb" in message


def test_a_latin1_database_that_is_in_use_still_opens_and_takes_any_text(
    server, tmp_path, monkeypatch
):
    execute(server, f"CREATE DATABASE {NAME} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    url = server.set(database=NAME).render_as_string(hide_password=False)
    settings = Settings(data_dir=tmp_path, database_url=url)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(backends.Postgresql, "_check_encoding", lambda *_: None)
        with closing(Store(settings)) as store:
            jobs = [NewJob("été", 1, 1, 1)]
            job = store.job_repository.add("ann", pack({}, {}), jobs, renderer_version="1")
    with closing(Store(settings)) as store:
        store.jobs.update(job, warnings=["鞋.mtl is missing"])
        failed = store.jobs.transition(job, Status.FAILED, "é ❤")
    assert (failed.name, failed.error) == ("été", "é \\u2764")
    assert failed.warnings == ["鞋.mtl is missing"]


@pytest.mark.parametrize("revoked", ["CREATE", "ALL"])
def test_missing_rights_are_named_with_a_grant_that_works(server, tmp_path, revoked):
    execute(server, f"CREATE DATABASE {NAME}")
    as_admin = server.set(database=NAME)
    as_user = as_admin.set(username=NAME, password="hush")
    execute(as_admin, f"REVOKE {revoked} ON SCHEMA public FROM PUBLIC")
    assert "GRANT ALL ON SCHEMA public TO USER" in error_of(as_user, tmp_path)
    execute(as_admin, f"GRANT ALL ON SCHEMA public TO {NAME}")
    open_store(as_user, tmp_path)


def test_tables_of_another_user_or_another_program_are_explained(server, tmp_path):
    execute(server, f"CREATE DATABASE {NAME}")
    as_admin = server.set(database=NAME)
    execute(as_admin, "CREATE TABLE jobs (title text)")
    assert "a database of its own" in error_of(as_admin, tmp_path)
    execute(as_admin, "DROP TABLE jobs")
    open_store(as_admin, tmp_path)
    assert "permission denied" in error_of(as_admin.set(username=NAME, password="hush"), tmp_path)


def test_a_missing_database_or_a_misspelt_option_is_named(server, tmp_path):
    assert "does not exist" in error_of(server.set(database=NAME), tmp_path)
    assert "sslmod" in error_of(server.update_query_dict({"sslmod": "require"}), tmp_path)
