"""FBX's node hierarchy, skins and takes. ufbx folds pivots and layers into plain keys."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import ufbx

from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms, vertices
from rayfarm_core.importers import decoded_size
from rayfarm_core.importers.animation.clips import Channel, Clip
from rayfarm_core.importers.animation.rig import SceneGraph
from rayfarm_core.importers.animation.skinning import Skin
from rayfarm_core.importers.bad_values import bad_rows
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.formats.fbx import library
from rayfarm_core.importers.names import unique_name

_REST_POSE = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}
_BLEND_WEIGHT = "DeformPercent"
_TRANSFORM_PREFIXES = "Lcl ", "Rotation", "Scaling", "PreRotation", "PostRotation"


def read_scene_graph(scene: Any, builder: ModelBuilder) -> tuple[SceneGraph, set[int]]:
    """Return the graph, and the nodes whose transforms are broken. Those have the identity."""
    nodes = list(scene.nodes)
    local = [node.local_transform for node in nodes]
    trs = {path: np.array([getattr(each, path) for each in local], float) for path in _REST_POSE}
    bad = bad_rows(np.hstack(list(trs.values())))
    broken = [] if bad is None else np.flatnonzero(bad).tolist()
    for index in broken:
        error = f'node "{nodes[index].name}": has a transform that is not finite'
        builder.leave_out(error, "the node was left out")
        for path, rest in _REST_POSE.items():
            trs[path][index] = rest
    parents = np.array([node.parent.typed_id if node.parent else -1 for node in nodes])
    depths = np.array([node.node_depth if node.parent else 0 for node in nodes])
    levels = [np.arange(len(nodes))[members] for depth, members in vertices.groups(depths) if depth]
    return SceneGraph(parents, levels, transforms.compose(**trs), trs), set(broken)


def skin_clusters(mesh: Any) -> list[Any]:
    skins = mesh.skin_deformers
    return [each for each in skins[0].clusters if each.bone_node] if len(skins) else []


def read_skin(node: Any) -> Skin | None:
    """Return the skin of a node's mesh. The node itself is the last joint."""
    if not (clusters := skin_clusters(node.mesh)):
        return None
    joints = [*(each.bone_node.typed_id for each in clusters), node.typed_id]
    binds = [*(each.geometry_to_bone for each in clusters), node.geometry_to_node]
    return Skin(np.array(joints), np.array(list(map(library.matrix, binds))))


def blend_channels(mesh: Any) -> list[Any]:
    return [channel for deformer in mesh.blend_deformers for channel in deformer.channels]


def rest_weights(mesh: Any) -> Floats:
    shares = [_shape_weights(each, np.array([each.weight]))[0] for each in blend_channels(mesh)]
    return np.nan_to_num(np.concatenate([np.empty(0), *shares]), posinf=0, neginf=0)


def _shape_weights(channel: Any, weights: Floats) -> Floats:
    """Share each of a channel's weights among its shapes, which it reaches one after another."""
    stops = [0.0, *(keyframe.target_weight for keyframe in channel.keyframes)]
    if len(stops) == 2:  # With no in-between shapes, a weight may also overshoot.
        return weights[:, None] / (stops[1] or 1)
    order = np.argsort(stops, kind="stable")
    peaks = np.eye(len(stops))[1:, order]
    shares = [np.interp(weights, np.take(stops, order), peak) for peak in peaks]
    return np.reshape(shares, (len(peaks), len(weights))).T


def read_clips(scene: Any, builder: ModelBuilder) -> list[Clip]:
    clips: dict[str, Clip] = {}
    for index, stack in enumerate(scene.anim_stacks):
        name = unique_name(stack.name or f"clip {index}", clips)
        baked = ufbx.bake_anim(scene, stack.anim, trim_start_time=True)
        with library.freeing(baked), builder.optional(f'clip "{name}"', "it was left out"):
            channels = [*_node_channels(baked), *_weight_channels(scene, baked, builder)]
            if channels:
                seconds = max(float(channel.times[-1]) for channel in channels)
                clips[name] = Clip(name, max(seconds, 0), channels)
    return list(clips.values())


def _node_channels(baked: Any) -> Iterator[Channel]:
    for node in baked.nodes:
        for path in _REST_POSE:
            if keys := list(getattr(node, f"{path}_keys")):
                times, values = [key.time for key in keys], [key.value for key in keys]
                yield _channel(node.typed_id, path, np.array(times), np.array(values))


def _weight_channels(scene: Any, baked: Any, builder: ModelBuilder) -> Iterator[Channel]:
    curves = {}
    # Blender also animates a property of the mesh for each blend channel, with the channel's name.
    copies = {channel.name for channel in scene.blend_channels}
    for element in baked.elements:
        for prop in element.props:
            if prop.name == _BLEND_WEIGHT and len(prop.keys):
                keys = [(key.time, key.value.x / 100) for key in prop.keys]
                curves[element.element_id] = np.array(keys).T
            elif not (
                prop.constant_value
                or prop.name in copies
                or prop.name.startswith(_TRANSFORM_PREFIXES)
            ):
                builder.ignore(f"the animation of {prop.name}")
    for mesh in scene.meshes if curves else ():
        channels = blend_channels(mesh)
        if not any(each.element_id in curves for each in channels):
            continue
        tracks = [curves.get(each.element_id, ([0.0], [each.weight])) for each in channels]
        times = np.unique(np.concatenate([track[0] for track in tracks]))
        shares = [
            _shape_weights(each, np.interp(times, *track))
            for each, track in zip(channels, tracks, strict=True)
        ]
        for node in mesh.instances:
            yield _channel(node.typed_id, "weights", times, np.hstack(shares))


def _channel(node: int, path: str, times: Floats, values: Floats) -> Channel:
    if bad_rows(times) is not None or bad_rows(values) is not None:
        raise AssetError("has a key that is not a finite number")
    decoded_size.reserve(values.nbytes)
    rounded = np.maximum.accumulate(times).astype(np.float32).astype(np.float64)  # As in glTF.
    return Channel(node, path, "LINEAR", rounded, values[:, None])
