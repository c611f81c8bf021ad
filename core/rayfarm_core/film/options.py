"""The options for encoding a frame, which are chosen after it is rendered."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from rayfarm_core.aovs import AOVS
from rayfarm_core.deterministic_math import Floats, matmul
from rayfarm_core.errors import InputError
from rayfarm_core.film.color_spaces import color_space, require_ocio
from rayfarm_core.film.grading import light_gains, parse_lights, white_balance_matrix
from rayfarm_core.film.stored import Film
from rayfarm_core.film.tonemap import TONE_MAPPINGS

MAX_STOPS = 64
MAX_SCALED_SIZE = 8192  # A scaled picture is made in memory.


class OutputFormat(NamedTuple):
    media_type: str
    bit_depths: tuple[int, ...]  # The first is the default.
    linear: bool = False  # Holds radiance and every AOV, not a display image.
    alpha: bool = True
    max_side: int = 2**31 - 1
    max_pixels: float = math.inf  # Set where the encoder needs the whole picture in memory.


FORMATS = {
    "png": OutputFormat("image/png", (8, 16)),
    "jpg": OutputFormat("image/jpeg", (8,), alpha=False, max_side=65500, max_pixels=2**28),
    "webp": OutputFormat("image/webp", (8,), max_side=16383, max_pixels=2**26),
    "tiff": OutputFormat("image/tiff", (8, 16)),
    "exr": OutputFormat("image/x-exr", (32, 16), linear=True),
    "npz": OutputFormat("application/zip", (32,), linear=True),
    "mp4": OutputFormat("video/mp4", (8,), alpha=False, max_side=16384, max_pixels=8192 * 4352),
    "webm": OutputFormat("video/webm", (8,), max_side=16384, max_pixels=8192 * 4352),
    "mov": OutputFormat("video/quicktime", (8,), max_side=16384, max_pixels=8192 * 4352),
}
VIDEO_FORMATS = "mp4", "webm", "mov"  # WebP holds an animation too, or one frame.
_EXTENSION_ALIASES = {"jpeg": "jpg", "tif": "tiff"}
_RAW_IDS, _RAW_DEPTHS = ("object_id", "class_id"), ("depth", "distance")


@dataclass(frozen=True)
class Output:
    """None leaves a choice to the scene or the format. An invalid choice raises InputError."""

    format: str = "png"
    exposure: float | Literal["auto"] | None = None  # In stops.
    tone_mapping: str | None = None
    bit_depth: int | None = None
    aov: str | None = None  # To show in false color, in place of the image.
    denoised: bool | None = None  # By default, the denoised image if the film has one.
    max_size: int | None = None  # Scale down until neither side is longer.
    lights: str | None = None  # Gains for light groups, as in "key:2,fill:0".
    white_balance: float | str | None = None  # What is to be neutral: kelvin, or "#RRGGBB".
    color_space: str | None = None  # Of a linear format, by its name in OpenColorIO.
    raw: bool | None = None  # The values of `aov`, in place of its false colors.
    depth_unit: float | None = None  # One step of a raw depth, in scene units.

    def __post_init__(self) -> None:
        _require_one_of("format", self.format, FORMATS)
        _require_one_of(f"bit_depth for {self.format}", self.bit_depth, self.spec.bit_depths)
        _require_one_of("tone_mapping", self.tone_mapping, TONE_MAPPINGS)
        _require_one_of("pass", self.aov, AOVS)
        in_range = isinstance(self.exposure, int | float) and abs(self.exposure) <= MAX_STOPS
        if not in_range and self.exposure not in (None, "auto"):
            raise InputError(f'exposure must be "auto", or stops from -{MAX_STOPS} to {MAX_STOPS}')
        if self.max_size is not None and not 1 <= self.max_size <= MAX_SCALED_SIZE:
            raise InputError(f"max_size must be from 1 to {MAX_SCALED_SIZE}")
        if self.spec.linear:
            self._refuse(
                ["exposure", "tone_mapping", "aov", "max_size"],
                f"{self.format}, which holds the linear image and every pass at full size",
            )
        else:
            self._refuse(["color_space"], f"{self.format}, which is sRGB: use exr or npz")
        if self.aov:
            of_color = ["exposure", "tone_mapping", "lights", "white_balance"]
            self._refuse(of_color, f"a picture of the {self.aov} pass")
        parse_lights(self.lights or "")
        if self.white_balance is not None:
            white_balance_matrix(self.white_balance)
        if self.bit_depth == 16:
            self._refuse(["max_size"], "a 16-bit picture")
        self._check_raw()

    @classmethod
    def for_path(cls, path: str | os.PathLike[str], **choices: Any) -> Self:
        """Take the format from the file name's extension."""
        extension = Path(path).suffix.lower().removeprefix(".")
        format = _EXTENSION_ALIASES.get(extension, extension)
        if format not in FORMATS:
            known = ", ".join(f".{name}" for name in FORMATS)
            raise InputError(f"Cannot tell the format of {path}: end its name with one of {known}")
        return cls(format, **choices)

    @property
    def spec(self) -> OutputFormat:
        return FORMATS[self.format]

    @property
    def media_type(self) -> str:
        return self.spec.media_type

    @property
    def color_matrix(self) -> Floats | None:
        """White balance and then the color space, from linear Rec. 709. None changes nothing."""
        steps = [color_space(self.color_space).from_rec709] if self.color_space else []
        steps += [] if self.white_balance is None else [white_balance_matrix(self.white_balance)]
        return functools.reduce(matmul, steps) if steps else None

    def gains_for(self, film: Film) -> Floats | None:
        """Each light group's factors, or None if they change nothing."""
        gains = light_gains(self.lights or "", film.info.compositing.light_groups)
        return gains if (gains != 1).any() else None

    def require_libraries(self, scene_tone_mapping: object) -> None:
        """Refuse what this machine cannot encode."""
        if self.color_space is not None:
            color_space(self.color_space)
        is_tone_mapped = not (self.spec.linear or self.aov)
        if is_tone_mapped and (self.tone_mapping or scene_tone_mapping) == "aces":
            require_ocio("The tone mapping aces")

    def size_for(self, width: int, height: int) -> tuple[int, int]:
        """The width and height written for a film of this size, if the format can hold them."""
        if self.max_size and (longest := max(width, height)) > self.max_size:
            width = max(1, round(width * self.max_size / longest))
            height = max(1, round(height * self.max_size / longest))
        if max(width, height) > self.spec.max_side:
            limit = f"{self.spec.max_side:,} pixels a side"
        elif width * height > self.spec.max_pixels:
            limit = f"{self.spec.max_pixels:,} pixels"
        else:
            return width, height
        raise InputError(
            f"{self.format} is limited to {limit}, and the image is {width} x {height}: "
            "use png, tiff or exr, or scale it down with max_size"
        )

    def checked_against(self, film: Film) -> Self:
        """Refuse what this film cannot give, and resolve `denoised` and `bit_depth`."""
        self.size_for(film.info.width, film.info.height)
        self.require_libraries(film.info.tone_mapping)
        self.gains_for(film)
        if self.denoised and not film.is_denoised:
            raise InputError("The frame was not denoised: set render.denoise and render it again")
        if self.aov and self.aov not in film.first_pixel():
            raise InputError(f"The frame has no {self.aov} pass: add it to render.passes")
        if self.raw and self.aov in _RAW_IDS and self.aov not in film.info.passes:
            raise InputError(f"The frame has no {self.aov} pass: add it to render.passes")
        is_raw_depth = self.raw and self.aov in _RAW_DEPTHS
        return replace(
            self,
            denoised=film.is_denoised if self.denoised is None else self.denoised,
            bit_depth=self.bit_depth or (16 if is_raw_depth else self.spec.bit_depths[0]),
        )

    def _check_raw(self) -> None:
        is_depth = bool(self.raw) and self.aov in _RAW_DEPTHS
        if self.raw:
            if self.format != "png" or not (is_depth or self.aov in _RAW_IDS):
                passes = ", ".join(_RAW_IDS + _RAW_DEPTHS)
                raise InputError(f"raw is for a png of one of these passes: {passes}")
            self._refuse(["max_size"], "raw values")
        if is_depth:
            _require_one_of(f"bit_depth for a raw {self.aov}", self.bit_depth, [16])
        else:
            self._refuse(["depth_unit"], "anything but a raw depth or distance")
        if self.depth_unit is not None and not 1e-30 < self.depth_unit < math.inf:
            raise InputError("depth_unit must be a positive length")

    def _refuse(self, choices: list[str], what: str) -> None:
        for choice in choices:
            if getattr(self, choice) is not None:
                name = "pass" if choice == "aov" else choice
                raise InputError(f"{name} does not apply to {what}")


def _require_one_of(name: str, value: object, allowed: Iterable[object]) -> None:
    if value is not None and value not in allowed:
        raise InputError(f"{name} must be one of {', '.join(map(str, allowed))}, not {value!r}")
