"""Trace fresh photons for each run of samples, and put them in a grid whose cells shrink."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array
from rayfarm_core.kernel.caustics.layout import CAUSTIC_PHOTON, EMPTY_KEY, GRID_CELL, PHOTON_GRID
from rayfarm_core.kernel.integrators.caustics.tracing import PHOTONS
from rayfarm_core.prepass import VALID_UNTIL, Prepass

from ..kernels import BASIC_PATH_TRACING, StopFlag
from ..prepass_kind import Arrays, Inputs, PrepassKind
from .aim import next_pilot_sample
from .tracing import grid_spacing, mean_power, trace_paths

_PHOTONS_PER_PATH = 0.5  # At most, for each camera path. The pilot's `budget` lowers it.
_MIN_PATHS, _MAX_PATHS = 1 << 12, 1 << 21  # Of one grid.
_MIN_RUN, _MAX_RUN = 16, 256  # The bounds on the longest run of samples that share a grid.
_FIRST_RUN = 4
_CELL_PIXELS = 2.0  # The side of a cell at 16 samples.
# It falls as this power of the samples, which balances blur and noise (Knaus and Zwicker 2011).
_SHRINKING = -1 / 6
_MAX_PHOTONS_PER_CELL = 16
_SLOTS_PER_CELL = 3


def _paths_per_sample(scene: CompiledScene) -> float:
    return _PHOTONS_PER_PATH * scene.world.render.width * scene.world.render.height


def _run_length(scene: CompiledScene, first_sample: int) -> int:
    """Runs end at 4, 16, 32, 64 and so on, until their photons no longer fit one grid."""
    if first_sample < _MIN_RUN:
        return _MIN_RUN - _FIRST_RUN if first_sample else _FIRST_RUN
    fitting = max(int(_MAX_PATHS / _paths_per_sample(scene)), _MIN_RUN)
    return min(first_sample, _MAX_RUN, 1 << fitting.bit_length() - 1)


def _schedule(scene: CompiledScene) -> Iterator[Prepass]:
    first_sample = 0
    while scene.caustics:
        paths = max(int(_paths_per_sample(scene) * _run_length(scene, first_sample)), _MIN_PATHS)
        yield Prepass("caustics", first_sample, paths, reads=("caustic_aim",))
        first_sample += _run_length(scene, first_sample)


def _traced_before(prepass: Prepass, inputs: Inputs, path: int) -> int:
    """Only a share of a prepass's paths is traced, which the pilot decides."""
    budget = min(inputs["caustic_aim"]["budget"][0], _MAX_PATHS / prepass.paths)
    return int(path * budget)


def _spacing(scene: CompiledScene, prepass: Prepass, inputs: Inputs) -> Array:
    end = prepass.first_sample + _run_length(scene, prepass.first_sample)
    scarcity = max(prepass.paths * inputs["caustic_aim"]["budget"][0] / _MAX_PATHS, 1)
    pixels = _CELL_PIXELS * deterministic_math.power(end / 16, _SHRINKING) * math.sqrt(scarcity)
    return grid_spacing(scene, float(pixels), prepass.name, for_lookups=True)


def _trace(
    scene: CompiledScene, prepass: Prepass, paths: range, inputs: Inputs, stop: StopFlag | None
) -> Arrays:
    traced = range(*(_traced_before(prepass, inputs, path) for path in (paths.start, paths.stop)))
    aim, spacing = inputs["caustic_aim"]["cell_cdf"], _spacing(scene, prepass, inputs)
    photons, labels = trace_paths(
        scene, PHOTONS, 2 + prepass.first_sample, traced, aim, spacing, stop
    )
    return {"photons": photons, "keys": labels["key"].copy()}


def _finish(scene: CompiledScene, prepass: Prepass, parts: Arrays, inputs: Inputs) -> Arrays:
    paths = _traced_before(prepass, inputs, prepass.paths)
    grid = build_grid(parts["photons"], parts["keys"], paths)
    if not inputs["caustic_aim"]["budget"][0]:
        grid[VALID_UNTIL] = np.array(next_pilot_sample(scene, prepass.first_sample))
    return grid | {"spacing": _spacing(scene, prepass, inputs), "paths": np.array(paths)}


def build_grid(photons: Array, keys: Array, paths: int) -> Arrays:
    """The arrays of a PHOTON_GRID. Each cell keeps a stratified sample of its photons, by power."""
    ordered = np.sort(keys.astype(np.int64) << 32 | np.arange(len(keys)))
    keys, order = ordered >> 32, ordered & 0xFFFFFFFF
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    keys, landed = keys[starts], np.diff(starts, append=len(order))
    powers = mean_power(photons)[order]
    owners = np.repeat(np.arange(len(starts)), landed)
    totals, counts = np.bincount(owners, powers), np.minimum(landed, _MAX_PHOTONS_PER_CELL)

    # A photon is kept once for each whole number that its share of the cell's count spans.
    spans = (powers * (counts / totals)[owners]).cumsum()
    ends, offsets = counts.cumsum(), (keys & 0xFF) / 256 + 1 / 512
    passed = np.minimum((spans + offsets[owners]).astype(np.int64), ends[owners])
    kept = photons.take(np.repeat(order, np.diff(passed, prepend=0)))

    bits = (_SLOTS_PER_CELL * len(keys)).bit_length()
    numbers = np.arange(len(keys))
    slots = np.maximum.accumulate((keys >> 31 - bits) - numbers) + numbers
    cells = np.zeros(max(1 << bits, slots.max(initial=0) + 1) + 1, GRID_CELL)
    cells["key"] = EMPTY_KEY
    cells["key"][slots], cells["power"][slots] = keys, totals / paths
    cells["first"][slots], cells["count"][slots] = ends - counts, counts
    photons = kept if len(kept) else np.zeros(1, CAUSTIC_PHOTON)
    return {"cells": cells, "photons": photons, "shift": np.array(31 - bits)}


def _scene_fields(scene: CompiledScene, result: Arrays) -> dict[str, Any]:
    assert scene.caustics
    if not result["paths"]:  # Only the basic variant is both faster and worth another compile.
        without = scene.struct.with_fields(has_caustics=False)
        return {"has_caustics": not BASIC_PATH_TRACING.accepts(without.array)}
    grid = {name: result[name] for name in PHOTON_GRID.names or ()}
    return {"caustics": {"grid": grid, "light_sizes": scene.caustics.light_sizes}}


PHOTON_KIND = PrepassKind(_schedule, _trace, _finish, _scene_fields)
