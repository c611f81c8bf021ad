"""Material conversions that several formats share. They return scene-format JSON."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.images import max_value
from rayfarm_core.resources import Image

DIELECTRIC_REFLECTANCE = 0.04  # At normal incidence, for an index of refraction of 1.5.


def fraction(value: ArrayLike) -> Any:
    """Clamp a number or a colour to [0, 1], as plain JSON."""
    return np.clip(np.asarray(value, np.float64), 0, 1).tolist()


def color(value: ArrayLike) -> list[float]:
    """Make a non-negative RGB colour from one, three or four numbers."""
    if np.size(value) in (0, 2):
        raise AssetError(f"has a colour of {np.size(value)} numbers")
    return np.broadcast_to(np.maximum(np.ravel(value)[:3], 0.0), 3).tolist()


def reflectance(builder: ModelBuilder, value: ArrayLike, place: str) -> list[float]:
    """Make a colour within [0, 1]. One written from 0 to 255 is divided by 255, with a warning."""
    rgb = np.array(color(value))
    peak = rgb.max()
    # An over-bright colour from 0 to 1 is only a little above 1, and seldom in whole numbers.
    if 2 < peak <= 255 and (peak > 16 or (rgb == np.rint(rgb)).all()):
        builder.warn(f"{place} is above 1, so it was read as running from 0 to 255")
        return (rgb / 255).tolist()
    if 1.01 < peak < np.inf:
        builder.warn(f"{place} is above 1, which would create light, so it was clamped to 1")
    return fraction(rgb) if peak < np.inf else rgb.tolist()


def index_of_refraction(value: float) -> float:
    return min(float(value), 100.0) if value >= 0.01 else 1.5


def scaled(factor: Any, texture: Json | None) -> Any:
    return texture | {"scale": factor} if texture else factor


def has_alpha(image: Image) -> bool:
    return bool(image.texels[..., 3].min() < max_value(image.texels))


def is_alpha_mask(image: Image) -> bool:
    """Guess whether a colour texture's alpha is opacity, for formats that do not say."""
    return has_alpha(image) and image.texels[..., 3].max() == max_value(image.texels)


def from_blinn_phong(diffuse: Any, specular: Any, exponent: float, **more: Any) -> Json:
    """Convert a Blinn-Phong material to a dielectric with a highlight of the same width.

    Exporters write a `specular` of 0.5 for the usual reflectance of 4%.
    """
    is_specular = isinstance(specular, dict) or max(specular) > 0
    if not (is_specular or more):
        return {"type": "diffuse", "color": diffuse}
    # A lobe of exponent n matches alpha = sqrt(2 / (n + 2)) (Walter et al. 2007).
    roughness = math.sqrt(math.sqrt(2 / (max(exponent, 0) + 2)))
    material = {"type": "principled", "base_color": diffuse, "roughness": roughness}
    if isinstance(specular, dict):
        material["specular_color"] = specular | {"scale": 2}
    else:
        material["specular"] = fraction(2 * max(specular))
        material["specular_color"] = color(np.divide(specular, max(specular)) if is_specular else 1)
    return material | more
