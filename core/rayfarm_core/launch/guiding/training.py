"""Trace the training paths of a stage, and keep the vertices that teach the most."""

import math

import numpy as np

from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array, KernelStruct
from rayfarm_core.kernel.backend.lanes import WIDTH
from rayfarm_core.kernel.guiding.layout import GUIDING_SAMPLE
from rayfarm_core.kernel.integrators.path import CAMERA_PATHS
from rayfarm_core.kernel.integrators.state import PIXEL_SAMPLE
from rayfarm_core.kernel.integrators.training import MAX_RECORDED_BOUNCES, TRAINING_RECORD
from rayfarm_core.prepass import Prepass

from ..aovs import describe_film
from ..caustics import PHOTON_KIND
from ..kernels import StopFlag, path_kernel, run_kernel
from ..prepass_kind import Arrays, Inputs
from .field import blank_field, describe_field, is_declined

# A stage's paths are the samples of a run of visits to pixels.
PILOT_SAMPLES, _TRAINING_SAMPLES = 64, 4
_PATHS_PER_CALL = 2**13
_BOUNCE_GAIN = 16.0  # Training paths run longer than the picture's, to find what is rare.
_MIN_KEPT_SHARE = 1 / 16  # Of the vertices that gained nothing, which the regions' means need.
_FULLY_KEPT_PATHS = 2**18  # Larger stages keep no more samples than this one, but better ones.
_SAMPLE_WORDS = GUIDING_SAMPLE.itemsize // 4
_UNREAD_PIXEL = np.dtype([("radiance", "f8", 3)])
_GOLDEN_FRACTION = 0.6180339887498949


def trace_training_paths(
    scene: CompiledScene, prepass: Prepass, paths: range, inputs: Inputs, stop: StopFlag | None
) -> Arrays:
    """Trace the visits whose first paths are among these. The pilot gives their light too."""
    samples = _TRAINING_SAMPLES if prepass.stage else PILOT_SAMPLES
    visits = range(-(-paths.start // samples), -(-paths.stop // samples))
    field = inputs["guiding"] if prepass.stage else blank_field()
    kept, radiances = [np.empty((0, _SAMPLE_WORDS), np.float32)], [np.empty(0, np.float32)]
    records = np.empty(_PATHS_PER_CALL * MAX_RECORDED_BOUNCES + WIDTH, TRAINING_RECORD)
    film = describe_film(np.zeros(1, _UNREAD_PIXEL))
    while visits and not is_declined(field):
        sweep, pixels = _next_pixels(scene, prepass.stage, visits[: _PATHS_PER_CALL // samples])
        struct = _training_scene(scene, field, inputs, sweep << 4 | prepass.stage)
        totals, visits = np.empty(len(pixels) * samples, np.float32), visits[len(pixels) :]
        task = {"pixels": pixels, "count": len(pixels), "samples": samples, "film": film}
        task |= {"records": records, "path_radiances": totals, "transparent_background": True}
        done = run_kernel(path_kernel(struct), struct, stop, mode=CAMERA_PATHS, **task)
        kept.append(_thin_out(records[: done["record_count"]], totals, prepass))
        if not prepass.stage:
            radiances.append(totals)
    # NumPy moves rows of words much faster than it does structs.
    return {"samples": np.concatenate(kept), "radiances": np.concatenate(radiances)}


def _next_pixels(scene: CompiledScene, stage: int, visits: range) -> tuple[int, Array]:
    """Return the number of a sweep over the frame's pixels, and those visits that lie in it.

    Steps of the golden ratio spread any run of visits over the whole frame, whatever the crop.
    """
    width = scene.world.render.width
    count = width * scene.world.render.height
    step = int(count * _GOLDEN_FRACTION)
    while math.gcd(step, count) != 1:
        step += 1
    sweep = visits.start // count
    numbers = np.arange(visits.start, min(visits.stop, (sweep + 1) * count), dtype=np.int64)
    pixels = np.zeros(len(numbers), PIXEL_SAMPLE)
    pixels["y"], pixels["x"] = np.divmod((numbers * step + stage * count // 17) % count, width)
    return sweep, pixels


def _training_scene(scene: CompiledScene, field: Arrays, inputs: Inputs, run: int) -> KernelStruct:
    # A seed of its own keeps the field independent of the samples that use it.
    seed = (int(scene.struct["settings"]["seed"]) + 0x9E3779B9 * (run + 1)) % 2**32
    struct = scene.struct.with_fields(**describe_field(scene, field), settings={"seed": seed})
    if "caustics" in inputs:  # What photons carry needs no guiding.
        struct.set(**PHOTON_KIND.scene_fields(scene, inputs["caustics"]))
    struct.set(guiding={"is_training": True, "bounce_gain": _BOUNCE_GAIN})
    return struct


def _thin_out(records: Array, totals: Array, prepass: Prepass) -> Array:
    """Keep each vertex with a probability by its share of its pixel, and weight those kept.

    Return their words, in the order of their paths.
    """
    samples, path_ids = records["sample"], records["path_id"].copy()
    with np.errstate(all="ignore"):
        indirect = np.maximum(totals[path_ids] - samples["indirect"], 0)
        share = (indirect + samples["direct"]) / samples["pixel_estimate"]
    is_finite = np.isfinite(share)
    if not prepass.stage:  # No pixel has an estimate yet.
        share = np.sign(share)
    scale = min(1, _FULLY_KEPT_PATHS / prepass.paths)
    chance = np.minimum(np.maximum(share, _MIN_KEPT_SHARE) * scale, 1)
    chosen = np.flatnonzero((records["choice"] < chance) & is_finite)
    chosen = chosen[np.argsort(path_ids[chosen], kind="stable")]
    words = records.view((np.float32, TRAINING_RECORD.itemsize // 4))[chosen, :_SAMPLE_WORDS]
    kept = words.view(GUIDING_SAMPLE)[:, 0]
    kept["indirect"] = indirect[chosen]
    for name in "throughput", "direct", "indirect":
        kept[name] /= chance[chosen]
    return words
