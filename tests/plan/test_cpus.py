"""A local render and a worker use no more cores than their container's quota."""

import os

import pytest

from rayfarm_core.cpus import usable_cpus
from rayfarm_core.plan.execution import local
from rayfarm_core.scene import parse

V1_PERIOD = {"cpu/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("cgroup_files", "cores"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu.max": "200000 100000"}, 2),
        ({"cpu.max": "10000 100000"}, 1),
        ({"cpu.max": "9900000 100000"}, 64),
        ({"a.slice/cpu.max": "300000 100000", "a.slice/b.scope/cpu.max": "500000 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "400000", **V1_PERIOD}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", **V1_PERIOD}, 64),
    ],
)
def test_a_local_render_keeps_to_the_cpu_quota(tmp_path, monkeypatch, cgroup_files, cores):
    files = {f"sys/fs/cgroup/{name}": text for name, text in cgroup_files.items()}
    for name, text in {"proc/self/cgroup": "0::/a.slice/b.scope", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(usable_cpus, "__defaults__", (tmp_path,))
    assert local.render_frames(parse({"objects": [{"type": "sphere"}]}), {}).cores == cores
