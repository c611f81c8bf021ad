"""Sample a discrete distribution by its cumulative distribution function (CDF)."""

from typing import Any

import numpy as np

from ..backend.jit import inline
from ..backend.lanes import WIDTH, Floats, Ints
from ..backend.memory import Ptr, load_n
from ..backend.simd import count_bits, iota, iota_like, lane, to_bits, where
from ..backend.structs import gather
from .warps import ONE_MINUS_EPSILON

CDF_SCAN = 16  # The search bisects down to this many entries, and then compares them all at once.
_STEPS = 2**24  # The sampler's numbers are whole multiples of 1 over this.


def make_cdf(weights: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """Build a CDF on the sampler's own steps, so that each pmf is exact and none rounds to 0."""
    nonzero = np.r_[0, (weights > 0).cumsum()] * ((weights > 0).sum() < _STEPS // 2)
    sums = np.r_[0, weights.cumsum()]
    steps = np.floor(sums / (sums[-1] or 1) * (_STEPS - nonzero[-1])) + nonzero
    return (steps / _STEPS).astype(np.float32)


def pad_cdf(cdf: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """Add the entries that `sample_discrete` may read past the end."""
    return np.concatenate([cdf.ravel(), np.ones(CDF_SCAN)], dtype=np.float32)


@inline
def sample_discrete(cdf: Ptr, first: Ints, count: int, u: Floats) -> tuple[Ints, Floats, Floats]:
    """Sample one of `count` items, whose padded CDF starts at `cdf[first]`.

    Return the item, its pmf, and `u` remapped to [0, 1) for another use.
    """
    index = first
    while count > CDF_SCAN:
        half = count >> 1
        index, count = where(gather(cdf, index + half) <= u, index + half, index), count - half
    start = index
    for slot in range(WIDTH):
        sums = load_n(cdf, lane(start, slot), CDF_SCAN)
        passed = count_bits(to_bits((sums <= lane(u, slot)) & (iota_like(sums) < count)))
        index = where(iota() == slot, start + (passed - 1), index)
    below, above = gather(cdf, index), gather(cdf, index + 1)
    pmf = above - below
    return index - first, pmf, min((u - below) / pmf, ONE_MINUS_EPSILON)
