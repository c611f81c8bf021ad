"""Add samples to a tile of the film."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array, KernelStruct
from rayfarm_core.kernel.integrators import task
from rayfarm_core.kernel.integrators.task import START

from .calls import StopFlag, run_kernel
from .centres import fill_centre_passes
from .photon_views import PATHS_BACKDROP, draw_view
from .photons import describe_maps
from .stopping import converged

_MOST_PATHS = 2**30  # In one call: a path's number must fit a lane.


def render_tile(
    frame: CompiledScene,
    x: int,
    y: int,
    pixels: Array,
    samples: int,
    *,
    stride: int = 1,
    photon_maps: Mapping[str, Array] | None = None,
    stop: StopFlag | None = None,
) -> int:
    """Carry each record of `pixels` on from its own `count` to `samples`, in place.

    `pixels[i, j]` is the frame's pixel (x + j * stride, y + i * stride). Adaptive pixels may stop
    sooner. Return how many samples were discarded as not finite. Under light tracing this renders
    only what is seen directly. Photon mapping without its maps path traces, which suits a draft.
    """
    render, records = frame.world.render, np.ascontiguousarray(pixels).reshape(-1)
    starts = np.empty(pixels.shape, START)
    starts["x"] = x + np.arange(pixels.shape[1]) * stride
    starts["y"] = y + np.arange(pixels.shape[0])[:, None] * stride
    starts = starts.reshape(-1)
    starts["sample"], starts["record"] = records["count"], np.arange(len(records))
    names = records.dtype.names or ()
    if "depth" in names:
        fill_centre_passes(frame, starts[records["count"] == 0], records, stop)

    scene, fields = _scene_for_tiles(frame, photon_maps), _film_fields(records)
    fields["hides_sky"] = render.transparent_background
    if photon_maps and "view_pixels" not in photon_maps:
        fields["maps"] = describe_maps(frame, photon_maps)
    discarded, batch = 0, render.adaptive.batch_size if render.adaptive else samples
    while len(starts := _unfinished(frame, starts, records, samples)):
        target = min(samples, (int(starts["sample"].min()) // batch + 1) * batch)
        due = starts if target == samples else starts[starts["sample"] < target]
        for first in range(0, len(due), step := max(_MOST_PATHS // target, 1)):
            some = due[first : first + step]
            done = run_kernel(scene, stop, pixels=some, count=len(some), samples=target, **fields)
            discarded += int(done["discarded"])
        records["count"][due["record"]] = target
        starts["sample"] = np.maximum(starts["sample"], target)

    if photon_maps and "view_pixels" in photon_maps:
        draw_view(frame, photon_maps, x, y, stride, records.reshape(pixels.shape))
    if not pixels.flags.c_contiguous:
        pixels[...] = records.reshape(pixels.shape)
    return discarded


def _unfinished(frame: CompiledScene, starts: Array, records: Array, samples: int) -> Array:
    wanted = starts["sample"] < samples
    if frame.world.render.adaptive:
        wanted &= ~converged(frame.world.render, records[starts["record"]])
    return starts if wanted.all() else starts[wanted]


def _film_fields(records: Array) -> dict[str, Any]:
    layout: Any = records.dtype.fields
    film = {name: layout[name][1] if name in layout else task.ABSENT for name in task.CHANNELS}
    has_guides = bool({"coverage", "catcher", "albedo"} & set(layout))
    film |= {"records": records, "stride": records.itemsize}
    return {"mode": task.CAMERA_PATHS, "film": film, "has_guides": has_guides}


def _scene_for_tiles(frame: CompiledScene, photon_maps: Mapping[str, Array] | None) -> KernelStruct:
    """Some methods need only the start of each camera path."""
    integrator = frame.world.render.integrator
    view = getattr(integrator, "view", "radiance") if photon_maps else "radiance"
    if integrator.type != "light_tracing" and view == "radiance":
        return frame.scene
    scene = KernelStruct(frame.scene.array.dtype)  # The frame keeps alive what it points to.
    scene.array[:] = frame.scene.array
    scene.set(settings={"max_bounces": view == "paths"})
    if view == "paths":
        scene.set(settings={"dimming": 1 - PATHS_BACKDROP})
    return scene
