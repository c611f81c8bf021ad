"""Writes Cycles' angular falloffs as IES files, and reads the peak of a user's own."""

import math
import re

import numpy as np

from .context import Array
from .files import Files

_STEP = 0.25  # Degrees: the renderer's own resolution.


def spot_profile(files: Files, half_angle: float, blend: float, scale: Array) -> tuple[str, float]:
    """Add a spot's falloff, stretched by its object's scale. Return it, and its widest angle."""
    x, y, z = scale / scale[2]
    widest = math.atan2(math.sin(half_angle) * max(x, y), math.cos(half_angle))
    polar = _polar_angles(widest)
    azimuth = np.radians(np.arange(0, 91, 2.5) if abs(x - y) > 1e-4 * x else [0])[:, None]
    across = np.sin(polar) * np.hypot(np.cos(azimuth) / x, np.sin(azimuth) / y)
    cosine = np.cos(polar) / np.hypot(across, np.cos(polar) / z)
    edge = math.cos(half_angle)
    t = ((cosine - edge) / max((1 - edge) * blend, 1e-9)).clip(0, 1)
    return _write(files, polar, azimuth.ravel(), t * t * (3 - 2 * t)), widest


def spread_profile(files: Files, spread: float) -> tuple[str, float]:
    """Add the far field of an area light's spread. Return it, and its peak for a power of 1."""
    half_angle = max(spread / 2, math.radians(2 * _STEP))
    polar = _polar_angles(half_angle)
    values = (math.tan(half_angle) * np.cos(polar) - np.sin(polar)).clip(0)
    values /= values[0]
    solid_angle = math.tau * float((values * np.sin(polar)).sum()) * math.radians(_STEP)
    return _write(files, polar, np.zeros(1), values[None]), 1 / solid_angle


def peak_candela(text: bytes) -> float:
    """Return an IES file's greatest intensity. Raises ValueError if it is damaged."""
    _, tilt, rest = re.split(r"TILT\s*=\s*(\S*)", text.decode("latin-1"), maxsplit=1)
    words = rest.replace(",", " ").split()
    if tilt == "INCLUDE":
        words = words[2 + 2 * int(words[1]) :]
    _, _, multiplier, rows, columns, *_, ballast, lamp_factor, _ = map(float, words[:13])
    start = 13 + int(rows + columns)
    peak = max(map(float, words[start : start + int(rows * columns)]))
    return peak * multiplier * ballast * lamp_factor


def _polar_angles(last: float) -> Array:
    return np.radians(np.arange(math.ceil(math.degrees(last) / _STEP) + 1) * _STEP)


def _write(files: Files, polar: Array, azimuth: Array, values: Array) -> str:
    rows = [np.degrees(polar), np.degrees(azimuth), *values]
    lines = [
        "IESNA:LM-63-2002",
        "TILT=NONE",
        f"1 -1 1 {len(polar)} {len(azimuth)} 1 2 0 0 0",
        "1 1 0",
        *(" ".join(f"{number:.6g}" for number in row) for row in rows),
    ]
    return files.add_bytes(".ies", "\n".join(lines).encode())
