"""Reads a pbrt material's parameters."""

import numpy as np
from numpy.typing import ArrayLike

from rayfarm_core import deterministic_math
from rayfarm_core.converters.common.materials import Roughness, square_root
from rayfarm_core.converters.common.textures import Value, mapped, rgb
from rayfarm_core.converters.pbrt.context import Context
from rayfarm_core.converters.pbrt.description import Item
from rayfarm_core.converters.pbrt.spectra import Use, refractive_index
from rayfarm_core.converters.pbrt.textures import float_texture, spectrum_texture
from rayfarm_core.deterministic_math import Floats


def _v3_alpha(roughness: Floats) -> Floats:
    """pbrt-v3's polynomial in the logarithm of the roughness."""
    x = deterministic_math.log(np.maximum(roughness, 1e-3))
    return 1.62142 + x * (0.819955 + x * (0.1734 + x * (0.0171201 + x * 0.000640711)))


class MaterialInputs:
    def __init__(self, context: Context, item: Item) -> None:
        self.context, self.item = context, item
        self.given, self.warn = item.parameters, context.warn

    def color(self, name: str, default: ArrayLike) -> Value:
        return spectrum_texture(self.context, self.item, name, default)

    def number(self, name: str, default: float) -> Value:
        return float_texture(self.context, self.item, name, default)

    def constant(self, name: str, default: ArrayLike, use: Use = "unbounded") -> Floats:
        value = spectrum_texture(self.context, self.item, name, default, use)
        if isinstance(value, np.ndarray):
            return value
        self.warn(f'"{name}" of {self.given} cannot be a texture, so it has its default')
        return rgb(default)

    def index(self, name: str = "eta", default: float = 1.5) -> float:
        return refractive_index(self.context, self.given, name, default)[0]

    def roughness(
        self, default: float = 0, prefix: str = "", *, may_be_smooth: bool = True
    ) -> Roughness:
        """Read alpha. In pbrt-v3, only some materials take a roughness of 0 to be smooth."""
        names = [
            self.given.first_of(f"{prefix}{axis}roughness", f"{prefix}roughness") for axis in "uv"
        ]
        self.given.skip(f"{prefix}roughness")
        u, v = (self.number(name, default) for name in names)
        is_smooth = may_be_smooth and all(isinstance(a, np.ndarray) and not a.any() for a in (u, v))
        if not self.given.flag("remaproughness", True) or is_smooth:
            return Roughness(u, v)
        to_alpha = _v3_alpha if self.context.is_v3 else square_root
        alpha = mapped(u, to_alpha)
        return Roughness(alpha, alpha if v is u else mapped(v, to_alpha))
