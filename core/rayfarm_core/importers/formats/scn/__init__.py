"""The scenes of Princeton's graphics courses."""

from collections import defaultdict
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
from rayfarm_core.importers.errors import error_context
from rayfarm_core.importers.files import SourceFile
from rayfarm_core.importers.formats import obj, off, ply, stl
from rayfarm_core.importers.formats.scn import conversion
from rayfarm_core.importers.formats.scn.commands import Command, read_commands
from rayfarm_core.importers.limits import MAX_DEPTH
from rayfarm_core.importers.parts import ImportedCamera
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


class _Group(NamedTuple):
    matrix: Floats
    material: str | None


def references(path: Path) -> Iterator[Reference]:
    for command in read_commands(path):
        if command.file not in ("", "0"):
            yield Reference("image" if command.keyword == "material" else "model", command.file)


def read(file: SourceFile, builder: ModelBuilder) -> None:
    reader = _Reader(builder)
    reader.read(file, _Group(np.eye(4), None), [])
    reader.finish()


class _Reader:
    def __init__(self, builder: ModelBuilder) -> None:
        self._builder = builder
        self._triangles: dict[str, list[Floats]] = defaultdict(list)  # By material.
        self._instances: dict[tuple[str, str], list[Floats]] = defaultdict(
            list
        )  # By shape and material.
        self._lights: list[Command] = []
        self._ambient = np.zeros(3)
        self._ka_and_kd_sums = np.zeros((2, 3))
        self._meshes: dict[str, list[Mesh | None]] = {}
        self._default_material = cache(
            lambda: builder.add_material("default", {"type": "diffuse", "color": 0.8})
        )

    def read(self, file: SourceFile, outer: _Group, including: list[str]) -> None:
        if file.sha256 in including or len(including) > MAX_DEPTH:
            raise AssetError("includes itself")
        groups = [outer]
        materials: list[str] = []
        for command in read_commands(file.path):
            with error_context(f"line {command.line}"):
                if command.keyword == "include":
                    other = self._builder.files.geometry(file, command.file)
                    with error_context(other.name):
                        self.read(other, groups[-1], [*including, file.sha256])
                elif command.keyword == "material":
                    materials.append(self._material(command, file))
                else:
                    self._execute(command, file, groups, materials)
        if len(groups) > 1:
            raise AssetError("is truncated: a group has a begin and no end")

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
        if not (self._lights or self._has_emitters()):
            builder.warn("it has no light, so it gets the format's two directional ones")
            self._lights = conversion.DEFAULT_LIGHTS
        for number, command in enumerate(self._lights):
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
        self, command: Command, file: SourceFile, groups: list[_Group], materials: list[str]
    ) -> None:
        builder, values = self._builder, command.values
        match command.keyword:
            case "end":
                if len(groups) == 1:
                    raise AssetError("end has no begin")
                groups.pop()
            case "camera":
                half, far = float(deterministic_math.tan(values[9])), float(values[11])
                frame = transforms.facing(values[:3], values[3:6], values[6:9])
                near = max(float(values[10]), 0)
                builder.cameras = [
                    ImportedCamera("camera", frame, half, half, False, near, far or None, 1.0)
                ]
            case "background":
                builder.background = color(values)
            case "ambient":
                self._ambient = values
            case keyword if keyword.endswith("_light"):
                self._lights.append(command)
            case keyword:
                matrix, material = groups[-1]
                if values[0] != -1:
                    if values[0] not in range(len(materials)):
                        raise AssetError(f"material {values[0]:g} is not defined yet")
                    material = materials[int(values[0])]
                if keyword == "begin":
                    groups.append(
                        _Group(
                            deterministic_math.matmul(matrix, transforms.affine(values[1:])),
                            material,
                        )
                    )
                else:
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
            for note in scratch.result()["ignored"]:
                self._builder.ignore(note)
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
