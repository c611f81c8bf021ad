"""The scenes of Princeton's graphics courses."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import shapes, transforms
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.conversion.materials import color
from rayfarm_core.importers.errors import error_context, is_finite
from rayfarm_core.importers.files import SourceFile
from rayfarm_core.importers.formats import obj, off, ply, stl
from rayfarm_core.importers.formats.scn import conversion
from rayfarm_core.importers.formats.scn.commands import Command, read_commands
from rayfarm_core.importers.limits import (
    MAX_DEPTH,
    MAX_INSTANCES,
    MAX_LIGHTS,
    MAX_PARTS,
    MAX_VALUE,
    check_count,
)
from rayfarm_core.importers.references import Reference, suffix_of
from rayfarm_core.resources import Mesh

_SHAPES = {
    "box": shapes.unit_box,
    "circle": shapes.disk,
    "cone": shapes.cone,
    "cylinder": shapes.cylinder,
    "line": shapes.cylinder,
}
_LINE_RADIUS = 0.003  # Of its length.
_OTHER_MESHES = {".obj": obj.read, ".ply": ply.read, ".stl": stl.read}


class _ScnGroup(NamedTuple):
    matrix: Floats
    material: str | None


def references(path: Path) -> Iterator[Reference]:
    for command in read_commands(path):
        if command.file not in ("", "0"):
            yield Reference("image" if command.keyword == "material" else "model", command.file)


def read(file: SourceFile, builder: ModelBuilder) -> None:
    reader = _Reader(builder)
    reader.check_size(file)
    reader.read(file, _ScnGroup(np.eye(4), None))
    reader.finish()


class _Reader:
    def __init__(self, builder: ModelBuilder) -> None:
        self._builder = builder
        self._triangles: dict[str, list[Floats]] = defaultdict(list)  # By material.
        # By shape and material.
        self._instances: dict[tuple[str, str], list[Floats]] = defaultdict(list)
        self._commands = cache(lambda path: list(read_commands(path)))
        self._lights: list[Command] = []
        self._cameras: list[Command] = []
        self._ambient = np.zeros(3)
        self._ka_and_kd_sums = np.zeros((2, 3))
        self._meshes: dict[str, list[Mesh | None]] = {}
        self._default_material = cache(
            lambda: builder.add_material("default", {"type": "diffuse", "color": 0.8})
        )

    def check_size(self, file: SourceFile) -> None:
        """Count the commands that the includes expand to, without expanding them."""
        counted: dict[str, Counter[str]] = {}

        def count(file: SourceFile, including: list[str]) -> Counter[str]:
            if file.sha256 in including or len(including) > MAX_DEPTH:
                raise AssetError("includes itself")
            if file.name not in counted:
                commands = self._commands(file.path)
                total = Counter(command.keyword for command in commands)
                for command in (each for each in commands if each.keyword == "include"):
                    if other := self._builder.files.find(file, command.file):
                        with error_context(f"line {command.line}: {other.name}"):
                            total += count(other, [*including, file.sha256])
                counted[file.name] = total
            return counted[file.name]

        total = count(file, [])
        lights = sum(count for keyword, count in total.items() if keyword.endswith("_light"))
        check_count(lights, MAX_LIGHTS, "lights")
        check_count(total["mesh"] + total["material"], MAX_PARTS, "meshes and materials")
        check_count(total.total(), MAX_INSTANCES, "commands, with those of its includes")

    def read(self, file: SourceFile, outer: _ScnGroup) -> None:
        groups = [outer]
        materials: list[str] = []
        for command in self._commands(file.path):
            with error_context(f"line {command.line}"):
                if not (abs(command.values) < MAX_VALUE).all():
                    self._leave_out(command, file, groups, materials)
                elif command.keyword == "include":
                    other = self._builder.files.geometry(file, command.file)
                    with error_context(other.name):
                        self.read(other, groups[-1])
                elif command.keyword == "material":
                    materials.append(self._material(command, file))
                else:
                    self._execute(command, file, groups, materials)
        if len(groups) > 1:
            raise AssetError("is truncated: a group has a begin and no end")

    def _leave_out(
        self, command: Command, file: SourceFile, groups: list[_ScnGroup], materials: list[str]
    ) -> None:
        """Skip a command that has a bad number, keeping the count of materials and groups."""
        place = f"{file.name}: " * bool(file.number) + f"line {command.line}"
        error = f"{place}: {command.keyword} has a number that is not finite"
        self._builder.leave_out(error, "it was left out")
        if command.keyword == "material":
            materials.append(self._default_material())
        elif command.keyword == "begin":
            groups.append(_ScnGroup(np.full((4, 4), np.nan), None))

    def finish(self) -> None:
        builder = self._builder
        for material, triangles in self._triangles.items():
            positions = np.concatenate(triangles)
            builder.add_part(
                builder.make_mesh(positions, np.arange(len(positions)).reshape(-1, 3)), material
            )
        mesh_of = cache(
            lambda shape: builder.make_mesh(**_SHAPES[shape]()) if shape in _SHAPES else None
        )
        for (shape, material), instances in self._instances.items():
            builder.add_part(mesh_of(shape), material, np.array(instances), [shape], authored=False)
        for command in self._cameras[-1:]:  # Each replaces the one before.
            with builder.optional(f"line {command.line}", "the camera was left out"):
                builder.add_camera(conversion.camera(command.values))
        if not (self._lights or self._has_emitters()):
            builder.warn("it has no light, so it gets the format's two directional ones")
            self._lights = conversion.DEFAULT_LIGHTS
        for number, command in enumerate(self._lights):
            with builder.optional(f"line {command.line}", "the light was left out"):
                conversion.add_light(command, f"light {number}", builder)
        if builder.parts and not self._has_emitters():
            conversion.normalize_exposure(builder)
        ka, kd = (sum(row) for row in self._ka_and_kd_sums)
        if ka > 0 and kd > 0 and self._ambient.any():
            builder.ambient = color(self._ambient * ka / kd)
            builder.warn("its ambient light became a uniform sky, which casts shadows")

    def _has_emitters(self) -> bool:
        materials = (self._builder.materials[part.material] for part in self._builder.parts)
        return any(np.any(material.get("emission", 0)) for material in materials)

    def _execute(
        self, command: Command, file: SourceFile, groups: list[_ScnGroup], materials: list[str]
    ) -> None:
        builder, values = self._builder, command.values
        match command.keyword:
            case "end":
                if len(groups) == 1:
                    raise AssetError("end has no begin")
                groups.pop()
            case "camera":
                self._cameras.append(command)
            case "background":
                builder.background = color(values)
            case "ambient":
                self._ambient = values
            case keyword if keyword.endswith("_light"):
                self._lights.append(command)
            case keyword:
                matrix, material = groups[-1]
                if values[0] in range(len(materials)):
                    material = materials[int(values[0])]
                elif values[0] != -1:
                    builder.warn(
                        f"line {command.line}: material {values[0]:g} is not defined yet,"
                        " so it was left out"
                    )
                if keyword == "begin":
                    groups.append(
                        _ScnGroup(
                            deterministic_math.matmul(matrix, transforms.affine(values[1:])),
                            material,
                        )
                    )
                elif is_finite(matrix):
                    self._shape(command, file, matrix, material or self._default_material())

    def _shape(self, command: Command, file: SourceFile, matrix: Floats, material: str) -> None:
        values = command.values[1:]
        if command.keyword == "tri":
            corners = transforms.transform_points(matrix, values.reshape(3, 3))
            mirrored = deterministic_math.determinant(matrix) < 0
            self._triangles[material].append(corners[::-1] if mirrored else corners)
        elif command.keyword == "mesh":
            for mesh in self._load(self._builder.files.geometry(file, command.file)):
                self._builder.add_part(mesh, material, matrix, [command.file])
        else:
            local = _unit_shape_transform(command.keyword, values)
            self._instances[command.keyword, material].append(
                deterministic_math.matmul(matrix, local)
            )

    def _load(self, file: SourceFile) -> list[Mesh | None]:
        if file.sha256 not in self._meshes:
            scratch = ModelBuilder(self._builder.files, allow_missing=True, textures=False)
            with error_context(file.name):
                if reader := _OTHER_MESHES.get(suffix_of(file.name)):
                    reader(file, scratch)
                else:
                    off.read(file, scratch, smooth=True)
                scratch.check_not_emptied()
            for what in scratch.result()["ignored"]:
                self._builder.ignore(what)
            for error in scratch.geometry_warnings:
                self._builder.warn(f"{file.name}: {error}")
            self._meshes[file.sha256] = [part.mesh for part in scratch.parts]
        return self._meshes[file.sha256]

    def _material(self, command: Command, file: SourceFile) -> str:
        builder, values = self._builder, command.values
        image = None if command.file == "0" else builder.image(file, command.file)
        material = conversion.material(values, {"file": image.key} if image else None, builder)
        self._ka_and_kd_sums += values[:6].reshape(2, 3)
        name = f"material {len(builder.materials.keys() - {'default'})}"
        # The format has no front side, and its scenes wind their emitters either way.
        return builder.add_material(
            name, material, emission=color(values[12:15]), double_sided=True
        )


def _unit_shape_transform(shape: str, values: Floats) -> Floats:
    """Return the matrix from a shape's unit mesh to the size and place that the command gives."""
    first, second = values[:3], values[3:6]
    if shape == "sphere":
        return transforms.compose(first, scale=abs(values[3]))
    if shape == "box":
        return transforms.compose((first + second) / 2, scale=abs(second - first))
    if shape == "circle":
        return transforms.facing(first, second) * np.abs([values[6], values[6], 1, 1])
    if shape == "line":
        length = deterministic_math.length(second - first)
        frame = transforms.facing((first + second) / 2, second - first)[:, [1, 2, 0, 3]]
        return frame * [_LINE_RADIUS * length, length, _LINE_RADIUS * length, 1]
    return transforms.compose(first, scale=np.abs(values[[3, 4, 3]]))
