"""Applies a model object's options: checks the names that it uses, and poses its clips."""

from collections.abc import Collection, Iterator

import numpy as np

from rayfarm_core import deterministic_math, importers
from rayfarm_core import scene as fmt
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import Problem, SceneError
from rayfarm_core.geometry.transforms import TO_Y_UP, identities
from rayfarm_core.importers.parts import ModelPart
from rayfarm_core.scene.values import JsonPath, unknown

_EVERY_CLIP = "*"


def _choices(
    item: fmt.Model, model: importers.ImportedModel
) -> Iterator[tuple[JsonPath, str, str | None, Collection[str]]]:
    for name in item.materials:
        yield ("materials", name), "material", name, model.materials
    nodes = dict.fromkeys(model.nodes if item.hide else ())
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


def posed(
    item: fmt.Model, model: importers.ImportedModel, animation: fmt.Animation | None, frame: int
) -> importers.ImportedModel:
    if item.clip is None:
        return model
    clips = list(model.clips) if item.clip == _EVERY_CLIP else [item.clip]
    seconds = (frame - 1) / animation.fps if animation else 0.0
    length = max(model.clips[clip] for clip in clips)
    return model.posed(clips, seconds % length if item.loop and length else seconds)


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
