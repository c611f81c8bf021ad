"""The one table of the sampler's dimensions. Two uses that shared one would be correlated.

A dimension's index is `first + per_bounce * bounces + per_light_set * light_set`. Changing a row
changes every pixel, so add new rows in ranges that are still free; a test checks for overlaps.
"""

from typing import Any, NamedTuple

from ..backend.jit import inline
from ..backend.lanes import Floats, Ints
from .sobol import hash32, hash_1d, sobol_2d, sobol_third


class Dimension(NamedTuple):
    first: int
    per_bounce: int = 0
    per_light_set: int = 0


BLOCK_SIZE = 1 << 12  # Holds three dimensions for each of the format's 1,000 bounces.

# Stratified 2D dimensions. Light sets take all the positive blocks, and the negative ones are free.
PIXEL_FILTER, LENS = Dimension(0), Dimension(1)
EMITTER_CHOICE, EMITTER_POSITION, EMITTER_DIRECTION = Dimension(0), Dimension(1), Dimension(2)
BSDF_DIRECTION = Dimension(3, 3)
LOBE_AND_ROULETTE = Dimension(4, 3)
LIGHT_SAMPLE = Dimension(5, 3, BLOCK_SIZE)
CAMERA_CONNECTION = Dimension(5, 3)
WAVELENGTH = Dimension(-64 * BLOCK_SIZE)
VOLUME_DISTANCE, VOLUME_LIGHT = Dimension(-63 * BLOCK_SIZE, 2), Dimension(1 - 63 * BLOCK_SIZE, 2)
SUBSURFACE_CHOICE = Dimension(-62 * BLOCK_SIZE, 2)
SUBSURFACE_STEP = Dimension(1 - 62 * BLOCK_SIZE, 2)
MERGE_JITTER = Dimension(-80 * BLOCK_SIZE, 1)

# Hashed 1D dimensions. Light sets take all the negative blocks.
LIGHT_RESAMPLE = Dimension(-6, -3, -BLOCK_SIZE)
DIFFUSE_SPLIT = Dimension(16 * BLOCK_SIZE, 1)
MERGE_CHOICE = Dimension(24 * BLOCK_SIZE, 1)
SHADOW_ROULETTE, TRAINING_CHOICE = Dimension(32 * BLOCK_SIZE, 1), Dimension(33 * BLOCK_SIZE, 1)

# The dimensions that one path may use together.
CAMERA_PATH_2D = (
    *(PIXEL_FILTER, LENS, BSDF_DIRECTION, LOBE_AND_ROULETTE, LIGHT_SAMPLE, WAVELENGTH),
    *(VOLUME_DISTANCE, VOLUME_LIGHT, SUBSURFACE_CHOICE, SUBSURFACE_STEP, MERGE_JITTER),
)
LIGHT_PATH_2D = (
    *(EMITTER_CHOICE, EMITTER_POSITION, EMITTER_DIRECTION),
    *(BSDF_DIRECTION, LOBE_AND_ROULETTE, CAMERA_CONNECTION, WAVELENGTH),
)
HASHED_1D = LIGHT_RESAMPLE, DIFFUSE_SPLIT, MERGE_CHOICE, SHADOW_ROULETTE, TRAINING_CHOICE


@inline
def _index(dimension: Dimension, bounces: Ints, light_set: int) -> Ints:
    return bounces * dimension.per_bounce + (dimension.first + light_set * dimension.per_light_set)


@inline
def sample_2d(path: Any, dimension: Dimension, light_set: int = 0) -> tuple[Floats, Floats]:
    """Draw from a 2D dimension at the path's current bounce."""
    return sobol_2d(path.seed, path.sample, _index(dimension, path.bounces, light_set))


@inline
def sample_time(path: Any) -> Floats:
    """Draw a new path's time. What a streak covers depends on it and the pixel's point together."""
    return sobol_third(path.seed, path.sample, _index(PIXEL_FILTER, path.bounces, 0))


@inline
def sample_1d(path: Any, dimension: Dimension, light_set: int = 0) -> Floats:
    return hash_1d(path.seed, path.sample, _index(dimension, path.bounces, light_set))


@inline
def passthrough_seed(path: Any) -> Ints:
    """Passing through a surface is no bounce, so the next one needs a new seed for its numbers."""
    return hash32(path.seed ^ 0x68E31DA4)


@inline
def rejection_seed(path: Any) -> Ints:
    """Rejection sampling needs any number of dimensions, so each bounce has a seed for it."""
    return hash32(path.seed + path.bounces)


@inline
def tracking_seed(path: Any, salt: int) -> Ints:
    """Tracking and random walks need any number of dimensions, and hash them from this."""
    return hash32(hash32(rejection_seed(path) ^ salt) + path.sample * 0x632BE5AB)
