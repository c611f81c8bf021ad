"""The two promises, against each release that `support.release_record` has recorded.

A program written against a release keeps working, and what a release stored opens whole.
"""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support.public_surface import broken_promises
from support.release_record import RELEASES, answer_to, bearer, open_farm


@pytest.fixture(scope="module", params=sorted(path.name for path in RELEASES.iterdir()))
def release(request):
    return request.param


@pytest.fixture(scope="module")
def record(release):
    return json.loads((RELEASES / release / "answers.json").read_text())


@pytest.fixture(scope="module")
def idle_farm(release, tmp_path_factory):
    """Today's server on the release's data folder, with no cores, so that no job moves on."""
    with open_farm(release, tmp_path_factory.mktemp("release"), cpus=0) as farm:
        yield farm


def without_additions(current, recorded):
    """Drop the fields that the release did not have."""
    if isinstance(current, dict) and isinstance(recorded, dict):
        return {
            key: without_additions(current[key], recorded[key])
            for key in current
            if key in recorded
        }
    if isinstance(current, list) and isinstance(recorded, list) and len(current) == len(recorded):
        return list(map(without_additions, current, recorded))
    return current


def test_the_public_surface_has_only_grown(release, idle_farm):
    command = [sys.executable, "-m", "support.public_surface", idle_farm.url]
    current = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1]))
    released = json.loads((RELEASES / release / "surface.json").read_text())
    assert broken_promises(released, current) == []


@pytest.mark.parametrize(
    ("changes", "broken"),
    [
        ({"f > a": ["optional"], "f > c": ["optional"], "g > a": ["required"]}, []),
        ({"f > b": ["optional", "default 2"]}, ["f > b: no longer default 1"]),
        ({"f > b": ["required", "default 1"]}, ["f > b: no longer optional"]),
        ({"f > c": ["required"]}, ["f > c: newly required"]),
        ({"f > a": None}, ["f > a: missing"]),
    ],
)
def test_only_what_breaks_a_program_counts_as_broken(changes, broken):
    released = {"f": ["exists"], "f > a": ["required"], "f > b": ["optional", "default 1"]}
    current = {item: facts for item, facts in (released | changes).items() if facts}
    assert broken_promises(released, current) == broken


def test_stored_jobs_assets_tokens_and_pixels_read_as_they_did(record, idle_farm):
    for request, recorded in record["answers"].items():
        owner, path = request.split()
        current = answer_to(idle_farm, path, record["tokens"][owner])
        if path.endswith("/logs"):  # An upgrade may add lines.
            current, recorded = current["items"][: len(recorded["items"])], recorded["items"]
        assert without_additions(current, recorded) == recorded, request


def test_stored_jobs_report_the_samples_of_their_frames(idle_farm):
    jobs = [job for job in idle_farm.get("/v1/jobs")["items"] if job["frames_done"]]
    assert jobs
    for job in jobs:
        frames = idle_farm.get(f"/v1/jobs/{job['id']}/frames")["items"]
        samples = [frame["samples"] for frame in frames]
        assert job["samples_rendered"] == {"min": min(samples), "max": max(samples)}


def test_a_stored_film_gives_annotations(record, idle_farm):
    path, headers = f"/v1/jobs/{record['jobs']['still']}", bearer(record["tokens"]["shop"])
    coco = idle_farm.http.get(f"{path}/annotations", headers=headers).raise_for_status().json()
    film = idle_farm.http.get(f"{path}/image?format=npz", headers=headers).content
    ids = np.load(io.BytesIO(film))["object_id"]
    assert coco["annotations"]
    assert all(each["area"] == (ids == each["object_id"]).sum() for each in coco["annotations"])


def test_a_stored_idempotency_key_gives_its_job(record, idle_farm):
    request = record["still_request"]
    headers = request["headers"] | bearer(record["tokens"]["shop"])
    answer = idle_farm.http.post("/v1/jobs", content=request["content"], headers=headers)
    assert answer.json()["id"] == record["jobs"]["still"]


def test_unfinished_jobs_restart_with_a_warning_and_stored_assets_render(release, record, tmp_path):
    jobs = record["jobs"]
    with open_farm(release, tmp_path, cpus=1) as farm:
        farm.http.headers.update(bearer(record["tokens"]["shop"]))

        def rerun(name):
            answer = farm.http.post(f"/v1/jobs/{jobs[name]}/rerun", json={}).raise_for_status()
            return farm.finish(answer.json()["id"])["id"]

        farm.http.post(f"/v1/jobs/{jobs['paused']}/resume").raise_for_status()
        for name in "paused", "interrupted":
            warnings = farm.finish(jobs[name])["warnings"]
            assert any("checkpoint" in warning for warning in warnings), warnings
        farm.finish(jobs["queued"])
        assert farm.image(jobs["paused"], "npz") == farm.image(rerun("paused"), "npz")

        stored, again = (
            np.load(io.BytesIO(farm.image(job, "npz"))) for job in (jobs["still"], rerun("still"))
        )
        on_model = stored["object_id"] == stored["object_id"].max()
        assert np.array_equal(again["object_id"], stored["object_id"])
        assert np.median(abs(again["albedo"] - stored["albedo"])[on_model]) < 0.05
