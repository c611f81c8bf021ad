"""The structs of caustic photons, of their grid, and of their sources and targets."""

from typing import Any, NamedTuple

import numpy as np

from ..backend.jit import inline
from ..backend.lanes import Floats, Ints, Mask, Vec3
from ..backend.memory import VEC3, pointer_to
from ..backend.simd import as_floats, as_ints, copysign, fma, to_floats, to_ints, where
from ..backend.structs import lanes_struct
from ..math.vec import normalize

CAUSTIC_PHOTON = np.dtype(
    [
        ("position", VEC3),
        ("power", VEC3),  # Over the cosine at which it arrived.
        ("direction", "i4"),  # Back along its path, as `pack_direction` has it.
        ("details", "i4"),  # A PhotonDetails.
    ]
)
CausticPhoton = lanes_struct(CAUSTIC_PHOTON)
DIRECTION_BITS, _NORMAL_BITS = 16, 7  # For each of two coordinates.
_MIN_SIZE_EXPONENT = 127 - 44  # Biased, as in a float32. A smaller light has a size of 0.

EMPTY_KEY = 2**31 - 1
GRID_CELL = np.dtype(
    [
        ("key", "i4"),
        ("first", "i4"),  # Its photons are a sample of those that landed in it, drawn by power.
        ("count", "i4"),
        ("power", "f4"),  # Of all that landed in it: the mean over the channels, per path traced.
    ]
)
GRID_SPACING = np.dtype(  # Cells are cubes, whose side doubles with the distance from the camera.
    [
        ("min_size", "f4"),
        ("doubling_rate", "f4"),  # 1 over the distance up to which cells have half the next size.
        ("margin", "f4"),  # The share of its distance by which a lookup may reach from a point.
        ("seed", "i4"),
        ("offset", VEC3),  # In cells.
    ]
)
PHOTON_GRID = np.dtype(
    [
        # A hash table with linear probing, in the order of the keys, which ends in an empty cell.
        ("cells", pointer_to(GRID_CELL)),
        ("photons", pointer_to(CAUSTIC_PHOTON)),
        ("shift", "i4"),  # From a key to the cell at which its search starts.
        ("spacing", GRID_SPACING),
    ]
)
CAUSTICS = np.dtype(
    [
        ("grid", PHOTON_GRID),
        # For each light, a power of two or 0: how easily paths hit it. Infinite if it sends no
        # photons. See `integrators.caustics.weights`.
        ("light_sizes", pointer_to("f4")),
        ("environment_threshold", "f4"),  # Photons carry only the radiance above it.
    ]
)

TARGET = np.dtype([("low", VEC3), ("high", VEC3)])  # A box around objects that cast caustics.
AIM_PAIR = np.dtype(  # A source and a target.
    [
        ("center", VEC3),  # Of a sphere around the target.
        ("radius", "f4"),
        ("axis", VEC3),  # From the source toward the target.
        ("target", "i4"),
        ("first", "i4"),  # The source, as a run of `lights`.
        ("end", "i4"),
        ("padding", "i4", 2),
    ]
)
AIM = np.dtype(
    [
        ("pairs", pointer_to(AIM_PAIR)),
        ("targets", pointer_to(TARGET)),
        ("lights", pointer_to("i4")),  # Those that send photons, source after source.
        ("light_cdf", pointer_to("f4")),
        ("cell_cdf", pointer_to("f4")),  # Each pair's sphere is a square of cells, row by row.
        *((name, "i4") for name in ("target_count", "light_count", "cell_count")),
        ("side_bits", "i4"),  # A square has 2 ** side_bits cells along a side.
    ]
)


class PhotonDetails(NamedTuple):
    normal: Vec3  # The geometric one, on the side from which the photon came.
    is_front: Mask
    is_focused: Mask  # Each of its bounces was as good as a delta lobe.
    bounces: Ints
    light_size: Floats
    light_group: Ints


@inline
def _fold(x: Floats, y: Floats, is_below: Mask) -> Any:
    return where(is_below, (copysign(1 - abs(y), x), copysign(1 - abs(x), y)), (x, y))


@inline
def pack_direction(direction: Vec3, bits: int) -> Ints:
    """The octahedral map (Cigolle et al. 2014), with steps that keep the axes exact."""
    half, flat = (1 << bits - 1) - 1, abs(direction)
    scale = 1 / (flat.x + flat.y + flat.z)
    x, y = _fold(direction.x * scale, direction.y * scale, direction.z < 0)
    return to_ints(fma(x, half, half + 0.5)) | to_ints(fma(y, half, half + 0.5)) << bits


@inline
def unpack_direction(packed: Ints, bits: int) -> Vec3:
    half, mask = (1 << bits - 1) - 1, (1 << bits) - 1
    x, y = to_floats(packed & mask) / half - 1, to_floats(packed >> bits & mask) / half - 1
    z = 1 - abs(x) - abs(y)
    x, y = _fold(x, y, z < 0)
    return normalize(Vec3(x, y, z))


@inline
def pack_details(details: PhotonDetails) -> Ints:
    flags = where(details.is_front, 1 << 14, 0) | where(details.is_focused, 1 << 15, 0)
    exponent = min(max((as_ints(details.light_size) >> 23) - _MIN_SIZE_EXPONENT, 0), 63)
    counts = min(details.bounces, 31) << 16 | details.light_group << 21 | exponent << 26
    return pack_direction(details.normal, _NORMAL_BITS) | flags | counts


@inline
def unpack_details(packed: Ints) -> PhotonDetails:
    exponent = packed >> 26 & 63
    return PhotonDetails(
        normal=unpack_direction(packed, _NORMAL_BITS),
        is_front=(packed & 1 << 14) != 0,
        is_focused=(packed & 1 << 15) != 0,
        bounces=packed >> 16 & 31,
        light_size=where(exponent > 0, as_floats(exponent + _MIN_SIZE_EXPONENT << 23), 0),
        light_group=packed >> 21 & 31,
    )
