"""Writes small model and image files, and loads them as a job would."""

import base64
import hashlib
import io
import json
import struct

import numpy as np
from PIL import Image

from rayfarm_core.cache import LruCache
from rayfarm_core.importers import find_files, load_model
from rayfarm_core.resources import Asset

TRIANGLE = [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
SQUARE = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]  # Faces +Z.
SQUARE_FACES = [0, 1, 2, 0, 2, 3]
SQUARE_GLTF_UVS = [[0, 1], [1, 1], [1, 0], [0, 0]]  # Shows an image upright.
OBJ_TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\nf 1/1 2/2 3/3\n"


def write(folder, files):
    """Write {name: text or bytes}, and return the first one's path."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / next(iter(files))


def as_assets(paths):
    return {
        name: Asset(hashlib.sha256(path.read_bytes()).hexdigest(), path)
        for name, path in paths.items()
    }


def load(path, cache=None, **options):
    assets = as_assets(find_files(path).files)
    return load_model(path.name, assets, cache or LruCache(0), **options)


def placed_triangles(model):
    """(n, 3, 3): every copy of every face, in the model's space."""
    return np.concatenate(
        [
            (part.mesh.positions @ matrix[:3, :3].T + matrix[:3, 3])[part.mesh.faces]
            for part in model.parts
            if part.mesh
            for matrix in part.to_model
        ]
    )


def area_vectors(triangles):
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


def image_bytes(texels, kind="png", **options):
    stream = io.BytesIO()
    Image.fromarray(np.array(texels, np.uint8)).save(stream, kind, **options)
    return stream.getvalue()


def ktx2_bytes(rgba):
    """4 x 4 texels of one colour: a UASTC block in its solid mode."""
    block = (0x17 | int.from_bytes(bytes(rgba), "little") << 5).to_bytes(16, "little")
    header = b"\xabKTX 20\xbb\r\n\x1a\n" + struct.pack("<9I", 0, 1, 4, 4, 0, 0, 1, 1, 0)
    index = struct.pack("<4I2Q3Q", 104, 44, 0, 0, 0, 0, 160, 16, 16)
    descriptor = struct.pack("<2I2H4B4B8B", 44, 0, 2, 40, 166, 1, 2, 0, 3, 3, 0, 0, 16, *[0] * 7)
    sample = struct.pack("<H2B4B2I", 0, 127, 3, 0, 0, 0, 0, 0, 0xFFFFFFFF)
    return (header + index + descriptor + sample).ljust(160, b"\0") + block


def ply_bytes(form, elements, comments=()):
    """`elements` is {name: ({property: "float" or "list uchar int"}, rows)}."""
    codes = {"uchar": "B", "ushort": "H", "int": "i", "float": "f", "double": "d"}
    order = ">" if "big" in form else "<"
    header, body = ["ply", f"format {form} 1.0", *(f"comment {each}" for each in comments)], b""
    for name, (properties, rows) in elements.items():
        header += [f"element {name} {len(rows)}"]
        header += [f"property {kind} {key}" for key, kind in properties.items()]
        for row in rows:
            cells = []
            for kind, value in zip(map(str.split, properties.values()), row, strict=True):
                if kind[0] == "list":
                    cells += [(kind[1], len(value)), *((kind[2], item) for item in value)]
                else:
                    cells += [(kind[0], value)]
            if form == "ascii":
                body += " ".join(str(value) for _, value in cells).encode() + b"\n"
            else:
                body += b"".join(struct.pack(order + codes[kind], value) for kind, value in cells)
    return "\n".join([*header, "end_header\n"]).encode() + body


def collada_text(nodes, libraries="", asset=""):
    """Its geometry "#square" is SQUARE, with texture coordinates and the material symbol "m"."""
    return f"""<?xml version="1.0" encoding="utf-8"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset>{asset}</asset>
<library_geometries><geometry id="square"><mesh>
  <source id="xyz"><float_array>0 0 0 1 0 0 1 1 0 0 1 0</float_array></source>
  <source id="st"><float_array>0 1 1 1 1 0 0 0</float_array></source>
  <vertices id="points"><input semantic="POSITION" source="#xyz"/></vertices>
  <polylist material="m" count="1">
    <input semantic="VERTEX" source="#points" offset="0"/>
    <input semantic="TEXCOORD" source="#st" offset="1"/>
    <vcount>4</vcount><p>0 3 1 2 2 1 3 0</p>
  </polylist>
</mesh></geometry></library_geometries>
{libraries}
<library_visual_scenes><visual_scene id="scene">{nodes}</visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#scene"/></scene>
</COLLADA>
"""


class Gltf:
    """Builds a document. Each method adds an item and returns its index."""

    def __init__(self):
        self.root = {"asset": {"version": "2.0"}}
        self.binary = b""

    def add(self, kind, **item):
        self.root.setdefault(kind, []).append(item)
        return len(self.root[kind]) - 1

    def view(self, data, **more):
        offset = len(self.binary)
        self.binary += data + b"\0" * (-len(data) % 4)
        return self.add("bufferViews", buffer=0, byteOffset=offset, byteLength=len(data), **more)

    def accessor(self, values, dtype="f4", stored=True, **more):
        values = np.array(values, dtype).reshape(len(values), -1)
        component = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}[dtype]
        kind = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}[values.shape[1]]
        if stored:
            more["bufferView"] = self.view(values.tobytes())
        return self.add("accessors", componentType=component, type=kind, count=len(values), **more)

    def mesh(self, indices=None, primitive=None, **attributes):
        """Attributes are values, or the index of an accessor."""
        fields = {k: v if isinstance(v, int) else self.accessor(v) for k, v in attributes.items()}
        primitive = {"attributes": fields, **(primitive or {})}
        if indices is not None:
            primitive["indices"] = self.accessor(indices, "u4")
        return self.add("meshes", primitives=[primitive])

    def square(self, material=None, **attributes):
        """A node with SQUARE, and a material made of these fields."""
        primitive = {} if material is None else {"material": self.add("materials", **material)}
        attributes = {"POSITION": SQUARE, "TEXCOORD_0": SQUARE_GLTF_UVS} | attributes
        return self.add("nodes", mesh=self.mesh(SQUARE_FACES, primitive, **attributes))

    def texture(self, data, **sampler):
        source = self.add("images", bufferView=self.view(data))
        return self.add("textures", source=source, sampler=self.add("samplers", **sampler))

    def clip(self, node, path, times, values, interpolation="LINEAR", name="clip"):
        sampler = {"input": self.accessor(times), "output": self.accessor(values)}
        samplers = [sampler | {"interpolation": interpolation}]
        channels = [{"sampler": 0, "target": {"node": node, "path": path}}]
        return self.add("animations", name=name, samplers=samplers, channels=channels)

    def json(self, uri=None):
        """With its buffer embedded, or else at `uri`."""
        uri = (
            uri or "data:application/octet-stream;base64," + base64.b64encode(self.binary).decode()
        )
        return json.dumps(self.root | {"buffers": [{"byteLength": len(self.binary), "uri": uri}]})

    def glb(self):
        text = json.dumps(self.root | {"buffers": [{"byteLength": len(self.binary)}]}).encode()
        text += b" " * (-len(text) % 4)
        chunks = struct.pack("<I4s", len(text), b"JSON") + text
        chunks += struct.pack("<I4s", len(self.binary), b"BIN") + self.binary
        return struct.pack("<4s2I", b"glTF", 2, 12 + len(chunks)) + chunks

    def save(self, folder):
        return write(folder, {"model.glb": self.glb()})
