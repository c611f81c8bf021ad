"""Look up the region of a shading point, and sample or evaluate its mixture of lobes."""

from typing import NamedTuple

from ..backend.jit import inline, noinline
from ..backend.lanes import WIDTH, Floats, Ints, Mask, Vec3
from ..backend.memory import Ptr, load, stack_array, store
from ..backend.simd import broadcast, lowest_bit, to_bits, to_floats, where
from ..backend.structs import gather
from ..math.vec import broadcast3
from ..sampling.discrete import sample_discrete
from ..sampling.warps import ONE_MINUS_EPSILON
from .layout import CDF_WORDS, FIRST_LIGHT_CDF, LIGHT_BINS, LOBES
from .lobes import load_lobes, project, sample_lobe, sum_over_lobes


class Guide(NamedTuple):
    """What the field says of a batch of path vertices."""

    applies: Mask  # The surface has a lobe that is not delta.
    region: Ints
    offset: Vec3  # From the region's center.
    breadth: Floats  # 1 for a diffuse surface, and near 0 where the BSDF's own sampling is sharp.
    probability: Floats  # That the bounce is drawn from the mixture, unless from a delta lobe.
    specular_probability: Floats
    bounce_survival: Floats
    shadow_survival: Floats
    radiance_before: Floats  # In training: what the path had gained before its shadow rays.


_lane_floats, _lane_ints = stack_array("f4", 7 * WIDTH), stack_array("i4", WIDTH)


@inline
def no_guide() -> Guide:
    zero, one = broadcast(0.0), broadcast(1.0)
    return Guide(broadcast(False), broadcast(0), broadcast3(0.0), zero, zero, zero, one, one, zero)


@inline
def _store_lanes(words: Ptr, first: int, vector: Vec3) -> None:
    store(words, first * WIDTH, vector.x)
    store(words, (first + 1) * WIDTH, vector.y)
    store(words, (first + 2) * WIDTH, vector.z)


@inline
def find_region(field: Ptr, position: Vec3, normal: Vec3) -> Ints:
    """The lanes descend in turn, in scalar code, so that their loads overlap."""
    keys, indices, has_moved = _lane_floats(), _lane_ints(), 1
    _store_lanes(keys, 0, position)
    _store_lanes(keys, 3, normal)
    store(indices, 0, broadcast(0))
    while has_moved:
        has_moved = 0
        for slot in range(WIDTH):
            node = field.nodes[indices[slot]]
            child = node.child + (keys[node.axis * WIDTH + slot] > node.split)
            has_moved, indices[slot] = has_moved | child ^ indices[slot], child
    for slot in range(WIDTH):
        indices[slot] = field.nodes[indices[slot]].region
    return load(indices, 0)


@noinline
def _mixture_pdf(field: Ptr, region: Ints, offset: Vec3, direction: Vec3, wanted: Mask) -> Floats:
    words, regions, bits = _lane_floats(), _lane_ints(), to_bits(wanted)
    _store_lanes(words, 0, offset)
    _store_lanes(words, 3, direction)
    store(words, 6 * WIDTH, broadcast(0.0))
    store(regions, 0, region)
    while bits:
        own, lobes = words + lowest_bit(bits), field.mixtures[regions[lowest_bit(bits)]]
        start = Vec3(own[0], own[WIDTH], own[2 * WIDTH])
        along = Vec3(own[3 * WIDTH], own[4 * WIDTH], own[5 * WIDTH])
        own[6 * WIDTH] = sum_over_lobes(project(load_lobes(lobes), start, along).density)
        bits &= bits - 1
    return load(words, 6 * WIDTH)


@inline
def guided_pdf(field: Ptr, guide: Guide, direction: Vec3, bsdf_pdf: Floats, wanted: Mask) -> Floats:
    """The pdf per solid angle of a bounce that either the BSDF or the mixture may draw."""
    wanted &= (guide.probability > 0) & (bsdf_pdf > 0)
    learnt = _mixture_pdf(field, guide.region, guide.offset, direction, wanted)
    learnt *= guide.probability * (1 - guide.specular_probability)
    return where(wanted, learnt + bsdf_pdf * (1 - guide.probability), bsdf_pdf)


@inline
def sample_mixture(field: Ptr, guide: Guide, u: Floats, v: Floats) -> Vec3:
    index, _, u = sample_discrete(field.cdfs, guide.region * CDF_WORDS, LOBES, u)
    return sample_lobe(gather(field.lobes, guide.region * LOBES + index), guide.offset, u, v)


@noinline
def guide_light_number(
    field: Ptr, region: Ints, light_set: int, u: Floats
) -> tuple[Floats, Floats]:
    """Warp the number that selects a light toward the lights that reach the region.

    Return the number and its density. That serves any way of selecting, and any one light whose
    point the number selects too.
    """
    first = region * CDF_WORDS + (FIRST_LIGHT_CDF + light_set * (LIGHT_BINS + 1))
    index, pmf, u = sample_discrete(field.cdfs, first, LIGHT_BINS, u)
    return min((to_floats(index) + u) * (1 / LIGHT_BINS), ONE_MINUS_EPSILON), pmf * LIGHT_BINS
