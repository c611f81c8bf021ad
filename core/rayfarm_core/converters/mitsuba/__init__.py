"""Converts the XML scenes of Mitsuba 0.5 to 3. docs/formats/mitsuba.md lists what is read."""

from pathlib import Path

import numpy as np

from rayfarm_core.converters.common.builder import SceneBuilder
from rayfarm_core.converters.common.parameters import at
from rayfarm_core.converters.interface import Conversion, ConversionOptions
from rayfarm_core.converters.mitsuba.context import Context
from rayfarm_core.converters.mitsuba.elements import read_scene
from rayfarm_core.converters.mitsuba.emitters import add_emitter
from rayfarm_core.converters.mitsuba.plugins import Plugin, PluginReader
from rayfarm_core.converters.mitsuba.sensor import set_integrator, set_sensor
from rayfarm_core.converters.mitsuba.shapes import convert_shape
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError

# At the top of a scene, these are only definitions that others refer to.
_DEFINITIONS = "bsdf", "texture", "spectrum", "medium", "volume", "phase", "subsurface"


def convert(file: Path, folder: Path, options: ConversionOptions) -> Conversion:
    builder = SceneBuilder(file, folder, options)
    with np.errstate(all="ignore"):  # An overflow is caught later, as not finite.
        root = read_scene(builder.files)
        if "version" not in root.attributes:
            raise AssetError('is not a Mitsuba scene: its <scene> has no "version"')
        context = Context(builder, is_legacy=root.attributes["version"].strip().startswith("0"))
        context.once(_convert_scene, PluginReader(builder.warn).read_scene(root))
        return builder.result()


def _convert_scene(context: Context, scene: Plugin) -> None:
    scene.children(*_DEFINITIONS, "film", "sampler", "rfilter")
    default = Plugin("integrator", "direct" if context.is_legacy else "path", scene.place)
    context.once(set_integrator, next(iter(scene.children("integrator")), default))
    sensors = scene.children("sensor")
    if len(sensors) > 1:
        context.warn("of several sensors, only the first was kept")
    if sensors:
        context.once(set_sensor, sensors[0])
    for emitter in scene.children("emitter"):
        if emitter.type != "area":  # A shape refers to that.
            context.once(add_emitter, emitter)
    placements: dict[Plugin, list[Floats]] = {}
    for shape in scene.children("shape"):
        if shape.type == "instance":
            placements.setdefault(context.once(_group_of, shape), []).append(shape.transform())
        elif shape.type != "shapegroup":
            with at(shape.place):
                context.builder.add_objects(convert_shape(context, shape), shape.id)
    for group, matrices in placements.items():
        with at(group.place):
            context.builder.add_instances(convert_shape(context, group), matrices)
    if context.renders_media and context.exterior_media - context.placed_media:
        context.warn("a medium that is inside no shape, and not round the sensor, was left out")


def _group_of(context: Context, instance: Plugin) -> Plugin:
    instance.skip("to_world")
    groups = instance.children("shape")
    if len(groups) != 1 or groups[0].type != "shapegroup":
        raise AssetError("an instance needs one reference to a shapegroup")
    return groups[0]
