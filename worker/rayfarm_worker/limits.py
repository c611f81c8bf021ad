"""How much of its machine a node may use."""

import os
from pathlib import Path
from typing import NamedTuple

import psutil

from rayfarm_core.errors import InputError


class CacheLimits(NamedTuple):
    memory_bytes: int
    disk_bytes: int


def cache_limits() -> CacheLimits:
    return CacheLimits(
        whole_number("RAYFARM_MEMORY_CACHE_BYTES", usable_memory() // 4),
        whole_number("RAYFARM_ASSET_CACHE_BYTES", 20 << 30),
    )


def whole_number(variable: str, default: int) -> int:
    text = os.environ.get(variable, "").strip()
    if text.startswith("tcp://"):  # Kubernetes sets NAME_PORT so for each Service NAME.
        return default
    if text and not text.isdecimal():
        raise InputError(f"{variable} must be a whole number, not {text!r}.")
    return int(text) if text else default


def usable_memory() -> int:
    total = psutil.virtual_memory().total
    try:
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):
        return total
