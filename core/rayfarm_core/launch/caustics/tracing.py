"""Call the kernel that traces caustic photons and importons."""

import hashlib
import math
from typing import Any

import numpy as np

from rayfarm_core.compile.scene import CompiledScene
from rayfarm_core.compile.struct import Array
from rayfarm_core.kernel.accel.layout import QUEUE_CAPACITY
from rayfarm_core.kernel.caustics.layout import CAUSTIC_PHOTON, GRID_SPACING
from rayfarm_core.kernel.integrators.caustics.tracing import EMITTED, LABEL
from rayfarm_core.kernel.sampling.discrete import pad_cdf

from ..kernels import CAUSTIC_TRACING, StopFlag, run_kernel

MAX_CELL_ANGLE = 0.04  # In radians. A lookup must stay within two sizes of cell.
_PATHS_PER_CALL = 1 << 15  # NumPy sorts 16-bit numbers by radix.
_LOOKUP_REACH = 4.5  # In cells of the wanted size, with room for rounding that size up.


def grid_spacing(scene: CompiledScene, pixels: float, name: str, *, for_lookups: bool) -> Array:
    """A GRID_SPACING whose cells look about so many pixels wide. `name` seeds its offset."""
    assert scene.caustics
    camera, spacing = scene.struct["camera"], np.zeros((), GRID_SPACING)
    width = pixels / math.sqrt(float(camera["fx"]) * float(camera["fy"]))
    if camera["orthographic"]:
        spacing["min_size"] = width
    else:
        angle = min(width, MAX_CELL_ANGLE) if for_lookups else width
        spacing["min_size"] = angle * scene.caustics.min_distance
        spacing["doubling_rate"] = math.sqrt(2) / scene.caustics.min_distance
        spacing["margin"] = _LOOKUP_REACH * angle * for_lookups
    digest = hashlib.sha256(f"{scene.struct['settings']['seed']} {name}".encode()).digest()
    words = np.frombuffer(digest, "<i4")
    spacing["seed"], spacing["offset"] = words[0], words[1:4] / 2**32
    return spacing


def trace_paths(
    scene: CompiledScene,
    mode: int,
    sequence: int,
    paths: range,
    cell_cdf: Array,
    spacing: Array,
    stop: StopFlag | None,
) -> tuple[Array, Array]:
    """Return what these paths store and its LABELs, in the order of the paths."""
    assert scene.caustics
    struct = scene.struct.with_fields(caustics={"light_sizes": scene.caustics.light_sizes})
    cells = len(cell_cdf) - 1
    side_bits = (cells // len(scene.caustics.aim["pairs"])).bit_length() // 2
    aim = {"cell_cdf": pad_cdf(cell_cdf), "cell_count": cells, "side_bits": side_bits}
    room = _PATHS_PER_CALL + 2 * QUEUE_CAPACITY * (scene.world.render.integrator.max_bounces + 2)
    photons, labels = np.empty(room, CAUSTIC_PHOTON), np.empty(room, LABEL)
    task: dict[str, Any] = {"mode": mode, "sequence": sequence, "max_stored": _PATHS_PER_CALL}
    task |= {"aim": scene.caustics.aim | aim, "spacing": spacing}
    task |= {"emitted": np.zeros(_PATHS_PER_CALL + QUEUE_CAPACITY, EMITTED)}
    task |= {"photons": photons, "labels": labels}
    found, first = [(photons[:0], labels[:0])], paths.start
    while count := min(paths.stop - first, _PATHS_PER_CALL):
        done = run_kernel(CAUSTIC_TRACING, struct, stop, first_path=first, count=count, **task)
        order = np.argsort(labels["path"][: done["stored"]].astype(np.uint16), kind="stable")
        found.append((photons.take(order), labels.take(order)))
        first += int(done["started"])
    all_photons, all_labels = zip(*found, strict=True)
    return np.concatenate(all_photons), np.concatenate(all_labels)


def mean_power(photons: Array) -> Array:
    power = photons["power"]
    return (power[:, 0].astype(float) + power[:, 1] + power[:, 2]) / 3
