"""When each stage of training is done, and whether a scene is worth guiding at all.

Stage 0 is a pilot, which guides nothing. Under `auto`, training goes on only if the pilot is noisy:
guiding makes a path cost half as much again, which light that is easy to find does not repay.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array
from rayfarm_core.prepass import EVERY_SAMPLE, VALID_UNTIL, Prepass
from rayfarm_core.scene import PathIntegrator

from ..prepass_kind import Arrays, Inputs
from .field import is_declined, learn_field
from .training import PILOT_SAMPLES

_STAGE_PATHS = 2**14, *(2**power for power in range(14, 21))
# A stage is due when the frame has traced (its paths) ** 2 / this. A field gains slowly with its
# paths, so training takes an ever smaller share of the time.
_PATHS_SQUARED_PER_RENDERED = 2**13
_MIN_RENDERED_PATHS = 2**17
_MIN_FIRST_SAMPLE = 2  # The first picture waits for no training.
_FORCED_FIRST_SAMPLE = 4  # At the latest, under `guiding: true`.
_MIN_NOISE = 1.3  # A sample's relative variance. A Cornell box has about 1, and a living room 2.
# With any of these changed, a scene compares methods, and `auto` leaves them as they are.
_METHODS = "next_event", "direction_sampling", "light_selection", "mis", "roulette"


def _may_guide(options: Any) -> bool:
    if options.type != "path" or options.guiding != "auto":
        return options.type == "path" and bool(options.guiding)
    usual = PathIntegrator()
    return all(getattr(options, name) == getattr(usual, name) for name in _METHODS)


def _first_sample(stage_paths: int, pixels: int, is_forced: bool) -> int:
    """A power of two, so that the samples before it are a stratified set."""
    rendered = max(stage_paths**2 // _PATHS_SQUARED_PER_RENDERED, _MIN_RENDERED_PATHS)
    sample = 1 << max(rendered // pixels, _MIN_FIRST_SAMPLE).bit_length() - 1
    if is_forced and rendered == _MIN_RENDERED_PATHS:
        return min(sample, _FORCED_FIRST_SAMPLE)
    return sample


def schedule_stages(scene: CompiledScene) -> Iterator[Prepass]:
    render = scene.world.render
    options: Any = render.integrator
    if not _may_guide(options):
        return
    pixels, reads = render.width * render.height, ("guiding", "caustics")
    firsts = [_first_sample(paths, pixels, options.guiding is True) for paths in _STAGE_PATHS]
    for stage, (paths, first) in enumerate(zip(_STAGE_PATHS, firsts, strict=True)):
        is_used = first not in firsts[stage + 1 :]
        yield Prepass("guiding", first, paths, reads, is_for_tiles=is_used, stage=stage)


def _noise(radiances: Array) -> float:
    """The pilot's relative variance, from the quarters of each pixel's stratified samples."""
    finite = np.nan_to_num(radiances.astype(float), nan=0, posinf=0)
    quarters = finite.reshape(-1, 4, PILOT_SAMPLES // 4).cumsum(axis=2)[..., -1].T
    mean = quarters.cumsum(axis=0)[-1] / 4
    dark = 0.1 * math.fsum(mean) / len(mean)
    variances = sum((each - mean) * (each - mean) for each in quarters) / 3
    return (
        math.fsum(variances / (mean * mean + dark * dark + 1e-60)) / len(mean) * PILOT_SAMPLES / 4
    )


def finish_stage(scene: CompiledScene, prepass: Prepass, parts: Arrays, inputs: Inputs) -> Arrays:
    options: Any = scene.world.render.integrator
    if prepass.stage and is_declined(inputs["guiding"]):
        return dict(inputs["guiding"])
    is_on_trial = not prepass.stage and options.guiding == "auto"
    if is_on_trial and (noise := _noise(parts["radiances"])) < _MIN_NOISE:
        return {"noise": np.array([noise]), VALID_UNTIL: np.array(EVERY_SAMPLE)}
    return learn_field(parts["samples"])
