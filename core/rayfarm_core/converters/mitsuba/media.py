"""Converts Mitsuba's media, volumes and subsurface models."""

import math
import struct
from typing import NamedTuple

import numpy as np

from rayfarm_core.converters.common import materials, matrices
from rayfarm_core.converters.common.builder import Medium, make_medium
from rayfarm_core.converters.common.measured import medium_coefficients
from rayfarm_core.converters.common.textures import Json, rgb
from rayfarm_core.converters.mitsuba.bsdfs import relative_index
from rayfarm_core.converters.mitsuba.context import Context
from rayfarm_core.converters.mitsuba.plugins import Plugin
from rayfarm_core.converters.mitsuba.textures import constant
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError

_VOL_HEADER = struct.Struct("<3sBi3ii6f")
_VOL_TYPES = {1: "<f4", 2: "<f2", 3: "u1"}


class _Grid(NamedTuple):
    values: np.ndarray  # (z, y, x, channels)
    white: float
    to_world: Floats  # From the unit cube.
    file: str


def convert_medium(context: Context, plugin: Plugin) -> Medium | None:
    if not context.renders_media:
        context.warn("media were left out, as the scene's integrator leaves them out")
        return None
    return context.once(_convert, plugin)


def interior_of(context: Context, shape: Plugin) -> Medium | None:
    media = dict(shape.named_children("medium"))
    if "exterior" in media:
        context.exterior_media.add(media["exterior"])
    if "interior" not in media:
        return None
    context.placed_media.add(media["interior"])
    return convert_medium(context, media["interior"])


def _read_grid(context: Context, plugin: Plugin) -> _Grid:
    plugin.skip("raw", "accel", "send_data")
    if plugin.text("filter_type", "trilinear") == "trilinear":
        plugin.skip("wrap_mode")
    else:
        context.warn("a grid that is not interpolated became trilinear")
    name = context.find(plugin, (".vol",))
    with context.builder.files.reading(name) as path, path.open("rb") as file:
        header = _VOL_HEADER.unpack(file.read(_VOL_HEADER.size).ljust(_VOL_HEADER.size))
        signature, version, encoding, x, y, z, channels, *box = header
        if (signature, version) != (b"VOL", 3) or encoding not in _VOL_TYPES:
            raise AssetError("is not a grid of version 3, with floats or bytes")
        shape, dtype = (z, y, x, channels), np.dtype(_VOL_TYPES[encoding])
        room = (path.stat().st_size - _VOL_HEADER.size) // dtype.itemsize
        if min(shape) < 1 or math.prod(shape) > room:
            raise AssetError(f"is truncated: its header promises {x} x {y} x {z} cells")
        values = np.memmap(path, dtype, "r", _VOL_HEADER.size, shape)
    to_world = plugin.transform()
    if plugin.flag("use_grid_bbox", context.is_legacy):
        low, high = plugin.numbers("min", box[:3]), plugin.numbers("max", box[3:])
        to_world = matrices.chain(to_world, matrices.translation(low), matrices.scaling(high - low))
    return _Grid(values, 255 if dtype.kind == "u" else 1, to_world, name)


def _volume(context: Context, plugin: Plugin) -> Floats | _Grid:
    if plugin.type == "gridvolume":
        return _read_grid(context, plugin)
    if plugin.type == "volcache" and (inner := plugin.children("volume")):
        plugin.skip(*plugin.values)
        return context.once(_volume, inner[0])
    if plugin.type != "constvolume":
        context.builder.substitute(plugin, "became constant")
    plugin.skip("to_world")
    return constant(context, plugin, "value", 1)


def _field(context: Context, plugin: Plugin, name: str, default: float) -> Floats | _Grid:
    found = plugin.get(name)
    if found and found.type == "plugin" and found.value.kind == "volume":
        return context.once(_volume, found.value)
    return constant(context, plugin, name, default)


def _mean(grid: _Grid) -> Floats:
    """Average the cells that are not empty."""
    cells = grid.values.reshape(-1, grid.values.shape[3])[:, :3]
    cells = np.nan_to_num(cells[cells.any(axis=1)], posinf=0, neginf=0)
    means = cells.sum(axis=0, dtype=np.float64) / (grid.white * max(len(cells), 1))
    return np.resize(means.astype(np.float32).astype(np.float64), 3)


def _anisotropy(context: Context, plugin: Plugin) -> float:
    if plugin.type == "hg":
        return plugin.number("g", 0.8, -1, 1)
    if plugin.type != "isotropic":
        context.builder.substitute(plugin, "became isotropic")
    return 0.0


def _legacy_coefficients(context: Context, plugin: Plugin) -> tuple[Floats, Floats]:
    """Return scattering and absorption, from any of the three ways to give them."""
    if "sigma_t" in plugin:
        extinction = constant(context, plugin, "sigma_t", 1)
        albedo = constant(context, plugin, "albedo", 0.75)
        return extinction * albedo, extinction * (1 - albedo)
    if "sigma_s" in plugin or "sigma_a" in plugin:
        return constant(context, plugin, "sigma_s", 0), constant(context, plugin, "sigma_a", 0)
    return medium_coefficients(plugin.text("material", "Skin1"))


def _convert(context: Context, plugin: Plugin) -> Medium:
    plugin.skip("sample_emitters", "has_spectral_extinction", "method", "strategy", "step_size")
    anisotropy = context.once(_anisotropy, plugin.child("phase", "isotropic"))
    anisotropy, scale = plugin.number("g", anisotropy, -1, 1), plugin.number("scale", 1, 0)
    is_uniform = plugin.type == "homogeneous"
    if is_uniform and (context.is_legacy or "sigma_s" in plugin):
        scattering, absorption = _legacy_coefficients(context, plugin)
        return Medium(make_medium(scattering * scale, absorption * scale, anisotropy))
    albedo = _field(context, plugin, "albedo", 0.75)
    if isinstance(albedo, _Grid):
        context.warn("a grid of albedos became its mean")
        albedo = _mean(albedo)
    field = _field(context, plugin, plugin.first_of("density", "sigma_t"), 1)
    if not isinstance(field, _Grid):
        return Medium(make_medium(field * scale * albedo, field * scale * (1 - albedo), anisotropy))
    extinction, name = rgb(scale), field.file
    if field.values.shape[3] > 1 or field.values.dtype != np.float32:
        if field.values.shape[3] > 1:
            context.warn("a grid of coloured densities became grey, times its mean colour")
            extinction *= _mean(field) / max(_mean(field).mean(), 1e-30)
        densities = field.values[..., :3].mean(axis=3, dtype=np.float32) / np.float32(field.white)
        name = context.builder.files.write_array(densities, name)
    scattering, absorption = extinction * albedo, extinction * (1 - albedo)
    return Medium(
        make_medium(scattering, absorption, anisotropy, density={"file": name}), field.to_world
    )


def subsurface_material(context: Context, plugin: Plugin) -> Json:
    plugin.skip("irr_samples", "irr_indirect", "quality", "sample_multiplier")
    scale = plugin.positive("scale", 1)
    scattering, absorption = _legacy_coefficients(context, plugin)
    scattering = scattering * (1 - constant(context, plugin, "g", 0))
    color, free_path = materials.color_and_free_path(scattering * scale, absorption * scale)
    ior = relative_index(plugin, "water")
    return materials.subsurface(color, free_path, ior, materials.SMOOTH, context.warn)
