"""What every type of light provides. In the kernel, each lane has a light of its own."""

import enum
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rayfarm_core import deterministic_math

from ..backend.jit import inline
from ..backend.lanes import Floats, Mask, Vec3
from ..backend.memory import VEC3, Ptr
from ..backend.simd import broadcast
from ..math.vec import orthonormal_basis, to_world
from ..sampling.warps import sample_disk

FAR = 2.0**16  # Beyond all geometry, which lies within 2 ** 10 of render space's origin.
RAY_OFFSET = 2.0**-20  # Of a light, relative to its size and its distance from the origin.
HIDDEN_FROM_PATHS = 1 << 16  # A flag of any light: only light sampling finds it.
MOVES = 1 << 17  # A flag of any light: see `motion`. The next five bits hold its light group.
HIDDEN_FROM_CAMERA = 1 << 23  # A flag of a distant light: rays find it only once they have turned.

_COMMON_FIELDS: list[tuple[Any, ...]] = [
    ("position", VEC3),
    ("type", "i4"),
    ("emission", VEC3),
    ("pmf", "f4"),  # That its set selects it, unless that is by the light tree.
    ("flags", "i4"),
    ("index", "i4"),  # Into a table that its type knows.
    ("leaf_index", "i4"),  # Among the light tree's leaves, or -1.
    ("ray_offset", "f4"),
]
# A flag that no type may use for anything else: a type's functions run on other types' lanes too.
HAS_PROFILE = 1 << 8
_OWN_WORDS = 12
LIGHT = np.dtype([*_COMMON_FIELDS, ("own", "f4", _OWN_WORDS)])

Records: TypeAlias = np.ndarray[Any, Any]


def light_record(*own_fields: tuple[str, Any]) -> np.dtype[Any]:
    """Make a type's view of LIGHT, with names for its own float32s."""
    unused = _OWN_WORDS - np.dtype(list(own_fields)).itemsize // 4
    return np.dtype([*_COMMON_FIELDS, *own_fields, ("padding", "f4", (unused,))])


class LightSample(NamedTuple):
    """A point on a light, as seen from a shading point."""

    direction: Vec3
    target: Vec3  # Where the shadow ray ends: just short of the light.
    radiance: Vec3  # Of a delta light, the irradiance, with a pdf of 1.
    pdf: Floats  # Per solid angle. 0 if the sample is of no use.
    is_delta: Mask  # Whether BSDF sampling cannot find the light.


class LightHit(NamedTuple):
    """Where a ray passes through a light that has no surface."""

    distance: Floats
    radiance: Vec3
    pdf: Floats  # With which `sample_li` draws the ray's direction. 0 if the ray misses.


class EmissionSample(NamedTuple):
    origin: Vec3
    direction: Vec3
    power: Vec3  # On average, all that the light sends into the scene.


class LightBounds(NamedTuple):
    """What the light tree knows of some lights: in each field, one row for each."""

    low: Any
    high: Any
    intensity: Any  # The greatest, for an emission of 1.
    normal: Any  # It lights only what is in front of this. 0 if it shines all round.
    # A tighter bound, where there is one: its cosine is (dot(axis, w) - cos_outer) * falloff.
    axis: Any = 0.0
    cos_outer: Any = 0.0
    falloff: Any = 0.0


class Reach(enum.IntEnum):
    """The table of lights is in this order. Only local lights join the light tree."""

    LOCAL = 0
    DISTANT = 1
    ENVIRONMENT = 2


class LightType(NamedTuple):
    record: np.dtype[Any]  # From `light_record`.
    reach: Reach
    # In the kernel. `light` is a LIGHT, which `struct_cast(record)` names the own fields of.
    sample_li: Callable[..., LightSample]  # (scene, light, position, u, v)
    sample_le: Callable[..., EmissionSample]  # (scene, light, u_position, u_direction)
    pdf_li: Callable[..., Floats] | None  # (light, origin, distance, cosine), if it has a surface.
    # In Python, on an array of its records.
    power: Callable[[Records, float], Any]  # For an emission of 1, given the scene's radius.
    area: Callable[[Records], Any] | None = None
    bounds: Callable[[Records], LightBounds] | None = None  # Of a local light.
    # By `type` in the scene format: fills in one record from (record, light, RenderSpace,
    # each file's ProfileEntry). Of two types with one name, the later that `accepts` a light wins.
    packers: Mapping[str, Callable[[Any, Any, Any, Any], None]] = {}
    accepts: Callable[[Any], bool] = lambda light: True
    # In the kernel, if it has a size but no surface: (scene, light, origin, direction).
    intersect: Callable[..., LightHit] | None = None


def one_minus_cos(degrees: float) -> float:
    """1 - cos, in a form that keeps its digits for a small angle."""
    sine = deterministic_math.sin_degrees(degrees / 2)
    return 2 * sine * sine


@inline
def sample_le_infinite(
    scene: Ptr, toward_light: Vec3, irradiance: Vec3, u_position: tuple[Floats, Floats]
) -> EmissionSample:
    """Send distant light through a disk that covers the scene."""
    x, y = sample_disk(*u_position)
    offset = to_world(orthonormal_basis(toward_light), Vec3(x, y, broadcast(1.01))) * scene.radius
    area = math.pi * scene.radius * scene.radius
    return EmissionSample(offset + scene.center, -toward_light, irradiance * area)
