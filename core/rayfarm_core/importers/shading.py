"""Pieces of materials that several formats share, as the scene format's JSON."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rayfarm_core import deterministic_math
from rayfarm_core.importers.draft import Draft, Json
from rayfarm_core.importers.images import white_of
from rayfarm_core.resources import Image

_BUMP_HEIGHT = 0.004  # Of white above black, as a share of the image's width.


def fraction(value: ArrayLike) -> Any:
    """A number or a colour, as plain JSON, held between 0 and 1."""
    return np.clip(np.asarray(value, np.float64), 0, 1).tolist()


def color(value: ArrayLike) -> list[float]:
    """Three numbers that are not negative, from one, three or four."""
    return np.broadcast_to(np.maximum(np.ravel(value)[:3], 0.0), 3).tolist()


def index_of_refraction(value: float) -> float:
    return min(float(value), 100.0) if value >= 0.01 else 1.5


def scaled(factor: Any, texture: Json | None) -> Any:
    return texture | {"scale": factor} if texture else factor


def has_holes(image: Image) -> bool:
    return bool(image.texels[..., 3].min() < white_of(image.texels))


def is_cut_out(image: Image) -> bool:
    """For formats that do not say what a colour texture's alpha means. It may hold anything."""
    return has_holes(image) and image.texels[..., 3].max() == white_of(image.texels)


def glossy(diffuse: Any, specular: Any, exponent: float, **more: Any) -> Json:
    """What viewers make of a Blinn-Phong material: a plastic, whose highlight is that wide.

    Exporters write a `specular` of 0.5 for the usual 4% of reflection.
    """
    shines = isinstance(specular, dict) or max(specular) > 0
    if not (shines or more):
        return {"type": "diffuse", "color": diffuse}
    # A lobe of exponent n matches alpha = sqrt(2 / (n + 2)) (Walter et al. 2007).
    roughness = math.sqrt(math.sqrt(2 / (max(exponent, 0) + 2)))
    material = {"type": "principled", "base_color": diffuse, "roughness": roughness}
    if isinstance(specular, dict):
        material["specular_color"] = specular | {"scale": 2}
    else:
        material["specular"] = fraction(2 * max(specular))
        material["specular_color"] = color(np.divide(specular, max(specular)) if shines else 1)
    return material | more


def as_normal_map(draft: Draft, texture: Json, strength: float) -> Json:
    """Files put both normal maps and grey height maps in their bump slot."""
    image = draft.images[texture["file"]]
    sample = image.texels[::4, ::4, :3].astype(np.float32) / white_of(image.texels)
    red, _, blue = sample.mean(axis=(0, 1), dtype=np.float64)
    if blue - red > 0.15:
        return texture | {"scale": abs(strength)}
    key = f"{image.key}:bump:{strength}"
    if key not in draft.images:
        draft.add_image(key, _normals_of_heights(image.texels, strength))
    return texture | {"file": key}


def _normals_of_heights(texels: np.ndarray, strength: float) -> np.ndarray:
    heights = texels[..., 0] * (_BUMP_HEIGHT * strength * texels.shape[1] / white_of(texels))
    leftward = np.roll(heights, 1, axis=1) - np.roll(heights, -1, axis=1)
    downward = np.roll(heights, -1, axis=0) - np.roll(heights, 1, axis=0)
    normals = deterministic_math.unit(
        np.stack([leftward, downward, np.full(heights.shape, 2.0)], axis=2)
    )
    result = np.full(texels.shape, 255, np.uint8)
    result[..., :3] = np.rint((normals + 1) * 127.5)
    return result
