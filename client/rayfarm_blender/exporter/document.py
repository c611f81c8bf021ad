"""Collects the frames of an export, and merges them into one scene."""

import json
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from .capture import CapturedFrame, Identity, Source
from .context import Array, Export
from .lights import STRENGTH_FIELDS
from .options import Json
from .parts import Part, PartMaker
from .placements import Placements, is_regular
from .shutter import Shutter
from .tracks import Tracks, structure_of


@dataclass(eq=False)
class _Object:
    """A scene object. Where a change cannot be keyed, another one takes over for those frames."""

    name: str
    material_name: str
    placements: Placements | None = None  # Without them, its fields hold its transform.
    deforms: bool = False
    fields: dict[int, Json] = field(default_factory=dict)  # By frame.


class Document:
    def __init__(self, export: Export, shutter: Shutter, frames: list[int]) -> None:
        self._export, self._shutter, self._frames = export, shutter, frames
        self._parts = PartMaker(export, shutter)
        self._tracks = Tracks(export.files, frames, shutter)
        self._objects: dict[Hashable, _Object] = {}
        self._lights: dict[Hashable, dict[int, Json]] = {}
        self._singles: dict[str, dict[int, list[Json]]] = {}  # The camera, and the world's keys.
        self._materials: Json = {}
        self._material_names: dict[str, str] = {}  # By the JSON of their values in all frames.
        self._name_counts: Counter[tuple[str, str]] = Counter()

    def add_frame(self, captured: CapturedFrame, world: Json) -> None:
        frame = self._export.frame
        self._parts.keep_only(captured.sources)
        for source in captured.sources:
            parts = self._parts.parts(source)
            for part in parts:
                if part.fields["type"] == "model":
                    self._add_model(source, part, has_siblings=len(parts) > 1)
                else:
                    self._add_volume(source, part)
        for identity, light in captured.lights.items():
            self._lights.setdefault((identity, structure_of(light)), {})[frame] = light
        singles = {key: [value] for key, value in world.items()}
        for key, values in (singles | {"camera": captured.cameras}).items():
            if values:
                self._singles.setdefault(key, {})[frame] = values

    def finish(self) -> tuple[Json, list[Json]]:
        """Return the scene's content, and its keyframes."""
        content: Json = {
            key: self._merge_single(key, frames) for key, frames in self._singles.items()
        }
        content.setdefault("environment", {"color": 0})  # Or the renderer adds its studio.
        objects = [
            self._merge_object(f"objects[{index}]", item)
            for index, item in enumerate(self._objects.values())
        ]
        lights = [
            self._merge_light(f"lights[{index}]", frames)
            for index, frames in enumerate(self._lights.values())
        ]
        content |= {"materials": self._materials, "objects": objects, "lights": lights}
        return content, self._tracks.keyframes()

    def _add_volume(self, source: Source, part: Part) -> None:
        """Only a model takes `instances`, so each copy of a volume is an object."""
        for copy, matrix in enumerate(source.matrices[len(source.matrices) // 2]):
            if is_regular(matrix):
                fields = _combined(part, source) | {"transform": {"matrix": matrix.tolist()}}
                key = source.identity, source.variant, part.slot, structure_of(fields), copy
                new = _Object(" / ".join(_names(source.identity)), part.material_name)
                self._objects.setdefault(key, new).fields[self._export.frame] = fields

    def _add_model(self, source: Source, part: Part, has_siblings: bool) -> None:
        key = (
            source.identity,
            source.variant,
            part.slot,
            part.structure,
            structure_of(source.fields),
        )
        if (item := self._objects.get(key)) is None:
            name = " / ".join([*_names(source.identity), *[part.material_name] * has_siblings])
            placements = Placements(self._export.files, self._shutter)
            item = self._objects[key] = _Object(name, part.material_name, placements)
        item.fields[self._export.frame] = _combined(part, source)
        item.deforms |= part.deforms
        assert item.placements
        item.placements.add(self._export.frame, _placed(source.matrices, part.to_object))

    def _merge_object(self, path: str, item: _Object) -> Json:
        frames = item.fields
        first, hidden = next(iter(frames.values())), {}
        if len(frames) < len(self._frames):
            hidden = self._tracks.merge(
                path, {f: [{"hidden": f not in frames}] for f in self._frames}
            )
        if all(fields is first or fields == first for fields in frames.values()):
            frames = {self._frames[0]: first}
        own = {
            frame: [{k: v for k, v in fields.items() if k != "material" and v is not None}]
            for frame, fields in frames.items()
        }
        merged = {"name": self._unique("object", item.name)} | self._tracks.merge(path, own)
        if "material" in first:
            materials = {frame: [fields["material"]] for frame, fields in frames.items()}
            merged["material"] = self._share_material(item.material_name, materials)
        if "emission" in merged:
            merged["emits_both_sides"] = True
        # Without a clip, a sequence would blur toward its neighbours, which Cycles' meshes do not.
        if item.deforms or (self._shutter.length and "#" in merged.get("file", "")):
            merged |= self._parts.clip_fields
        return merged | hidden | (item.placements.fields(self._frames) if item.placements else {})

    def _share_material(self, name: str, frames: dict[int, list[Json]]) -> str:
        first = next(iter(frames.values()))
        key = json.dumps([name, first if all(v == first for v in frames.values()) else frames])
        if key not in self._material_names:
            name = self._material_names[key] = self._unique("material", name)
            self._materials[name] = self._tracks.merge(f"materials[{json.dumps(name)}]", frames)
        return self._material_names[key]

    def _merge_light(self, path: str, frames: dict[int, Json]) -> Json:
        first = next(iter(frames.values()))
        dark = first | {name: [0, 0, 0] for name in STRENGTH_FIELDS if name in first}
        light = self._tracks.merge(
            path, {frame: [frames.get(frame, dark)] for frame in self._frames}
        )
        return light | {"name": self._unique("light", light["name"])}

    def _merge_single(self, key: str, frames: dict[int, list[Json]]) -> Json:
        first = next(iter(frames.values()))[0]
        structure = structure_of(first)
        alike = {f: v for f, v in frames.items() if all(structure_of(x) == structure for x in v)}
        if unlike := [frame for frame in frames if frame not in alike]:
            message = f"its kind changes at frame {unlike[0]}, and does not follow"
            self._export.warn(key, f"{message}: render those frames as a job of their own")
        return self._tracks.merge(key, alike or {self._frames[0]: [first]})

    def _unique(self, kind: str, name: str) -> str:
        while self._name_counts[kind, name]:
            self._name_counts[kind, name] += 1
            name = f"{name} ({self._name_counts[kind, name]})"
        self._name_counts[kind, name] = 1
        return name


def _combined(part: Part, source: Source) -> Json:
    """Join a material's fields and its object's. Either can hide the part from a kind of ray."""
    if not source.fields:
        return part.fields
    fields = part.fields | source.fields
    if hidden := {ray: False for ray, sees in part.fields.get("visible", {}).items() if not sees}:
        fields["visible"] = fields["visible"] | hidden
    return fields


def _names(identity: Identity) -> list[str]:
    instancer, name, kind, _ = identity
    is_particle_hair = kind not in ("MESH", "CURVES", "POINTCLOUD", "VOLUME")
    return [*filter(None, dict.fromkeys([instancer, name])), *[kind] * is_particle_hair]


def _placed(matrices: Array, to_object: Array | None) -> Array:
    if to_object is None:
        return matrices
    product = matrices[:, :, None] @ to_object[:, None]
    return product.reshape(len(product), -1, 4, 4)
