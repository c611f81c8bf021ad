"""Reads photometric files in the format IES LM-63, from 1986 to 2019.

After the line `TILT=`, a file is only numbers. The result is a table of relative intensity, with
rows of polar angle from the lamp's axis, and columns of azimuth that end where they began.
"""

import math
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError

MAX_BYTES = 16 << 20
_BANDS = 720  # Of polar angle: a quarter of a degree each.
_TYPE_C, _TYPE_B, _TYPE_A = 1, 2, 3
_HEADER_NUMBERS = 13
_TILT = re.compile(r"(?im)^[ \t]*TILT[ \t]*=[ \t]*(\S*).*$")


class Photometry(NamedTuple):
    type: int
    vertical: Floats  # Degrees, rising.
    horizontal: Floats
    candela: Floats  # (horizontal, vertical)


def read_profile(path: Path) -> Floats:
    """Return the file's intensities as a table whose peak is 1. Raises AssetError."""
    if path.stat().st_size > MAX_BYTES:
        raise AssetError(f"is larger than the limit of {MAX_BYTES >> 20} MB for an IES file")
    photometry = parse(path.read_bytes())
    table = _type_c_table(photometry) if photometry.type == _TYPE_C else _beam_table(photometry)
    if not table.any():
        raise AssetError("gives no light: all its intensities are 0")
    return table / photometry.candela.max()


def parse(data: bytes) -> Photometry:
    is_utf16 = data[:2] in (b"\xff\xfe", b"\xfe\xff")
    text = data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace").replace("\r", "\n")
    tilt = _TILT.search(text)
    if not tilt:
        raise AssetError("is not an IES (LM-63) file: it has no line that starts with TILT=")
    words = text[tilt.end() :].replace(",", " ").replace("\x1a", " ").split()
    if tilt[1].upper() == "INCLUDE":  # How the output varies with the mounting; not its shape.
        count = _count(_numbers(words, 0, 2, "tilt table")[1], "tilt angles")
        words = words[2 + 2 * count :]
    header = _numbers(words, 0, _HEADER_NUMBERS, "header")
    rows, columns = _count(header[3], "vertical angles"), _count(header[4], "horizontal angles")
    if header[5] not in (_TYPE_C, _TYPE_B, _TYPE_A):
        raise AssetError(f"its photometric type is {header[5]:g}, and should be 1, 2 or 3")
    vertical = _angles(words, _HEADER_NUMBERS, rows, "vertical angles")
    horizontal = _angles(words, _HEADER_NUMBERS + rows, columns, "horizontal angles")
    candela = _numbers(words, _HEADER_NUMBERS + rows + columns, rows * columns, "intensities")
    # Meters report slightly negative values in the dark.
    return Photometry(int(header[5]), vertical, horizontal, candela.clip(0).reshape(columns, rows))


def _numbers(words: list[str], first: int, count: int, what: str) -> Floats:
    chosen = words[first : first + count]
    if len(chosen) < count:
        raise AssetError(f"is cut short in its {what}: {len(chosen):,} of {count:,} numbers")
    try:
        numbers = np.array([float(word) for word in chosen])
    except ValueError as error:
        raise AssetError(f"in its {what}: {str(error)[:80]}") from None
    if not (abs(numbers) < 1e30).all():
        raise AssetError(f"in its {what}: a number is not finite")
    return numbers


def _count(number: float, what: str) -> int:
    if number < 1 or number != int(number):
        raise AssetError(
            f"its number of {what} is {number:g}, and should be a whole number above 0"
        )
    return int(number)


def _angles(words: list[str], first: int, count: int, what: str) -> Floats:
    angles = _numbers(words, first, count, what)
    if (np.diff(angles) < 0).any() or abs(angles).max() > 360:
        raise AssetError(f"its {what} should rise, and stay within 360 degrees")
    return angles


def _cells(knots: Floats, angles: Floats) -> tuple[Any, Any, Floats]:
    """Return the knots before and after each angle, and the weight of the one after."""
    before = (np.searchsorted(knots, angles, "right") - 1).clip(0, len(knots) - 1)
    after = np.minimum(before + 1, len(knots) - 1)
    weight = (angles - knots[before]) / np.maximum(knots[after] - knots[before], 1e-9)
    return before, after, weight.clip(0, 1)


def _interpolate(photometry: Photometry, vertical: Floats, horizontal: Floats) -> Floats:
    """Interpolate bilinearly. There is no light outside the measured vertical angles."""
    _, rows, columns, candela = photometry
    (top, bottom, y), (left, right, x) = _cells(rows, vertical), _cells(columns, horizontal)
    upper = candela[left, top] * (1 - x) + candela[right, top] * x
    lower = candela[left, bottom] * (1 - x) + candela[right, bottom] * x
    return (upper * (1 - y) + lower * y) * ((vertical >= rows[0]) & (vertical <= rows[-1]))


def _grid(columns: int) -> tuple[Any, Any]:
    polar = np.arange(_BANDS + 1)[:, None] * (180 / _BANDS)
    return polar, np.arange(columns + 1) % columns * (360 / columns)


def _type_c_table(photometry: Photometry) -> Floats:
    """The range of the horizontal angles tells the lamp's symmetry."""
    _, _, angles, candela = photometry
    first, last = angles[0], angles[-1]
    polar, azimuth = _grid(1 if len(angles) == 1 else 360 if (angles % 2.5).any() else 144)
    if (first, last) == (0, 90):
        azimuth = 90 - abs(azimuth % 180 - 90)
    elif last - first == 180:  # From 0 to 180, or from 90 to 270.
        azimuth = first + 180 - abs((azimuth - first) % 360 - 180)
    else:  # Many files leave out the last plane, which repeats the first.
        azimuth = first + (azimuth - first) % 360
        if last < first + 360:
            angles, candela = np.r_[angles, first + 360], np.r_[candela, candela[:1]]
    return _interpolate(photometry._replace(horizontal=angles, candela=candela), polar, azimuth)


def _beam_table(photometry: Photometry) -> Floats:
    """Types A and B, for headlamps and floodlights, measure both angles from the beam's axis."""
    polar, azimuth = _grid(360)
    sine, z = deterministic_math.sin_degrees(polar), deterministic_math.cos_degrees(polar)
    x = sine * deterministic_math.cos_degrees(azimuth)
    y = sine * deterministic_math.sin_degrees(azimuth)
    if photometry.type == _TYPE_B:
        vertical = deterministic_math.atan2(y, z)
        horizontal = deterministic_math.atan2(x, np.sqrt(y * y + z * z))
    else:
        vertical = deterministic_math.atan2(y, np.sqrt(x * x + z * z))
        horizontal = deterministic_math.atan2(x, z)
    vertical, horizontal = vertical * (180 / math.pi), horizontal * (180 / math.pi)
    first, last = photometry.horizontal[[0, -1]]
    horizontal = abs(horizontal) if first == 0 else horizontal
    is_measured = (horizontal >= first) & (horizontal <= last)
    return _interpolate(photometry, vertical, horizontal) * is_measured
