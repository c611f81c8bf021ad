"""UsdLux's lights. An intensity of 1 is a radiance of 1 on the light's surface."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pxr import UsdGeom

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import shapes, transforms
from rayfarm_core.importers.animation.stage.placement import (
    Placement,
    Placer,
    Visibility,
    extended,
    varies,
)
from rayfarm_core.importers.animation.stage.rig import STRENGTH_FIELDS, StageNode, StagePart
from rayfarm_core.importers.animation.stage.tracks import Track
from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.conversion.lights import BLACK_MATERIAL, spot_cone
from rayfarm_core.importers.errors import resource_context
from rayfarm_core.importers.formats.usd.domes import Dome, environment_of, mean_color
from rayfarm_core.importers.formats.usd.errors import optional_prim
from rayfarm_core.importers.formats.usd.layers import Layers
from rayfarm_core.importers.formats.usd.light_inputs import LightInputs
from rayfarm_core.importers.formats.usd.parts import stage_part
from rayfarm_core.importers.formats.usd.textures import TextureReader
from rayfarm_core.importers.formats.usd.timeline import Timeline
from rayfarm_core.importers.ies import read_profile
from rayfarm_core.importers.limits import MAX_LIGHTS, MAX_VALUE, check_count
from rayfarm_core.importers.names import clean_name
from rayfarm_core.importers.references import why_missing
from rayfarm_core.resources import Image

_MIN_IRRADIANCE, _MAX_IRRADIANCE = 0.03, 30  # Pi gives full white.
_BLENDER_SUN_GAIN = 4  # Blender's exporter divides a sun's strength by this.
_BLENDER_DOME_AXES = np.eye(3)[:, [1, 2, 0]]  # Its image has Z at the top, and X in the middle.
# The inputs that we cannot honor, with the value at which they do nothing.
_UNSUPPORTED = {"diffuse": 1, "specular": 1, "shadow:enable": 1}


class _Light(NamedTuple):
    prim: Any
    settings: Json  # Its type, and other fields that are no numbers.
    node: StageNode
    names: tuple[str, ...]


class LightReader:
    def __init__(
        self,
        stage: Any,
        layers: Layers,
        textures: TextureReader,
        timeline: Timeline,
        builder: ModelBuilder,
    ) -> None:
        self._layers, self._textures = layers, textures
        self._timeline, self._builder = timeline, builder
        self._placer = Placer(timeline.time)
        self._meters = UsdGeom.GetStageMetersPerUnit(stage)
        self._is_from_blender = stage.GetRootLayer().documentation.startswith("Blender")
        self._lights: list[_Light] = []
        self._domes: list[Dome] = []
        self.nodes: list[StageNode] = []  # For each of the builder's lights.
        self.parts: list[StagePart] = []

    def add(self, prim: Any, placement: Placement, names: tuple[str, ...]) -> None:
        kind, inputs = prim.GetTypeName(), LightInputs(prim, self._timeline)
        matrices = self._placer.matrices(placement)
        check_count(len(self._lights) + len(matrices), MAX_LIGHTS, "lights")
        self._report_unsupported(inputs)
        if kind.startswith("DomeLight"):
            if varies(placement):
                self._builder.ignore("the animation of dome lights")
            self._domes += [self._dome(inputs, matrix) for matrix in matrices[:1]]
        elif kind.removesuffix("Light") in ("Sphere", "Rect", "Disk", "Cylinder", "Distant"):
            transform_steps = [step for step in placement if not isinstance(step, Visibility)]
            sized = self._placer.matrices(tuple(transform_steps))  # Even if it is invisible now.
            for instance, matrix in enumerate(sized):
                settings, fields = self._convert(inputs, matrix)
                node = StageNode(placement, instance, fields)
                self._lights.append(_Light(prim, settings, node, names))
        else:
            self._builder.ignore_count(1, f"{kind} prims")

    def finish(self) -> None:
        """Add the lights to the builder. Call this after all parts, which decide the exposure."""
        gain = self._gain()
        for light in self._lights:
            fields = {
                name: replace(track, rows=track.rows * gain) if name in STRENGTH_FIELDS else track
                for name, track in light.node.fields.items()
            }
            node = replace(light.node, fields=fields)
            with optional_prim(self._builder, light.prim):
                if light.settings["type"] == "cylinder":
                    self._add_cylinder(light._replace(node=node))
                else:
                    values = light.settings | node.light_fields(self._placer)
                    self._builder.add_light(values, light.names)
                    self.nodes.append(node)
        if self._lights or self._domes:
            domes = [dome._replace(radiance=dome.radiance * gain) for dome in self._domes]
            self._builder.environment = environment_of(domes, self._builder)

    def _convert(self, inputs: LightInputs, matrix: Floats) -> tuple[Json, dict[str, Track]]:
        prim, kind = inputs.prim, inputs.prim.GetTypeName().removesuffix("Light")
        scales = deterministic_math.length(matrix[:3, :3].T)
        tint = np.ones(3)
        if image := self._image(inputs):
            self._builder.warn("the texture of a light became its mean colour")
            tint = mean_color(image)
        is_shaped = inputs.number("shaping:cone:angle", 180) < (180 if kind == "Sphere" else 90)
        is_shaped |= inputs.number("shaping:focus") > 0
        if is_shaped and kind not in ("Sphere", "Disk"):
            self._builder.ignore(f"the cone and focus of a {kind}Light")
        settings: Json = {"type": {"Distant": "directional", "Cylinder": "cylinder"}.get(kind)}
        profile = self._profile(inputs, kind)
        if kind == "Sphere" or (kind == "Disk" and is_shaped) or profile:
            settings = {"type": "spot" if is_shaped else "point", "ies": profile}
        elif kind in ("Rect", "Disk"):
            settings = {"type": "area", "shape": "disk" if kind == "Disk" else "rectangle"}

        def read(at: Timeline) -> Json:
            now = LightInputs(prim, at)
            if kind == "Distant":
                return self._distant(now)
            fields = self._sized(now, kind, settings["type"], scales, tint)
            return fields | (_cone(now) if settings["type"] == "spot" else {})

        attributes = [
            each for each in prim.GetAuthoredAttributes() if "xformOp" not in each.GetName()
        ]
        fields = self._timeline.bake(attributes, read)
        if not all((abs(track.rows) < MAX_VALUE).all() for track in fields.values()):
            raise AssetError("has no size, or is too bright to compute with")
        return settings, fields

    def _profile(self, inputs: LightInputs, kind: str) -> str | None:
        """Read a light's IES file, and return its key among the builder's profiles."""
        named = self._layers.named_file(inputs.value("shaping:ies:file"))
        if named and kind in ("Distant", "Cylinder"):
            self._builder.ignore(f"the IES profile of a {kind}Light")
        elif named and (file := self._layers.files.find(*named)):
            if file.sha256 not in self._builder.light_profiles:
                with resource_context(file.name):
                    self._builder.light_profiles[file.sha256] = read_profile(file.path)
            return file.sha256
        elif named:
            what = f'the IES profile "{clean_name(named.text)}"'
            self._builder.report_missing(what, why_missing(named.text))
        return None

    def _distant(self, inputs: LightInputs) -> Json:
        angle = min(max(inputs.number("angle", 0.53), 0), 180)
        sine = float(deterministic_math.sin_degrees(angle / 2))
        gain = math.pi * sine * sine if angle and not inputs.number("normalize") else 1
        gain = _BLENDER_SUN_GAIN if self._is_from_blender else gain
        return {"irradiance": inputs.radiance() * gain, "angular_diameter": angle}

    def _sized(
        self, inputs: LightInputs, kind: str, ours: str, scales: Floats, tint: Floats
    ) -> Json:
        """Return the size and strength of a light with a surface. Sizes are in metres."""
        x, y, z = scales.tolist()
        radius = max(abs(inputs.number("radius", 0.5)), 1e-6)
        if kind == "Rect":
            size = abs(inputs.number("width", 1)) * x, abs(inputs.number("height", 1)) * y
            area = size[0] * size[1]
        elif kind == "Cylinder":
            size = radius * (y + z) / 2, abs(inputs.number("length", 1)) * x
            area = math.tau * size[0] * size[1]
        else:
            size = 2 * radius * x, 2 * radius * y
            area = math.pi * size[0] * size[1] / 4
        outline = area
        area *= 4 if kind == "Sphere" else 1
        if not area > 0:
            raise AssetError("has no size")
        radiance = inputs.radiance() * tint
        if inputs.number("normalize"):  # By its area in the stage's units.
            radiance = radiance * self._meters * self._meters / area
        if ours in ("area", "cylinder"):
            return {"radiance": radiance, "size": size}
        is_point = self._timeline.number(inputs.prim, "treatAsPoint")
        return {"intensity": radiance * outline, "radius": 0 if is_point else size[0] / 2}

    def _dome(self, inputs: LightInputs, matrix: Floats) -> Dome:
        image, pole = self._image(inputs), self._timeline.token(inputs.prim, "poleAxis")
        layout = str(inputs.value("texture:format"))
        if image and layout not in ("automatic", "latlong"):
            self._builder.warn(f"a dome light's {layout} image was read as latlong")
        to_model = deterministic_math.unit(matrix[:3, :3].T).T
        if pole == "Z" or (pole == "scene" and self._builder.up_axis == "z"):
            to_model = deterministic_math.matmul(to_model, transforms.TO_Y_UP["z"].T)
        elif image and not pole and to_model[1, 2] > 0.999:
            self._builder.warn("a dome light's image lay on its side, so it was stood upright")
            axes = _BLENDER_DOME_AXES if self._is_from_blender else transforms.TO_Y_UP["z"].T
            to_model = deterministic_math.matmul(to_model, axes)
        if not (inputs.radiance() < MAX_VALUE).all() or not np.isfinite(to_model).all():
            raise AssetError("is too bright to compute with, or has no orientation")
        return Dome(inputs.radiance(), image, to_model)

    def _image(self, inputs: LightInputs) -> Image | None:
        named = self._layers.named_file(inputs.value("texture:file"))
        return named and self._textures.image(named)

    def _report_unsupported(self, inputs: LightInputs) -> None:
        for name, neutral in _UNSUPPORTED.items():
            if inputs.number(name, neutral) != neutral:
                self._builder.ignore(f"the {name} input of lights")
        for relationship in inputs.prim.GetAuthoredRelationships():
            if relationship.GetName().startswith("collection:") and relationship.GetTargets():
                self._builder.ignore("light and shadow linking")

    def _add_cylinder(self, light: _Light) -> None:
        """Add a tube as an emissive mesh, along its X."""
        fields, matrix = light.node.fields_at(self._timeline.time), light.node.matrix(self._placer)
        if light.node.instance == 0 and matrix is not None:  # That part has all the instances.
            (radius, length), (x, y, z) = (
                fields["size"],
                deterministic_math.length(matrix[:3, :3].T),
            )
            to_prim = np.diag([length / x, radius / y, radius / z, 1])[:, [2, 0, 1, 3]]
            material = self._builder.add_material(
                light.names[-1], BLACK_MATERIAL, emission=fields["radiance"]
            )
            mesh = self._builder.make_mesh(**shapes.cylinder())
            placement = extended(light.node.placement, [to_prim[None]])
            part = stage_part(mesh, material, placement, light.names, self._placer, authored=False)
            self.parts.append(part)
            self._builder.warn("its cylinder lights became emissive shapes, which can be seen")

    def _gain(self) -> float:
        """Choose a factor for lights that were set up for a camera's exposure, which we lack."""
        center, radius = self._builder.bounding_sphere
        typical = [math.pi * dome.mean_radiance.max() for dome in self._domes]
        highest = typical.copy()
        for light in self._lights:
            fields, time = light.node.fields, self._timeline.time
            strength = next(fields[name].rows.max() for name in STRENGTH_FIELDS if name in fields)
            matrix = light.node.matrix(self._placer)
            distance = (
                radius if matrix is None else deterministic_math.length(matrix[:3, 3] - center)
            )
            area = np.prod(fields["size"].at(time)) if "size" in fields else 0
            for values, d in (
                (typical, max(distance, radius / 2)),
                (highest, max(distance - radius, 1e-9)),
            ):
                falloff = 1 if "irradiance" in fields else (area or 1) / (d * d + area / math.pi)
                values.append(strength * falloff)
        emits = any(np.any(each.get("emission", 0)) for each in self._builder.materials.values())
        is_dark = not emits and max(highest, default=0) < _MIN_IRRADIANCE
        brightest = float(max(typical, default=0))
        if not (brightest > _MAX_IRRADIANCE or (is_dark and brightest > 1 / MAX_VALUE)):
            return 1
        self._builder.warn(
            f"its lights would leave the picture {'black' if is_dark else 'white'}, so they were"
            f" scaled by {math.pi / brightest:.3g}"
        )
        return math.pi / brightest


def _cone(inputs: LightInputs) -> Json:
    outer = min(max(inputs.number("shaping:cone:angle", 90), 1e-3), 180)
    if (focus := inputs.number("shaping:focus")) > 0:
        return spot_cone(math.radians(outer), focus)
    softness = min(max(inputs.number("shaping:cone:softness"), 0), 1)
    return {"inner_angle": outer * (1 - softness), "outer_angle": outer}
