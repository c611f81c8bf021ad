"""What the client and a local render need of the operating system, and what a farm does."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rayfarm
from rayfarm_core.film.buffers import File
from rayfarm_core.plan.execution import local

BALL = {
    "objects": [{"type": "sphere"}],
    "environment": {"color": 1},
    "render": {"width": 24, "height": 16, "samples": 2},
}


@pytest.fixture
def no_positioned_io(monkeypatch):
    for name in "pread", "preadv", "pwrite", "pwritev":
        monkeypatch.delattr(os, name, raising=False)


def test_threads_share_a_file_without_positioned_calls(no_positioned_io, tmp_path):
    file = File(tmp_path / "rows", writable=True)
    rows = np.random.default_rng(0).integers(0, 256, (2000, 64), np.uint8)

    def round_trip(index):
        file.write(rows[index], 64 * index)
        file.read_into(row := np.empty(64, np.uint8), 64 * index)
        return row

    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(round_trip, range(len(rows)))), rows)
    file.read_into(past_the_end := np.ones(70, np.uint8), rows.size - 64)
    assert past_the_end.tolist() == [*rows[-1], *[0] * 6]


def test_a_film_that_stays_on_disk_has_the_same_bits_and_leaves_no_file(
    monkeypatch, request, tmp_path
):
    expected = rayfarm.render(BALL).image()
    request.getfixturevalue("no_positioned_io")
    monkeypatch.setattr(local, "_FILM_IN_MEMORY_BYTES", 0)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    rendering = rayfarm.render(BALL, set={"tile_size": 8}, cpus=2)
    assert np.array_equal(rendering.image(), expected)
    for film in rendering._films.values():
        film.close()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("platform", "name"), [("win32", "Windows"), ("darwin", "macOS")])
@pytest.mark.parametrize("command", ["serve", "worker --server http://127.0.0.1:1"])
def test_a_farm_says_where_it_cannot_run(cli, monkeypatch, tmp_path, platform, name, command):
    monkeypatch.setattr("rayfarm._cli.farm_support.sys", type("sys", (), {"platform": platform}))
    assert f"runs only on Linux, and this is {name}" in cli(*command.split(), status=1).err
    assert list(tmp_path.iterdir()) == []
