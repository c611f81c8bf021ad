"""glTF's mesh primitives, plain or compressed with Draco."""

import json
from functools import reduce

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import polygons, vertices
from rayfarm_core.importers.animation.skinning import Deformable
from rayfarm_core.importers.bad_values import (
    faces_in_range,
    replace_bad_rows,
    usable_faces,
    white_level,
)
from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.errors import import_decoder
from rayfarm_core.importers.formats.gltf.document import GltfDocument, extension

DRACO = "KHR_draco_mesh_compression"
_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_FIELDS: dict[str, tuple[str, list[int]]] = {
    "POSITION": ("positions", [3]),
    "NORMAL": ("normals", [3]),
    "TANGENT": ("tangents", [4]),
    "TEXCOORD_0": ("uvs", [2]),
    "TEXCOORD_1": ("second_uvs", [2]),
    "COLOR_0": ("colors", [3, 4]),
}
_FLIP_V = np.array([[1, -1], [0, 1]], np.float32)
_MORPHED = "POSITION", "NORMAL", "TANGENT"


class PrimitiveReader:
    """Reads primitives. Those that differ only in their material share a mesh."""

    def __init__(self, document: GltfDocument, builder: ModelBuilder) -> None:
        self._document, self._builder = document, builder
        self._shapes: dict[str, Deformable | None] = {}

    def shape(self, primitive: Json, opaque: bool, place: str) -> Deformable | None:
        """Return a primitive's geometry, or None if it has no triangles."""
        opaque &= "COLOR_0" in primitive["attributes"]
        geometry = [primitive.get(key) for key in ("attributes", "indices", "mode", "targets")]
        key = json.dumps([*geometry, extension(primitive, DRACO), opaque], sort_keys=True)
        if key not in self._shapes:
            mode = primitive.get("mode", _TRIANGLES)
            if mode in range(_TRIANGLES):
                kind = "points" if mode == _POINTS else "lines"
                self._builder.ignore_count(1, f"sets of {kind}, which have no surface")
            has_triangles = mode not in range(_TRIANGLES) and "POSITION" in primitive["attributes"]
            self._shapes[key] = (
                _AttributeReader(self._document, primitive, self._builder, place).read(opaque)
                if has_triangles
                else None
            )
        return self._shapes[key]


class _AttributeReader:
    def __init__(
        self, document: GltfDocument, primitive: Json, builder: ModelBuilder, place: str
    ) -> None:
        self._builder, self._place = builder, place
        self._document, self._primitive = document, primitive
        self._attributes: Json = primitive["attributes"]
        self._decoded: dict[str, np.ndarray] = {}
        if draco := extension(primitive, DRACO):
            self._decompress(draco)
        positions = self._attributes["POSITION"]
        self._count = len(document.floats(positions, 3, decoded=self._decoded.get("POSITION")))
        self._rows: np.ndarray | slice = slice(None)

    def read(self, opaque: bool) -> Deformable | None:
        builder, faces = self._builder, self._faces_in_range()
        if not len(faces):
            return None
        if faces.size < self._count:  # Drop unused vertices: primitives often share one accessor.
            first_use, ranks = vertices.distinct(faces.ravel().astype(np.int64))
            self._rows, faces = faces.ravel()[first_use], ranks.reshape(-1, 3)
        arrays = {"positions": self._floats("POSITION", 3)}
        for name, (field, widths) in _FIELDS.items():
            if name in self._attributes and field not in arrays:
                with builder.optional(self._place, f"its {name} was left out"):
                    arrays[field] = self._floats(name, *widths)
        faces = faces[usable_faces(builder, arrays["positions"], faces, self._locate_vertex)]
        if not len(faces):
            return None
        for field in arrays.keys() & {"uvs", "second_uvs"}:
            arrays[field] = arrays[field] * _FLIP_V[0] + _FLIP_V[1]
        if "second_uvs" in arrays:
            arrays.setdefault("uvs", arrays["second_uvs"])
        if "normals" not in arrays:
            arrays.pop("tangents", None)
        # The tangent's sign is kept: glTF's bitangent also points to the top of the image.
        if (stored := arrays.get("colors")) is not None:
            # Exporters forget to mark bytes and shorts as normalized.
            stored = stored / white_level(builder, stored, self._locate_vertex)
            channels = 3 if opaque else stored.shape[1]
            arrays["colors"] = np.ones((len(stored), 4), np.float32)
            arrays["colors"][:, :channels] = stored[:, :channels].clip(0, 1)
        targets = [self._target(target) for target in self._primitive.get("targets", [])]
        return Deformable(builder.make_mesh(faces=faces, **arrays), targets, *self._skinning())

    def _faces_in_range(self) -> np.ndarray:
        builder, faces = self._builder, self._faces()
        with builder.optional(self._place, "it was left out", is_geometry=True):
            locate = f"{self._place}, triangle {{}}".format
            return faces[faces_in_range(builder, faces, self._count, locate)]
        return faces[:0]

    def _faces(self) -> np.ndarray:
        if "faces" in self._decoded:
            return self._decoded["faces"]
        if "indices" in self._primitive:
            indices = self._document.integers(self._primitive["indices"], 1)[:, 0]
        else:
            indices = np.arange(self._count, dtype=np.int32)
        mode = self._primitive.get("mode", _TRIANGLES)
        if mode == _TRIANGLES:
            self._builder.ignore_count(len(indices) % 3 > 0, "faces with fewer than three corners")
            return indices[: len(indices) // 3 * 3].reshape(-1, 3)
        if mode not in (_STRIP, _FAN):
            raise AssetError(f"has the unknown mode {mode}")
        corners = {_STRIP: polygons.strips, _FAN: polygons.fans}[mode]
        return indices[corners(np.array([len(indices)]))]

    def _target(self, target: Json) -> dict[str, np.ndarray]:
        if target.keys() - _MORPHED:
            self._builder.ignore("morphs of colours and texture coordinates")
        return {
            _FIELDS[name][0]: self._finite(
                f"a morph of {name}", self._used(name, self._document.floats(target[name], 3))
            )
            for name in _MORPHED
            if name in target
        }

    def _skinning(self) -> tuple[np.ndarray | None, np.ndarray | None]:
        joints: list[np.ndarray] = []
        weights = []
        while (name := f"JOINTS_{len(joints)}") in self._attributes:
            values = self._document.integers(self._attributes[name], 4, self._decoded.get(name))
            weights.append(self._floats(f"WEIGHTS_{len(joints)}", 4))
            joints.append(self._used(name, values))
        if not joints:
            return None, None
        influences = np.hstack(weights)
        influences[~influences.any(axis=1), 0] = 1
        influences /= reduce(np.add, influences.T)[:, None]
        return np.where(influences != 0, np.hstack(joints), 0).astype(np.int32), influences

    def _floats(self, name: str, *widths: int) -> np.ndarray:
        index = self._attributes[name]
        values = self._document.floats(index, *widths, decoded=self._decoded.get(name))
        values = self._used(name, values)
        return values if name == "POSITION" else self._finite(name, values)

    def _finite(self, name: str, values: np.ndarray) -> np.ndarray:
        return replace_bad_rows(self._builder, values, name, self._locate_vertex, name == "COLOR_0")

    def _locate_vertex(self, row: int) -> str:
        return f"{self._place}, vertex {row if isinstance(self._rows, slice) else self._rows[row]}"

    def _used(self, name: str, values: np.ndarray) -> np.ndarray:
        if len(values) != self._count:
            raise AssetError(f"has {len(values):,} of {name} for {self._count:,} vertices")
        return values[self._rows]

    def _decompress(self, draco: Json) -> None:
        library = import_decoder("DracoPy", "Draco compression")
        try:
            mesh = library.decode(self._document.view(draco["bufferView"]).tobytes())
        except (library.FileTypeException, ValueError) as error:
            raise AssetError(f"has damaged Draco data ({error})") from None
        if not hasattr(mesh, "faces"):
            raise AssetError("has Draco data of points, where triangles are needed")
        self._decoded["faces"] = np.asarray(mesh.faces).reshape(-1, 3)
        for name, number in draco["attributes"].items():
            if not (attribute := mesh.get_attribute_by_unique_id(number)):
                raise AssetError(f"has Draco data without the attribute {name[:50]}")
            self._decoded[name] = attribute["data"]
