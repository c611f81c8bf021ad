"""Converts Mitsuba's BSDFs."""

import math
from collections.abc import Callable

import numpy as np

from rayfarm_core.converters.common import materials
from rayfarm_core.converters.common.disney import Disney, disney
from rayfarm_core.converters.common.materials import INVISIBLE, SMOOTH, Roughness
from rayfarm_core.converters.common.measured import conductor_index
from rayfarm_core.converters.common.textures import Json, Value, is_zero, product, rgb
from rayfarm_core.converters.mitsuba.context import Context
from rayfarm_core.converters.mitsuba.plugins import Plugin
from rayfarm_core.converters.mitsuba.textures import constant, nested_texture, texture
from rayfarm_core.errors import AssetError
from rayfarm_core.scene.values import unknown

_INDICES = {
    "vacuum": 1.0, "helium": 1.000036, "hydrogen": 1.000132, "air": 1.000277,
    "carbon dioxide": 1.00045, "water": 1.333, "acetone": 1.36, "ethanol": 1.361,
    "carbon tetrachloride": 1.461, "glycerol": 1.4729, "benzene": 1.501, "silicone oil": 1.52045,
    "bromine": 1.661, "water ice": 1.31, "fused quartz": 1.458, "pyrex": 1.47,
    "acrylic glass": 1.49, "polypropylene": 1.49, "bk7": 1.5046, "sodium chloride": 1.544,
    "amber": 1.55, "pet": 1.575, "diamond": 2.419,
}  # fmt: skip
_ONE_SIDED = "diffuse", "conductor", "plastic", "phong", "ward"  # The endings of their types.


def convert_bsdf(context: Context, plugin: Plugin) -> Json:
    return context.once(_convert, plugin)


def is_one_sided(plugin: Plugin) -> bool:
    """Test a BSDF that has been converted, and so holds no cycle."""
    if plugin.type == "twosided":
        return False
    return plugin.type.endswith(_ONE_SIDED) or any(map(is_one_sided, plugin.children("bsdf")[:1]))


def _convert(context: Context, plugin: Plugin) -> Json:
    if plugin.type in _CONVERTERS:
        return _CONVERTERS[plugin.type](context, plugin)
    if plugin.children("bsdf"):
        context.builder.substitute(plugin, "became the BSDF inside it")
        return _nested(context, plugin)[0]
    context.builder.substitute(plugin, "became grey `diffuse`")
    return materials.diffuse(rgb(0.5))


def _nested(context: Context, plugin: Plugin, count: int = 1) -> list[Json]:
    children = plugin.children("bsdf")
    if len(children) < count:
        raise AssetError(f"{plugin} needs {count} nested <bsdf>, and has {len(children)}")
    return [convert_bsdf(context, child) for child in children]


def _index(plugin: Plugin, name: str, default: str) -> float:
    if name in plugin and plugin.values[name].is_numeric:
        return plugin.number(name, 1, 0.01, 100)
    if (medium := plugin.text(name, default).lower()) not in _INDICES:
        raise plugin.error(name, f"has an {unknown('material', medium, _INDICES)}")
    return _INDICES[medium]


def relative_index(plugin: Plugin, default: str) -> float:
    return _index(plugin, "int_ior", default) / _index(plugin, "ext_ior", "air")


def _roughness(context: Context, plugin: Plugin) -> Roughness:
    if not plugin.type.startswith(("rough", "pplastic", "ward")):
        return SMOOTH
    plugin.skip("sample_visible")
    distribution = plugin.choice("distribution", "beckmann", "ggx", "phong", "as")
    names = ("alpha_u", "alpha_v") if "alpha_u" in plugin else ("alpha", "alpha")
    u, v = (texture(context, plugin, name, 0.1, "number") for name in names)
    return Roughness(u, v, distribution != "ggx")


def _diffuse(context: Context, plugin: Plugin) -> Json:
    if plugin.type == "roughdiffuse":
        context.warn("Oren and Nayar's rough diffuse reflection became Lambert's")
        plugin.skip("alpha", "use_fast_approx")
    name = plugin.first_of("diffuse_reflectance", "reflectance")
    return materials.diffuse(texture(context, plugin, name, 0.5))


def _diffuse_transmitter(context: Context, plugin: Plugin) -> Json:
    return materials.translucent(rgb(0), texture(context, plugin, "transmittance", 0.5))


def _conductor(context: Context, plugin: Plugin) -> Json:
    name = plugin.text("material", "Cu" if context.is_legacy else "none")
    eta, k = (rgb(0), rgb(1)) if name.lower() == "none" else conductor_index(name)
    eta = constant(context, plugin, "eta", 0) if "eta" in plugin else eta
    k = constant(context, plugin, "k", 1) if "k" in plugin else k
    outside = _index(plugin, "ext_eta", "vacuum")
    tint = texture(context, plugin, "specular_reflectance", 1)
    roughness = _roughness(context, plugin)
    return materials.conductor(eta / outside, k / outside, tint, roughness, context.warn)


def _dielectric(context: Context, plugin: Plugin) -> Json:
    glass = materials.dielectric(
        relative_index(plugin, "bk7"),
        texture(context, plugin, "specular_reflectance", 1),
        texture(context, plugin, "specular_transmittance", 1),
        _roughness(context, plugin),
        context.warn,
    )
    return materials.as_sheet(glass) if plugin.type == "thindielectric" else glass


def _plastic(context: Context, plugin: Plugin) -> Json:
    return materials.plastic(
        texture(context, plugin, "diffuse_reflectance", 0.5),
        texture(context, plugin, "specular_reflectance", 1),
        relative_index(plugin, "polypropylene"),
        _roughness(context, plugin),
        context.warn,
        nonlinear=plugin.flag("nonlinear"),
    )


def _phong_or_ward(context: Context, plugin: Plugin) -> Json:
    lobes = {
        "type": plugin.type,
        "diffuse": texture(context, plugin, "diffuse_reflectance", 0.5),
        "specular": texture(context, plugin, "specular_reflectance", 0.2),
    }
    if plugin.type == "phong":
        return lobes | {"exponent": float(constant(context, plugin, "exponent", 30, "number")[0])}
    roughness = _roughness(context, plugin)
    variant = plugin.choice("variant", "balanced", "ward", "ward-duer")
    if variant != "ward" or not roughness.is_plain:
        context.warn("Ward's BSDF became his original, isotropic one")
    return lobes | {"slope_deviation": max(roughness.alpha, 1e-4)}


def _principled(context: Context, plugin: Plugin) -> Json:
    def number(name: str, default: float = 0) -> Value:
        return texture(context, plugin, name, default, "number")

    plugin.skip(*(name for name in plugin.values if name.endswith("sampling_rate")))
    for name in "spec_tint", "sheen_tint", "flatness":
        if not is_zero(number(name)):
            context.warn(f'"{name}" of {plugin} is not supported, and was left out')
    root = math.sqrt(0.08 * plugin.number("specular", 0.5, 0, 10))
    ior = float(constant(context, plugin, "eta", (1 + root) / (1 - root), "number")[0])
    given = Disney(
        color=texture(context, plugin, "base_color", 0.5),
        metallic=number("metallic"),
        roughness=number("roughness", 0.5),
        anisotropic=number("anisotropic"),
        ior=ior,
        transmission=number("spec_trans"),
        sheen=number("sheen"),
        clearcoat=number("clearcoat"),
        clearcoat_gloss=number("clearcoat_gloss"),
        diffuse_transmission=number("diff_trans"),
        is_thin=plugin.type == "principledthin",
    )
    return disney(given, context.warn)


def _two_sided(context: Context, plugin: Plugin) -> Json:
    front, *back = _nested(context, plugin)
    if back and back[0] is not front:
        context.warn("a surface with a BSDF for each side has its front's on both")
    return front


def _mask(context: Context, plugin: Plugin) -> Json:
    opacity = texture(context, plugin, "opacity", 0.5, "number")
    return materials.with_opacity(_nested(context, plugin)[0], opacity, context.warn)


def _blend(context: Context, plugin: Plugin) -> Json:
    first, second, *_ = _nested(context, plugin, 2)
    return materials.mix(first, second, texture(context, plugin, "weight", 0.5, "number"))


def _mixture(context: Context, plugin: Plugin) -> Json:
    weights = plugin.listed_numbers("weights").clip(min=0)
    sides = _nested(context, plugin)
    if len(weights) != len(sides):
        raise plugin.error("weights", f"has {len(weights)} numbers for {len(sides)} BSDFs")
    # What the weights lack of 1 is absorbed.
    mixed, total = materials.diffuse(rgb(0)), max(1 - math.fsum(weights), 0)
    total = total if total > 1e-6 else 0
    for side, weight in zip(sides, weights, strict=True):
        total += weight
        mixed = materials.mix(mixed, side, rgb(weight / max(total, 1e-30)))
    return mixed


def _only_texture(context: Context, plugin: Plugin, *, is_number: bool) -> Value:
    if not (textures := plugin.children("texture")):
        raise AssetError(f"{plugin} needs a nested <texture>")
    return nested_texture(context, textures[0], "number" if is_number else "reflectance")


def _bump_map(context: Context, plugin: Plugin) -> Json:
    plugin.skip("flip_invalid_normals", "use_shadowing_function")
    heights = _only_texture(context, plugin, is_number=True)
    heights = product(heights, rgb(plugin.number("scale", 1)))
    return materials.with_bump(_nested(context, plugin)[0], heights)


def _normal_map(context: Context, plugin: Plugin) -> Json:
    plugin.skip("flip_invalid_normals", "use_shadowing_function")
    image = _only_texture(context, plugin, is_number=False)
    return materials.with_normal_map(_nested(context, plugin)[0], image, context.warn)


def _coating(context: Context, plugin: Plugin) -> Json:
    plugin.skip("thickness")
    if np.any(constant(context, plugin, "sigma_a", 0)):
        context.warn("the absorption in a coating was left out")
    ior, roughness = relative_index(plugin, "bk7"), _roughness(context, plugin)
    return materials.with_coating(_nested(context, plugin)[0], ior, roughness, context.warn)


_CONVERTERS: dict[str, Callable[[Context, Plugin], Json]] = {
    "diffuse": _diffuse,
    "roughdiffuse": _diffuse,
    "difftrans": _diffuse_transmitter,
    "conductor": _conductor,
    "roughconductor": _conductor,
    "dielectric": _dielectric,
    "roughdielectric": _dielectric,
    "thindielectric": _dielectric,
    "plastic": _plastic,
    "roughplastic": _plastic,
    "pplastic": _plastic,
    "phong": _phong_or_ward,
    "ward": _phong_or_ward,
    "principled": _principled,
    "principledthin": _principled,
    "twosided": _two_sided,
    "mask": _mask,
    "blendbsdf": _blend,
    "mixturebsdf": _mixture,
    "bump": _bump_map,
    "bumpmap": _bump_map,
    "normalmap": _normal_map,
    "coating": _coating,
    "roughcoating": _coating,
    "null": lambda context, plugin: INVISIBLE,
}
