"""The state of a path, and of the wavefront that holds a few hundred of them."""

from typing import Any

import numpy as np

from ..accel.layout import BATCH_SIZE, HIT, QUEUE_CAPACITY, RAY_BATCH
from ..backend.jit import inline
from ..backend.lanes import WIDTH, Floats, Ints, Mask, Vec3
from ..backend.memory import VEC3
from ..backend.simd import broadcast, where
from ..backend.structs import lanes_struct
from ..bsdfs import MAX_PARAMETER_WORDS
from ..math.vec import broadcast3
from ..shapes.ray import RAY
from ..textures.evaluate import texture_scratch
from ..textures.shader import HIT_DATA
from .aovs import FIRST_HIT

# Flags of a path.
EMISSION_ONLY = 1  # It may still find emission, but does not scatter again.
DIFFUSE_ANCESTOR = 2  # Some bounce was diffuse.
LAST_DIFFUSE = 4
LAST_TRANSMISSION = 8

PATH = np.dtype(
    [
        ("id", "i4"),
        ("seed", "u4"),  # With `sample`, the address of its random numbers.
        ("sample", "u4"),
        ("flags", "i4"),
        ("bounces", "i4"),
        ("throughput", VEC3),
        ("pdf", "f4"),  # Of its ray's direction, per solid angle. 0 after a delta lobe.
        ("light_tree_normal", VEC3),  # With which a light was selected at its last bounce.
        ("rr_scale", "f4"),  # Cancels refraction's eta ** 2, or a photon's power, for roulette.
        ("padding", "i4", 3),
    ]
)
Path = lanes_struct(PATH)

# Optional state lies in a queue beside the paths', which only the scenes that need it touch.
MEDIUM = np.dtype([("absorption", VEC3), ("padding", "i4")])  # If `scene.has_absorption`.
Medium = lanes_struct(MEDIUM)

RADIANCE = np.dtype([("radiance", VEC3), ("pixel", "i4")])  # Of one camera path.
Radiance = lanes_struct(RADIANCE)
# What a path gains if its shadow ray is unoccluded. A shadow catcher's has the id's complement (~).
SHADOW_PAYLOAD = np.dtype([("radiance", VEC3), ("path_id", "i4")])
ShadowPayload = lanes_struct(SHADOW_PAYLOAD)
PIXEL_SAMPLE = np.dtype([("x", "i4"), ("y", "i4"), ("sample", "i4"), ("pixel", "i4")])

REORDER_SIZE = 16 * BATCH_SIZE
WAVEFRONT = np.dtype(
    [
        ("ray_batch", RAY_BATCH),
        # Double buffers: paths are read from `current`, and those that go on join the other.
        ("paths", PATH, (2, QUEUE_CAPACITY)),
        ("rays", RAY, (2, QUEUE_CAPACITY)),
        ("media", MEDIUM, (2, QUEUE_CAPACITY)),
        ("hits", HIT, QUEUE_CAPACITY),
        ("shadow_rays", RAY, QUEUE_CAPACITY),
        ("shadow_hits", HIT, QUEUE_CAPACITY),
        ("shadow_payloads", SHADOW_PAYLOAD, QUEUE_CAPACITY),
        ("hit_data", HIT_DATA, QUEUE_CAPACITY),
        *((name, "u4", QUEUE_CAPACITY) for name in ("unsorted", "sorted", "missed")),  # Of paths.
        ("sort_keys", "i4", QUEUE_CAPACITY),  # In step with `unsorted`.
        ("batch_data", HIT_DATA, WIDTH),
        ("texture_scratch", texture_scratch(MAX_PARAMETER_WORDS)),
        ("new_samples", [(name, "i4", QUEUE_CAPACITY) for name in PIXEL_SAMPLE.names or ()]),
        # The reorder buffer. Lanes with nothing to record write to its last slot.
        ("radiances", RADIANCE, REORDER_SIZE + 1),
        ("first_hits", FIRST_HIT, REORDER_SIZE + 1),
        ("current", "i4"),
        ("next_count", "i4"),
        ("shadow_count", "i4"),
        ("oldest_ids", "i4", WIDTH),  # The lowest id in the next queue, lane by lane.
    ]
)


@inline
def new_path(path_id: Ints, seed: Ints, sample: Ints, throughput: Vec3, rr_scale: Floats) -> Any:
    return Path(
        id=path_id,
        seed=seed,
        sample=sample,
        flags=broadcast(0),
        bounces=broadcast(0),
        throughput=throughput,
        pdf=broadcast(0.0),
        light_tree_normal=broadcast3(0.0),
        rr_scale=rr_scale,
    )


@inline
def vacuum() -> Any:
    return Medium(absorption=broadcast3(0.0))


@inline
def reorder_slots(path_ids: Ints, wanted: Mask) -> Ints:
    return where(wanted, path_ids & (REORDER_SIZE - 1), REORDER_SIZE)
