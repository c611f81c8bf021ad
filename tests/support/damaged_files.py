"""Small files that use most of each format, ways to damage them, and what must hold afterwards.

`tests/importers/test_damage.py` and `scripts/fuzz.py` share them.
"""

import io
import json
import re
import struct
import zipfile
from xml.etree import ElementTree

import numpy as np

from rayfarm_core.errors import AssetError
from support import usd_files
from support.cad_files import MODEL_PART, painted_three_mf, step_assembly, zip_bytes
from support.fbx_files import rich_fbx
from support.model_files import (
    OBJ_TRIANGLE,
    SQUARE,
    Gltf,
    collada_text,
    image_bytes,
    load,
    ply_bytes,
)

WORDS = [b"-1", b"0", b"7", b"nan", b"inf", b"1e999", b"1e-320", b"9" * 30, b"x", b"", b"0.5", b"/"]
WORDS += [b"1e29", b"-1e29", b"1e-200", b"4294967296", b"1,5", b"-7"]
VALUES = [-1, 0, 1, 2, 7, 0.5, 1e300, 1e-300, float("nan"), 2**31, 2**70, "x", "", None, True]
VALUES += [[], {}, [1], [1, 2], [0, 0, 0], [1, 2, 3, 4, 5], [[1]], [{}], {"a": 1}]


def rich_gltf():
    gltf = Gltf()
    transform = {"scale": [2, 2], "offset": [0, 1], "rotation": 1, "texCoord": 1}
    use = {"index": gltf.texture(image_bytes([[[1, 2, 3, 4]]]), wrapS=33071)}
    moved = use | {"texCoord": 0, "extensions": {"KHR_texture_transform": transform}}
    layers = {
        "clearcoat": {"clearcoatFactor": 1, "clearcoatNormalTexture": use},
        "emissive_strength": {"emissiveStrength": 2},
        "ior": {"ior": 1.4},
        "sheen": {"sheenColorFactor": [1, 1, 1], "sheenRoughnessFactor": 1},
        "specular": {"specularFactor": 1, "specularColorFactor": [1, 1, 1]},
        "transmission": {"transmissionFactor": 1},
        "volume": {"thicknessFactor": 1, "attenuationColor": [1, 1, 0], "attenuationDistance": 1},
    }
    material = {
        "name": "m",
        "pbrMetallicRoughness": {"baseColorTexture": moved, "baseColorFactor": [1, 1, 1, 1]},
        "normalTexture": use | {"scale": 2},
        "alphaMode": "MASK",
        "alphaCutoff": 0.5,
        "emissiveFactor": [1, 1, 1],
        "extensions": {f"KHR_materials_{name}": fields for name, fields in layers.items()},
    }
    joints = gltf.accessor([[0] * 4] * 4, "u1")
    skinning = {"JOINTS_0": joints, "WEIGHTS_0": [[1, 0, 0, 0]] * 4}
    node = gltf.square(material, NORMAL=SQUARE, COLOR_0=SQUARE, TANGENT=[[1] * 4] * 4, **skinning)
    sparse = {"count": 1, "indices": {"bufferView": gltf.view(b"\2"), "componentType": 5121}}
    sparse["values"] = {"bufferView": gltf.view(bytes(12), byteStride=12), "byteOffset": 0}
    gloss = {"glossinessFactor": 0.5, "specularFactor": [1] * 3, "specularGlossinessTexture": use}
    other = gltf.add("materials", extensions={"KHR_materials_pbrSpecularGlossiness": gloss})
    gltf.root["meshes"][0]["primitives"][0] |= {
        "targets": [{"POSITION": gltf.accessor(SQUARE, stored=False, sparse=sparse)}],
        "extensions": {
            "KHR_materials_variants": {"mappings": [{"material": other, "variants": [0]}]}
        },
    }
    lens = gltf.add("cameras", type="perspective", perspective={"yfov": 1, "znear": 1, "zfar": 5})
    spot = {"type": "spot", "intensity": 2, "color": [1, 1, 1], "spot": {"outerConeAngle": 1}}
    gltf.root["extensions"] = {
        "KHR_lights_punctual": {"lights": [spot]},
        "KHR_materials_variants": {"variants": [{"name": "v"}]},
    }
    light = {"KHR_lights_punctual": {"light": 0}, "KHR_node_visibility": {"visible": True}}
    root = gltf.add("nodes", children=[node], scale=[1, 2, 3], camera=lens, extensions=light)
    skin = gltf.add("skins", joints=[root], inverseBindMatrices=gltf.accessor([np.eye(4)]))
    gltf.root["nodes"][node] |= {"skin": skin, "weights": [0.5]}
    instanced = gltf.add(
        "nodes",
        mesh=gltf.mesh(primitive={"mode": 5}, POSITION=0),
        matrix=np.eye(4).ravel().tolist(),
        camera=gltf.add("cameras", type="orthographic", orthographic={"xmag": 1, "ymag": 1}),
        extensions={"EXT_mesh_gpu_instancing": {"attributes": {"SCALE": gltf.accessor(SQUARE)}}},
    )
    gltf.root["meshes"][1]["primitives"][0]["attributes"]["POSITION"] = gltf.accessor(SQUARE)
    gltf.root |= {"scene": 0, "scenes": [{"nodes": [root, instanced]}], "extensionsUsed": ["X"]}
    gltf.clip(root, "rotation", [0, 1], [[0, 0, 0, 1], [0, 1, 0, 0]])
    gltf.clip(node, "weights", [0, 1], [0, 1, 0, 0, 1, 0], "CUBICSPLINE", "morph")
    return gltf


def rich_collada(teaching):
    def course(block):
        return f'<extra><technique profile="CGL">{block}</technique></extra>' * teaching

    libraries = f"""<image id="i"><init_from>a.png</init_from></image>
<effect id="e"><profile_COMMON>
<newparam sid="s"><sampler2D><source>i</source></sampler2D></newparam>
<technique><phong><diffuse><texture texture="s"/></diffuse>
<emission><color>1 1 1 1</color></emission>
<specular><color>1 1 1 1</color></specular><shininess><float>9</float></shininess>
<transparent opaque="RGB_ZERO"><color>.5 .5 .5 1</color></transparent></phong></technique>
</profile_COMMON>{course("<microfacet><alpha>.5</alpha><eta>1 1 1</eta></microfacet>")}</effect>
<material id="m"><instance_effect url="#e"/></material>
<camera id="c"><optics><technique_common><perspective><xfov>40</xfov><aspect_ratio>2</aspect_ratio>
<znear>1</znear><zfar>9</zfar></perspective></technique_common></optics></camera>
<light id="l"><technique_common><spot><color>1 1 1</color><linear_attenuation>1</linear_attenuation>
<falloff_angle>40</falloff_angle><falloff_exponent>2</falloff_exponent></spot></technique_common>
{course("<area><color>1 1 1</color></area>")}</light>
<controller id="k"><skin source="#g">
<bind_shape_matrix>1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1</bind_shape_matrix></skin></controller>
<geometry id="g"><mesh><source id="p"><float_array>0 0 0 9 0 0 0 9 0 1 1 0 1 2 0 2 1 0</float_array>
<technique_common><accessor stride="3" offset="0"/></technique_common></source>
<vertices><input semantic="POSITION" source="#p"/><input semantic="COLOR" source="#p"/></vertices>
<polygons><input semantic="VERTEX" offset="0"/><ph><p>0 1 2</p><h>3 4 5</h></ph></polygons>
<tristrips><input semantic="VERTEX"/><input semantic="NORMAL" source="#p"/>
<p>0 1 2 3</p></tristrips>
</mesh>{course("<sphere><radius>1</radius></sphere>")}</geometry>
<node id="n"><lookat>0 0 5 0 0 0 0 1 0</lookat><instance_camera url="#c"/></node>"""
    nodes = """<node><rotate>0 1 0 30</rotate><scale>1 2 3</scale><translate>1 2 3</translate>
<instance_geometry url="#square"><instance_material symbol="m" target="#m"/></instance_geometry>
<instance_controller url="#k"/><instance_light url="#l"/><instance_node url="#n"/></node>"""
    return collada_text(nodes, libraries, '<unit meter="2"/><up_axis>Z_UP</up_axis>')


PLY = {
    "vertex": (
        dict.fromkeys(["x", "y", "z", "s", "t"], "float") | dict.fromkeys("rgb", "uchar"),
        [[*point, 0, 1, 1, 2, 3] for point in SQUARE],
    ),
    "face": (
        {"vertex_indices": "list uchar int", "texcoord": "list uchar float", "texnumber": "int"},
        [[[0, 1, 2], [0, 0, 1, 0, 1, 1], 0], [[0, 1, 2, 3], [], 1]],
    ),
    "tristrips": ({"vertex_indices": "list int int"}, [[[0, 1, 3, 2]]]),
}
TRIANGLES_PLY = {
    "vertex": (dict.fromkeys("xyz", "float"), SQUARE),
    "face": ({"vertex_indices": "list uchar int"}, [[[0, 1, 2]], [[0, 2, 3]]]),
}
_FILES = {
    "a.glb": rich_gltf().glb(),
    "a.gltf": rich_gltf().json(),
    "a.obj": f"mtllib a.mtl\no a\ng b\nusemtl m\ns 1\n{OBJ_TRIANGLE}"
    "v 2 2 0 1 1 1\nvn 0 0 1\nusemtl n\nf 1//1 2//1 -1//1 3//1 2//1\nl 1 2\n",
    "a.mtl": "newmtl m\nKd 1 .5 0\nKs 1\nNs 9\nd .5\nKe 1 1 1\nNi 1.5\n"
    "Pr .5\nbump -bm 2 -s 2 2 a.png\nnewmtl n\nillum 7\nTf 1 1 0\nTr .5\nKs .5 .5 .5\n"
    "map_Kd -o 1 1 -clamp on a.png\nmap_d -imfchan r -mm 0 1 a.png\nPm 1\nPs .5\nPc 1\n",
    "text.ply": ply_bytes("ascii", PLY, ["TextureFile a.png"]),
    "binary.ply": ply_bytes("binary_big_endian", PLY),
    "triangles.ply": ply_bytes("binary_little_endian", TRIANGLES_PLY),
    "text.stl": "solid a\nfacet\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendfacet\nendsolid\n",
    "binary.stl": bytes(80) + struct.pack("<I12fH", 1, *range(12), 0x8001),
    "a.dae": rich_collada(teaching=False),
    "teaching.dae": rich_collada(teaching=True),
    "a.scn": "material 0 0 0 1 1 1 1 1 1 0 0 0 1 1 1 9 1 a.png mesh 0 a.off cone 0 0 0 0 1 2\n"
    "camera 0 0 5 0 0 -1 0 1 0 .3 .1 9 spot_light 1 1 1 0 3 0 0 -1 0 1 0 0 .5 2\n"
    "rect_light 1 1 1 0 3 0 1 0 0 0 0 1 1 1 0 0 1 ambient 1 1 1 background 1 1 1\n"
    "begin -1 1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1 include b.scn line -1 0 0 0 1 1 1 end",
    "b.scn": "tri -1 0 0 0 1 0 0 0 1 0 sphere -1 0 0 0 1 circle -1 0 0 0 0 1 0 1\n"
    "point_light 1 1 1 0 3 0 1 0 0 dir_light 1 1 1 0 -1 0 box -1 0 0 0 1 1 1",
    "a.off": "OFF\n4 2 0\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n3 0 1 2\n4 0 1 2 3\n",
    "a.usda": usd_files.rich_layer(),
    "b.usda": usd_files.REFERENCED_LAYER,
    "a.mtlx": usd_files.MATERIALX,
    "a.usdz": usd_files.package({"a.usda": usd_files.layer(usd_files.square())}),
    "a.fbx": rich_fbx(image_bytes([[1, 2]])),
    "a.3mf": painted_three_mf(image_bytes([[[1, 2, 3, 4]]])),
    "a.step": step_assembly(),
    "a.zip": zip_bytes({"a/a.obj": f"mtllib a.mtl\n{OBJ_TRIANGLE}", "a/a.mtl": "newmtl m\n"}),
    "a.png": image_bytes([[1, 2]]),
}
FILES = {name: data.encode() if isinstance(data, str) else data for name, data in _FILES.items()}
MODELS = [name for name in FILES if name != "a.png"]
LOADED_THROUGH = {"a.mtlx": "b.usda", "a.mtl": "a.obj", "a.off": "a.scn"}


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


def damage_json(data, rng):
    """Remove one value, or replace it by one of another type or size."""
    root = json.loads(data)
    holder, key = rng.choice(list(_places_in(root)))
    holder[key] = rng.choice(VALUES)
    if rng.random() < 0.2:
        del holder[key]
    return json.dumps(root).encode()


def _places_in(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places_in(value[key])


def damage_xml(data, rng):
    """Remove or replace one element's text, child or attribute."""
    root = ElementTree.fromstring(data)
    element, word = rng.choice(list(root.iter())), rng.choice(WORDS).decode()
    action = rng.randrange(4)
    if action == 0 and len(element):
        element.remove(rng.choice(element))
    elif action == 1 and element.attrib:
        del element.attrib[rng.choice(list(element.attrib))]
    elif action == 2 and element.attrib:
        element.set(rng.choice(list(element.attrib)), word)
    else:
        element.text = " ".join([word] * rng.randrange(5))
    return ElementTree.tostring(root)


def damage_model_part(data, rng):
    """Damage the XML inside a 3MF, whose checksums would catch any damage from outside."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    return zip_bytes(files | {MODEL_PART: damage_bytes(files[MODEL_PART], rng)})


DAMAGE_STRUCTURE = {
    ".3mf": damage_model_part,
    ".gltf": damage_json,
    ".dae": damage_xml,
    ".mtlx": damage_xml,
    ".usda": usd_files.damage_usda,
}


def is_refused(path):
    """Load a model. It must raise an AssetError, or else be one that a kernel can trust."""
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
                assert values is None or len(values) == len(mesh.positions)
                assert values is None or np.isfinite(values).all()
    return False
