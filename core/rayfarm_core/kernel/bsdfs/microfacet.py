"""The GGX distribution with Smith's separable masking (Walter et al. 2007), and Fresnel's laws."""

from ..backend.jit import inline
from ..backend.lanes import Floats, Mask, Vec3
from ..backend.simd import copysign, fma, sqrt, where
from ..math.functions import sincos_turns
from ..math.vec import dot, f32, normalize
from ..sampling.warps import INV_PI

MIN_ROUGHNESS = f32(0.01)  # A lower roughness is perfectly specular: float32 cannot resolve it.
INDEX_MATCHED_EPS = f32(1e-3)  # With an index this close to 1, the half vector is undefined.


@inline
def alpha_of(roughness: Floats) -> Floats:
    return where(roughness >= MIN_ROUGHNESS, roughness * roughness, 0)


@inline
def is_index_matched(ior: Floats) -> Mask:
    return abs(ior - 1) <= INDEX_MATCHED_EPS


@inline
def smith_g1(alpha: Floats, w: Vec3) -> Floats:
    cosine = abs(w.z)
    return 2 * cosine / (cosine + sqrt(alpha * alpha * (w.x * w.x + w.y * w.y) + cosine * cosine))


@inline
def sample_stretched_normal(view: Vec3, u: Floats, v: Floats) -> Vec3:
    """Sample a visible normal for alpha = 1, by a spherical cap (Dupuy and Benyoub 2023)."""
    z = 1 - v * (1 + view.z)
    radius = sqrt(max(1 - z * z, 0))
    x, y = sincos_turns(u)
    return Vec3(view.x + radius * x, view.y + radius * y, max(view.z + z, 1e-7))


@inline
def sample_vndf(alpha: Floats, wo: Vec3, u: Floats, v: Floats) -> Vec3:
    """Sample the distribution of visible normals."""
    wh = sample_stretched_normal(normalize(Vec3(alpha * wo.x, alpha * wo.y, wo.z)), u, v)
    return normalize(Vec3(alpha * wh.x, alpha * wh.y, wh.z))


@inline
def vndf_reflection_pdf(alpha: Floats, wo: Vec3, wh: Vec3) -> Floats:
    """The pdf per solid angle of the direction into which a visible normal reflects `wo`."""
    denom = (wh.x * wh.x + wh.y * wh.y) / alpha + wh.z * wh.z * alpha
    masking = wo.z + sqrt(alpha * alpha * (wo.x * wo.x + wo.y * wo.y) + wo.z * wo.z)
    return 0.5 * INV_PI / (denom * denom * masking)


@inline
def half_vector(wo: Vec3, wi: Vec3, eta: Floats) -> tuple[Vec3, Floats, Mask]:
    """Find the microfacet that joins two directions; `eta` is 1 for a reflection.

    Also return the factor from `vndf_reflection_pdf` to the pdf of `wi`, and whether both
    directions are on the right sides of the microfacet.
    """
    wh = normalize(fma(wi, eta, wo))
    wh *= copysign(1, wh.z)
    cos_o, cos_i = dot(wo, wh), dot(wi, wh)
    span = fma(cos_i, eta, cos_o)
    jacobian = where(wi.z < 0, -4 * cos_o * cos_i * eta * eta / (span * span), 1)
    return wh, jacobian, (cos_o > 0) & (cos_i * wi.z > 0)


@inline
def cos_refracted(cosine: Floats, eta: Floats) -> Floats:
    """cos(theta_t), or 0 under total internal reflection. `eta` is far index / near index."""
    return sqrt(max(1 - (1 - cosine * cosine) / (eta * eta), 0))


@inline
def refract(wo: Vec3, normal: Vec3, eta: Floats) -> Vec3:
    cosine, inverse = dot(wo, normal), 1 / eta
    return fma(normal, cosine * inverse - cos_refracted(cosine, eta), wo * -inverse)


@inline
def schlick_weight(cosine: Floats) -> Floats:
    x = max(1 - cosine, 0)
    return x * x * x * x * x


@inline
def dielectric_fresnel(cosine: Floats, eta: Floats) -> Floats:
    cos_theta_t = cos_refracted(cosine, eta)
    perpendicular = (cosine - eta * cos_theta_t) / (cosine + eta * cos_theta_t)
    parallel = (eta * cosine - cos_theta_t) / (eta * cosine + cos_theta_t)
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
