"""The state of a path, and of the wavefront that holds a few hundred of them."""

from typing import Any

import numpy as np

from ..accel.layout import BATCH_SIZE, HIT, QUEUE_CAPACITY, RAY_BATCH
from ..backend.jit import inline
from ..backend.lanes import WIDTH, Floats, Ints, Mask, Vec3
from ..backend.memory import VEC3, pointer_to
from ..backend.simd import broadcast, where
from ..backend.structs import lanes_struct
from ..bsdfs import MAX_PARAMETER_WORDS
from ..math.vec import broadcast3
from ..shapes.layout import MISS
from ..shapes.ray import RAY
from ..textures.evaluate import texture_scratch
from ..textures.shader import HIT_DATA, MAX_NESTED_SOLIDS
from ..volumes.random_walk import WALK
from .aovs import FIRST_HIT

# Flags of a path.
EMISSION_ONLY = 1  # It may still find emission, but does not scatter again.
DIFFUSE_ANCESTOR = 2  # Some bounce was diffuse.
LAST_DIFFUSE = 4
LAST_TRANSMISSION = 8
PAST_MISMATCH = 16  # See `transparency`.
SCATTERED = 32  # Of a light path: it has done more than pass through what shadow rays cross.
UNBENT = 64  # Of a camera path: each of its bounces went straight through thin glass.
LEAVES_SUBSURFACE = 128  # Its hit is where its random walk ends.
SEES_THROUGH = 256  # See `see_through`.
# If `scene.has_bounce_limits`, its flags also count two kinds of bounce, from these bits on.
DIFFUSE_COUNT, VOLUME_COUNT, COUNT_MASK = 12, 22, 1023

ENDED_IN_VOLUME = MISS - 1  # The `instance` of the hit of a path that scattered before it.
UNUSED_ENTRY = QUEUE_CAPACITY - 1  # Of a queue: where lanes with nothing to write may do so.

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
        ("skipped_distance", "f4"),  # From its last bounce to its ray's origin.
        ("caustic_weight", "f4"),  # See `transparency`.
        ("merge_state", "i4"),  # See `caustics.weights`.
    ]
)
Path = lanes_struct(PATH)

# Optional state lies in a queue beside the paths', which only the scenes that need it touch.
MEDIUM = np.dtype(  # If `scene.has_media`.
    [
        ("absorption", VEC3),
        ("wavelength", "f4"),  # In micrometers. 0 until the path meets dispersion.
        ("solids", "i4", MAX_NESTED_SOLIDS),  # Those it is in, in falling order, then zeros.
        ("volumes", "i4", MAX_NESTED_SOLIDS),  # Its volume stack, likewise.
    ]
)
Medium = lanes_struct(MEDIUM)

WAITING_PATH = np.dtype(  # A path whose subsurface walk is under way, and where it entered.
    [
        ("medium", MEDIUM),
        ("direction", VEC3),
        *((name, "i4") for name in ("primitive", "instance")),
        ("path", PATH),
        ("padding", "i4", 7),
    ]
)
WaitingPath = lanes_struct(WAITING_PATH)

RADIANCE = np.dtype([("radiance", VEC3), ("pixel", "i4")])  # Of one camera path.
Radiance = lanes_struct(RADIANCE)
# One light group's part of that, and of the light on a shadow catcher, as in FIRST_HIT.
GROUP_SUM = np.dtype([("radiance", VEC3), ("lit", "f4"), ("unshadowed", "f4")])
# What a path gains if its shadow ray is unoccluded. A shadow catcher's has the id's complement (~).
SHADOW_PAYLOAD = np.dtype([("radiance", VEC3), ("path_id", "i4")])
ShadowPayload = lanes_struct(SHADOW_PAYLOAD)
SHADOW_STATE = np.dtype(  # If `scene.has_transparent_shadows`, for a ray that crosses surfaces.
    [
        ("matched", VEC3),  # Its payload before any absorption, under MIS,
        ("mismatched", VEC3),  # and if it crosses a mismatched surface.
        ("transmittance", VEC3),
        ("absorption", VEC3),  # Of the solids that it is in.
        ("solids", "i4", MAX_NESTED_SOLIDS),  # As in MEDIUM.
        ("crossed", "i4"),
        ("padding", "i4", 3),
    ]
)
ShadowState = lanes_struct(SHADOW_STATE)
SHADOW_VOLUMES = np.dtype(  # If `scene.has_volumes`.
    [("stack", "i4", MAX_NESTED_SOLIDS), ("transmittance", VEC3), ("padding", "i4")]
)
ShadowVolumes = lanes_struct(SHADOW_VOLUMES)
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
        ("shadow_groups", "i4", QUEUE_CAPACITY),  # If `scene.has_light_groups`.
        # For the shadow rays that cross glass. They are traced while a batch is being shaded.
        ("shadow_states", SHADOW_STATE, QUEUE_CAPACITY),
        *((name, RAY, QUEUE_CAPACITY) for name in ("tint_rays", "next_tint_rays")),
        *((name, "i4", QUEUE_CAPACITY) for name in ("tint_indices", "next_tint_indices")),
        ("tint_hits", HIT, QUEUE_CAPACITY),
        ("sorted_tints", "u4", QUEUE_CAPACITY),
        ("tint_data", HIT_DATA, WIDTH),
        ("tint_scratch", texture_scratch(MAX_PARAMETER_WORDS)),
        # For the stretches of shadow rays that lie in volumes.
        ("shadow_volumes", SHADOW_VOLUMES, QUEUE_CAPACITY),
        ("segment_rays", RAY, QUEUE_CAPACITY),
        *((name, "i4", QUEUE_CAPACITY) for name in ("segment_indices", "segment_entries")),
        # Subsurface walks. Their paths wait in slots, as in the reorder buffer.
        ("walks", WALK, QUEUE_CAPACITY),
        ("walk_rays", RAY, QUEUE_CAPACITY),
        ("walk_hits", HIT, QUEUE_CAPACITY),
        ("hit_data", HIT_DATA, QUEUE_CAPACITY),
        *((name, "u4", QUEUE_CAPACITY) for name in ("unsorted", "sorted", "missed")),  # Of paths.
        ("sort_keys", "i4", QUEUE_CAPACITY),  # In step with `unsorted`.
        ("batch_data", HIT_DATA, WIDTH),
        ("texture_scratch", texture_scratch(MAX_PARAMETER_WORDS)),
        ("new_samples", [(name, "i4", QUEUE_CAPACITY) for name in PIXEL_SAMPLE.names or ()]),
        # The reorder buffer. Lanes with nothing to record write to its last slot.
        ("radiances", RADIANCE, REORDER_SIZE + 1),
        ("first_hits", FIRST_HIT, REORDER_SIZE + 1),
        ("times", "f4", REORDER_SIZE + 1),  # If `scene.has_motion`.
        ("pixel_estimates", "f4", REORDER_SIZE + 1),  # If `scene.has_guiding`. 0 until known.
        ("current", "i4"),
        ("next_count", "i4"),
        ("shadow_count", "i4"),
        ("walk_count", "i4"),
        ("waiting_paths", pointer_to(WAITING_PATH)),
        ("group_sums", pointer_to(GROUP_SUM)),  # For each slot of the reorder buffer, and group.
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
        skipped_distance=broadcast(0.0),
        caustic_weight=broadcast(1.0),
        merge_state=broadcast(0),
    )


@inline
def vacuum() -> Any:
    none = broadcast(0), broadcast(0), broadcast(0), broadcast(0)
    return Medium(absorption=broadcast3(0.0), wavelength=broadcast(0.0), solids=none, volumes=none)


@inline
def reorder_slots(path_ids: Ints, wanted: Mask) -> Ints:
    return where(wanted, path_ids & (REORDER_SIZE - 1), REORDER_SIZE)
