"""GGX that is rougher along one axis of the surface, as in KHR_materials_anisotropy."""

import math
from typing import Any, NamedTuple

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Ints, Vec3
from ..backend.memory import Ptr
from ..backend.simd import broadcast, floor, fma, sqrt
from ..math.functions import sincos_turns
from ..math.vec import lerp, normalize, normalize_or, to_local
from ..sampling.warps import INV_PI
from .energy_tables import ANISOTROPY_STEPS, AZIMUTH_STEPS, lerp_energy, locate, lookup_between
from .interaction import SurfaceInteraction
from .microfacet import sample_stretched_normal


class Anisotropy(NamedTuple):
    amount: Floats
    alpha_x: Floats  # Along the axis,
    alpha_y: Floats  # and across it.
    axis: tuple[Floats, Floats]  # In the shading frame.


@inline
def isotropic(alpha: Floats) -> Anisotropy:
    return Anisotropy(broadcast(0.0), alpha, alpha, (broadcast(1.0), broadcast(0.0)))


@noinline
def anisotropy_at(
    surface: SurfaceInteraction, alpha: Floats, amount: Floats, rotation: Floats, texel: Vec3
) -> Anisotropy:
    """The axis is the texel's direction in tangent space, turned by `rotation` radians."""
    turns = fma(rotation, 1 / math.tau, 0.5)
    cosine, sine = sincos_turns(turns - floor(turns))
    x, y, zero = 2 * texel.x - 1, 2 * texel.y - 1, broadcast(0.0)
    axis = surface.tangent * (cosine * x - sine * y) + surface.bitangent * (sine * x + cosine * y)
    x, y, _ = to_local(surface.frame, axis)
    x, y, _ = normalize_or(Vec3(x, y, zero), Vec3(broadcast(1.0), zero, zero))
    return Anisotropy(amount, lerp(alpha, broadcast(1.0), amount * amount), alpha, (x, y))


@inline
def _aligned(ggx: Anisotropy, w: Vec3) -> Vec3:
    cosine, sine = ggx.axis
    return Vec3(cosine * w.x + sine * w.y, cosine * w.y - sine * w.x, w.z)


@inline
def _stretched(ggx: Anisotropy, w: Vec3) -> Vec3:
    return Vec3(ggx.alpha_x * w.x, ggx.alpha_y * w.y, w.z)


@inline
def _projected_area(ggx: Anisotropy, w: Vec3) -> Floats:
    """Of the microfacets that face `w`, per unit of the surface: cos / G1."""
    x, y, z = _stretched(ggx, _aligned(ggx, w))
    return 0.5 * (abs(z) + sqrt(x * x + y * y + z * z))


@noinline
def anisotropic_pdf_and_g1(ggx: Anisotropy, wo: Vec3, wi: Vec3, wh: Vec3) -> tuple[Floats, Floats]:
    """As `vndf_reflection_pdf`, and `smith_g1` toward `wi`."""
    x, y, z = _aligned(ggx, wh)
    x, y = x / ggx.alpha_x, y / ggx.alpha_y
    square = x * x + y * y + z * z
    density = INV_PI / (ggx.alpha_x * ggx.alpha_y * square * square)
    return density / (4 * _projected_area(ggx, wo)), abs(wi.z) / _projected_area(ggx, wi)


@noinline
def sample_anisotropic_vndf(ggx: Anisotropy, wo: Vec3, u: Floats, v: Floats) -> Vec3:
    view = normalize(_stretched(ggx, _aligned(ggx, wo)))
    x, y, z = normalize(_stretched(ggx, sample_stretched_normal(view, u, v)))
    cosine, sine = ggx.axis
    return Vec3(cosine * x - sine * y, sine * x + cosine * y, z)


@noinline
def anisotropic_albedo(scene: Ptr, table: Ints, ggx: Anisotropy, w: Vec3) -> tuple[Any, Any]:
    """Return the split sum toward `w`, and its averages."""
    x, y, z = _aligned(ggx, w)
    cos_azimuth, roughness = sqrt(x * x / max(x * x + y * y, 1e-20)), sqrt(ggx.alpha_y)
    azimuth, between = locate(sqrt(cos_azimuth), AZIMUTH_STEPS)
    step, weight = locate(ggx.amount, ANISOTROPY_STEPS)
    index = step * (AZIMUTH_STEPS + 1) + azimuth
    low = lookup_between(scene, table, index, between, abs(z), roughness)
    high = lookup_between(scene, table, index + (AZIMUTH_STEPS + 1), between, abs(z), roughness)
    return lerp_energy(low, high, weight)
