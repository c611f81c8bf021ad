"""Photon mapping: trace photons, index them, and describe the maps to the kernel."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array, KernelStruct
from rayfarm_core.kernel.accel.layout import QUEUE_CAPACITY
from rayfarm_core.kernel.integrators.photon.estimate import (
    CAUSTIC_BIT,
    LEAF_SIZE,
    PHOTON,
    PHOTON_LEAF,
    PHOTON_MAP,
    PLANE,
)
from rayfarm_core.kernel.integrators.photon.kdtree import LEAF_RANGE, build_kdtree
from rayfarm_core.kernel.integrators.photon.tracing import CAUSTIC_PHOTONS, GLOBAL_PHOTONS

from .kernels import PHOTON_MAPPING, StopFlag, run_kernel
from .light_paths import has_light_to_scatter
from .photon_views import density_view, paths_view

_PHOTONS_PER_CALL = 1 << 15  # Sorting so few stays in the cache.
_MAX_SEARCH_RADIUS = 0.1  # Of a search for neighbors, relative to the photons' extent.


def trace_photons(
    scene: CompiledScene, caustic: bool, first: int, count: int, *, stop: StopFlag | None = None
) -> Array:
    """Trace these light paths of one map, and return their photons in the order of the paths."""
    room = _PHOTONS_PER_CALL + QUEUE_CAPACITY * (scene.world.render.integrator.max_bounces + 1)
    buffer, found = np.empty(room, PHOTON), bytearray()  # It grows without a copy.
    fields = {
        "mode": CAUSTIC_PHOTONS if caustic else GLOBAL_PHOTONS,
        "max_stored": _PHOTONS_PER_CALL,
    }
    fields["sequence"] = caustic
    while count and has_light_to_scatter(scene):
        done = run_kernel(
            PHOTON_MAPPING,
            scene.struct,
            stop,
            first_path=first,
            count=count,
            photons=buffer,
            **fields,
        )
        stored = buffer[: done["stored"]]
        found += stored.take(np.argsort(stored["path_id"], kind="stable")).data
        first, count = first + int(done["started"]), count - int(done["started"])
    return np.frombuffer(found, PHOTON)


def index_photons(
    scene: CompiledScene, global_photons: Array, caustic_photons: Array
) -> dict[str, Array]:
    """Return `photon_maps` for `render_tile`: contiguous arrays, which may be made read-only."""
    options: Any = scene.world.render.integrator
    global_map, caustic = (
        photons if len(photons) else np.empty(0, PHOTON)
        for photons in (global_photons, caustic_photons)
    )
    if options.view == "density":
        return density_view(scene, np.concatenate([global_map["position"], caustic["position"]]))
    if options.view == "paths":
        return paths_view(scene, has_light_to_scatter(scene))
    extent = _extent(global_map) or scene.space.radius
    is_caustic = global_map["packed"] & CAUSTIC_BIT != 0
    if options.caustic_photons and not options.final_gather:
        global_map = global_map[~is_caustic]  # Both maps are read at the same points.
    elif not options.caustic_photons and options.final_gather:
        caustic = global_map[is_caustic]  # Gathering rays would miss a point light's caustics.
    radius = options.radius * scene.space.scale if options.radius else _MAX_SEARCH_RADIUS * extent
    return {
        "radius": np.array([radius]),
        **_tree("global_map", global_map),
        **_tree("caustic_map", caustic),
    }


def _extent(photons: Array) -> float:
    """The diagonal of a box around most of the photons."""
    if len(photons) < 100:
        return 0
    some = np.sort(photons["position"][:: len(photons) // 1000 + 1].astype(float), axis=0)
    return deterministic_math.length(some[-len(some) // 10] - some[len(some) // 10])


def _tree(name: str, photons: Array) -> dict[str, Array]:
    count = -(-len(photons) // LEAF_SIZE)
    parts = {
        "photons": photons.copy(),
        "leaves": np.zeros(count, PHOTON_LEAF),
        "planes": np.zeros(count, PLANE),
    }
    if count:
        tree = KernelStruct(PHOTON_MAP, count=len(photons), **parts)
        build_kdtree(tree.array, np.zeros(64, LEAF_RANGE))
    return {f"{name}.{part}": array for part, array in parts.items()}


def describe_maps(scene: CompiledScene, maps: Mapping[str, Array]) -> dict[str, Any]:
    """The fields of PHOTON_MAPS."""
    options: Any = scene.world.render.integrator
    fields = {
        "final_gather": options.final_gather,
        "neighbors": options.neighbors or 0,
    }
    emitted = {
        "global_map": options.photons,
        "caustic_map": options.caustic_photons or options.photons,
    }
    for name, count in emitted.items():
        tree: dict[str, Any] = {
            part: maps[f"{name}.{part}"] for part in ("photons", "leaves", "planes")
        }
        fields[name] = tree | {
            "count": len(tree["photons"]),
            "radius": maps["radius"][0],
            "per_path": 1 / count,
        }
    return fields
