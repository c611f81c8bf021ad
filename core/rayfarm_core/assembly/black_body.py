"""The colour of a black body."""

import functools

from rayfarm_core.assembly.world import Rgb
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.scene.limits import MAX_NUMBER
from rayfarm_core.scene.textures import AnyTexture, scaled

XYZ_TO_RGB = (
    (3.2409699, -1.5373832, -0.4986108),
    (-0.9692436, 1.8759675, 0.0415551),
    (0.0556301, -0.2039770, 1.0569715),
)


def luminance(color: Rgb | Floats) -> float:
    return 0.2126 * color[0] + 0.7152 * color[1] + 0.0722 * color[2]


@functools.lru_cache(maxsize=1024)
def black_body_color(kelvin: float) -> Rgb:
    """Return linear Rec. 709 of luminance 1, by Krystek's (1985) fit of the Planckian locus."""
    t = kelvin
    u = (0.860117757 + t * (1.54118254e-4 + t * 1.28641212e-7)) / (
        1 + t * (8.42420235e-4 + t * 7.08145163e-7)
    )
    v = (0.317398726 + t * (4.22806245e-5 + t * 4.20481691e-8)) / (
        1 + t * (-2.89741816e-5 + t * 1.61456053e-7)
    )
    x, z = 1.5 * u / v, (2 - 0.5 * u - 5 * v) / v  # CIE's X and Z, for a Y of 1.
    # Below 1900 K the colour is outside the gamut, and loses its negative channels.
    red, green, blue = (max(a * x + b + c * z, 0.0) for a, b, c in XYZ_TO_RGB)
    scale = 1 / luminance((red, green, blue))
    return red * scale, green * scale, blue * scale


def at_temperature(color: Rgb | AnyTexture, kelvin: float | None) -> Rgb | AnyTexture:
    if kelvin is None:
        return color
    tinted = scaled(color, black_body_color(kelvin))
    if isinstance(tinted, tuple):
        red, green, blue = (min(channel, MAX_NUMBER) for channel in tinted)
        return red, green, blue
    return tinted
