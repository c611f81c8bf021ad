"""Elementary functions in lanes, good to float32. libm's depend on the CPU; polynomials do not."""

import math

from ..backend.jit import inline
from ..backend.lanes import Floats, Vec3
from ..backend.simd import (
    as_floats,
    as_ints,
    clamp,
    copysign,
    floor,
    fma,
    to_floats,
    to_ints,
    where,
)
from .vec import f32


def _series(terms: list[float]) -> tuple[f32, ...]:
    return tuple(f32(term) for term in reversed(terms))


# Taylor's series, each over the range to which its argument is reduced.
COSINE = _series([(-1) ** n / math.factorial(2 * n) for n in range(7)])
SINE_OVER_X = _series([(-1) ** n / math.factorial(2 * n + 1) for n in range(7)])
EXP2 = _series([math.prod([0.6931471805599453] * n) / math.factorial(n) for n in range(8)])
ATANH_OVER_X = _series([1 / (2 * n + 1) for n in range(5)])
ATAN_OVER_X = _series([(-1) ** n / (2 * n + 1) for n in range(8)])
LN2, TAN_EIGHTH_TURN = 0.6931471805599453, math.sqrt(2) - 1


@inline
def polynomial(coefficients: tuple[f32, ...], x: Floats) -> Floats:
    """Highest power first."""
    total = fma(x, coefficients[0], coefficients[1])
    for index in range(2, len(coefficients)):
        total = fma(total, x, coefficients[index])
    return total


@inline
def sincos_turns(u: Floats) -> tuple[Floats, Floats]:
    """Return the cosine and the sine of (u - 1/2) turns, for u from 0 to 1."""
    x = (u - 0.5) * math.pi  # Half the angle.
    cosine, sine = polynomial(COSINE, x * x), polynomial(SINE_OVER_X, x * x) * x
    return cosine * cosine - sine * sine, 2 * sine * cosine


@inline
def exp(x: Floats) -> Floats:
    """Exactly 0 below about -87, and exactly 1 at 0."""
    exponent = clamp(x * (1 / LN2), -127, 127)
    whole = floor(exponent + 0.5)
    return polynomial(EXP2, exponent - whole) * as_floats((to_ints(whole) + 127) << 23)


@inline
def exp3(x: Vec3) -> Vec3:
    return Vec3(exp(x.x), exp(x.y), exp(x.z))


@inline
def log(x: Floats) -> Floats:
    """The natural logarithm of x >= 0. log(0) is about -88."""
    bits = as_ints(x) + (0x3F800000 - 0x3F3504F3)  # Splits at the square root of 2.
    fraction = as_floats((bits & 0x7FFFFF) + 0x3F3504F3)
    s = (fraction - 1) / (fraction + 1)
    return fma(to_floats((bits >> 23) - 127), LN2, 2 * s * polynomial(ATANH_OVER_X, s * s))


@inline
def atan2(y: Floats, x: Floats) -> Floats:
    small, large = min(abs(x), abs(y)), max(max(abs(x), abs(y)), 1e-30)
    reduced = small > large * TAN_EIGHTH_TURN
    t = where(reduced, small - large, small) / where(reduced, small + large, large)
    angle = fma(t, polynomial(ATAN_OVER_X, t * t), where(reduced, math.pi / 4, 0.0))
    angle = where(abs(y) > abs(x), math.pi / 2 - angle, angle)
    return copysign(where(x < 0, math.pi - angle, angle), y)
