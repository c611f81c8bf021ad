"""`rayfarm serve` and `rayfarm worker` as processes: starting, refusing, and stopping."""

import contextlib
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest

from rayfarm_core.errors import InputError
from rayfarm_worker import join
from rayfarm_worker.cluster.versions import versions
from rayfarm_worker.node import Node, NodeSpec
from support.farm import RAYFARM, Farm, clean_environment, free_port, wait_for
from support.farm_scenes import ENDLESS, scene


def error_line(*arguments, **variables):
    """The one line with which the command gives up."""
    done = subprocess.run(
        [*RAYFARM, *arguments], env=clean_environment() | variables, capture_output=True, text=True
    )
    assert done.returncode != 0
    (line,) = done.stderr.splitlines()
    return line


def test_a_busy_port_is_one_message(farm, tmp_path):
    line = error_line("serve", f"--port={farm.port}", f"--data-dir={tmp_path}")
    assert f"{farm.port}: address already in use" in line


def test_a_second_server_on_the_same_data_is_one_message(farm):
    assert "another rayfarm server" in error_line(
        "serve", "--port=0", f"--data-dir={farm.data_dir}"
    )


def test_an_absent_cluster_is_one_message(tmp_path):
    address = f"--ray-address=127.0.0.1:{free_port()}"
    assert "No Ray cluster answers" in error_line(
        "serve", "--port=0", f"--data-dir={tmp_path}", address
    )


def test_a_wrong_join_token_is_one_message(farm):
    line = error_line("worker", f"--server={farm.url}", RAYFARM_JOIN_TOKEN="wrong")
    assert "refused the join token" in line


def test_a_worker_of_another_version_is_refused_with_both_named(farm, monkeypatch):
    monkeypatch.setattr(join, "versions", lambda: versions() | {"Ray": "1.2.3"})
    with pytest.raises(InputError, match=f"Ray 1.2.3 where the server has {versions()['Ray']}"):
        join._WorkerAgent(farm.url, farm.join_token, 1, "old").step()


def node_folder(command):
    return Path(command.find("ray_node")[0].environ()["RAYFARM_NODE_FOLDER"])


def stored_progress(folder):
    """Of the farm's one job. What the API shows also counts samples that a kill would lose."""
    with contextlib.closing(sqlite3.connect(folder / "data/rayfarm.db")) as database:
        return database.execute("SELECT progress FROM jobs").fetchone()[0]


@pytest.mark.slow
def test_no_process_or_file_outlives_the_server_however_it_ends(tmp_path):
    long_name = tmp_path / ("a long folder " * 12) / "größer"
    with Farm(long_name, cpus=3, token="a-secret", env={"TMPDIR": str(long_name)}) as farm:
        job = farm.submit(scene(samples=ENDLESS))
        progress = wait_for(lambda: stored_progress(long_name), "a checkpoint")
        assert "a-secret" not in str(farm.find("ray::RayfarmActor")[0].environ())
        folder = node_folder(farm)
        farm.stop(signal.SIGKILL)  # It raises if anything lives on.
        assert not folder.exists()

        farm.start()
        assert farm.job(job)["progress"] >= progress
        folder = node_folder(farm)
        assert farm.stop(signal.SIGINT) == 0
        assert not folder.exists()
        assert "Traceback" not in farm.log


@pytest.mark.slow
def test_the_server_attaches_to_a_cluster_that_it_did_not_start_and_leaves_it_running(tmp_path):
    head = Node(NodeSpec("theirs", 1, "127.0.0.1"), "their-token")
    try:
        address = wait_for(lambda: head.cluster).address
        env = {"RAYFARM_RAY_ADDRESS": address, "RAY_AUTH_TOKEN": "their-token"}
        with Farm(tmp_path, cpus=0, env=env) as farm:
            job = farm.finish(farm.submit(scene()))
            assert farm.get(f"/v1/jobs/{job['id']}/frames/1")["workers"] == ["theirs"]
        assert head.alive
    finally:
        head.stop()
