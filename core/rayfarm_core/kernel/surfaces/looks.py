"""A look is one row of a table: a material's parameters, and what else a surface needs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..accel.layout import VERTEX
from ..math.memory import VEC3, pointer_to
from ..math.structs import follower

# Flags.
SMOOTH = 1  # Some scattering is not perfectly specular, so lights are worth sampling.
TRANSMITS = 2  # Some of that crosses the surface.
GLOWS = 4
GLOWS_BEHIND = 8
UNLIT = 16  # Its emission is only for show.
PAINTED = 32  # It has textures or vertex colours.
BUMPY = 64
CUT_OUT = 128
CATCHES_SHADOWS = 256
MATTE = 512  # Some scattering is diffuse, so photons are stored on it.

HEADER = np.dtype(
    [
        ("kind", "i4"),
        ("flags", "i4"),
        ("specular_chance", "f4"),  # That a sampled direction is perfectly specular.
        ("ior", "f4"),  # Inside over outside. 1 if what crosses the surface does not bend.
        ("emission", VEC3),
        ("opacity", "f4"),
    ]
)
BUMPS = np.dtype(
    [
        ("normal", VEC3),  # A normal map's texel,
        ("strength", "f4"),  # and 0 where there is none.
        ("coat_normal", VEC3),
        ("coat_strength", "f4"),
        ("tangent", VEC3),  # In the object's space.
        ("handedness", "f4"),
    ]
)
LOOK = np.dtype(
    [
        ("header", HEADER),
        ("parameters", "f4", 24),  # As the material's kind lays them out.
        ("bumps", BUMPS),
        ("absorption", VEC3),
        ("alpha_cutoff", "f4"),  # Negative blends.
        ("first_texture", "i4"),
        ("texture_count", "i4"),
        ("opacity_texture", "i4"),  # Or -1.
        ("emission_texture", "i4"),
        ("tinted_word", "i4"),  # The colour that vertex colours multiply, or -1.
        ("bump_uv_set", "i4"),
        ("buckets", "i4", 2),  # The hits that it is shaded with: on any leg, and on a path's last.
        ("loss_table", "i4"),  # Where that of a rough solid starts among the albedos, or 0.
        ("padding", "i4", 7),
    ]
)

# Where the data of a hit lies. Painting points `look` to a copy, with the textures applied.
FOUND = np.dtype([*((corner, pointer_to(VERTEX)) for corner in "abc"), ("look", pointer_to(LOOK))])


def look_reader(field: str, dtype: Any = None) -> Callable[..., Any]:
    """Make a function that reads one field of a batch's looks into lanes."""
    stored, offset = LOOK.fields[field][:2]  # type: ignore[index]
    return follower(FOUND, "look", dtype or stored, offset)
