"""glTF's node hierarchy, skins and animation clips."""

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms
from rayfarm_core.importers.animation.clips import Channel, Clip
from rayfarm_core.importers.animation.rig import SceneGraph
from rayfarm_core.importers.animation.skinning import Skin
from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.errors import error_context, is_finite
from rayfarm_core.importers.formats.gltf.document import GltfDocument, item_at
from rayfarm_core.importers.names import unique_name

REST_POSE = {"translation": [0, 0, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1]}
_VALUES_PER_KEY = {"LINEAR": 1, "STEP": 1, "CUBICSPLINE": 3}


def read_scene_graph(document: GltfDocument) -> SceneGraph:
    nodes = document.all("nodes")
    parents = np.full(len(nodes), -1)
    trs = {path: np.zeros((len(nodes), len(rest))) for path, rest in REST_POSE.items()}
    given = {}
    for index, node in enumerate(nodes):
        with error_context(f"nodes[{index}]"):
            for path, rest in REST_POSE.items():
                trs[path][index] = node.get(path, rest)
            if "matrix" in node:
                given[index] = transforms.affine(np.reshape(node["matrix"], (4, 4)).T)
            for child in node.get("children", []):
                document.item("nodes", child)
                if parents[child] >= 0:
                    raise AssetError(f"has nodes[{child}] as a child, which has a parent already")
                parents[child] = index
    matrices = transforms.compose(**trs)
    for index, matrix in given.items():
        matrices[index] = matrix
    level = np.flatnonzero(parents < 0).tolist()
    levels = []
    while level := [child for index in level for child in nodes[index].get("children", [])]:
        levels.append(np.array(level))
    if sum(map(len, levels)) != (parents >= 0).sum():
        raise AssetError("has a node that is its own ancestor")
    return SceneGraph(parents, levels, matrices, trs)


def read_skin(document: GltfDocument, index: int) -> Skin:
    skin = document.item("skins", index)
    with error_context(f"skins[{index}]"):
        joints = skin["joints"]
        for joint in joints:
            document.item("nodes", joint)
        matrices = np.tile(np.eye(4), (len(joints), 1, 1))
        if "inverseBindMatrices" in skin:
            columns = document.floats(skin["inverseBindMatrices"], 16)[: len(joints)]
            matrices[:] = columns.reshape(len(joints), 4, 4).transpose(0, 2, 1)
        return Skin(np.array(joints, np.int64), matrices)


def read_clips(document: GltfDocument, builder: ModelBuilder) -> list[Clip]:
    clips: dict[str, Clip] = {}
    for index, animation in enumerate(document.all("animations")):
        name = unique_name(animation.get("name") or f"clip {index}", clips)
        channels = []
        with error_context(f"animations[{index}]"):
            for channel in animation.get("channels", []):
                target = channel["target"]
                if "node" in target and target["path"] in (*REST_POSE, "weights"):
                    sampler = item_at(animation["samplers"], channel["sampler"], "samplers")
                    channels.append(_read_channel(document, target, sampler))
                else:
                    builder.ignore(f'channels of the clip "{name}" that move no node')
        seconds = max((float(channel.times[-1]) for channel in channels), default=0.0)
        clips[name] = Clip(name, seconds, channels)
    return list(clips.values())


def _read_channel(document: GltfDocument, target: Json, sampler: Json) -> Channel:
    document.item("nodes", target["node"])
    path, interpolation = target["path"], sampler.get("interpolation", "LINEAR")
    times = document.floats(sampler["input"], 1)[:, 0].astype(np.float64)
    width = len(REST_POSE.get(path, [0]))
    values = document.floats(sampler["output"], width).astype(np.float64)
    if not (len(times) and is_finite(times) and is_finite(values)) or (np.diff(times) < 0).any():
        raise AssetError("has keys that are missing, not finite or out of order")
    shape = len(times), _VALUES_PER_KEY[interpolation], -1 if path == "weights" else width
    return Channel(target["node"], path, interpolation, times, values.reshape(shape))
