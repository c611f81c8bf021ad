"""How many cores this process may use."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def usable_cpus(root: Path = Path("/")) -> int:
    """Count the cores in the affinity mask, but no more than a container's CPU quota allows."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min([cores or 1, *map(round, _cpu_quotas(root))]))


def _cpu_quotas(root: Path) -> Iterator[float]:
    """Yield the quota, in cores, of each cgroup that limits this process."""
    mount = root / "sys/fs/cgroup"
    with suppress(OSError):  # cgroup v1, where -1 means no limit.
        if (quota := int((mount / "cpu/cpu.cfs_quota_us").read_text())) > 0:
            yield quota / int((mount / "cpu/cpu.cfs_period_us").read_text())
    own = Path()
    with suppress(OSError):  # cgroup v2 is the hierarchy numbered 0.
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            if line.startswith("0::/"):
                own = Path(line.removeprefix("0::/"))
    for cgroup in (own, *own.parents):
        with suppress(OSError):
            limit, period = (mount / cgroup / "cpu.max").read_text().split()
            if limit != "max":
                yield int(limit) / int(period)
