"""Collects a scene as a converter reads it, and makes the document."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from rayfarm_core import deterministic_math
from rayfarm_core import scene as fmt
from rayfarm_core.converters.common import matrices
from rayfarm_core.converters.common.binding import Coordinates, TextureBinder, uses_position
from rayfarm_core.converters.common.camera import Camera, convert_camera
from rayfarm_core.converters.common.environment import (
    MIRROR_X,
    EnvironmentMap,
    Sky,
    convert_environment,
    world_rotation,
)
from rayfarm_core.converters.common.files import ConversionFiles
from rayfarm_core.converters.common.materials import INVISIBLE, has_inside
from rayfarm_core.converters.common.matrices import IDENTITY, chain
from rayfarm_core.converters.common.parameters import Parameters, Place, at
from rayfarm_core.converters.common.shapes import Shape, ShapeFactory
from rayfarm_core.converters.common.textures import Json, Value, is_zero, rgb
from rayfarm_core.converters.interface import Conversion, ConversionOptions
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry.transforms import invertible_only
from rayfarm_core.importers.formats.text import quote
from rayfarm_core.importers.limits import check_count
from rayfarm_core.importers.names import clean_name
from rayfarm_core.scene.limits import MAX_INSTANCES, MAX_LIGHTS, MAX_OBJECTS
from rayfarm_core.scene.materials import InlineMaterial
from rayfarm_core.scene.objects import InlineObject
from rayfarm_core.scene.problems import problems_in
from rayfarm_core.scene.values import by_type, checker

_MAX_WARNINGS = 100
_MAX_LISTED_INSTANCES = 16
_VALIDATORS = {
    "material": checker(InlineMaterial),
    "object": checker(InlineObject),
    "light": checker(Annotated[Any, by_type(fmt.Light)]),
    "camera": checker(Annotated[Any, by_type(fmt.Camera)]),
    "environment": fmt.Environment.model_validate,
    "medium": fmt.Medium.model_validate,
    "render": fmt.Render.model_validate,
}


def validated(kind: str, fields: Json) -> Json:
    """Check a part of the document now, while its place in the file is known."""
    try:
        _VALIDATORS[kind](fields)
    except ValidationError as error:
        raise AssetError(f"gives an invalid {kind} ({problems_in(error)[0]})") from None
    return fields


class Medium(NamedTuple):
    fields: Json
    grid_to_world: Floats | None = None  # From the unit cube, if the density is a grid.


def make_medium(scattering: Floats, absorption: Floats, anisotropy: float, **more: Any) -> Json:
    coefficients = {"scattering": scattering, "absorption": absorption}
    fields = {name: value.clip(min=0).tolist() for name, value in coefficients.items()}
    return validated("medium", fields | {"anisotropy": min(max(anisotropy, -0.99), 0.99), **more})


class Surface(NamedTuple):
    material: Json | None  # None keeps a model's own.
    material_name: str = "material"
    emission: Value | None = None
    interior: Medium | None = None
    emits_both_sides: bool = False

    @property
    def has_front(self) -> bool:
        is_solid = self.material is not None and has_inside(self.material)
        return is_solid or self.emission is not None or self.interior is not None


class SceneBuilder:
    def __init__(self, file: Path, folder: Path, options: ConversionOptions) -> None:
        self.files = ConversionFiles(file, folder, options)
        self.shapes = ShapeFactory(self.files, self.warn)
        self.render: Json = {}
        self._options = options
        self.camera: tuple[Camera, Place] | None = None
        self._atmosphere: Json | None = None
        self.ambient = rgb(0)
        self.hides_emitters = False
        self._environment: tuple[EnvironmentMap | Sky, Place] | None = None
        self._binder = TextureBinder(self.files, self.warn)
        self._objects: list[Json] = []
        self._object_count = self._instance_count = 0
        self._lights: list[Json] = []
        self._materials: dict[str, Json] = {}
        self._material_names: dict[tuple[object, ...], tuple[str, Json]] = {}
        self._name_counts: dict[str, int] = {}
        self._warnings: dict[str, None] = {}

    def warn(self, message: str) -> None:
        self._warnings[clean_name(message)] = None

    @contextmanager
    def reading(self, item: Parameters) -> Iterator[None]:
        """Give errors the item's place, and report the parameters that were not read."""
        with at(item.place):
            yield
        for name in item.unread():
            self.warn(f"{quote(name)} of {item} is not supported, and was left out")

    def substitute(self, item: Parameters, outcome: str = "was left out") -> None:
        """Report an item that has no equal here, in place of each of its parameters."""
        self.warn(f"{item} is not supported, and {outcome}")
        item.skip(*item.values)

    def objects_for(self, shape: Shape, to_world: Floats, surface: Surface) -> list[Json]:
        """Make the objects that place one shape: none if it has no effect."""
        placed = invertible_only(chain(to_world, shape.to_object)[None])
        if not len(placed):
            self.warn("a shape that is scaled to nothing was left out")
            return []
        fields, coordinates = transform_of(placed[0]), Coordinates(shape.to_uv, placed[0])
        objects, medium = [], surface.interior
        if medium and medium.grid_to_world is not None:
            objects.append(self._grid_box(medium))
        elif medium:
            fields["interior"] = medium.fields
        if surface.emission is not None and not is_zero(surface.emission):
            fields["emission"] = self._binder.value(surface.emission, coordinates)
            if surface.emits_both_sides:
                fields["emits_both_sides"] = True
            if self.hides_emitters:
                fields["visible"] = {"camera": False}
        if surface.material is INVISIBLE and not fields.keys() & {"interior", "emission"}:
            return objects
        if "emission" in fields:
            validated("object", {"type": "sphere", **fields})
        if surface.material is not None:
            fields["material"] = self.material_name(surface, coordinates)
        return [*objects, shape.fields | fields]

    def _grid_box(self, medium: Medium) -> Json:
        assert medium.grid_to_world is not None
        self.warn("a medium with a grid fills the grid's box, whatever shape holds it")
        box = {"type": "box", "min": [0, 0, 0], "max": [1, 1, 1], "material": INVISIBLE}
        return box | transform_of(medium.grid_to_world) | {"interior": medium.fields}

    def material_name(self, surface: Surface, coordinates: Coordinates) -> str:
        """Add a material once for each way in which its textures lie, and return its name."""
        material = surface.material
        assert material is not None
        key: tuple[object, ...] = id(material), coordinates.to_uv.tobytes()
        if uses_position(material):
            key += (coordinates.to_world.tobytes(),)
        if key not in self._material_names:
            bound = validated("material", self._binder.material(material, coordinates))
            name = wanted = clean_name(surface.material_name)[:200] or "material"
            if self._materials.get(name, bound) != bound:
                while name in self._materials:
                    self._name_counts[wanted] = self._name_counts.get(wanted, 1) + 1
                    name = f"{wanted}.{self._name_counts[wanted]}"
            self._materials[name] = bound
            self._material_names[key] = name, material  # Holding it keeps its id unique.
        return self._material_names[key][0]

    def add_objects(self, objects: list[Json], name: str = "") -> None:
        self._count(len(objects))
        if objects and (name := clean_name(name)):
            objects = [*objects[:-1], objects[-1] | {"name": name}]
        self._objects += objects

    def add_instances(self, members: list[Json], placements: list[Floats]) -> None:
        """Place the same objects many times. Meshes share files of matrices."""
        placed = invertible_only(np.array(placements))
        if len(placed) < len(placements):
            self.warn("a shape that is scaled to nothing was left out")
        self._instance_count += len(members) * len(placed)
        check_count(self._instance_count, MAX_INSTANCES, "shapes in instances")
        files: dict[bytes, str] = {}
        for member in members:
            fields = {name: value for name, value in member.items() if name != "transform"}
            inner = np.array(member.get("transform", {}).get("matrix", IDENTITY))
            if len(placed) > _MAX_LISTED_INSTANCES and member["type"] in ("mesh", "model"):
                if inner.tobytes() not in files:
                    files[inner.tobytes()] = self.files.write_array(
                        chain(placed, inner), "instances"
                    )
                self.add_objects(
                    [self.shapes.as_model(fields) | {"instances": files[inner.tobytes()]}]
                )
            else:
                self._count(len(placed))
                self._objects += [fields | transform_of(each) for each in chain(placed, inner)]

    def _count(self, objects: int) -> None:
        self._object_count += objects
        # One more may be the group that turns the whole scene.
        check_count(self._object_count + 1, MAX_OBJECTS, "objects")

    def set_size(self, width: int, height: int) -> tuple[int, int]:
        """Set the image's size to the file's, unless the options give one, and return it."""
        self.render["width"] = self._options.width or width
        self.render["height"] = self._options.height or height
        return self.render["width"], self.render["height"]

    def set_crop(self, crop: Json, fits_size: bool) -> None:
        if fits_size:
            self.render["crop"] = crop
        else:
            self.warn("the film's crop is in pixels of another size, and was left out")

    def add_light(self, kind: str, **fields: Any) -> None:
        """Add a light. `intensity` and `irradiance` are RGB arrays."""
        for name in fields.keys() & {"intensity", "irradiance"}:
            fields[name] = fields[name].clip(min=0)
        plain = {name: np.asarray(value).tolist() for name, value in fields.items()}
        self._lights.append(validated("light", {"type": kind, **plain}))
        check_count(len(self._lights), MAX_LIGHTS, "lights")

    def add_spot(self, outer_angle: float, solid_angle: float, **fields: Any) -> None:
        """Add a spot light whose falloff is the one that gives it this effective solid angle."""
        self.warn("a spot light's falloff became glTF's, with the same power")
        # glTF's falloff has the solid angle 2 pi (1 - inner + (inner - outer) / 3), in cosines.
        cap = solid_angle / (2 * math.pi)
        outer = max(float(deterministic_math.cos_degrees(outer_angle)), 1 - 3 * cap)
        inner = max(outer, outer + 1.5 * (1 - outer - cap))
        angles = deterministic_math.acos([inner, outer]) * (180 / math.pi)
        self.add_light("spot", inner_angle=angles[0], outer_angle=min(angles[1], 180), **fields)

    def set_environment(self, environment: EnvironmentMap | Sky, place: Place) -> None:
        matrices.inverse(environment.to_world)
        if self._environment:
            self.warn("of several environment maps, only the first was kept")
        self._environment = self._environment or (environment, place)

    def set_atmosphere(self, medium: Medium | None) -> None:
        """Use the medium in which the camera stands."""
        if medium and medium.grid_to_world is not None:
            self.add_objects([self._grid_box(medium)])
        elif medium:
            self.warn("the camera's medium fills only the box around the objects and the camera")
            self._atmosphere = medium.fields

    def _root(self) -> Floats:
        """Return the matrix from the file's world to ours."""
        mirror = MIRROR_X if self.camera and self.camera[0].is_left_handed else IDENTITY
        rotation = world_rotation(self._environment[0], mirror) if self._environment else None
        return mirror if rotation is None else chain(rotation, mirror)

    def _environment_fields(self, root: Floats) -> Json:
        backdrop = {"backdrop": 0} if self.hides_emitters else {}
        if not self._environment:
            return validated(
                "environment", {"color": self.ambient.clip(min=0).tolist(), **backdrop}
            )
        if self.ambient.any():
            self.warn("a uniform environment beside an environment map was left out")
        with at(self._environment[1]):
            fields = convert_environment(self._environment[0], root, self.files)
            return validated("environment", fields | backdrop)

    def result(self) -> Conversion:
        root, document = self._root(), {}
        render = validated("render", self.render | {"tone_mapping": "srgb"})
        if self.camera:
            with at(self.camera[1]):
                aspect = render["width"] / render["height"]
                camera = convert_camera(self.camera[0], root, aspect, self.warn)
                document["camera"] = validated("camera", camera)
        objects, lights = self._objects, self._lights
        if root is not IDENTITY:
            objects = [{"type": "group", **transform_of(root), "objects": objects}]
            lights = [_moved(light, root) for light in lights]
        scene = document | {
            "render": render,
            "environment": self._environment_fields(root),
            "lights": lights,
            "materials": self._materials,
            "objects": objects,
        }
        if self._atmosphere:
            scene["atmosphere"] = self._atmosphere
        warnings = list(self._warnings)
        if (excess := len(warnings) - _MAX_WARNINGS) > 0:
            warnings[_MAX_WARNINGS:] = [f"and {excess:,} more warnings"]
        return Conversion(scene, warnings)


def transform_of(matrix: Floats) -> Json:
    if (matrix == IDENTITY).all():
        return {}
    transform = {"matrix": (matrix + 0.0).tolist()}
    try:
        fmt.Transform.model_validate(transform)
    except ValidationError as error:
        raise AssetError(f"has a transform that {problems_in(error)[0].message}") from None
    return {"transform": transform}


def _moved(light: Json, root: Floats) -> Json:
    names = light.keys() & {"position", "direction"}
    return light | {name: (matrices.vector(root, light[name]) + 0.0).tolist() for name in names}
