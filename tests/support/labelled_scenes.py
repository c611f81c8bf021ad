"""Flat scenes whose masks, poses and flow can be worked out by hand."""

import json

import rayfarm
from support.model_files import Gltf, write

PIXELS_PER_UNIT = 8


def square(name, x=0, y=0, z=0, **fields):
    """A unit square that faces the camera, by its lower left corner."""
    shape = {"type": "quad", "name": name, "corner": [0, 0, 0], "u": [1, 0, 0], "v": [0, 1, 0]}
    return shape | {"transform": {"translate": [x, y, z]}} | fields


def flat_scene(*objects, passes=("object_id",), render=None, **keys):
    """It shows x from 0 to 4 and y from 0 to 3, from z = 5."""
    camera = {"type": "orthographic", "position": [2, 1.5, 5], "look_at": [2, 1.5, 0], "height": 3}
    size = {"width": 32, "height": 24, "samples": 1, "filter": "box", "passes": list(passes)}
    scene = {"camera": camera, "objects": list(objects), "environment": {"color": 1}}
    return scene | {"render": size | (render or {})} | keys


def write_furniture(folder):
    """A model of three unit squares in a row: chair/seat, chair/back and table."""
    gltf = Gltf()
    nodes = [gltf.square({"name": name}) for name in ("velvet", "oak")]
    nodes.append(gltf.add("nodes", **gltf.root["nodes"][nodes[1]]))
    for x, (node, name) in enumerate(zip(nodes, ("seat", "back", "table"), strict=True)):
        gltf.root["nodes"][node] |= {"name": name, "translation": [x, 0, 0]}
    gltf.add("nodes", name="chair", children=nodes[:2])
    return {"type": "model", "name": "room", "file": gltf.save(folder).name}


def rendered(folder, scene, **options):
    path = write(folder, {"scene.json": json.dumps(scene)})
    return rayfarm.render(path, cpus=1, progress=False, **options)
