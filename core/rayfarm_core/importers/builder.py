"""Collects a model as a parser reads it. Materials and lights stay scene-format JSON here."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms
from rayfarm_core.geometry.outliers import stray_vertices
from rayfarm_core.importers import images
from rayfarm_core.importers.animation.rig import Rig
from rayfarm_core.importers.animation.stage.rig import StageRig
from rayfarm_core.importers.errors import (
    ResourceError,
    check_indices,
    error_context,
    is_finite,
    resource_context,
)
from rayfarm_core.importers.files import SourceFile, SourceFiles
from rayfarm_core.importers.limits import MAX_PARTS, MAX_VALUE, check_count
from rayfarm_core.importers.names import clean_name, node_names, unique_name
from rayfarm_core.importers.parts import ImportedCamera, ImportedEnvironment, ModelPart
from rayfarm_core.importers.references import why_missing
from rayfarm_core.resources import Image, Mesh

Json = dict[str, Any]
DEFAULT_MATERIAL = {"type": "diffuse", "color": 0.5}
_MAX_MESSAGES = 100
_RESULT_FIELDS = (
    "parts", "materials", "images", "cameras", "lights", "light_nodes", "background", "ambient",
    "up_axis", "variants", "rig", "environment", "light_profiles",
)  # fmt: skip


class ModelBuilder:
    def __init__(
        self, files: SourceFiles, allow_missing: bool, textures: bool, variant: str | None = None
    ) -> None:
        self.files = files
        self.allow_missing = allow_missing
        self.wants_textures = textures
        self.variant = variant  # The one to read, in a format that composes its variants.
        self.parts: list[ModelPart] = []
        self.materials: dict[str, Json] = {}
        self.images: dict[str, Image] = {}
        self.cameras: list[ImportedCamera] = []
        self.lights: list[Json] = []
        self.light_nodes: list[tuple[str, ...]] = []  # For each light, its path of node names.
        self.background: list[float] | None = None
        self.ambient: list[float] | None = None
        self.up_axis = "y"
        self.variants: list[str] = []
        self.rig: Rig | StageRig | None = None
        self.environment: ImportedEnvironment | None = None
        self.light_profiles: dict[str, np.ndarray] = {}  # By the `ies` of its lights.
        self._warnings: dict[str, None] = {}
        self._ignored: Counter[str] = Counter()
        self._camera_names: Counter[str] = Counter()
        self.geometry_warnings: list[str] = []
        self._first_geometry_error: str | None = None
        self._default_materials: dict[bool, str] = {}

    def warn(self, message: str) -> None:
        self._warnings[clean_name(message)] = None

    def leave_out(self, error: str, outcome: str) -> None:
        """Warn that bad geometry was left out. If no part remains, `result` raises the error."""
        self._first_geometry_error = self._first_geometry_error or error
        self.geometry_warnings.append(f"{error}, so {outcome}")
        self.warn(self.geometry_warnings[-1])

    def check_not_emptied(self) -> None:
        """Raise the first error in the geometry, if leaving such errors out has left nothing."""
        if self._first_geometry_error and not self.parts:
            raise AssetError(self._first_geometry_error)

    @contextmanager
    def optional(self, place: str, outcome: str, *, is_geometry: bool = False) -> Iterator[None]:
        """Turn an error in one item, such as a camera, into a warning, and skip the rest of it."""
        try:
            with error_context(place):
                yield
        except ResourceError:
            raise
        except AssetError as error:
            if is_geometry:
                self.leave_out(str(error), outcome)
            else:
                self.warn(f"{error}, so {outcome}")

    def ignore(self, what: str) -> None:
        self._ignored[clean_name(what)] += 0

    def ignore_count(self, count: int | np.integer, what: str) -> None:
        """Record that `count` things were left out. `what` is a plural, whose counts add up."""
        if count:
            self._ignored[what] += int(count)

    def report_missing(self, what: str, problem: str) -> None:
        """Raise an error for a missing resource, or record it if the scene has `allow_missing`."""
        if not self.allow_missing:
            raise ResourceError(f'{what} {problem}; set "allow_missing" to render without it')
        self.ignore(f"{what}, which {problem}")

    def image(self, referrer: SourceFile, text: str) -> Image | None:
        if not self.wants_textures:
            return None
        file = self.files.find(referrer, text)
        if not file:
            self.report_missing(f'the texture "{clean_name(text)}"', why_missing(text))
            return None
        if file.sha256 not in self.images:
            with resource_context(file.name):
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

        def finite_only(values: Mapping[str, Any]) -> Json:
            bad = [key for key, value in values.items() if not _is_in_range(value)]
            for key in bad:
                self.warn(
                    f'material "{name}": its {key} is not a finite number, so it was left out'
                )
            return {key: value for key, value in values.items() if key not in bad}

        self.materials[name] = {"material": finite_only(material), **finite_only(fields)}
        return name

    def add_camera(self, camera: ImportedCamera) -> None:
        """Add a camera under a unique name. Raises AssetError if it cannot take a picture."""
        sizes = [camera.half_height, camera.half_width or 1, camera.aspect or 1]
        if not all(1 / MAX_VALUE < size < MAX_VALUE for size in sizes):
            raise AssetError("has no field of view")
        if not 0 <= camera.near < (camera.far or np.inf) or not _is_in_range(camera.far):
            raise AssetError(f"has the depth range {camera.near:g} to {camera.far or np.inf:g}")
        if not _is_in_range(camera.to_model.tolist()):
            raise AssetError("has a transform that is not finite")
        name = clean_name(camera.name) or "unnamed"
        if uses := self._camera_names[name]:
            self._camera_names[name] += 1
            name = unique_name(f"{name}.{uses + 1}", self._camera_names)
        self._camera_names[name] = 1
        self.cameras.append(replace(camera, name=name))

    def add_light(self, light: Json, nodes: Iterable[str] = ()) -> None:
        """Add a light, which hiding any of `nodes` hides. Raises AssetError if it is broken."""
        if bad := [key for key, value in light.items() if not _is_in_range(value)]:
            raise AssetError(f"its {bad[0]} is not a finite number")
        if max(map(abs, light.get("direction", [1]))) < 1 / MAX_VALUE:
            raise AssetError("has no direction")
        if not 0 < light.get("outer_angle", 180) <= 180:
            raise AssetError(f"has a cone of {light['outer_angle']:g} degrees")
        path = node_names(nodes)
        name = clean_name(light.get("name") or "") or "".join(path[-1:])
        self.lights.append(light | {"name": name or f"light {len(self.lights)}"})
        self.light_nodes.append(path)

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
            _position_array(positions, faces),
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
        check_count(len(self.parts), MAX_PARTS, "separately placed shapes")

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
        self.check_not_emptied()
        ignored = [f"{what} ({n:,})" if n else what for what, n in self._ignored.items()]
        return {name: getattr(self, name) for name in _RESULT_FIELDS} | {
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


def _is_in_range(value: Any) -> bool:
    """Test that every number in a JSON value is finite, and small enough to compute with."""
    if isinstance(value, dict | list | tuple):
        return all(map(_is_in_range, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, int | float) or abs(value) < MAX_VALUE


def _position_array(positions: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Convert to float32, unless the mesh is so far from the origin that it would lose detail."""
    extent = float(np.maximum(positions.max(), -positions.min()))
    if not extent < MAX_VALUE:  # The parser has left out these vertices' faces.
        good = np.all(abs(positions) < MAX_VALUE, axis=1)
        if not good[faces].all():
            raise AssetError("has a vertex position that is not a finite number below 1e30")
        return _position_array(np.where(good[:, None], positions, positions[faces[0, 0]]), faces)
    if (unused := stray_vertices(positions, faces)) is not None:
        unused[faces] = False
        if unused.any():  # They would still count in the mesh's bounding box.
            positions = np.where(unused[:, None], positions[faces[0, 0]], positions)
            extent = float(abs(positions).max())
    if positions.dtype.itemsize == 8:
        size = max(np.ptp(positions[:, axis]) for axis in range(3))
        if extent > 256 * size:
            return np.ascontiguousarray(positions, np.float64)
    return np.ascontiguousarray(positions, np.float32)


def _truncated(messages: Sequence[str]) -> Sequence[str]:
    extra = len(messages) - _MAX_MESSAGES
    return [*messages[:_MAX_MESSAGES], f"{extra:,} more of the kind"] if extra > 0 else messages
