"""Add samples to a tile of the film."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array, KernelStruct
from rayfarm_core.kernel.backend.entry import Kernel
from rayfarm_core.kernel.integrators.path import CAMERA_PATHS
from rayfarm_core.kernel.integrators.photon.tracing import GATHER
from rayfarm_core.kernel.integrators.state import PIXEL_SAMPLE
from rayfarm_core.prepass import Prepass

from .adaptive import converged
from .aovs import describe_film, fill_center_aovs
from .first_hits import add_matte_samples
from .flow import fill_flow
from .kernels import PHOTON_MAPPING, StopFlag, path_kernel, run_kernel
from .photon_views import draw_view, is_view, view_settings
from .photons import describe_maps
from .prepass_kind import Arrays
from .prepasses import with_results

_MAX_PATHS_PER_CALL = 2**30  # A path's id must fit a lane.


def render_tile(
    scene: CompiledScene,
    x: int,
    y: int,
    pixels: Array,
    samples: int,
    *,
    stride: int = 1,
    photon_maps: Mapping[str, Array] | None = None,
    prepasses: Sequence[tuple[Prepass, Arrays]] = (),
    stop: StopFlag | None = None,
) -> int:
    """Bring each record of `pixels` from its own `count` up to `samples`, in place.

    `pixels[i, j]` is the frame's pixel (x + j * stride, y + i * stride). Adaptive pixels may stop
    sooner. Return how many samples were discarded as not finite. Under light tracing this renders
    only what is seen directly. Photon mapping without its maps path traces, which suits a preview.
    So does path tracing without the results of the `prepasses` that its samples use.
    """
    render, records = scene.world.render, np.ascontiguousarray(pixels).reshape(-1)
    todo = np.empty(pixels.shape, PIXEL_SAMPLE)
    todo["x"] = x + np.arange(pixels.shape[1]) * stride
    todo["y"] = y + np.arange(pixels.shape[0])[:, None] * stride
    todo = todo.reshape(-1)
    todo["sample"], todo["pixel"] = records["count"], np.arange(len(records))
    fresh = todo[records["count"] == 0]
    fill_center_aovs(scene, fresh, records, stop)
    fill_flow(scene, fresh, records, stop)

    entry, struct, task = _camera_pass(scene, photon_maps)
    task |= {
        "film": describe_film(records),
        "transparent_background": render.transparent_background,
    }
    discarded, batch = 0, render.adaptive.batch_size if render.adaptive else samples
    while len(todo := _unfinished(scene, todo, records, samples)):
        lowest = int(todo["sample"].min())
        later = [each.first_sample for each, _ in prepasses if each.first_sample > lowest]
        target = min(samples, (lowest // batch + 1) * batch, *later)
        current = with_results(scene, struct, prepasses, lowest)
        due = todo if target == samples else todo[todo["sample"] < target]
        for first in range(0, len(due), step := max(_MAX_PATHS_PER_CALL // target, 1)):
            task |= {"pixels": due[first : first + step], "count": min(step, len(due) - first)}
            discarded += int(run_kernel(entry, current, stop, samples=target, **task)["discarded"])
        add_matte_samples(scene, due, target, records, stop)
        records["count"][due["pixel"]] = target
        todo["sample"] = np.maximum(todo["sample"], target)

    if photon_maps and is_view(photon_maps):
        draw_view(scene, photon_maps, x, y, stride, records.reshape(pixels.shape))
    if not pixels.flags.c_contiguous:
        pixels[...] = records.reshape(pixels.shape)
    return discarded


def _unfinished(scene: CompiledScene, todo: Array, records: Array, samples: int) -> Array:
    wanted = todo["sample"] < samples
    if scene.world.render.adaptive:
        wanted &= ~converged(scene.world.render, records[todo["pixel"]])
    return todo if wanted.all() else todo[wanted]


def _camera_pass(
    scene: CompiledScene, photon_maps: Mapping[str, Array] | None
) -> tuple[Kernel, KernelStruct, dict[str, Any]]:
    """Return the kernel that traces the camera paths, its scene, and its own fields of the task."""
    if photon_maps and not is_view(photon_maps):
        maps = describe_maps(scene, photon_maps)
        return PHOTON_MAPPING, scene.struct, {"mode": GATHER, "maps": maps}
    struct = scene.struct
    if photon_maps:
        struct = struct.with_fields(settings=view_settings(scene))
    elif scene.world.render.integrator.type == "light_tracing":
        struct = struct.with_fields(settings={"max_bounces": 0})
    return path_kernel(struct), struct, {"mode": CAMERA_PATHS}
