"""Stored bytes that have changed are never served, and never blamed on the request."""

import io
import shutil
import tarfile

import httpx2
import pytest

import rayfarm
from rayfarm_core import checksums
from rayfarm_service.api import frame_sets
from rayfarm_service.api.routes import archives
from support.api import assert_problem
from support.damage import delete, film_file, truncate, zero_block

THREE_FRAMES = {"animation": {"frames": 3}}
every_damage = pytest.mark.parametrize("damage", [zero_block, truncate, delete])


def swap_for_the_first_frame(path):
    shutil.copyfile(path.with_name("1"), path)


@pytest.fixture
def data(tmp_path):
    return tmp_path / "farm"


@pytest.mark.parametrize("damage", [zero_block, truncate, delete, swap_for_the_first_frame])
def test_every_download_of_a_damaged_film_is_a_500_that_names_it(api, data, damage):
    job = api.rendered(**THREE_FRAMES)
    damage(film_file(data, job, 2))
    routes = ["image?frame=2", "image?frame=2&format=exr", "preview?frame=2", "thumbnail?frame=2"]
    routes += ["archive", *["video"] * ("video" in api.get("/v1/farm").json()["extras"])]
    for route in routes:
        problem = assert_problem(api.get(f"/v1/jobs/{job}/{route}"), 500)
        assert f"frame 2 of job {job} is damaged" in problem["detail"]
    assert api.get(f"/v1/jobs/{job}/image?frame=3").status_code == 200


def test_a_film_that_was_verified_before_is_verified_again_once_it_changes(api, data, monkeypatch):
    monkeypatch.setattr(checksums, "_MIN_AGE_SECONDS", 0)
    job = api.rendered()
    assert api.get(f"/v1/jobs/{job}/image").status_code == 200
    zero_block(film_file(data, job))
    assert_problem(api.get(f"/v1/jobs/{job}/image?format=exr"), 500)


@every_damage
def test_an_extension_that_would_keep_a_damaged_frame_is_refused(api, data, damage):
    job = api.rendered(**THREE_FRAMES)
    damage(film_file(data, job, 2))
    response = api.post(f"/v1/jobs/{job}/extend", json={"samples": 8, "frames": [1]})
    assert f"frame 2 of job {job} is damaged" in assert_problem(response, 500)["detail"]
    assert [folder.name for folder in (data / "blobs/jobs").iterdir()] == [job]
    response = api.post(f"/v1/jobs/{job}/extend", json={"samples": 8, "frames": [1, 2]})
    assert response.status_code == 202


@every_damage
def test_a_damaged_file_in_the_download_cache_is_made_again(api, data, damage):
    route = f"/v1/jobs/{api.rendered()}/image"
    image = api.get(route).content
    [cached] = (data / "downloads").iterdir()
    damage(cached)
    assert api.get(route).content == image
    shutil.rmtree(data / "downloads")
    assert api.get(route).content == image


def test_a_large_archive_breaks_off_at_the_damage_and_the_client_names_it(
    start, data, tmp_path, monkeypatch
):
    monkeypatch.setattr(archives, "_MAX_BYTES_VERIFIED_FIRST", 0)
    api = start(over_tcp=True)
    job = api.rendered(**THREE_FRAMES)
    zero_block(film_file(data, job, 3))
    with pytest.raises(httpx2.TransportError):
        api.get(f"/v1/jobs/{job}/archive")
    with (
        rayfarm.Client(str(api.base_url)) as client,
        pytest.raises(rayfarm.Refused, match=f"frame 3 of job {job} is damaged"),
    ):
        client.job(job).save(tmp_path / "frames.tar")
    assert not (tmp_path / "frames.tar").exists()


def test_the_client_refuses_a_jobs_archive_that_lists_a_missing_frame(start, tmp_path, monkeypatch):
    missing = {"job": "j", "name": "still", "reason": "its film is cut short"}
    monkeypatch.setattr(frame_sets, "_unfinished", lambda jobs: [missing])
    api = start(over_tcp=True)
    job = api.rendered()
    with tarfile.open(fileobj=io.BytesIO(api.get(f"/v1/jobs/{job}/archive").content)) as archive:
        assert archive.getnames() == ["frame_0001.png", "manifest.json"]
    with (
        rayfarm.Client(str(api.base_url)) as client,
        pytest.raises(rayfarm.Error, match=r"lacks 1 of the files.*cut short"),
    ):
        client.job(job).save(tmp_path / "frames.tar")


@every_damage
def test_a_damaged_asset_is_reported_missing_until_it_is_uploaded_again(api, data, damage):
    content = b"model" * 100
    sha256, other = api.upload(content), api.upload(b"another")
    damage(data / "blobs/assets" / sha256)

    def missing():
        return api.post("/v1/assets/missing", json={"sha256": [sha256, other]}).json()["missing"]

    assert missing() == [sha256]
    assert api.head(f"/v1/assets/{sha256}").status_code == 404
    api.upload(content)
    assert missing() == []
