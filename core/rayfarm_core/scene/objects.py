"""The objects in a scene: shapes, models and groups."""

import math
import numbers
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, WrapValidator, model_validator

from rayfarm_core.scene.arrays import Pairs, Triangles, Vectors
from rayfarm_core.scene.material_overrides import ModelMaterial
from rayfarm_core.scene.materials import MaterialOrName
from rayfarm_core.scene.media import Medium
from rayfarm_core.scene.textures import ColorOrTexture
from rayfarm_core.scene.transforms import Transform
from rayfarm_core.scene.values import (
    Direction,
    FileName,
    Flag,
    JsonPath,
    Kelvin,
    LightGroup,
    Many,
    Name,
    Number,
    Positive,
    SchemaModel,
    Vector,
    by_type,
    checker,
    number,
    validation_error,
)


class Visibility(SchemaModel):
    """Which rays meet an object."""

    camera: Flag = Field(default=True, description="Whether the camera sees it directly.")
    shadow: Flag = Field(default=True, description="Whether it casts shadows.")
    indirect: Flag = Field(
        default=True, description="Whether it shows in reflections, and bounces light."
    )


_check_number = checker(Number)


def _flag_or_height(given: Any, _: object) -> Any:
    if not isinstance(given, numbers.Real):
        raise validation_error("should be true, false, or the floor's height")
    return given if isinstance(given, bool) else _check_number(given)


class _Object(SchemaModel):
    """What any object takes. A field left as null is that of the group around it."""

    name: Name | None = None
    transform: Transform | None = None
    on_floor: Annotated[Flag | Number, WrapValidator(_flag_or_height)] = Field(
        default=False, description="Moves it until its lowest point is at y = 0, or at this height."
    )
    material: MaterialOrName | None = Field(
        default=None, description="A name, or an inline material."
    )
    emission: ColorOrTexture | None = Field(
        default=None, description="Radiance, from the front side."
    )
    emits_both_sides: Flag | None = Field(
        default=None, description="Whether `emission` shines from the back too."
    )
    temperature: Kelvin | None = None
    light_group: LightGroup | None = None
    # The alias is for JSON alone, so that type checkers accept `class_=`.
    class_: Name | None = Field(
        default=None,
        validation_alias="class",
        serialization_alias="class",
        description="Its label in the `class_id` pass.",
    )
    shadow_catcher: Flag | None = Field(
        default=None, description="Shows only the shadows that it gets."
    )
    holdout: Flag | None = Field(
        default=None, description="The camera sees it as a hole: black, with an alpha of 0."
    )
    visible: Visibility | None = None
    hidden: Flag | None = Field(default=None, description="Leaves it out. It can be keyed.")
    interior: Medium | None = Field(default=None, description="The medium inside it.")
    spin: Flag | None = Field(
        default=None,
        description="Whether a turntable turns it: yes, unless it emits or catches shadows.",
    )


class Sphere(_Object):
    """An exact sphere."""

    type: Literal["sphere"] = "sphere"
    center: Vector = (0.0, 0.0, 0.0)
    radius: Positive = 1.0


class Quad(_Object):
    """A parallelogram with the edges `u` and `v`. Its front faces along their cross product."""

    type: Literal["quad"] = "quad"
    corner: Vector
    u: Direction
    v: Direction

    @model_validator(mode="after")
    def _check(self) -> Self:
        (x, y, z), (a, b, c) = self.u, self.v
        area = math.hypot(y * c - z * b, z * a - x * c, x * b - y * a)
        if area <= 1e-12 * math.hypot(x, y, z) * math.hypot(a, b, c):
            raise validation_error("is parallel to `u`, so the quad has no area", "v")
        return self


class Disk(_Object):
    """A flat circle. Its front faces along `normal`."""

    type: Literal["disk"] = "disk"
    center: Vector = (0.0, 0.0, 0.0)
    normal: Direction = (0.0, 1.0, 0.0)
    radius: Positive = 1.0


class Box(_Object):
    """A box along the axes, between two opposite corners."""

    type: Literal["box"] = "box"
    min: Vector = (-0.5, -0.5, -0.5)
    max: Vector = (0.5, 0.5, 0.5)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for axis, (low, high) in enumerate(zip(self.min, self.max, strict=True)):
            if high <= low:
                raise validation_error(f"should be greater than `min`, {low:g}", "max", axis)
        return self


class Mesh(_Object):
    """Triangles, counter-clockwise from the front. Each table is lists or a NumPy array."""

    type: Literal["mesh"] = "mesh"
    vertices: Vectors
    faces: Triangles
    normals: Vectors | None = Field(
        default=None, description="One for each vertex; flat without them."
    )
    uvs: Pairs | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        count = len(self.vertices)
        if self.faces.max() >= count:
            face, corner = divmod(int((self.faces >= count).argmax()), 3)
            message = f"there is no vertex {self.faces[face, corner]}: the last is {count - 1}"
            raise validation_error(message, "faces", face, corner)
        for name, table in (("normals", self.normals), ("uvs", self.uvs)):
            if table is not None and len(table) != count:
                raise validation_error(
                    f"has {len(table)} rows, but there are {count} vertices", name
                )
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mesh) and self.model_dump() == other.model_dump()


CreaseAngle = Annotated[float, number(ge=0, le=180)]
_check_angle = checker(CreaseAngle)


def _flag_or_angle(given: Any, _: object) -> Any:
    if not isinstance(given, numbers.Real):
        raise validation_error("should be true, false, or an angle in degrees")
    return given if isinstance(given, bool) else _check_angle(given)


def _seconds_or_first_key(given: Any, _: object) -> Any:
    if not isinstance(given, str):
        return _check_number(given)
    if given != "first_key":
        raise validation_error('should be a number of seconds, or "first_key"')
    return given


_check_names = checker(Many[Name])


def _flag_or_names(given: Any, _: object) -> Any:
    if not isinstance(given, bool | list | tuple):
        raise validation_error("should be true, false, or a list of nodes")
    return given if isinstance(given, bool) else _check_names(given)


class Model(_Object):
    """A model file, with its own materials, lights and cameras."""

    type: Literal["model"] = "model"
    file: FileName
    instances: FileName | None = Field(
        default=None, description="A .npy or .npz file of matrices, each of which places a copy."
    )
    up: Literal["y", "z"] | None = Field(
        default=None, description="The file's vertical axis; by default the format's own."
    )
    smooth: Annotated[Flag | CreaseAngle, WrapValidator(_flag_or_angle)] | None = Field(
        default=None,
        description="Replaces the file's normals. An angle keeps sharper edges sharp.",
    )
    materials: dict[Name, ModelMaterial] = Field(
        default_factory=dict,
        description="By the file's names: replacements, or changes without a `type`.",
    )
    hide: Many[Name] = Field(default=(), description="Nodes to leave out, with their children.")
    node_ids: Annotated[Flag | Many[Name], WrapValidator(_flag_or_names)] = Field(
        default=False, description="Gives each node, or each of these, an object id of its own."
    )
    node_classes: dict[Name, Name] = Field(
        default_factory=dict, description="By a node's name: the class of it and its children."
    )
    camera: Name | None = Field(default=None, description="The file's camera to look through.")
    variant: Name | None = Field(
        default=None, description="One of a glTF's material variants, or USD's `set=variant`."
    )
    clip: Name | None = Field(
        default=None, description="The file's animation to play; * plays them all."
    )
    clip_start: Annotated[Number | Literal["first_key"], WrapValidator(_seconds_or_first_key)] = (
        Field(default=0.0, description='The clip\'s time at frame 1, in seconds, or "first_key".')
    )
    loop: Flag = Field(
        default=False, description="Whether the clip repeats, or holds its last pose."
    )
    double_sided: Flag = Field(
        default=False, description="Shows the backs of a glTF's single-sided faces."
    )
    vertex_colors: Flag = Field(
        default=False, description="Keeps the file's vertex colours under a replaced material."
    )
    allow_missing: Flag = Field(
        default=False,
        description="Makes a missing texture or unsupported extension only a warning.",
    )


class Group(_Object):
    """Objects that share a transform, and any other field that they do not give themselves."""

    type: Literal["group"] = "group"
    objects: "Many[InlineObject]" = Field(default=(), fail_fast=True)


Object = Sphere | Quad | Disk | Box | Mesh | Model | Group
InlineObject = Annotated[Object, by_type(Object)]


def walk(objects: Sequence[Object], above: JsonPath = ()) -> Iterator[tuple[JsonPath, Object]]:
    """Yield every object with its path, each group before its members."""
    for index, item in enumerate(objects):
        steps = (*above, "objects", index)
        yield steps, item
        if isinstance(item, Group):
            yield from walk(item.objects, steps)
