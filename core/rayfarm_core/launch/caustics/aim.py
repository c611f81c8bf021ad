"""Learn where to aim photons: at what sends them to where the camera looks.

A pilot traces importons from the camera, and photons through every cell of every target's sphere.
A cell then gets photons in proportion to the root mean square of what its own added to the image.
"""

import math
from collections.abc import Iterator

import numpy as np

from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array
from rayfarm_core.kernel.caustics.layout import EMPTY_KEY
from rayfarm_core.kernel.integrators.caustics.tracing import IMPORTONS, PHOTONS
from rayfarm_core.kernel.sampling.discrete import make_cdf
from rayfarm_core.prepass import EVERY_SAMPLE, Prepass

from ..kernels import StopFlag
from ..prepass_kind import Arrays, Inputs, PrepassKind
from .brightness import median_radiance
from .tracing import grid_spacing, mean_power, trace_paths

_FIRST_SAMPLES = 0, 16, 128  # Of the pilots, each of which is to cost a share of a few samples:
_PILOT_SAMPLES = 0.5, 2, 8
_MIN_PATHS, _MAX_PATHS = 1 << 14, 1 << 20
_IMPORTON_SHARE = 4  # One path in so many.
_PATHS_PER_CELL = 6
_MIN_SIDE_BITS = 3
_IMPORTONS_PER_CELL = 16  # Of the grid that counts them, where the camera sees it directly.
_UNSEEN_IMPORTANCE = 0.004  # Relative to the typical, since few importons stand for many paths.
_UNIFORM_SHARE = 0.1  # Of the photons go anywhere, since the pilot may have missed a small caster.
_MIN_BUDGET = 1 / 16
# Caustics' root mean square on white, over the image's median. Fainter ones are left to paths.
_MIN_CONTRAST = 0.01


def _schedule(scene: CompiledScene) -> Iterator[Prepass]:
    if not scene.caustics:
        return
    pixels, paths = scene.world.render.width * scene.world.render.height, 0
    fewest = max(
        _MIN_PATHS, 2 * _PATHS_PER_CELL * len(scene.caustics.aim["pairs"]) << 2 * _MIN_SIDE_BITS
    )
    for first_sample, samples in zip(_FIRST_SAMPLES, _PILOT_SAMPLES, strict=True):
        if (wanted := max(min(int(samples * pixels), _MAX_PATHS), fewest)) >= 2 * paths:
            yield Prepass("caustic_aim", first_sample, paths := wanted, is_for_tiles=False)


def next_pilot_sample(scene: CompiledScene, sample: int) -> int:
    """The first sample after this one for which photons are aimed and budgeted again."""
    later = (pilot.first_sample for pilot in _schedule(scene) if pilot.first_sample > sample)
    return next(later, EVERY_SAMPLE)


def _cells_shape(scene: CompiledScene, pilot: Prepass) -> tuple[int, int, int]:
    assert scene.caustics
    pairs = len(scene.caustics.aim["pairs"])
    side = 1 << ((pilot.paths // (_PATHS_PER_CELL * pairs)).bit_length() - 1) // 2
    return pairs, side, side


def _trace(
    scene: CompiledScene, pilot: Prepass, paths: range, inputs: Inputs, stop: StopFlag | None
) -> Arrays:
    render, importons = scene.world.render, pilot.paths // _IMPORTON_SHARE
    pixels = math.sqrt(render.width * render.height * _IMPORTONS_PER_CELL / importons)
    spacing = grid_spacing(scene, pixels, pilot.name, for_lookups=False)
    uniform = make_cdf(np.ones(math.prod(_cells_shape(scene, pilot))))
    parts: Arrays = {}
    for name, mode, first, end in (
        ("importons", IMPORTONS, 0, importons),
        ("photons", PHOTONS, importons, pilot.paths),
    ):
        own = range(end - first)[max(paths.start - first, 0) : max(paths.stop - first, 0)]
        stored, labels = trace_paths(scene, mode, -2 - mode, own, uniform, spacing, stop)
        parts |= {
            f"{name}.keys": labels["key"].copy(),
            f"{name}.powers": mean_power(stored),
            f"{name}.sizes": labels["cell_size"].copy(),
            f"{name}.cells": labels["aim_cell"].copy(),
        }
    return parts


def _importance(parts: Arrays) -> tuple[Array, Array]:
    """List the importons' power in each cell that has any, then 0. Find each photon's entry."""
    keys, cells = np.unique(np.append(parts["importons.keys"], EMPTY_KEY), return_inverse=True)
    importance = np.bincount(cells, np.append(parts["importons.powers"], 0))
    entries = np.searchsorted(keys, parts["photons.keys"])
    return importance, np.where(keys[entries] == parts["photons.keys"], entries, len(keys) - 1)


def _finish(scene: CompiledScene, pilot: Prepass, parts: Arrays, inputs: Inputs) -> Arrays:
    shape, (importance, entries) = _cells_shape(scene, pilot), _importance(parts)
    sizes = parts["photons.sizes"].astype(float)
    irradiances = parts["photons.powers"] / (sizes * sizes)
    added = irradiances * (importance[entries] + _UNSEEN_IMPORTANCE * _IMPORTONS_PER_CELL)
    squares = np.bincount(parts["photons.cells"], added * added, math.prod(shape))
    weights = np.sqrt(_blurred(squares.reshape(shape))).ravel()
    weights += _UNIFORM_SHARE * math.fsum(weights) / len(weights) or 1
    importons = pilot.paths // _IMPORTON_SHARE
    irradiances /= pilot.paths - importons
    budget = _budget(scene, importance / importons, entries, irradiances)
    return {"cell_cdf": make_cdf(weights), "budget": np.array([budget])}


def _blurred(squares: Array) -> Array:
    """Spread each cell a little over its neighbors, which may hold the edge of the same caustic."""
    padded = np.pad(squares, ((0, 0), (1, 1), (1, 1)), "edge")
    across = padded[:, :, :-2] + 4 * padded[:, :, 1:-1] + padded[:, :, 2:]
    return across[:, :-2] + 4 * across[:, 1:-1] + across[:, 2:]


def _budget(scene: CompiledScene, importance: Array, entries: Array, irradiances: Array) -> float:
    """The share of its photons that the frame needs, given each photon's entry in `importance`."""
    seen = np.flatnonzero(importance)
    weights = importance[seen]
    sums, squares = (
        np.bincount(entries, each, len(importance))[seen]
        for each in (irradiances, irradiances * irradiances)
    )
    mean = math.fsum(weights * sums)
    # Leaving out each photon's product with itself takes the pilot's noise out of the square.
    rms = math.sqrt(max(math.fsum(weights * (sums * sums - squares)), mean * mean))
    if _may_skip(scene) and rms / math.pi <= _MIN_CONTRAST * median_radiance(scene):
        return 0.0
    # The root of about the share of the image that caustics light: 1 if they light all evenly.
    spread = mean and math.fsum(weights * np.sqrt(sums)) / math.sqrt(mean * math.fsum(weights))
    return max(spread, _MIN_BUDGET)


def _may_skip(scene: CompiledScene) -> bool:
    """Without photons the image converges only if paths can hit every light."""
    assert scene.caustics
    is_auto = vars(scene.world.render.integrator)["caustics"] == "auto"
    return is_auto and bool(scene.caustics.light_sizes.all())


AIM_KIND = PrepassKind(_schedule, _trace, _finish)
