"""Applies a model object's options: checks the names that it uses, and poses its clips."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import deterministic_math, importers
from rayfarm_core import scene as fmt
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import Problem, SceneError
from rayfarm_core.geometry.transforms import TO_Y_UP, identities
from rayfarm_core.importers.instances import InstanceTable
from rayfarm_core.importers.parts import ModelPart
from rayfarm_core.scene.values import JsonPath, unknown

_EVERY_CLIP = "*"
# Key times are float32, so a loop's last frame may fall just short of its end.
_KEY_ROUNDING = 1e-6


def _choices(
    item: fmt.Model, model: importers.ImportedModel
) -> Iterator[tuple[JsonPath, str, str | None, Collection[str]]]:
    for name in item.materials:
        yield ("materials", name), "material", name, model.materials
    with_ids = () if isinstance(item.node_ids, bool) else item.node_ids
    nodes = dict.fromkeys(model.nodes if item.hide or with_ids or item.node_classes else ())
    for index, name in enumerate(with_ids):
        yield ("node_ids", index), "node", name, nodes
    for name in item.node_classes:
        yield ("node_classes", name), "node", name, nodes
    for index, name in enumerate(item.hide):
        yield ("hide", index), "node", name, nodes
    yield ("camera",), "camera", item.camera, [camera.name for camera in model.cameras]
    yield ("variant",), "variant", item.variant, model.variants
    if item.clip != _EVERY_CLIP or not model.clips:
        yield ("clip",), "clip", item.clip, model.clips


def refuse_unknown_names(item: fmt.Model, model: importers.ImportedModel, path: JsonPath) -> None:
    problems = [
        Problem(fmt.format_path(path + place), f"in {item.file}: {unknown(kind, name, real)}")
        for place, kind, name, real in _choices(item, model)
        if name is not None and name not in real
    ]
    if problems:
        raise SceneError(problems[:20])


class ClipTime(NamedTuple):
    clips: list[str]
    seconds: float
    cycle: tuple[float, float] | None  # Where a loop starts and ends.


def clip_time(
    item: fmt.Model, model: importers.ImportedModel, animation: fmt.Animation | None, frame: float
) -> ClipTime:
    """Find the clips that a model plays, and their time at a frame."""
    if item.clip is None:
        return ClipTime([], 0.0, None)
    clips = list(model.clips) if item.clip == _EVERY_CLIP else [item.clip]
    first, end = model.first_key(clips), max(model.clips[clip] for clip in clips)
    start = first if isinstance(item.clip_start, str) else item.clip_start
    seconds = start + ((frame - 1) / animation.fps if animation else 0.0)
    first = first if start else 0.0  # By default, the wait for the first key is part of the loop.
    if not (item.loop and end > first):
        return ClipTime(clips, seconds, None)
    within = (seconds - first) % (end - first) if seconds >= first else seconds - first
    if start and end - first - within < _KEY_ROUNDING * end:
        within = 0.0
    return ClipTime(clips, first + within, (first, end))


def late_clip_warnings(
    item: fmt.Model, model: importers.ImportedModel, animation: fmt.Animation | None
) -> Iterator[str]:
    """Warn of a clip whose first key is at frame 2. Blender exports frame n at n / fps."""
    if animation and item.clip is not None and not item.clip_start:
        first = model.first_key(clip_time(item, model, animation, 1).clips)
        if abs(first * animation.fps - 1) < 1e-3:
            yield (
                f"{item.file}: the clip's first key is at {first:.4g} s, so it plays one frame"
                ' late; set "clip_start": "first_key" on the model'
            )


class Copies(NamedTuple):
    """A model's `instances`."""

    table: InstanceTable
    placed: NDArray[np.intp]  # Those whose matrices are not singular at the frame.


def placements(
    item: fmt.Model,
    model: importers.ImportedModel,
    matrices: Floats,
    copies: Copies | None,
    frame: float,
    frames_later: float = 0.0,
) -> Floats:
    """Return the matrix of each copy of a model, given those of the objects that place it."""
    if copies:
        own = copies.table.at(frame, frames_later)[copies.placed]
        matrices = deterministic_math.matmul(matrices[:, None], own).reshape(-1, 4, 4)
    if item.up and item.up != model.up_axis:
        return deterministic_math.matmul(matrices, change_of_up(model.up_axis, item.up))
    return matrices


def texture_space(item: fmt.Model, model: importers.ImportedModel, part: ModelPart) -> Floats:
    """Return the matrices from a part's mesh to the model at rest, where its textures lie."""
    at_rest = part.to_model if part.rest_to_model is None else part.rest_to_model
    if len(at_rest) != len(part.to_model):  # Its scale at rest is 0.
        return identities(len(part.to_model))
    return deterministic_math.matmul(change_of_up(model.up_axis, item.up or model.up_axis), at_rest)


def change_of_up(converted_from: str, wanted: str) -> Floats:
    """Return the matrix that undoes an importer's choice of the up axis, and applies another."""
    matrix = np.eye(4)
    matrix[:3, :3] = deterministic_math.matmul(TO_Y_UP[wanted], TO_Y_UP[converted_from].T)
    return matrix
