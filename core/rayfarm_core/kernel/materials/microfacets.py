"""The GGX distribution with Smith's separable masking (Walter et al. 2007), and Fresnel's laws."""

from ..compiler.jit import inline
from ..math.functions import on_circle
from ..math.lanes import Floats, Mask, Vec3
from ..math.simd import copysign, fma, sqrt, where
from ..math.vec import dot, f32, normalize
from ..sampling.warps import INVERSE_PI

POLISHED_BELOW = f32(0.01)  # A lower roughness is perfectly specular: float32 cannot resolve it.
UNBENDING_WITHIN = f32(1e-3)  # An index this close to 1 leaves no half vector to speak of.


@inline
def alpha_of(roughness: Floats) -> Floats:
    return where(roughness >= POLISHED_BELOW, roughness * roughness, 0)


@inline
def unmasked(alpha: Floats, w: Vec3) -> Floats:
    """Smith's G1."""
    height = abs(w.z)
    return 2 * height / (height + sqrt(alpha * alpha * (w.x * w.x + w.y * w.y) + height * height))


@inline
def visible_normal(alpha: Floats, wo: Vec3, u: Floats, v: Floats) -> Vec3:
    """Draw a microfacet as `wo` sees them, by way of a spherical cap (Dupuy and Benyoub 2023)."""
    view = normalize(Vec3(alpha * wo.x, alpha * wo.y, wo.z))
    z = 1 - v * (1 + view.z)
    radius = sqrt(max(1 - z * z, 0))
    x, y = on_circle(u)
    half = view + Vec3(radius * x, radius * y, z)
    return normalize(Vec3(alpha * half.x, alpha * half.y, max(half.z, 1e-7)))


@inline
def reflection_pdf(alpha: Floats, wo: Vec3, half: Vec3) -> Floats:
    """The density of the direction that a visible normal reflects `wo` into."""
    stretch = (half.x * half.x + half.y * half.y) / alpha + half.z * half.z * alpha
    masking = wo.z + sqrt(alpha * alpha * (wo.x * wo.x + wo.y * wo.y) + wo.z * wo.z)
    return 0.5 * INVERSE_PI / (stretch * stretch * masking)


@inline
def half_vector(wo: Vec3, wi: Vec3, eta: Floats) -> tuple[Vec3, Floats, Mask]:
    """Find the microfacet that joins two directions; `eta` is 1 for a reflection.

    Also return the factor from `reflection_pdf` to the density of `wi`, and whether it can be.
    """
    half = normalize(fma(wi, eta, wo))
    half *= copysign(1, half.z)
    cos_o, cos_i = dot(wo, half), dot(wi, half)
    span = fma(cos_i, eta, cos_o)
    stretch = where(wi.z < 0, -4 * cos_o * cos_i * eta * eta / (span * span), 1)
    return half, stretch, (cos_o > 0) & (cos_i * wi.z > 0)


@inline
def refracted_cosine(cosine: Floats, eta: Floats) -> Floats:
    """0 under total internal reflection. `eta` is the far side's index over the near side's."""
    return sqrt(max(1 - (1 - cosine * cosine) / (eta * eta), 0))


@inline
def refract(wo: Vec3, normal: Vec3, eta: Floats) -> Vec3:
    cosine, inverse = dot(wo, normal), 1 / eta
    return fma(normal, cosine * inverse - refracted_cosine(cosine, eta), wo * -inverse)


@inline
def dielectric_fresnel(cosine: Floats, eta: Floats) -> Floats:
    beyond = refracted_cosine(cosine, eta)
    perpendicular = (cosine - eta * beyond) / (cosine + eta * beyond)
    parallel = (eta * cosine - beyond) / (eta * cosine + beyond)
    return min(0.5 * (perpendicular * perpendicular + parallel * parallel), 1)


@inline
def conductor_fresnel(cosine: Floats, eta: Vec3, k: Vec3) -> Vec3:
    """The exact reflectance for unpolarised light, in real arithmetic."""
    cosine2 = cosine * cosine
    sine2 = 1 - cosine2
    real = eta * eta - k * k - sine2
    modulus = sqrt(real * real + eta * eta * k * k * 4)
    cross_term = sqrt(max((modulus + real) * 0.5, 0)) * (2 * cosine)
    s, p = modulus + cosine2, modulus * cosine2 + sine2 * sine2
    return min((s - cross_term) * p / ((s + cross_term) * (p + cross_term * sine2)), 1)
