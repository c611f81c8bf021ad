"""Writes one triangle mesh as a GLB file."""

import json
import struct
from dataclasses import dataclass, field

import numpy as np

from .context import Array
from .files import Files
from .options import Json

CLIP = "shutter"
_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4"}
_FLOAT, _UNSIGNED_INT = 5126, 5125
# The scene replaces it. It keeps the faces' backs and the vertex colours' alpha.
_MATERIAL = {"name": "surface", "doubleSided": True, "alphaMode": "BLEND"}


@dataclass(eq=False)
class Triangles:
    faces: Array
    attributes: dict[str, Array]  # By glTF's names, but with v = 0 at an image's bottom.
    # If it deforms: its vertices' offsets at each of the shutter's times.
    motion: list[Array] = field(default_factory=list)


def write_glb(files: Files, mesh: Triangles, seconds: list[float], label: str) -> str:
    """Add the mesh to the files. Given several `seconds`, a clip plays its motion at them."""
    buffer = _Buffer()
    attributes = {
        name: buffer.add(_flip_v(values) if name.startswith("TEXCOORD") else values, name)
        for name, values in mesh.attributes.items()
    }
    primitive = {"attributes": attributes, "indices": buffer.add(mesh.faces.ravel()), "material": 0}
    document = {
        "asset": {"version": "2.0", "generator": "rayfarm"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive]}],
        "materials": [_MATERIAL],
    }
    if len(seconds) > 1:
        document["animations"] = [_clip(buffer, mesh, seconds, primitive)]
    document |= {
        "accessors": buffer.accessors,
        "bufferViews": buffer.views,
        "buffers": [{"byteLength": buffer.size}],
    }
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + buffer.size, len(text), b"JSON")
    chunk_header = struct.pack("<I4s", buffer.size, b"BIN\0")
    return files.add_bytes(".glb", header, text, chunk_header, *buffer.chunks, label=label)


class _Buffer:
    def __init__(self) -> None:
        self.accessors: list[Json] = []
        self.views: list[Json] = []
        self.chunks: list[memoryview] = []
        self.size = 0

    def add(self, values: Array, role: str = "") -> int:
        """Add an accessor, and return its index."""
        is_float = values.dtype.kind == "f"
        values = np.ascontiguousarray(values, "<f4" if is_float else "<u4")
        rows = values.reshape(len(values), -1)
        accessor = {
            "bufferView": len(self.views),
            "componentType": _FLOAT if is_float else _UNSIGNED_INT,
            "count": len(rows),
            "type": _TYPES[rows.shape[1]],
        }
        if role in ("POSITION", "input"):  # glTF requires their bounds.
            for name, bound in ("min", np.min), ("max", np.max):
                accessor[name] = np.nan_to_num([bound(column) for column in rows.T]).tolist()
        self.accessors.append(accessor)
        self.views.append({"buffer": 0, "byteOffset": self.size, "byteLength": values.nbytes})
        self.chunks.append(values.data.cast("B"))
        self.size += values.nbytes
        return len(self.accessors) - 1


def _flip_v(uvs: Array) -> Array:
    return np.column_stack([uvs[:, 0], 1 - uvs[:, 1]])


def _clip(buffer: _Buffer, mesh: Triangles, seconds: list[float], primitive: Json) -> Json:
    """Play the motion as morph targets. A mesh at rest gets the same idle clip in every frame."""
    if mesh.motion:
        middle = len(seconds) // 2
        offsets = [each for index, each in enumerate(mesh.motion) if index != middle]
        primitive["targets"] = [{"POSITION": buffer.add(each, "POSITION")} for each in offsets]
        path, values = "weights", np.delete(np.eye(len(seconds)), middle, axis=1).ravel()
    else:
        path, values, seconds = "translation", np.zeros((1, 3)), [0.0]
    sampler = {"input": buffer.add(np.array(seconds), "input"), "output": buffer.add(values)}
    channel = {"sampler": 0, "target": {"node": 0, "path": path}}
    return {"name": CLIP, "samplers": [sampler], "channels": [channel]}
