"""The engine on PostgreSQL and S3."""

import os
import secrets

import pytest
import sqlalchemy as sa

from rayfarm_core.resources import Asset
from support.farm_scenes import TETRAHEDRON, rendered_by, rendered_here, scene
from support.thread_farm import ThreadFarm


@pytest.fixture
def stores():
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


def test_a_job_is_rendered_and_extended_across_a_restart(tmp_path, stores):
    model = tmp_path / "part.obj"
    model.write_bytes(TETRAHEDRON)
    with ThreadFarm(tmp_path, **stores) as farm:
        sha256 = farm.upload(TETRAHEDRON)
        parent = farm.finish(farm.submit(scene(samples=2, frames=2, model=sha256)))["id"]
        farm.restart()
        answer = farm.http.post(f"/v1/jobs/{parent}/extend", json={"samples": 5})
        child = farm.finish(answer.raise_for_status().json()["id"])["id"]
        whole = scene(samples=5, frames=2, model=sha256)
        assert rendered_by(farm, child) == rendered_here(whole, {"part.obj": Asset(sha256, model)})
