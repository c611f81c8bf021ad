"""A small file that expands past a limit is refused from its counts, before any memory is spent."""

import tracemalloc

import pytest

from rayfarm_core.errors import AssetError
from rayfarm_core.importers import limits
from rayfarm_core.scene import limits as scene_limits
from rayfarm_core.scene.materials import MAX_DISPERSION
from support.model_files import TRIANGLE, Gltf, collada_text, load, write

pytestmark = pytest.mark.usefixtures("without_child")


def gltf_instances(count, nodes=1):
    gltf = Gltf()
    attributes = {
        "TRANSLATION": gltf.add("accessors", componentType=5126, type="VEC3", count=count)
    }
    extensions = {"EXT_mesh_gpu_instancing": {"attributes": attributes}}
    mesh = gltf.mesh(POSITION=TRIANGLE)
    for _ in range(nodes):
        gltf.add("nodes", mesh=mesh, extensions=extensions)
    return {"a.glb": gltf.glb()}


def gltf_zeros(count, **more):
    gltf = Gltf()
    gltf.view(bytes(4))
    zeros = gltf.add("accessors", componentType=5126, type="VEC3", count=count, **more)
    gltf.add("nodes", mesh=gltf.mesh(POSITION=zeros))
    return gltf


def gltf_meshopt():
    gltf = gltf_zeros(90_000_000, bufferView=1)
    packed = {
        "buffer": 0,
        "byteLength": 4,
        "count": 90_000_000,
        "byteStride": 12,
        "mode": "ATTRIBUTES",
    }
    gltf.add("bufferViews", extensions={"EXT_meshopt_compression": packed})
    return {"a.glb": gltf.glb()}


def gltf_chain(depth):
    gltf = Gltf()
    for child in range(depth):
        gltf.add("nodes", name="link", children=[child - 1] if child else [])
    return {"a.gltf": gltf.json()}


def collada_doubling(leaf):
    nodes = f'<node id="n0">{leaf}</node>' + "".join(
        f'<node id="n{n + 1}">' + f'<instance_node url="#n{n}"/>' * 2 + "</node>" for n in range(80)
    )
    scene = '<node><instance_node url="#n80"/></node>'
    return {"a.dae": collada_text(scene, f"<library_nodes>{nodes}</library_nodes>")}


def scn_doubling(leaf):
    files = {f"{n}.scn": f"include {n + 1}.scn\n" * 2 for n in range(40)}
    return files | {"40.scn": leaf}


PLY = "ply\nformat {} 1.0\nelement vertex 2000000000\nproperty float x\nend_header\n0 0 0"
CASES = {
    "instances": (gltf_instances(6_000_000), "6,000,000 placed shapes"),
    "instances of many nodes": (gltf_instances(1_000_000, 50), "50,000,000 placed shapes"),
    "triangles": ({"a.glb": gltf_zeros(900_000_000).glb()}, "300,000,000 distinct triangles"),
    "zeros": ({"a.glb": gltf_zeros(90_000_000).glb()}, "that the file does not store"),
    "meshopt": (gltf_meshopt(), "too few for 90,000,000"),
    "chain": (gltf_chain(5000), "levels of nodes"),
    "collada shapes": (collada_doubling('<instance_geometry url="#square"/>'), "placed shapes"),
    "collada lights": (collada_doubling('<instance_light url="#a"/>'), "lights"),
    "collada nodes": (collada_doubling(""), "nodes, with"),
    "scn shapes": (scn_doubling("sphere -1 0 0 0 1"), "commands"),
    "scn lights": (scn_doubling("dir_light 1 1 1 0 -1 0"), "lights"),
    "text ply": ({"a.ply": PLY.format("ascii")}, "promises 2,000,000,000"),
    "binary ply": ({"a.ply": PLY.format("binary_big_endian")}, "promises 2,000,000,000"),
    "off": ({"a.off": "OFF\n2000000000 2000000000 0\n0 0 0"}, "promises 2,000,000,000"),
    "stl": ({"a.stl": bytes(80) + b"\xff" * 54}, "promises 4,294,967,295"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_file_is_counted_before_it_is_expanded(tmp_path, case):
    files, cause = CASES[case]
    path = write(tmp_path, files)
    tracemalloc.start()
    try:
        with pytest.raises(AssetError, match=cause):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "name", ["MAX_INSTANCES", "MAX_TRIANGLES", "MAX_LIGHTS", "MAX_VOXELS", "MAX_GRID_SIDE"]
)
def test_the_importers_limits_are_the_scenes(name):
    assert getattr(limits, name) == getattr(scene_limits, name)
    assert limits.MAX_DISPERSION == MAX_DISPERSION
