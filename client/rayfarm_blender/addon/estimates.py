"""The wording of the farm's estimate."""

from typing import Any


def describe_estimate(estimate: dict[str, Any], frames: int) -> str:
    what = "This frame takes" if frames == 1 else f"These {frames:,} frames take"
    text = (
        f"{what} about {_duration(estimate['cpu_seconds'])} of CPU time, "
        f"{_size(estimate['memory_bytes'])} of memory and {_size(estimate['stored_bytes'])} of disk"
    )
    if estimate["eta_seconds"] is None:
        return text
    return f"{text}. The farm would finish in {_duration(estimate['eta_seconds'])}"


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def _size(size: int) -> str:
    if size < 1e6:
        return f"{max(size / 1e3, 1):.0f} kB"
    return f"{size / 1e6:.0f} MB" if size < 1e9 else f"{size / 1e9:,.1f} GB"
