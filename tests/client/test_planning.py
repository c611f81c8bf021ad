"""The commands and methods for `after`, reruns, tidying and usage, against the API alone."""

from datetime import timedelta
from pathlib import Path

import pytest

import rayfarm
from rayfarm_service.store import Status
from support.api import running_api
from support.model_files import image_bytes
from support.small_scenes import ball, write


@pytest.fixture
def api(tmp_path_factory, monkeypatch):
    with running_api(tmp_path_factory.mktemp("farm"), over_tcp=True) as api:
        monkeypatch.setenv("RAYFARM_SERVER", str(api.base_url))
        yield api


@pytest.fixture
def run(api, cli, monkeypatch):
    """Runs a command. The server's log, which shares its output, is switched off."""
    monkeypatch.setattr("rayfarm_service.api.middleware.metrics.log", NullLog())
    return cli


class NullLog:
    def __getattr__(self, level):
        return lambda *_, **__: None


def test_after_and_retry(api, run):
    first = api.submit()
    scene = write(Path("a.json"), ball())
    job = run("submit", "a.json", "--after", first[:6], "--detach").out.strip()
    api.store.jobs.transition(first, Status.FAILED, "no")
    assert "which failed" in run("status", job[:6]).out
    assert run("retry", first[:6]).out == f"{first} queued\n"
    with rayfarm.Client() as client:
        last = client.submit(scene, after=client.job(job))
        batch = client.submit_batch(scene, {"a": {}}, after=[job])
        client.job(first).cancel()
        with pytest.raises(rayfarm.JobFailed, match=f"{job}.*which it waited for, was cancelled"):
            last.wait()
        with pytest.raises(rayfarm.JobFailed, match=f"{job}.*which it waited for, was cancelled"):
            batch.wait()
        assert "which it waited for" in run("status", batch.id).out


def test_a_rerun_uploads_only_the_file_that_it_brings_in(api, run):
    old = api.upload(b"old")
    job = api.rendered(
        animation={"frames": 3}, environment={"file": "a.png"}, assets={"a.png": old}
    )
    for name in "a.png", "b.png":
        Path(name).write_bytes(image_bytes([[1]]))
    arguments = "rerun", job, "--frames", "2", "--samples", 9, "--detach", "--json", "--set"
    assert "no such file" in run(*arguments, "environment.file=c.png", status=1).err
    rerun = run(*arguments, "environment.file=b.png").json
    assets = api.get(f"/v1/jobs/{rerun['id']}/scene").json()["assets"]
    assert (rerun["frames_done"], rerun["samples"], assets["a.png"]) == (2, 9, old)
    assert assets["b.png"] != old

    def hash_after_naming(file):
        rerun = run(*arguments, f"environment.file={file}").json
        return api.get(f"/v1/jobs/{rerun['id']}/scene").json()["assets"][file]

    assert hash_after_naming("a.png") == assets["b.png"]
    Path("a.png").unlink()
    assert hash_after_naming("a.png") == old
    Path("sky_0001.png").write_bytes(image_bytes([[1]]))
    assert "no sky_0002.png" in run(*arguments, "environment.file=sky_####.png", status=1).err


def test_frames_that_a_rerun_takes_over_get_no_warning_about_their_samples(api, run):
    first = api.rendered(animation={"frames": 2})
    rerun = run("rerun", first, "--frames", 2, "--samples", 99, "--detach").out.strip()
    api.farm.render(rerun, [2])
    api.store.jobs.transition(rerun, Status.SUCCEEDED)
    assert api.job(rerun)["samples_rendered"]["min"] < 99
    assert "warning" not in run("download", rerun, "-o", "#.png").err


def test_listing_and_deleting_by_status_and_age(api, run):
    done, queued = api.rendered(), api.submit()
    assert (
        len(
            run("jobs", "--status", "Queued,succeeded", "--newer-than", "1h", "--json").json[
                "items"
            ]
        )
        == 2
    )
    assert run("jobs", "--older-than", "7 days", "--json").json["items"] == []
    assert "like 90min" in run("delete", "--older-than", "7", status=1).err
    assert "like 90min" in run("delete", "--older-than", "1month", status=1).err
    assert "minutes or months" in run("delete", "--older-than", "6m", status=1).err
    run("delete", status=2)
    run("delete", done, "--status", "failed", status=2)
    assert "would be deleted" in run("delete", queued, "--dry-run").out
    dry = run("delete", "--older-than", "0s", "--dry-run")
    assert done in dry.out and queued not in dry.out and "Would delete 1 job," in dry.err
    assert run("delete", "--older-than", "0s").out == f"{done}\n"
    with rayfarm.Client() as client:
        assert client.delete_jobs(status=["queued"], older_than=timedelta(days=1)) == []
        with pytest.raises(rayfarm.InvalidInput, match="status is empty"):
            client.delete_jobs(status=[], older_than=timedelta(0))
        batch = client.submit_batch(ball(), {"a": {}})
        (variant,) = batch.jobs()
        assert run("delete", "--batch", batch.id, "--status", "queued").out == f"{variant.id}\n"
        assert client.delete_jobs(status="queued") == [queued]


def test_assets(api, run):
    used, first, second = (api.upload(data) for data in (b"a", b"bb", b"ccc"))
    api.rendered(assets={"a.bin": used})
    listed = run("assets")
    assert listed.out.splitlines()[-1].endswith("in use") and "5 bytes unused" in listed.err
    assert run("assets", "delete", first[:8]).out == f"{first}\n"
    assert run("assets", "delete", "--unused", "--dry-run", "--json").json["ids"] == [second]
    assert run("assets", "--json", "delete", "--unused", "--dry-run").json["ids"] == [second]
    with rayfarm.Client() as client:
        assert client.delete_unused_assets() == [second]
        assert [each["sha256"] for each in client.assets()] == [used]


def test_usage_and_budgets(api, run):
    api.store.jobs.update(api.rendered(), stats={"cpu_seconds": 5400})
    assert run("budgets", "set", "admin", 1).out.splitlines()[1].split() == [
        "admin",
        "1",
        "1.50",
        "held",
    ]
    shown = run("usage", "--since", "2025-01-01")
    assert shown.out.splitlines()[-1].split() == ["total", "admin", "1.50", "h", "1"]
    assert "jobs are held" in shown.err
    assert run("usage", "--csv").out.splitlines()[1].endswith(",5400.0,1")
    assert "since" in run("usage", "--since", "March", status=1).err
    run("usage", "--csv", "--json", status=2)
    run("budgets", "remove", "admin")
    assert run("budgets", "--json").json == {"items": []}
