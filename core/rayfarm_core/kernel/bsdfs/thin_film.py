"""Interference in a thin film, in the form that KHR_materials_iridescence describes.

Airy's reflectance is a series of cosines in the wavenumber. So its integral against a color
matching function is a series in that function's Fourier transform (Belcour and Barla 2017).
"""

import math
from typing import NamedTuple

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Vec3
from ..backend.simd import broadcast, clamp, copysign, floor, sqrt
from ..math.functions import exp, sincos_turns
from ..math.vec import broadcast3, f32
from .microfacet import cos_refracted, schlick_weight

# Belcour and Barla's fit of the CIE 1931 observer by Gaussians in the wavenumber: the height, the
# center per metre, the variance, and which of X, Y and Z each belongs to.
_GAUSSIANS = (
    (5.4856e-13, 1.6810e6, 4.3278e9, 0),
    (9.7470e-14, 2.2399e6, 4.5282e9, 0),
    (4.4201e-13, 1.7953e6, 9.3046e9, 1),
    (5.2481e-13, 2.2084e6, 6.6121e9, 2),
)
_XYZ_TO_RGB = (3.2406, -1.5372, -0.4986), (-0.9689, 1.8758, 0.0415), (0.0557, -0.2040, 1.0570)


def _transform_terms() -> tuple[tuple[f32, ...], ...]:
    """For each Gaussian: turns per nm, decay per nm squared, and its weights in r, g and b.

    A channel's weights add up to 1, so that a flat spectrum is white.
    """
    areas = [
        [row[axis] * height * math.sqrt(variance) for height, _, variance, axis in _GAUSSIANS]
        for row in _XYZ_TO_RGB
    ]
    weights = zip(*([area / math.fsum(row) for area in row] for row in areas), strict=True)
    return tuple(
        tuple(map(f32, (center * 1e-9, variance * math.tau * math.tau * 1e-18, *rgb)))
        for (_, center, variance, _), rgb in zip(_GAUSSIANS, weights, strict=True)
    )


_TERMS = _transform_terms()


class ThinFilm(NamedTuple):
    weight: Floats
    ior: Floats
    thickness: Floats  # In nm.


@inline
def no_film() -> ThinFilm:
    return ThinFilm(broadcast(0.0), broadcast(1.0), broadcast(0.0))


@inline
def _harmonics(path_difference: Floats) -> tuple[Vec3, Vec3]:
    """Average the cosines of the phase and of twice the phase over each channel's wavelengths."""
    first = second = broadcast3(0.0)
    for frequency, decay, red, green, blue in _TERMS:
        turns = path_difference * frequency + 0.5
        cosine = sincos_turns(turns - floor(turns))[0]
        coherence = exp(path_difference * path_difference * -decay)
        square, weights = coherence * coherence, Vec3(red, green, blue)
        first = first + weights * (cosine * coherence)
        second = second + weights * ((2 * cosine * cosine - 1) * square * square)
    return first, second


@inline
def _schlick(amplitude: Floats, cosine: Floats) -> Floats:
    f0 = amplitude * amplitude
    return f0 + (min(f0 * 50, 1) - f0) * schlick_weight(cosine)


@inline
def _airy(film: ThinFilm, f0: Vec3, top: Floats, cos_film: Floats, harmonics: Vec3) -> Vec3:
    """`top` is the reflectance of the film's outer face. The base's index follows from `f0`."""
    base, inner = 1 + sqrt(f0), (1 - sqrt(f0)) * film.ior
    amplitude = (base - inner) / (base + inner)
    bottom = _schlick(amplitude, cos_film)
    round_trip = copysign(sqrt(bottom * top), amplitude)
    series = 1 + (round_trip * harmonics[1] - harmonics[0]) * round_trip * 2
    transmitted = (1 - bottom) * (1 - top) / max(1 - round_trip * round_trip, 1e-6) * series
    return clamp(1 - transmitted, 0, 1)


@noinline
def film_reflectances(
    film: ThinFilm, cosine: Floats, first_f0: Vec3, second_f0: Vec3
) -> tuple[Vec3, Vec3]:
    """Return the film's reflectance on each of two bases, which share most of the work."""
    cos_film = cos_refracted(cosine, film.ior)
    top = _schlick((film.ior - 1) / (film.ior + 1), cosine)
    harmonics = _harmonics(2 * film.ior * film.thickness * cos_film)
    first = _airy(film, first_f0, top, cos_film, harmonics)
    return first, _airy(film, second_f0, top, cos_film, harmonics)
