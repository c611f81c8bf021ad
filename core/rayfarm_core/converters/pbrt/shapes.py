"""Places pbrt's shapes, with their materials, area lights and media."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rayfarm_core.converters.common import materials
from rayfarm_core.converters.common.builder import Surface
from rayfarm_core.converters.common.parameters import Parameters, at
from rayfarm_core.converters.common.shapes import Shape, Sides
from rayfarm_core.converters.common.textures import ImageMap, Json, Value, is_zero, product, rgb
from rayfarm_core.converters.pbrt.context import Context
from rayfarm_core.converters.pbrt.curves import mesh_of_curves, sample_curve
from rayfarm_core.converters.pbrt.description import Item, Named
from rayfarm_core.converters.pbrt.geometry import convert_geometry
from rayfarm_core.converters.pbrt.lights import scaled_radiance
from rayfarm_core.converters.pbrt.materials import build_material, convert_material
from rayfarm_core.converters.pbrt.media import convert_medium
from rayfarm_core.converters.pbrt.textures import float_texture

_GREY = materials.diffuse(rgb(0.5))
_MAX_CURVES_IN_MESH = 100_000
# pbrt-v3 looks for a material's parameters on the shape first.
_V3_MATERIAL_PARAMETERS = {
    "Kd", "Ks", "Kr", "Kt", "sigma", "roughness", "uroughness", "vroughness", "eta", "index", "k",
    "opacity", "bumpmap", "color", "reflect", "transmit", "amount",
}  # fmt: skip


class _AreaLight(NamedTuple):
    radiance: Value
    is_two_sided: bool
    power: float  # If it is above 0, the radiance is scaled to give it.


def convert_shapes(context: Context, items: list[Item]) -> Iterator[tuple[Item, list[Json]]]:
    """Yield each shape with its objects. A run of curves with one state makes one mesh."""
    runs = itertools.groupby(items, lambda item: (item.parameters.type == "curve", id(item.state)))
    for (is_curve, _), run in runs:
        while batch := list(itertools.islice(run, _MAX_CURVES_IN_MESH if is_curve else 1)):
            with at(batch[0].parameters.place):
                objects = _convert(context, batch)
            yield batch[0], objects


def _area_light(context: Context, item: Item) -> _AreaLight:
    given = item.parameters
    given.skip("nsamples", "samples")
    radiance: Value = scaled_radiance(context, given, "L")
    if "filename" in given:
        radiance = product(ImageMap(context.find(given, "filename", None)), radiance)
    return _AreaLight(radiance, given.flag("twosided"), given.number("power", 0))


def _material(context: Context, shape: Item) -> tuple[Json, str]:
    item, given = shape.state.material, shape.parameters
    if item is None:
        return _GREY, "default"
    item = context.scene.materials.find(item) if isinstance(item, Named) else item
    if not (context.is_v3 and (names := given.values.keys() & _V3_MATERIAL_PARAMETERS)):
        return convert_material(context, item), item.name
    given.skip(*names)
    overrides = Parameters("material", item.parameters.type, given.place)
    overrides.values = {name: given.values[name] for name in names}
    changed = replace(item, parameters=overrides.with_defaults(item.parameters))
    return build_material(context, replace(changed, position=shape.position)), item.name


def _convert(context: Context, batch: list[Item]) -> list[Json]:
    item, builder = batch[0], context.builder
    given, state = item.parameters, item.state
    material, name = _material(context, item)
    light = context.once(_area_light, state.area_light) if state.area_light else None
    alpha = float_texture(context, item, "alpha", 1)
    is_hidden_light = light is not None and is_zero(alpha)
    if is_hidden_light:
        context.warn("an area light with an alpha of 0 is black, and hidden from the camera")
        material = materials.diffuse(rgb(0))
    elif "alpha" in given:
        key = id(material), id(alpha) if not isinstance(alpha, np.ndarray) else alpha[0]
        opaque = material
        _, material = context.cut_outs.setdefault(
            key, (opaque, materials.with_opacity(opaque, alpha, context.warn))
        )
    if getattr(state.inside, "name", None) == getattr(state.outside, "name", None):
        interior = None
    else:
        interior = convert_medium(context, state.inside)
    surface = Surface(material, name or "none", interior=interior)
    if light:
        surface = surface._replace(emission=light.radiance, emits_both_sides=light.is_two_sided)
    sides = Sides(surface.has_front, surface.has_front and state.is_reversed)
    if given.type == "curve":
        context.warn("curves became tubes of three sides")
        curves = []
        for each in batch:
            with builder.reading(each.parameters):
                curves.append(sample_curve(each.parameters))
        shape: Shape | None = builder.shapes.mesh(mesh_of_curves(curves), sides, "curves")
    else:
        shape = context.memo.get(
            (given, sides), given, lambda: convert_geometry(context, given, sides)
        )
    if shape is None:
        return []
    if light and light.power > 0:
        area = max(builder.shapes.area(shape, state.to_world), 1e-300) * (1 + light.is_two_sided)
        surface = surface._replace(
            emission=product(light.radiance, rgb(light.power / (math.pi * area)))
        )
    objects = builder.objects_for(shape, state.to_world, surface)
    if is_hidden_light:
        return [each | {"visible": {"camera": False, "shadow": False}} for each in objects]
    return objects
