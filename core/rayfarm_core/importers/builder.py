"""Collects a model as a parser reads it. Materials and lights stay scene-format JSON here."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms
from rayfarm_core.importers import images
from rayfarm_core.importers.animation.rig import Rig
from rayfarm_core.importers.errors import check_indices, error_context, is_finite
from rayfarm_core.importers.files import SourceFile, SourceFiles
from rayfarm_core.importers.limits import MAX_PARTS
from rayfarm_core.importers.names import clean_name, node_names, unique_name
from rayfarm_core.importers.parts import ImportedCamera, ModelPart
from rayfarm_core.resources import Image, Mesh

Json = dict[str, Any]
DEFAULT_MATERIAL = {"type": "diffuse", "color": 0.5}
_MAX_MESSAGES = 100


class ModelBuilder:
    def __init__(self, files: SourceFiles, allow_missing: bool, textures: bool) -> None:
        self.files = files
        self.allow_missing = allow_missing
        self.wants_textures = textures
        self.parts: list[ModelPart] = []
        self.materials: dict[str, Json] = {}
        self.images: dict[str, Image] = {}
        self.cameras: list[ImportedCamera] = []
        self.lights: list[Json] = []
        self.background: list[float] | None = None
        self.ambient: list[float] | None = None
        self.variants: list[str] = []
        self.rig: Rig | None = None
        self._warnings: dict[str, None] = {}
        self._ignored: Counter[str] = Counter()
        self._default_materials: dict[bool, str] = {}

    def warn(self, message: str) -> None:
        self._warnings[clean_name(message)] = None

    def ignore(self, what: str) -> None:
        self._ignored[clean_name(what)] += 0

    def ignore_count(self, count: int, what: str) -> None:
        """Record that `count` things were left out. `what` is a plural, whose counts add up."""
        if count:
            self._ignored[what] += int(count)

    def report_missing(self, what: str, problem: str) -> None:
        """Raise an error for a missing resource, or record it if the scene has `allow_missing`."""
        if not self.allow_missing:
            raise AssetError(f'{what} {problem}; set "allow_missing" to render without it')
        self.ignore(f"{what}, which {problem}")

    def image(self, referrer: SourceFile, text: str) -> Image | None:
        if not self.wants_textures:
            return None
        file = self.files.find(referrer, text)
        if not file:
            self.report_missing(f'the texture "{clean_name(text)}"', "is missing")
            return None
        if file.sha256 not in self.images:
            with error_context(file.name):
                self.add_image(file.sha256, images.decode_file(file.path))
        return self.images[file.sha256]

    def embedded_image(self, data: bytes) -> Image:
        key = hashlib.sha256(data).hexdigest()
        return self.images.get(key) or self.add_image(key, images.decode_bytes(data))

    def add_image(self, key: str, texels: np.ndarray) -> Image:
        return self.images.setdefault(key, Image(key, texels))

    def add_material(self, name: str, material: Mapping[str, Any], **fields: Any) -> str:
        """Add a material, and return its unique name. `fields` are `ImportedMaterial`'s."""
        name = unique_name(name, self.materials)
        self.materials[name] = {"material": material, **fields}
        return name

    def default_material(self, vertex_colors: bool = False) -> str:
        if vertex_colors not in self._default_materials:
            material = DEFAULT_MATERIAL | {"color": 1} if vertex_colors else DEFAULT_MATERIAL
            name = self.add_material("default", material, vertex_colors=vertex_colors)
            self._default_materials[vertex_colors] = name
        return self._default_materials[vertex_colors]

    def make_mesh(
        self,
        positions: np.ndarray,
        faces: np.ndarray,
        normals: np.ndarray | None = None,
        uvs: np.ndarray | None = None,
        colors: np.ndarray | None = None,
        tangents: np.ndarray | None = None,
        second_uvs: np.ndarray | None = None,
    ) -> Mesh:
        check_indices(faces, len(positions))
        return Mesh(
            self.files.next_mesh_key(),
            _position_array(positions),
            np.ascontiguousarray(faces, np.int32),
            self._floats(normals, "normals") if normals is not None and normals.any() else None,
            tuple(
                self._floats(s, "texture coordinates") for s in (uvs, second_uvs) if s is not None
            ),
            None if colors is None else self._floats(colors, "colours"),
            None if tangents is None else self._floats(tangents, "tangents"),
        )

    def add_part(
        self,
        mesh: Mesh | None,
        material: str,
        to_model: np.ndarray | None = None,
        names: Iterable[str] = (),
        authored: bool = True,
    ) -> None:
        matrices = np.eye(4)[None] if to_model is None else to_model.reshape(-1, 4, 4)
        invertible = transforms.invertible_only(matrices)
        self.ignore_count(len(matrices) - len(invertible), "shapes scaled to nothing")
        if len(invertible):
            self.parts.append(
                ModelPart(mesh, invertible, material, node_names(names), authored=authored)
            )
        if len(self.parts) > MAX_PARTS:
            raise AssetError(f"has more than the limit of {MAX_PARTS:,} separately placed shapes")

    @cached_property
    def bounding_sphere(self) -> tuple[np.ndarray, float]:
        """The centre and radius of a sphere around the parts. Cached: add all parts first."""
        if not self.parts:
            return np.zeros(3), 1.0
        box_of = cache(_box)
        ends = []
        for part in self.parts:
            middle, half = box_of(part.mesh)
            linear = part.to_model[:, :3, :3]
            centers = deterministic_math.dot(linear, middle) + part.to_model[:, :3, 3]
            extent = deterministic_math.dot(np.abs(linear), half)
            ends += [centers - extent, centers + extent]
        low, high = np.concatenate(ends).min(axis=0), np.concatenate(ends).max(axis=0)
        return (low + high) / 2, float(deterministic_math.length(high - low)) / 2 or 1.0

    def result(self) -> Json:
        ignored = [f"{what} ({n:,})" if n else what for what, n in self._ignored.items()]
        fields = "parts materials images cameras lights background ambient variants rig".split()  # noqa: SIM905
        return {name: getattr(self, name) for name in fields} | {
            "warnings": _truncated(list(self._warnings)),
            "ignored": _truncated(ignored),
            "lookups": self.files.lookups,
        }

    def _floats(self, values: np.ndarray, what: str) -> np.ndarray:
        values = np.ascontiguousarray(values, np.float32)
        if is_finite(values):
            return values
        self.warn(f"some {what} are not finite, and were set to 0")
        return np.nan_to_num(values, posinf=0, neginf=0)


def _box(mesh: Mesh | None) -> tuple[np.ndarray, np.ndarray]:
    if mesh is None:
        return np.zeros(3), np.ones(3)
    low, high = np.array([(axis.min(), axis.max()) for axis in mesh.positions.T], np.float64).T
    return (low + high) / 2, (high - low) / 2


def _position_array(positions: np.ndarray) -> np.ndarray:
    """Convert to float32, unless the mesh is so far from the origin that it would lose detail."""
    extent = float(np.maximum(positions.max(), -positions.min()))
    if not extent < 1e30:
        raise AssetError("has a vertex position that is not a finite number below 1e30")
    if positions.dtype.itemsize == 8:
        size = max(np.ptp(positions[:, axis]) for axis in range(3))
        if extent > 256 * size:
            return np.ascontiguousarray(positions, np.float64)
    return np.ascontiguousarray(positions, np.float32)


def _truncated(messages: Sequence[str]) -> Sequence[str]:
    extra = len(messages) - _MAX_MESSAGES
    return [*messages[:_MAX_MESSAGES], f"{extra:,} more of the kind"] if extra > 0 else messages
