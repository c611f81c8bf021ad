"""glTF's node hierarchy, skins and animation clips."""

from collections.abc import Callable
from functools import cache

import numpy as np

from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms
from rayfarm_core.importers.animation.clips import Channel, Clip
from rayfarm_core.importers.animation.rig import SceneGraph
from rayfarm_core.importers.animation.skinning import Skin
from rayfarm_core.importers.bad_values import bad_rows, first_place
from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.errors import error_context, is_finite
from rayfarm_core.importers.formats.gltf.document import GltfDocument, item_at
from rayfarm_core.importers.limits import MAX_GLTF_DEPTH, MAX_VALUE, check_count
from rayfarm_core.importers.names import unique_name

REST_POSE = {"translation": [0, 0, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1]}
_VALUES_PER_KEY = {"LINEAR": 1, "STEP": 1, "CUBICSPLINE": 3}


def _local_transform(node: Json) -> tuple[list[Floats], Floats | None]:
    """Return a node's translation, rotation and scale, and its matrix if it gives one."""
    sizes = {path: len(rest) for path, rest in REST_POSE.items()} | {"matrix": 16}
    for key in sizes.keys() & node.keys():
        values = node[key]
        if not (isinstance(values, list) and len(values) == sizes[key]):
            raise AssetError(f"has a {key} that is not {sizes[key]} numbers")
        if not all(isinstance(each, int | float) and abs(each) < MAX_VALUE for each in values):
            raise AssetError(f"has a {key} that is not finite")
    matrix = transforms.affine(np.reshape(node["matrix"], (4, 4)).T) if "matrix" in node else None
    return [node.get(path, rest) for path, rest in REST_POSE.items()], matrix


def existing_nodes(
    document: GltfDocument, builder: ModelBuilder, indices: list[int], place: str
) -> list[int]:
    """Return the indices that name a node, with a warning for each of the others."""
    existing = []
    for index in indices:
        with builder.optional(place, "that was left out", is_geometry=True):
            document.item("nodes", index)
            existing.append(index)
    return existing


def read_scene_graph(document: GltfDocument, builder: ModelBuilder) -> tuple[SceneGraph, set[int]]:
    """Return the graph, and the nodes whose transforms are broken. Those have the identity."""
    nodes = document.all("nodes")
    parents = np.full(len(nodes), -1)
    trs = {
        path: np.tile(np.array(rest, float), (len(nodes), 1)) for path, rest in REST_POSE.items()
    }
    given, broken = {}, set(range(len(nodes)))
    for index, node in enumerate(nodes):
        with error_context(f"nodes[{index}]"):
            children = node.get("children", [])
            node["children"] = existing_nodes(document, builder, children, f"nodes[{index}]")
            for child in node["children"]:
                if parents[child] >= 0:
                    raise AssetError(f"has nodes[{child}] as a child, which has a parent already")
                parents[child] = index
        with builder.optional(f"nodes[{index}]", "the node was left out", is_geometry=True):
            values, matrix = _local_transform(node)
            for path, value in zip(REST_POSE, values, strict=True):
                trs[path][index] = value
            if matrix is not None:
                given[index] = matrix
            broken.remove(index)
    matrices = transforms.compose(**trs)
    for index, matrix in given.items():
        matrices[index] = matrix
    level = np.flatnonzero(parents < 0).tolist()
    levels = []
    while level := [child for index in level for child in nodes[index].get("children", [])]:
        levels.append(np.array(level))
    if sum(map(len, levels)) != (parents >= 0).sum():
        raise AssetError("has a node that is its own ancestor")
    check_count(len(levels), MAX_GLTF_DEPTH, "levels of nodes")
    return SceneGraph(parents, levels, matrices, trs), broken


def read_skin(document: GltfDocument, builder: ModelBuilder, index: int) -> Skin:
    skin = document.item("skins", index)
    with error_context(f"skins[{index}]"):
        joints = skin["joints"]
        for joint in joints:
            document.item("nodes", joint)
        matrices = np.tile(np.eye(4), (len(joints), 1, 1))
        if "inverseBindMatrices" in skin:
            columns = document.floats(skin["inverseBindMatrices"], 16)[: len(joints)]
            if len(columns) < len(joints):
                raise AssetError(f"has {len(columns):,} matrices for {len(joints):,} joints")
            matrices[:] = columns.reshape(len(joints), 4, 4).transpose(0, 2, 1)
        if (bad := bad_rows(matrices)) is not None:
            place = first_place(bad, lambda n: f"skins[{index}], joint {n}")
            builder.warn(f"{place}: an inverse bind matrix is not finite, so it was left out")
            matrices[bad] = np.eye(4)
        return Skin(np.array(joints, np.int64), matrices)


def read_clips(document: GltfDocument, builder: ModelBuilder) -> list[Clip]:
    clips: dict[str, Clip] = {}
    keys = cache(lambda index, width: document.floats(index, width).astype(np.float64))
    for index, animation in enumerate(document.all("animations")):
        name = unique_name(animation.get("name") or f"clip {index}", clips)
        channels = []
        for channel in animation.get("channels", []):
            with builder.optional(f"animations[{index}]", "the channel was left out"):
                target = channel["target"]
                if "node" in target and target["path"] in (*REST_POSE, "weights"):
                    sampler = item_at(animation["samplers"], channel["sampler"], "samplers")
                    document.item("nodes", target["node"])
                    place = f'the clip "{name}", sampler {channel["sampler"]}'
                    channels += _read_channel(keys, target, sampler, place, builder)
                else:
                    builder.ignore(f'channels of the clip "{name}" that move no node')
        seconds = max((float(channel.times[-1]) for channel in channels), default=0.0)
        clips[name] = Clip(name, seconds, channels)
    return list(clips.values())


def _read_channel(
    keys: Callable[[int, int], Floats],
    target: Json,
    sampler: Json,
    place: str,
    builder: ModelBuilder,
) -> list[Channel]:
    """Return the channel without its bad keys, or nothing if it cannot be played."""
    path, interpolation = target["path"], str(sampler.get("interpolation", "LINEAR")).upper()
    width = len(REST_POSE.get(path, [0]))
    times, values = keys(sampler["input"], 1)[:, 0], keys(sampler["output"], width)
    with builder.optional(place, "the channel was left out"):
        if interpolation not in _VALUES_PER_KEY:
            raise AssetError(f"has the unknown interpolation {interpolation!r}")
        row = len(times) * _VALUES_PER_KEY[interpolation]
        if (
            not row
            or not len(values)
            or len(values) % row
            or (path != "weights" and len(values) > row)
        ):
            raise AssetError(f"has {len(values):,} values for {len(times):,} keys")
        values = values.reshape(len(times), _VALUES_PER_KEY[interpolation], -1)
        if not (is_finite(times) and is_finite(values)):
            bad = ~(np.isfinite(times) & np.isfinite(values).all(axis=(1, 2)))
            key = first_place(bad, lambda n: f"{place}, key {n}")
            builder.warn(f"{key}: has a number that is not finite, so it was left out")
            times, values = times[~bad], values[~bad]
        if not len(times) or (np.diff(times) < 0).any():
            raise AssetError("has keys that are missing or out of order")
        return [Channel(target["node"], path, interpolation, times, values)]
    return []
