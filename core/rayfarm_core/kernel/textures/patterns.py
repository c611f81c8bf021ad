"""The procedural patterns, in lanes: the checker, Perlin's noise and the color ramp."""

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import Floats, Ints, Vec3
from ..backend.memory import VEC3, Ptr
from ..backend.simd import broadcast, clamp, floor, fma, sqrt, to_floats, to_ints, where
from ..math.vec import ONE, ZERO, dot, f32, lerp
from ..sampling.sobol import hash32

RAMP_STOP = np.dtype([("position", "f4"), ("color", VEC3)])
INTERPOLATIONS = "linear", "smooth", "step"
LINEAR, SMOOTH, STEP = range(3)

_MAX_COORDINATE = 2.0**30  # Its cell's index must fit an integer.
_CONTRAST = f32(0.8)  # Gives the noise a standard deviation of 0.15, so that it is seldom clamped.
# Keeps the lattice, on whose points the noise is 0, off round coordinates and the other octaves'.
_OCTAVE_OFFSET = Vec3(f32(0.37), f32(0.71), f32(0.23))


@inline
def _cell(x: Floats) -> tuple[Ints, Floats]:
    """Split a coordinate into the index of its cell and the fraction across it."""
    x = clamp(x, -_MAX_COORDINATE, _MAX_COORDINATE)
    return to_ints(floor(x)), x - floor(x)


@inline
def checker(point: Vec3) -> Floats:
    return to_floats((_cell(point.x)[0] + _cell(point.y)[0] + _cell(point.z)[0]) & 1)


@inline
def _corner(key: Ints, offset: Vec3) -> Floats:
    """The plane through one lattice point, with a gradient from a hash of that point."""
    bits = hash32(key)
    gradient = Vec3(to_floats(bits & 1023), to_floats(bits >> 10 & 1023), to_floats(bits >> 22))
    return dot(fma(gradient, 2 / 1023, -1), offset)


@inline
def _fade(t: Floats) -> Floats:
    """Perlin's (2002) quintic, whose first two derivatives vanish at 0 and 1."""
    return t * t * t * fma(t, fma(t, 6, -15), 10)


@inline
def _gradient_noise(point: Vec3, seed: Ints) -> Floats:
    (i, x), (j, y), (k, z) = _cell(point.x), _cell(point.y), _cell(point.z)
    total = broadcast(0.0)
    for dk in range(2):
        plane, z_weight = hash32(k + dk + seed), _fade(z) if dk else 1 - _fade(z)
        for dj in range(2):
            row, y_weight = hash32(j + dj + plane) + i, _fade(y) if dj else 1 - _fade(y)
            left = _corner(row, Vec3(x, y - dj, z - dk))
            right = _corner(row + 1, Vec3(x - 1, y - dj, z - dk))
            total = fma(lerp(left, right, _fade(x)), y_weight * z_weight, total)
    return total


@noinline
def fractal_noise(point: Vec3, seed: int, octaves: int, gain: f32, lacunarity: f32) -> Floats:
    """Sum octaves of noise into [0, 1], with a mean of 1/2 and one contrast for any count."""
    total, key, amplitude, variance = broadcast(0.0), broadcast(seed), ONE, ZERO
    for _ in range(octaves):
        point, key = point + _OCTAVE_OFFSET, hash32(key + 1)
        total = fma(_gradient_noise(point, key), amplitude, total)
        point, variance = point * lacunarity, variance + amplitude * amplitude
        amplitude *= gain
    return clamp(fma(total, _CONTRAST / sqrt(variance), 0.5), 0, 1)


@noinline
def ramp(x: Floats, stops: Ptr, count: int, interpolation: int) -> Vec3:
    """The stops are sorted. Beyond the first and the last, their colors hold."""
    color = broadcast(stops[0].color)
    for index in range(1, count):
        before, after = stops[index - 1], stops[index]
        t = clamp((x - before.position) / (after.position - before.position), 0, 1)
        if interpolation == SMOOTH:
            t = t * t * fma(t, -2, 3)
        if interpolation != STEP:
            color = where(x > before.position, lerp(before.color, after.color, t), color)
        color = where(x >= after.position, after.color, color)
    return color
