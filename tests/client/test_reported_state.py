"""The farm, the Python client and the command line report what was rendered, not what was asked."""

from pathlib import Path

import pytest

import rayfarm
from rayfarm._progress import ProgressDisplay
from support.farm import wait_for
from support.small_scenes import ball, endless, spinning, write


def test_a_paused_still_is_finished_and_reports_the_samples_that_it_got(client, farm_cli):
    job = client.submit(endless())
    try:
        next(job.previews(max_size=8))
        job.pause()
        assert job.info["samples_rendered"] is None
        assert farm_cli("finish", job.id).err == ""
        samples = job.frame().info["samples"]
    except BaseException:
        job.delete()
        raise
    assert job.wait().info["samples_rendered"] == {"min": samples, "max": samples}
    assert samples < job.info["samples"] == 1_000_000
    summary = f"{samples:,} samples, of 1,000,000 asked for"
    assert summary in farm_cli("status", job.id).out
    assert summary in farm_cli("download", job.id, "-o", "a.png").err


def test_finishing_an_animation_warns_of_the_frames_that_get_one_sample(client, farm_cli):
    job = client.submit(endless(), set={"animation": {"frames": 6}, "render.width": 32})
    try:
        next(job.previews(max_size=8))
    finally:
        message = farm_cli("finish", job.id).err
    assert "0 of 6 frames done" in message and "only 1 sample" in message
    samples = [frame.info["samples"] for frame in job.frames()]
    assert job.info["samples_rendered"] == {"min": 1, "max": max(samples)}
    assert [f"warning: {warning}\n" for warning in job.warnings] == [message]


def test_progress_follows_the_time_limit(client):
    job = client.submit(endless(), set={"time_limit": 60})
    try:
        wait_for(lambda: job.refresh().stats["render_seconds"] > 0.5, "some rendering")
        assert job.progress == pytest.approx(job.stats["render_seconds"] / 60)
    finally:
        job.delete()


def test_a_local_render_follows_the_time_limit_and_reports_its_samples(cli, monkeypatch):
    fractions = []
    monkeypatch.setattr(
        ProgressDisplay, "show", lambda _, label, done, *rest: fractions.append(done)
    )
    scene = write(Path("endless.json"), endless() | {"time_limit": 1})
    assert "samples, of 1,000,000 asked for" in cli("render", scene, "-o", "a.png").err
    assert any(0.2 < done < 0.9 for done in fractions)


def test_an_extension_tells_its_own_paths_from_its_parent_s(client, farm_cli):
    parent = client.submit(spinning(3)).wait()
    child = parent.extend(5, frames=[2]).wait()
    assert parent.stats["inherited_paths"] == 0
    assert child.stats["inherited_paths"] == parent.stats["paths"] == 3 * 12 * 8 * 2
    assert child.stats["cpu_seconds"] == child.frame(2).info["stats"]["cpu_seconds"]
    assert child.info["samples_rendered"] == {"min": 2, "max": 5}
    assert f"{12 * 8 * 3} more paths" in farm_cli("status", child.id).out


def test_frames_that_an_extension_leaves_alone_cause_no_warning(client, farm_cli):
    parent = client.submit(spinning(2)).wait()
    result = farm_cli("extend", parent.id, "--samples", 5, "--frames", 2, "-o", "#.png")
    assert "Saved 2 files" in result.err and "warning" not in result.err


def test_a_deleted_job_or_batch_is_said_to_be_deleted(client, farm_cli):
    for resource in client.submit(ball()), client.submit_batch(ball(), {"one": {}}):
        resource.delete()
        with pytest.raises(rayfarm.NotFound, match="was deleted"):
            resource.refresh()
        assert "was deleted" in farm_cli("download", resource.id, status=1).err
    assert not list(Path().iterdir())
