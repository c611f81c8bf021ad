"""Whatever is done to a file, it gives a model that a kernel can trust, or an AssetError."""

import json
import random
import re
import struct

import numpy as np
import pytest

from rayfarm_core.errors import AssetError
from support.model_files import (
    OBJ_TRIANGLE,
    SQUARE,
    Gltf,
    collada_text,
    image_bytes,
    load,
    ply_bytes,
    write,
)

pytestmark = pytest.mark.usefixtures("without_child")
TRIALS = 150
WORDS = [b"-1", b"0", b"7", b"nan", b"inf", b"1e999", b"1e-320", b"9" * 30, b"x", b"", b"0.5", b"/"]
VALUES = [
    -1,
    0,
    1,
    7,
    0.5,
    1e300,
    float("nan"),
    2**70,
    "x",
    None,
    True,
    [],
    {},
    [1],
    [[1]],
    {"a": 1},
]


def rich_gltf():
    gltf = Gltf()
    use = {
        "index": gltf.texture(image_bytes([[[1, 2, 3, 4]]])),
        "extensions": {"KHR_texture_transform": {"scale": [2, 2]}},
    }
    material = {
        "pbrMetallicRoughness": {"baseColorTexture": use},
        "alphaMode": "MASK",
        "emissiveFactor": [1, 1, 1],
    }
    joints = gltf.accessor([[0] * 4] * 4, "u1")
    node = gltf.square(material, NORMAL=SQUARE, JOINTS_0=joints, WEIGHTS_0=[[1, 0, 0, 0]] * 4)
    gltf.root["meshes"][0]["primitives"][0]["targets"] = [{"POSITION": gltf.accessor(SQUARE)}]
    lens = gltf.add("cameras", type="perspective", perspective={"yfov": 1, "znear": 1, "zfar": 5})
    gltf.root["extensions"] = {
        "KHR_lights_punctual": {"lights": [{"type": "spot", "intensity": 2}]}
    }
    light_source = {"KHR_lights_punctual": {"light": 0}}
    root = gltf.add("nodes", children=[node], scale=[1, 2, 3], camera=lens, extensions=light_source)
    gltf.root["nodes"][node] |= {"skin": gltf.add("skins", joints=[root]), "weights": [0.5]}
    gltf.clip(root, "rotation", [0, 1], [[0, 0, 0, 1], [0, 1, 0, 0]])
    return gltf


PLY = {
    "vertex": (dict.fromkeys("xyz", "float"), SQUARE),
    "face": ({"vertex_indices": "list uchar int"}, [[[0, 1, 2]], [[0, 1, 2, 3]]]),
    "tristrips": ({"vertex_indices": "list int int"}, [[[0, 1, 3, 2]]]),
}
FILES = {
    "a.glb": rich_gltf().glb(),
    "a.obj": f"mtllib a.mtl\nusemtl m\ns 1\n{OBJ_TRIANGLE}"
    "v 2 2 0 1 1 1\nvn 0 0 1\nf 1//1 2//1 -1//1 3//1 2//1\n",
    "a.mtl": "newmtl m\nKd 1 .5 0\nKs 1\nNs 9\nd .5\nKe 1 1 1\nNi 1.5\n"
    "Pr .5\nbump -bm 2 -s 2 2 a.png\n",
    "text.ply": ply_bytes("ascii", PLY),
    "binary.ply": ply_bytes("binary_big_endian", PLY),
    "text.stl": "solid a\nfacet\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendfacet\nendsolid\n",
    "binary.stl": bytes(80) + struct.pack("<I12fH", 1, *range(12), 0x8001),
    "a.dae": collada_text(
        "<node><rotate>0 1 0 30</rotate><scale>1 2 3</scale>"
        '<instance_geometry url="#square"/></node>',
        asset='<unit meter="2"/>',
    ),
    "a.scn": "material 0 0 0 1 1 1 1 1 1 0 0 0 1 1 1 9 1 0 mesh 0 a.off cone 0 0 0 0 1 2\n"
    "camera 0 0 5 0 0 -1 0 1 0 .3 .1 9 spot_light 1 1 1 0 3 0 0 -1 0 1 0 0 .5 2\n"
    "rect_light 1 1 1 0 3 0 1 0 0 0 0 1 1 1 0 0 1",
    "a.off": "OFF\n4 2 0\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n3 0 1 2\n4 0 1 2 3\n",
    "a.png": image_bytes([[1, 2]]),
}


def damage_bytes(data, rng):
    at = rng.randrange(len(data))
    number = rng.choice(list(re.finditer(rb"[\d.]+", data)) or [re.match(b"", data)])
    return rng.choice(
        [
            data[:at],
            data[:at] + rng.randbytes(1) + data[at + 1 :],
            data[:at] + data[at + rng.randrange(1, 20) :],
            *(data[: number.start()] + rng.choice(WORDS) + data[number.end() :] for _ in range(3)),
        ]
    )


def places_in(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places_in(value[key])


def is_refused(path):
    try:
        model = load(path)
    except AssetError as error:
        assert str(error).startswith(f"{path.name}: ")
        return True
    try:
        posed = model.posed(list(model.clips), 0.5)
    except AssetError:
        return True
    for part in [*model.parts, *posed.parts]:
        assert np.isfinite(part.to_model).all()
        assert part.material in model.materials
        if mesh := part.mesh:
            assert 0 <= mesh.faces.min() <= mesh.faces.max() < len(mesh.positions)
            for values in (mesh.positions, mesh.normals, mesh.colors, *mesh.uvs):
                assert values is None or (
                    len(values) == len(mesh.positions) and np.isfinite(values).all()
                )
    return False


@pytest.mark.parametrize("name", [name for name in FILES if name != "a.png"])
def test_damaged_bytes(tmp_path, name):
    write(tmp_path, FILES)
    path, rng = tmp_path / {"a.mtl": "a.obj", "a.off": "a.scn"}.get(name, name), random.Random(name)
    data, refused_count = (tmp_path / name).read_bytes(), 0
    assert not is_refused(path)
    for _ in range(TRIALS):
        write(tmp_path, {name: damage_bytes(data, rng)})
        refused_count += is_refused(path)
    assert refused_count > 0


def test_gltf_values_of_the_wrong_kind(tmp_path):
    text, rng, refused_count = rich_gltf().json(), random.Random(1), 0
    for _ in range(3 * TRIALS):
        root = json.loads(text)
        holder, key = rng.choice(list(places_in(root)))
        holder[key] = rng.choice(VALUES)
        refused_count += is_refused(write(tmp_path, {"a.gltf": json.dumps(root)}))
    assert refused_count > 0
