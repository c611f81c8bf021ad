"""Converts the scenes of pbrt-v3 and pbrt-v4. docs/formats/pbrt.md lists what is read."""

from pathlib import Path

import numpy as np

from rayfarm_core.converters.common.builder import SceneBuilder
from rayfarm_core.converters.common.parameters import Place, at
from rayfarm_core.converters.interface import Conversion, ConversionOptions
from rayfarm_core.converters.pbrt.context import Context
from rayfarm_core.converters.pbrt.description import describe
from rayfarm_core.converters.pbrt.grammar import read_statements
from rayfarm_core.converters.pbrt.lights import add_light
from rayfarm_core.converters.pbrt.media import convert_medium
from rayfarm_core.converters.pbrt.options import set_options
from rayfarm_core.converters.pbrt.shapes import convert_shapes
from rayfarm_core.errors import AssetError
from rayfarm_core.interpreter import gc_disabled
from rayfarm_core.scene.values import unknown


def convert(file: Path, folder: Path, options: ConversionOptions) -> Conversion:
    builder = SceneBuilder(file, folder, options)
    with np.errstate(all="ignore"), gc_disabled():  # An overflow is caught later, as not finite.
        scene = describe(read_statements(builder.files), builder.warn)
        if not scene.has_world:
            raise AssetError("has no WorldBegin: is it a part that another pbrt file includes?")
        context = Context(builder, scene)
        set_options(context)
        for light in scene.lights:
            context.once(add_light, light)
        _add_shapes(context)
        _add_surrounding_medium(context)
        return builder.result()


def _add_shapes(context: Context) -> None:
    scene, builder = context.scene, context.builder
    for item, objects in convert_shapes(context, scene.shapes):
        with at(item.parameters.place):
            builder.add_objects(objects)
    for name, (place, placements) in scene.instances.items():
        with at(place):
            if name not in scene.objects:
                raise AssetError(unknown("object", name, scene.objects))
            members = [
                each for _, made in convert_shapes(context, scene.objects[name]) for each in made
            ]
            builder.add_instances(members, placements)


def _add_surrounding_medium(context: Context) -> None:
    scene = context.scene
    camera = scene.options.get("camera")
    with at(camera.parameters.place if camera else Place("", 1)):
        context.builder.set_atmosphere(convert_medium(context, scene.camera_medium))
    inside = [scene.camera_medium, *(shape.state.inside for shape in scene.shapes)]
    outside = {shape.state.outside.name for shape in scene.shapes if shape.state.outside}
    if context.renders_media and outside - {use.name for use in inside if use}:
        context.warn("a medium that is inside no shape, and not round the camera, was left out")
