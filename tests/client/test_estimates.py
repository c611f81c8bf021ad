"""`estimate` and `render.storage`, through a real farm."""

import json
from pathlib import Path

import pytest

import rayfarm
from support.small_scenes import TRIANGLE_OBJ, ball

FIELDS = {"cpu_seconds", "load_seconds", "memory_bytes", "stored_bytes"}
ENDLESS = {"render.width": 2000, "render.height": 2000, "render.samples": 4096}


def test_the_command_estimates_a_model_here_and_on_the_farm(farm_cli, client):
    Path("a.obj").write_text(TRIANGLE_OBJ.format(mtl="a.mtl"))
    jobs = len(list(client.jobs()))
    here = farm_cli("estimate", "a.obj", "--local", "--json").json
    there = farm_cli("estimate", "a.obj", "--storage", "half", "--json").json
    assert (set(here), set(there)) == (FIELDS, {*FIELDS, "eta_seconds"})
    assert 0 < there["stored_bytes"] < here["stored_bytes"] / 2
    assert "finishes in" in farm_cli("estimate", "a.obj").out
    assert len(list(client.jobs())) == jobs


def test_a_batch_counts_every_variant(farm_cli, client):
    variants = [{"name": str(n), "set": {"render.seed": n}} for n in range(10)]
    Path("batch.json").write_text(json.dumps({"base": ball(), "variants": variants}))
    Path("one.json").write_text(json.dumps(ball()))
    one = farm_cli("estimate", "one.json", "--json").json["stored_bytes"]
    for where in [], ["--local"]:
        batch = farm_cli("estimate", "batch.json", "--json", *where).json
        assert batch["stored_bytes"] == pytest.approx(10 * one, rel=0.1)
    assert client.estimate("batch.json").stored_bytes == pytest.approx(10 * one, rel=0.1)
    two = client.estimate(ball(), variants={"a": {}, "b": {}})
    assert two.stored_bytes == pytest.approx(2 * one, rel=0.1)


def test_a_scene_that_would_fail_is_refused_with_the_cause(client, tmp_path):
    with pytest.raises(rayfarm.InvalidScene, match=r"render\.samples"):
        client.estimate(ball(), set={"render.samples": 0})
    (tmp_path / "a.obj").write_text("v 0 0 0\nf 1 2 3\n")
    with pytest.raises(rayfarm.Error, match=r"a\.obj: "):
        client.estimate(tmp_path / "a.obj")


def test_the_finishing_time_counts_the_jobs_ahead(client):
    job = client.submit(ball(), set=ENDLESS)
    try:
        next(job.previews())
        behind, urgent = (client.estimate(ball(), priority=each) for each in (50, 100))
    finally:
        job.delete()
    assert behind.eta_seconds > 60 > 5 > urgent.eta_seconds


@pytest.mark.parametrize(("storage", "share"), [("full", 0.5), ("images", 0.25), ("half", 0.125)])
def test_each_storage_gives_a_local_renders_bits_also_when_extended(client, farm, storage, share):
    render = {"width": 64, "height": 48, "samples": 4, "transparent_background": True}
    scene = ball(ground=True) | {"render": render | {"passes": ["depth"], "storage": storage}}
    job = client.submit(scene).wait()
    [film] = farm.data_dir.glob(f"blobs/**/{job.id}/films/1")
    assert film.stat().st_size < share * 64 * 48 * 100
    assert (job.image() == rayfarm.render(scene).image()).all()
    more = job.extend(8).wait()
    assert (more.image() == rayfarm.render(scene, set={"render.samples": 8}).image()).all()
    assert any("kept only its images" in each for each in more.warnings) == (storage != "full")
