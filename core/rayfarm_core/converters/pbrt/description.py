"""Follows a pbrt file's statements, and records each item with the state in force at it."""

import bisect
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

from rayfarm_core.converters.common import matrices
from rayfarm_core.converters.common.materials import Warn
from rayfarm_core.converters.common.matrices import IDENTITY, chain
from rayfarm_core.converters.common.parameters import Parameters, Place, PlacedError, at
from rayfarm_core.converters.pbrt.grammar import Statement
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.importers.formats.text import quote
from rayfarm_core.scene.values import unknown

_OPTIONS = {
    "Camera": "camera",
    "Film": "film",
    "Sampler": "sampler",
    "PixelFilter": "pixel filter",
    "Integrator": "integrator",
    "SurfaceIntegrator": "integrator",
    "Accelerator": "accelerator",
}
_TRANSFORMS = "Translate", "Rotate", "Scale", "LookAt", "ConcatTransform", "Transform", "Identity"


class Named(NamedTuple):
    """A use of a name. It means the last definition before it, or else the first after it."""

    name: str
    position: int  # The number of its statement.


class State(NamedTuple):
    to_world: Floats = IDENTITY
    follows_transforms: bool = True  # False while only the end time's transform changes.
    material: "Item | Named | None" = None
    area_light: "Item | None" = None
    inside: Named | None = None
    outside: Named | None = None
    is_reversed: bool = False
    defaults: Mapping[str, Parameters] = MappingProxyType({})  # From Attribute, by kind of item.


@dataclass(eq=False)
class Item:
    parameters: Parameters
    state: State
    position: int
    name: str = ""


class Definitions:
    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._items: dict[str, list[Item]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._items

    def add(self, item: Item) -> None:
        self._items.setdefault(item.name, []).append(item)

    def find(self, use: Named) -> Item:
        if not (items := self._items.get(use.name)):
            raise AssetError(unknown(self._kind, use.name, self._items))
        before = bisect.bisect_left(items, use.position, key=lambda item: item.position)
        return items[max(before - 1, 0)]


@dataclass
class Description:
    options: dict[str, Item] = field(default_factory=dict)  # By their kinds.
    shapes: list[Item] = field(default_factory=list)
    lights: list[Item] = field(default_factory=list)
    objects: dict[str, list[Item]] = field(default_factory=dict)
    instances: dict[str, tuple[Place, list[Floats]]] = field(default_factory=dict)
    materials: Definitions = field(default_factory=lambda: Definitions("material"))
    media: Definitions = field(default_factory=lambda: Definitions("medium"))
    float_textures: Definitions = field(default_factory=lambda: Definitions("float texture"))
    color_textures: Definitions = field(default_factory=lambda: Definitions("spectrum texture"))
    camera_medium: Named | None = None
    has_world: bool = False
    is_v3: bool = False


class _Interpreter:
    def __init__(self, warn: Warn) -> None:
        self.scene, self._warn, self._state = Description(), warn, State()
        self._blocks: list[tuple[str, State, Place]] = []
        self._coordinate_systems: dict[str, Floats] = {}
        self._shapes = self.scene.shapes  # Or those of the object that is being defined.
        self._parsed: dict[int, tuple[Statement, list[str], Parameters]] = {}
        self._position = 0

    def run(self, statements: list[Statement]) -> None:
        for position, statement in enumerate(statements):
            self._position = position
            with at(statement.place):
                if statement.directive in _TRANSFORMS:
                    self._transform(statement)
                elif not (self._change_state(statement) or self._define(statement)):
                    raise AssetError(f"{quote(statement.directive)} is not a directive of pbrt")
        if self._blocks:
            kind, _, place = self._blocks[-1]
            if not self.scene.is_v3:
                raise PlacedError(f"{place}: {kind}Begin has no {kind}End: is the file truncated?")
            self._warn(f"{place}: {kind}Begin has no {kind}End")

    def _set(self, **changes: object) -> None:
        self._state = self._state._replace(**changes)  # type: ignore[arg-type]

    def _item(self, statement: Statement, kind: str, name_count: int = 1) -> Item:
        """Parse a statement once, so that a file that is included twice gives one mesh."""
        if id(statement) not in self._parsed:
            self._parsed[id(statement)] = statement, *statement.item(kind, name_count)
        _, names, parameters = self._parsed[id(statement)]
        if defaults := self._state.defaults.get(kind.removeprefix("area ")):
            parameters = parameters.with_defaults(defaults)
        return Item(parameters, self._state, self._position, names[0])

    def _transform(self, statement: Statement) -> None:
        current = self._state.to_world
        match statement.directive:
            case "Translate":
                step = matrices.translation(statement.numbers(3))
            case "Scale":
                step = matrices.scaling(statement.numbers(3))
            case "Rotate":
                values = statement.numbers(4)
                step = matrices.rotation(values[1:], values[0])
            case "LookAt":
                step = matrices.inverse(matrices.look_at(*statement.numbers(9).reshape(3, 3)))
            case "Identity":
                current = step = IDENTITY
            case directive:
                step = matrices.affine(statement.numbers(16).reshape(4, 4).T)
                current = IDENTITY if directive == "Transform" else current
        if self._state.follows_transforms:
            self._set(to_world=chain(current, step))

    def _end_block(self, kind: str, place: Place) -> None:
        if not self._blocks:
            self._warn(f"{place}: {kind}End has no {kind}Begin, and was left out")
            return
        opened, saved, start = self._blocks.pop()
        if "Object" in (opened, kind) and opened != kind:
            raise AssetError(f"{kind}End closes the {opened}Begin of {start}")
        if opened == "Transform":
            self._set(to_world=saved.to_world, follows_transforms=saved.follows_transforms)
        else:
            self._state = saved
        if opened == "Object":
            self._shapes = self.scene.shapes

    def _change_state(self, statement: Statement) -> bool:
        scene, state = self.scene, self._state
        match directive := statement.directive:
            case "AttributeBegin" | "TransformBegin":
                self._blocks.append((directive.removesuffix("Begin"), state, statement.place))
            case "AttributeEnd" | "TransformEnd" | "ObjectEnd":
                self._end_block(directive.removesuffix("End"), statement.place)
            case "ObjectBegin":
                self._refuse_in_object(directive)
                self._blocks.append(("Object", state, statement.place))
                self._shapes = scene.objects[statement.names(1)[0]] = []
            case "WorldBegin":
                scene.has_world, scene.camera_medium = True, scene.camera_medium or state.outside
                self._set(to_world=IDENTITY, follows_transforms=True)
                self._coordinate_systems["world"] = IDENTITY
            case "WorldEnd":
                scene.is_v3 = True
            case "CoordinateSystem":
                self._coordinate_systems[statement.names(1)[0]] = state.to_world
            case "CoordSysTransform":
                if (name := statement.names(1)[0]) not in self._coordinate_systems:
                    raise AssetError(unknown("coordinate system", name, self._coordinate_systems))
                self._set(to_world=self._coordinate_systems[name])
            case "ActiveTransform":
                self._warn("an animated transform keeps its value at the start time")
                self._set(follows_transforms=statement.names(1) != ["EndTime"])
            case "TransformTimes":
                statement.numbers(2)
            case "ReverseOrientation":
                self._set(is_reversed=not state.is_reversed)
            case "MediumInterface":
                media = [
                    Named(name, self._position) if name else None for name in statement.names(1, 2)
                ]
                self._set(inside=media[0], outside=media[-1])
            case "NamedMaterial":
                self._set(material=Named(statement.names(1)[0], self._position))
            case "Material":
                self._set(material=self._item(statement, "material"))
            case "AreaLightSource":
                self._set(area_light=self._item(statement, "area light"))
            case "Attribute":
                added = statement.item("attribute")[1]
                if earlier := state.defaults.get(added.type):
                    added = added.with_defaults(earlier)
                self._set(defaults={**state.defaults, added.type: added})
            case "ColorSpace":
                if (name := statement.names(1)[0]) != "srgb":
                    self._warn(f"colours in the space {quote(name)} were read as sRGB")
            case "Option":
                self._warn("Option statements were left out")
            case _:
                return False
        return True

    def _refuse_in_object(self, directive: str) -> None:
        if self._shapes is not self.scene.shapes:
            raise AssetError(f"{directive} cannot stand between ObjectBegin and ObjectEnd")

    def _define(self, statement: Statement) -> bool:
        scene = self.scene
        match directive := statement.directive:
            case "Shape":
                self._shapes.append(self._item(statement, "shape"))
            case "LightSource":
                scene.lights.append(self._item(statement, "light"))
            case "ObjectInstance":
                self._refuse_in_object(directive)
                placements = scene.instances.setdefault(
                    statement.names(1)[0], (statement.place, [])
                )
                placements[1].append(self._state.to_world)
            case "Texture":
                item = self._item(statement, "texture", 3)
                is_float = self._parsed[id(statement)][1][1] == "float"
                (scene.float_textures if is_float else scene.color_textures).add(item)
            case "MakeNamedMaterial" | "MakeNamedMedium":
                is_medium = directive == "MakeNamedMedium"
                item = self._item(statement, "medium" if is_medium else "material")
                item.parameters.type = item.parameters.text("type")
                (scene.media if is_medium else scene.materials).add(item)
            case _ if directive in _OPTIONS:
                item = scene.options[_OPTIONS[directive]] = self._item(
                    statement, _OPTIONS[directive]
                )
                scene.is_v3 |= (directive, item.name) == ("Film", "image")
                if directive == "Camera":
                    self._coordinate_systems["camera"] = matrices.inverse(self._state.to_world)
                    scene.camera_medium = self._state.outside
            case _:
                return False
        return True


def describe(statements: list[Statement], warn: Warn) -> Description:
    interpreter = _Interpreter(warn)
    interpreter.run(statements)
    return interpreter.scene
