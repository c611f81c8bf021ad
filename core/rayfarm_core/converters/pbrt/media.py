"""Converts pbrt's media."""

import math

import numpy as np

from rayfarm_core.converters.common import matrices
from rayfarm_core.converters.common.builder import Medium, make_medium
from rayfarm_core.converters.common.measured import medium_coefficients
from rayfarm_core.converters.common.textures import Json, rgb
from rayfarm_core.converters.pbrt.context import Context
from rayfarm_core.converters.pbrt.description import Item, Named
from rayfarm_core.converters.pbrt.spectra import color


def convert_medium(context: Context, use: Named | None) -> Medium | None:
    if use is None:
        return None
    if not context.renders_media:
        context.warn("media were left out, as the scene's integrator leaves them out")
        return None
    return context.once(_convert, context.scene.media.find(use))


def _grid(item: Item, name: str, channels: int) -> np.ndarray:
    """Return a grid's values, as (z, y, x, channels)."""
    given = item.parameters
    shape = [given.integer(f"n{axis}", 1, 1) for axis in "zyx"]
    values = given.rows(name, channels).clip(min=0)
    if len(values) != math.prod(shape):
        raise given.error(name, f"has {len(values):,} values for {math.prod(shape):,} cells")
    return values.reshape(*shape, channels)


def _convert(context: Context, item: Item) -> Medium | None:
    given, builder = item.parameters, context.builder
    if given.type not in ("homogeneous", "heterogeneous", "uniformgrid", "rgbgrid"):
        builder.substitute(given)
        return None
    scale, anisotropy = given.number("scale", 1, 0), given.number("g", 0, -1, 1)
    densities = None
    if given.type == "rgbgrid":
        context.warn("a grid of coloured densities became grey, times its mean colour")
        names = [name for name in ("sigma_s", "sigma_a") if name in given] or ["sigma_s"]
        grids = {name: _grid(item, name, 3) for name in names}
        densities = sum(grid[..., channel] for grid in grids.values() for channel in range(3))
        total = max(math.fsum(np.ravel(densities)), 1e-300)
        scattering, absorption = (
            np.array([math.fsum(each.ravel()) for each in grids[name].T]) / total
            if name in grids
            else rgb(0)
            for name in ("sigma_s", "sigma_a")
        )
    else:
        preset = given.text("preset", "Wholemilk" if context.is_v3 else "")
        scattering, absorption = medium_coefficients(preset) if preset else (rgb(1), rgb(1))
        scattering = color(context, given, "sigma_s", scattering, "unbounded")
        absorption = color(context, given, "sigma_a", absorption, "unbounded")
        if given.type != "homogeneous":
            densities = _grid(item, "density", 1)[..., 0]
    more: Json = {}
    if "Le" in given and given.type != "rgbgrid":
        radiance = color(context, given, "Le", 0, "radiance")
        if given.type == "homogeneous":
            radiance = radiance * given.number("Lescale", 1, 0)
        more["emission"] = (radiance * absorption * scale).clip(min=0).tolist()
    if densities is None:
        return Medium(make_medium(scattering * scale, absorption * scale, anisotropy, **more))
    more["density"] = {
        "file": builder.files.write_array(np.asarray(densities, np.float32), item.name)
    }
    low, high = given.numbers("p0", (0, 0, 0)), given.numbers("p1", (1, 1, 1))
    box = matrices.translation(low), matrices.scaling(high - low)
    fields = make_medium(scattering * scale, absorption * scale, anisotropy, **more)
    return Medium(fields, matrices.chain(item.state.to_world, *box))
