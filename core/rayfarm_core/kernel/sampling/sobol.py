"""Random numbers with an address: each is a pure function of (seed, pixel, sample, dimension).

Every pair of dimensions is the first two of Sobol's sequence, Owen-scrambled, with the samples
shuffled so that one pair is independent of the next (Burley 2020).
"""

from ..compiler.jit import inline
from ..math.lanes import Floats, Ints
from ..math.simd import reverse_bits, to_floats


@inline
def mix(x: Ints) -> Ints:
    """The finalizer of MurmurHash3."""
    x = (x ^ x >> 16) * 0x85EBCA6B
    x = (x ^ x >> 13) * 0xC2B2AE35
    return x ^ x >> 16


@inline
def _scramble(x: Ints, key: Ints) -> Ints:
    """Flip each bit by a hash of those below it (Laine and Karras 2011; Vegdahl's constants)."""
    x ^= x * 0x3D20ADEA
    x = (x + key) * (key >> 16 | 1)
    x ^= x * 0x05526C56
    return x ^ x * 0x53A22864


@inline
def _second_dimension(index: Ints) -> Ints:
    """Multiply by Pascal's triangle modulo 2, Sobol's second matrix. The bits come out reversed."""
    index ^= index >> 1 & 0x55555555
    index ^= index >> 2 & 0x33333333
    index ^= index >> 4 & 0x0F0F0F0F
    index ^= index >> 8 & 0x00FF00FF
    return index ^ index >> 16


@inline
def to_unit(bits: Ints) -> Floats:
    """A number in [0, 1) from the highest bits."""
    return to_floats(bits >> 8) * 2.0**-24


@inline
def draw_pair(key: Ints, sample: Ints, pair: Ints) -> tuple[Floats, Floats]:
    """Two numbers in [0, 1): the dimensions 2 * pair and 2 * pair + 1 of a sequence's sample."""
    key = mix(key + pair * 0x9E3779B9)
    index = reverse_bits(_scramble(reverse_bits(sample), key))
    key ^= key >> 15  # It is well mixed already, so one more product makes a new key.
    first = _scramble(index, key * 0x2C1B3C6D)
    second = _scramble(_second_dimension(index), (key ^ key >> 12) * 0x297A2D39)
    return to_unit(reverse_bits(first)), to_unit(reverse_bits(second))


@inline
def draw_plain(key: Ints, sample: Ints, dimension: Ints) -> Floats:
    """One number in [0, 1) that is not stratified."""
    return to_unit(mix(mix(key ^ dimension * 0x9E3779B9) + sample * 0x632BE5AB))
