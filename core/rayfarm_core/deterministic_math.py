"""Float64 maths that gives the same bits on every CPU.

BLAS, libm and NumPy's own `sin` or `exp` pick their code by the processor, and differ in the last
bits. Everything here is made of + - * / and `sqrt`, which IEEE 754 rounds exactly. Each function
takes numbers or arrays, and is good to about 1e-15.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

# Taylor's series, highest power first.
_COSINE = [(-1) ** n / math.factorial(2 * n) for n in range(9, -1, -1)]
_SINE_OVER_X = [(-1) ** n / math.factorial(2 * n + 1) for n in range(9, -1, -1)]
_EXP = [1 / math.factorial(n) for n in range(14, -1, -1)]
_ATANH_OVER_X = [1 / (2 * n + 1) for n in range(11, -1, -1)]
_LN2 = 0.6931471805599453


def _polynomial(coefficients: Sequence[float], x: Any) -> Any:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


def _floats(x: ArrayLike) -> Any:
    return np.asarray(x, np.float64)[()]


def sin_degrees(angle: ArrayLike) -> Any:
    """Exact at multiples of 90."""
    degrees = _floats(angle)
    quarters = np.rint(degrees / 90)
    x = (degrees - 90 * quarters) * (math.pi / 180)
    sine, cosine = x * _polynomial(_SINE_OVER_X, x * x), _polynomial(_COSINE, x * x)
    odd, negative = quarters % 2, quarters % 4 // 2
    return (sine * (1 - odd) + cosine * odd) * (1 - 2 * negative) + 0.0


def cos_degrees(angle: ArrayLike) -> Any:
    return sin_degrees(90 - abs(_floats(angle)))


def tan_degrees(angle: ArrayLike) -> Any:
    return sin_degrees(angle) / cos_degrees(angle)


def sin(radians: ArrayLike) -> Any:
    return sin_degrees(_floats(radians) * (180 / math.pi))


def cos(radians: ArrayLike) -> Any:
    return cos_degrees(_floats(radians) * (180 / math.pi))


def tan(radians: ArrayLike) -> Any:
    return sin(radians) / cos(radians)


def atan(tangent: ArrayLike) -> Any:
    x = _floats(tangent)
    for _ in range(3):  # Each halves the angle.
        x = x / (1 + np.sqrt(1 + x * x))
    return 8 * x * _polynomial(_ATANH_OVER_X, -x * x)


def atan2(y: ArrayLike, x: ArrayLike) -> Any:
    rise, run = abs(_floats(y)), abs(_floats(x))
    angle = atan(np.minimum(rise, run) / np.maximum(np.maximum(rise, run), 1e-300))
    angle = np.where(rise > run, math.pi / 2 - angle, angle)
    return np.copysign(np.where(_floats(x) < 0, math.pi - angle, angle), _floats(y))


def acos(cosine: ArrayLike) -> Any:
    x = np.clip(_floats(cosine), -1, 1)
    return 2 * atan(np.sqrt((1 - x) / np.maximum(1 + x, 1e-300)))


def exp(exponent: ArrayLike) -> Any:
    x = np.clip(_floats(exponent), -746, 709)
    doublings = np.rint(x / _LN2)
    return np.ldexp(_polynomial(_EXP, x - doublings * _LN2), doublings.astype(np.int32))


def log(positive: ArrayLike) -> Any:
    fraction, doublings = np.frexp(_floats(positive))
    low = fraction < math.sqrt(0.5)
    fraction = fraction * (1 + low)
    x = (fraction - 1) / (fraction + 1)
    return 2 * x * _polynomial(_ATANH_OVER_X, x * x) + (doublings - low) * _LN2


def power(base: ArrayLike, exponent: ArrayLike) -> Any:
    """Raise a base that is not negative to a power. A base of 0 gives 0."""
    x = _floats(base)
    return exp(log(np.maximum(x, 1e-300)) * _floats(exponent)) * (x > 0)


def dot(a: Floats, b: Floats) -> Any:
    """Take the dot product of 3-vectors, along the last axis."""
    return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1] + a[..., 2] * b[..., 2]


def cross(a: Floats, b: Floats) -> Floats:
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


def length(vectors: ArrayLike) -> Any:
    return np.sqrt(dot(_floats(vectors), _floats(vectors)))


def unit(vectors: ArrayLike) -> Floats:
    """Normalize vectors. A zero vector stays zero."""
    return _floats(vectors) / np.maximum(length(vectors), 1e-300)[..., None]


def matmul(left: ArrayLike, right: ArrayLike) -> Floats:
    """`left @ right` for matrices, or stacks of them, whose inner size is small."""
    a, b = _floats(left), _floats(right)
    total = a[..., :, 0, None] * b[..., 0, None, :]
    for k in range(1, a.shape[-1]):
        total += a[..., :, k, None] * b[..., k, None, :]
    return total


def determinant(matrices: Floats) -> Any:
    """Return the determinant of the upper left 3 x 3."""
    return dot(matrices[..., 0, :3], cross(matrices[..., 1, :3], matrices[..., 2, :3]))


def inverse(matrices: Floats) -> Floats:
    """Invert 3 x 3 matrices, or 4 x 4 affine ones."""
    rows = matrices[..., :3, :3]
    cofactors = cross(rows[..., [1, 2, 0], :], rows[..., [2, 0, 1], :])
    linear = np.swapaxes(cofactors, -1, -2) / np.asarray(determinant(rows))[..., None, None]
    if matrices.shape[-1] == 3:
        return linear
    result = np.array(matrices, np.float64)
    result[..., :3, :3] = linear
    result[..., :3, 3:] = -matmul(linear, matrices[..., :3, 3:])
    return result
