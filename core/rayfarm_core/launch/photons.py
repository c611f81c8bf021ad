"""Photon mapping: trace photons, index them, and describe the maps to the kernel."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array, KernelStruct
from rayfarm_core.kernel.accel.layout import ROOM
from rayfarm_core.kernel.integrators import balancing, gathering, task

from .calls import StopFlag, run_kernel
from .light_paths import has_light_to_scatter
from .photon_views import density_view, paths_view

_PER_CALL = 1 << 15  # Photons. Sorting so few stays in the cache.
_MOST_REACH = 0.1  # Of a search for neighbours, as a share of the photons' extent.


def trace_photons(
    frame: CompiledScene, caustic: bool, first: int, count: int, *, stop: StopFlag | None = None
) -> Array:
    """Emit these photons of one map, and return what they leave, in the order of their paths."""
    room = _PER_CALL + ROOM * (frame.world.render.integrator.max_bounces + 1)
    buffer, found = np.empty(room, gathering.PHOTON), bytearray()  # It grows without a copy.
    fields = {"mode": task.CAUSTIC_PHOTONS if caustic else task.PHOTONS, "enough": _PER_CALL}
    while count and has_light_to_scatter(frame):
        done = run_kernel(frame.scene, stop, first=first, count=count, photons=buffer, **fields)
        stored = buffer[: done["stored"]]
        found += stored.take(np.argsort(stored["number"], kind="stable")).data
        first, count = first + int(done["started"]), count - int(done["started"])
    return np.frombuffer(found, gathering.PHOTON)


def index_photons(
    frame: CompiledScene, global_photons: Array, caustic_photons: Array
) -> dict[str, Array]:
    """Return `photon_maps` for `render_tile`: contiguous arrays, which may be made read-only."""
    options: Any = frame.world.render.integrator
    overall, caustic = (
        photons if len(photons) else np.empty(0, gathering.PHOTON)
        for photons in (global_photons, caustic_photons)
    )
    if options.view == "density":
        return density_view(frame, np.concatenate([overall["position"], caustic["position"]]))
    if options.view == "paths":
        return paths_view(frame, has_light_to_scatter(frame))
    extent = _extent(overall) or frame.units.radius
    is_caustic = overall["facts"] & gathering.CAUSTIC_BIT != 0
    if options.caustic_photons and not options.final_gather:
        overall = overall[~is_caustic]  # Both maps are read at the same points.
    elif not options.caustic_photons and options.final_gather:
        caustic = overall[is_caustic]  # Gathering rays would miss a point light's caustics.
    reach = options.radius * frame.units.scale if options.radius else _MOST_REACH * extent
    return {"reach": np.array([reach]), **_tree("overall", overall), **_tree("caustic", caustic)}


def _extent(photons: Array) -> float:
    """The diagonal of the box around most of them."""
    if len(photons) < 100:
        return 0
    some = np.sort(photons["position"][:: len(photons) // 1000 + 1].astype(float), axis=0)
    return deterministic_math.length(some[-len(some) // 10] - some[len(some) // 10])


def _tree(name: str, photons: Array) -> dict[str, Array]:
    count = -(-len(photons) // gathering.LEAF_SIZE)
    parts = {
        "photons": photons.copy(),
        "leaves": np.zeros(count, gathering.LEAF),
        "planes": np.zeros(count, gathering.PLANE),
    }
    if count:
        tree = KernelStruct(gathering.PHOTON_MAP, count=len(photons), **parts)
        balancing.balance(tree.array, np.zeros(64, balancing.RUN))
    return {f"{name}.{part}": array for part, array in parts.items()}


def describe_maps(frame: CompiledScene, maps: Mapping[str, Array]) -> dict[str, Any]:
    """The fields of PHOTON_MAPS."""
    options: Any = frame.world.render.integrator
    fields = {
        "in_use": True,
        "final_gather": options.final_gather,
        "neighbors": options.neighbors or 0,
    }
    emitted = {"overall": options.photons, "caustic": options.caustic_photons or options.photons}
    for name, count in emitted.items():
        tree: dict[str, Any] = {
            part: maps[f"{name}.{part}"] for part in ("photons", "leaves", "planes")
        }
        fields[name] = tree | {
            "count": len(tree["photons"]),
            "reach": maps["reach"][0],
            "per_path": 1 / count,
        }
    return fields
