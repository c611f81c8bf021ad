"""Which shaders cast caustics and which take photons, and boxes around the objects that cast."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.world import InstanceSet, Shader
from rayfarm_core.cache import Cache
from rayfarm_core.kernel.bsdfs.interface import BSDFProperties
from rayfarm_core.kernel.caustics.layout import TARGET
from rayfarm_core.kernel.textures.shader import CASTS_CAUSTICS, GLOSSY_CASTER, TAKES_PHOTONS

from .render_space import RenderSpace, mesh_box, transform_boxes
from .struct import Array

# Beyond these roughnesses, light sampling on the surface itself finds a small light well enough.
_MAX_REFLECTING_ROUGHNESS, _MAX_TRANSMITTING_ROUGHNESS = 0.2, 0.4
_MIN_GLOSSY_ROUGHNESS = 0.06  # Below it, a lobe is too narrow to merge in.
_MAX_TARGETS = 8
_MIN_SPLIT_GAIN = 0.25  # The share of its cross-section that splitting a target must save.
_NESTED_SHARES = 1 / 4, 1 / 16, 1 / 64, 1 / 256, 1 / 1024  # Of the size of a vast caster.
_PADDING = 2.0**-12  # Of a box, relative to its size and its distance from the origin.


def caustic_flags(shader: Shader, properties: BSDFProperties, *, every_gloss: bool) -> int:
    """The flags of a material that is no mix. `every_gloss` adds plastic and thin glass."""
    if not shader.visible.indirect:
        return 0
    roughness, is_opaque = (
        properties.roughness,
        not (properties.is_solid or properties.transmissive),
    )
    limit = _MAX_REFLECTING_ROUGHNESS if is_opaque else _MAX_TRANSMITTING_ROUGHNESS
    casts = roughness <= limit or (properties.is_solid and properties.has_varying_roughness)
    # Shadow rays already bring direct light through some surfaces.
    casts &= shader.visible.shadow and not properties.transparent_shadows
    casts &= not properties.has_subsurface
    is_faint = properties.is_mostly_diffuse or properties.is_thin_transparent
    casts &= every_gloss or properties.is_solid or not is_faint
    if not casts:
        return TAKES_PHOTONS * bool(properties.non_specular)
    takes = TAKES_PHOTONS * bool(properties.has_diffuse_base)
    return CASTS_CAUSTICS | GLOSSY_CASTER * bool(roughness >= _MIN_GLOSSY_ROUGHNESS) | takes


def find_targets(
    casters: Sequence[InstanceSet], camera: Array, space: RenderSpace, cache: Cache
) -> Array:
    """Cover the casters with a few TARGETs, the smallest first."""
    copies = [len(each.to_world) for each in casters]
    boxes = np.repeat([mesh_box(each.mesh, cache) for each in casters], copies, axis=0)
    matrices = space.matrices(np.concatenate([each.to_world for each in casters]))
    centers, halves = transform_boxes(matrices, boxes[:, 0], boxes[:, 1])
    halves += _PADDING * (halves + abs(centers)).max(axis=1, keepdims=True) + 1e-9
    groups = [np.stack([centers - halves, centers + halves], axis=1)]
    splits = [_best_split(groups[0])]
    while len(groups) < _MAX_TARGETS and max(gains := [gain for gain, _ in splits]) > 0:
        del groups[index := gains.index(max(gains))]
        parts = splits.pop(index)[1]
        groups += parts
        splits += map(_best_split, parts)
    bounds = [(group[:, 0].min(axis=0), group[:, 1].max(axis=0)) for group in groups]
    largest = deterministic_math.length(halves).argmax()
    bounds += _parts_near(camera, centers[largest], halves[largest])
    bounds.sort(key=lambda box: deterministic_math.length(box[1] - box[0]))
    return np.array(bounds, TARGET)


def _parts_near(camera: Array, center: Array, half: Array) -> Iterator[tuple[Array, Array]]:
    """Nested boxes about the camera, which aim photons at the little that it shows of an ocean."""
    gap = (abs(camera - center) - half).max()
    for reach in (share * half.max() for share in _NESTED_SHARES):
        if reach > 1.25 * gap:
            yield (
                np.maximum(center - half, camera - reach),
                np.minimum(center + half, camera + reach),
            )


def _running_areas(boxes: Array) -> Array:
    """The squared diagonal of the box around the first of some boxes, the first two, and so on."""
    size = np.maximum.accumulate(boxes[:, 1]) - np.minimum.accumulate(boxes[:, 0])
    return deterministic_math.dot(size, size)


def _best_split(boxes: Array) -> tuple[float, list[Array]]:
    """Cut boxes into the two groups that save the most cross-section. Return that and them."""
    best: Any = 0.0, []
    for axis in range(3 if len(boxes) > 1 else 0):
        ordered = boxes[np.argsort(boxes[:, 0, axis] + boxes[:, 1, axis], kind="stable")]
        left, right = _running_areas(ordered), _running_areas(ordered[::-1])[::-1]
        gains = left[-1] - left[:-1] - right[1:]
        if (gain := gains.max()) > max(best[0], _MIN_SPLIT_GAIN * left[-1]):
            best = gain, np.split(ordered, [gains.argmax() + 1])
    return best
