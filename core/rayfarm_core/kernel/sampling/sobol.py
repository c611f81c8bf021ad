"""The sampler. Each number is a pure function of (seed, pixel, sample, dimension).

Every 2D dimension is the first two dimensions of Sobol's sequence, Owen-scrambled, with the samples
shuffled so that it is independent of the others (Burley 2020).
"""

from ..backend.jit import inline
from ..backend.lanes import Floats, Ints
from ..backend.simd import broadcast, reverse_bits, to_floats, where


@inline
def hash32(x: Ints) -> Ints:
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


def _third_matrix() -> tuple[int, ...]:
    """The columns of Sobol's third matrix, from x^2 + x + 1 (Joe and Kuo 2008), bits reversed."""
    numbers = [1, 3]
    while len(numbers) < 32:
        numbers.append(2 * numbers[-1] ^ 4 * numbers[-2] ^ numbers[-2])
    return tuple(int(f"{number:0{index + 1}b}"[::-1], 2) for index, number in enumerate(numbers))


_THIRD_MATRIX = _third_matrix()


@inline
def to_unit(bits: Ints) -> Floats:
    """A number in [0, 1) from the highest bits."""
    return to_floats(bits >> 8) * 2.0**-24


@inline
def sobol_2d(seed: Ints, sample: Ints, dimension: Ints) -> tuple[Floats, Floats]:
    """Two numbers in [0, 1), stratified over the samples of one seed and 2D dimension."""
    key = hash32(seed + dimension * 0x9E3779B9)
    index = reverse_bits(_scramble(reverse_bits(sample), key))
    key ^= key >> 15  # It is well mixed already, so one more product makes a new key.
    first = _scramble(index, key * 0x2C1B3C6D)
    second = _scramble(_second_dimension(index), (key ^ key >> 12) * 0x297A2D39)
    return to_unit(reverse_bits(first)), to_unit(reverse_bits(second))


@inline
def sobol_third(seed: Ints, sample: Ints, dimension: Ints) -> Floats:
    """A third number for those of `sobol_2d`. The three are stratified together."""
    key = hash32(seed + dimension * 0x9E3779B9)
    index, bits = reverse_bits(_scramble(reverse_bits(sample), key)), broadcast(0)
    for column in _THIRD_MATRIX:
        bits, index = where((index & 1) != 0, bits ^ column, bits), index >> 1
    return to_unit(reverse_bits(_scramble(bits, hash32(key))))


@inline
def hash_1d(seed: Ints, sample: Ints, dimension: Ints) -> Floats:
    """One number in [0, 1) that is not stratified."""
    return to_unit(hash32(hash32(seed ^ dimension * 0x9E3779B9) + sample * 0x632BE5AB))
