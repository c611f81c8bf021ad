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
from rayfarm_core.geometry import transforms
from rayfarm_core.importers import obj, off, ply, shapes, stl
from rayfarm_core.importers.draft import Draft
from rayfarm_core.importers.faults import within
from rayfarm_core.importers.files import File
from rayfarm_core.importers.limits import MAX_DEPTH
from rayfarm_core.importers.model import Camera
from rayfarm_core.importers.references import Reference, suffix_of
from rayfarm_core.importers.scn import looks
from rayfarm_core.importers.scn.commands import Command, read_commands
from rayfarm_core.importers.shading import color
from rayfarm_core.resources import Mesh

_SHAPES = {
    "box": shapes.box,
    "circle": shapes.disc,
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


def read(file: File, draft: Draft) -> None:
    reader = _Reader(draft)
    reader.read(file, _Group(np.eye(4), None), [])
    reader.finish()


class _Reader:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._triangles: dict[str, list[Floats]] = defaultdict(list)  # By material.
        self._copies: dict[tuple[str, str], list[Floats]] = defaultdict(list)  # And by shape.
        self._lights: list[Command] = []
        self._ambient = np.zeros(3)
        self._ka_and_kd = np.zeros((2, 3))
        self._meshes: dict[str, list[Mesh | None]] = {}
        self._grey = cache(lambda: draft.add_material("default", {"type": "diffuse", "color": 0.8}))

    def read(self, file: File, outer: _Group, including: list[str]) -> None:
        if file.sha256 in including or len(including) > MAX_DEPTH:
            raise AssetError("includes itself")
        groups = [outer]
        materials: list[str] = []
        for command in read_commands(file.path):
            with within(f"line {command.line}"):
                if command.keyword == "include":
                    other = self._draft.files.geometry(file, command.file)
                    with within(other.name):
                        self.read(other, groups[-1], [*including, file.sha256])
                elif command.keyword == "material":
                    materials.append(self._material(command, file))
                else:
                    self._run(command, file, groups, materials)
        if len(groups) > 1:
            raise AssetError("is truncated: a group has a begin and no end")

    def finish(self) -> None:
        draft = self._draft
        for material, triangles in self._triangles.items():
            positions = np.concatenate(triangles)
            draft.place(draft.mesh(positions, np.arange(len(positions)).reshape(-1, 3)), material)
        mesh_of = cache(lambda shape: draft.mesh(**_SHAPES[shape]()) if shape in _SHAPES else None)
        for (shape, material), copies in self._copies.items():
            draft.place(mesh_of(shape), material, np.array(copies), [shape], counted=False)
        if not (self._lights or self._glows()):
            draft.warn("it has no light, so it gets the format's two directional ones")
            self._lights = looks.DEFAULT_LIGHTS
        for number, command in enumerate(self._lights):
            looks.add_light(command, f"light {number}", draft)
        if draft.parts and not self._glows():
            looks.expose(draft)
        ka, kd = (sum(row) for row in self._ka_and_kd)
        if ka > 0 and kd > 0 and self._ambient.any():
            draft.ambient = color(self._ambient * ka / kd)
            draft.warn("its ambient light became a uniform sky, which casts shadows")

    def _glows(self) -> bool:
        surfaces = (self._draft.materials[part.material] for part in self._draft.parts)
        return any(np.any(surface.get("emission", 0)) for surface in surfaces)

    def _run(
        self, command: Command, file: File, groups: list[_Group], materials: list[str]
    ) -> None:
        draft, values = self._draft, command.values
        match command.keyword:
            case "end":
                if len(groups) == 1:
                    raise AssetError("end has no begin")
                groups.pop()
            case "camera":
                half, far = float(deterministic_math.tan(values[9])), float(values[11])
                frame = transforms.facing(values[:3], values[3:6], values[6:9])
                near = max(float(values[10]), 0)
                draft.cameras = [Camera("camera", frame, half, half, False, near, far or None, 1.0)]
            case "background":
                draft.background = color(values)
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
                    self._shape(command, file, matrix, material or self._grey())

    def _shape(self, command: Command, file: File, matrix: Floats, material: str) -> None:
        values = command.values[1:]
        if command.keyword == "tri":
            corners = deterministic_math.transform_points(matrix, values.reshape(3, 3))
            mirrored = deterministic_math.determinant(matrix) < 0
            self._triangles[material].append(corners[::-1] if mirrored else corners)
        elif command.keyword == "mesh":
            for mesh in self._load(self._draft.files.geometry(file, command.file)):
                self._draft.place(mesh, material, matrix, [command.file])
        else:
            local = _placement(command.keyword, values)
            self._copies[command.keyword, material].append(deterministic_math.matmul(matrix, local))

    def _load(self, file: File) -> list[Mesh | None]:
        if file.sha256 not in self._meshes:
            scratch = Draft(self._draft.files, allow_missing=True, textures=False)
            with within(file.name):
                if reader := _OTHER_MESHES.get(suffix_of(file.name)):
                    reader(file, scratch)
                else:
                    off.read(file, scratch, smooth=True)
            for note in scratch.result()["ignored"]:
                self._draft.ignore(note)
            self._meshes[file.sha256] = [part.mesh for part in scratch.parts]
        return self._meshes[file.sha256]

    def _material(self, command: Command, file: File) -> str:
        draft, values = self._draft, command.values
        image = None if command.file == "0" else draft.image(file, command.file)
        material = looks.material(values, {"file": image.key} if image else None, draft)
        self._ka_and_kd += values[:6].reshape(2, 3)
        name = f"material {len(draft.materials.keys() - {'default'})}"
        # The format's surfaces have no front: its scenes wind their lamps either way.
        return draft.add_material(name, material, emission=color(values[12:15]), double_sided=True)


def _placement(shape: str, values: Floats) -> Floats:
    """Takes the shape's unit mesh to where the command's numbers put it."""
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
