"""Every store test runs on SQLite with a folder, and on PostgreSQL with S3."""

from contextlib import closing

import pytest

from rayfarm_service.packed_specs import pack
from rayfarm_service.settings import Settings
from rayfarm_service.store import NewJob, Store
from support.services import empty_stores


@pytest.fixture(params=["sqlite-folder", "postgresql-s3"])
def settings(request, tmp_path):
    if request.param == "sqlite-folder":
        yield Settings(data_dir=tmp_path / "farm ?#% ü")
        return
    with empty_stores() as urls:
        yield Settings(data_dir=tmp_path / "farm", **urls)


@pytest.fixture
def store(settings):
    with closing(Store(settings)) as store:
        yield store


@pytest.fixture
def add(store):
    """Adds jobs with these names, and returns the id of the batch or the first job."""

    def add(*names, owner="ann", assets=None, job=None, **options):
        jobs = [NewJob(name, 4, 3, 8, **job or {}) for name in names or ["job"]]
        spec = pack({"objects": []}, assets or {})
        return store.job_repository.add(owner, spec, jobs, renderer_version="1", **options)

    return add
