"""Converts pbrt's curves to tubes."""

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.converters.common import tessellation
from rayfarm_core.converters.common.meshes import TriangleMesh
from rayfarm_core.converters.common.parameters import Parameters
from rayfarm_core.deterministic_math import Floats

_STEPS = np.arange(5) / 4  # Along each span.
# By basis and degree: the polynomial coefficients of a span's weights, lowest power first.
_BASES = {
    ("bezier", 2): np.array([[1, 0, 0], [-2, 2, 0], [1, -2, 1]]),
    ("bezier", 3): np.array([[1, 0, 0, 0], [-3, 3, 0, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]),
    ("bspline", 2): np.array([[1, 1, 0], [-2, 2, 0], [1, -2, 1]]) / 2,
    ("bspline", 3): np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6,
}
_WEIGHTS = {
    key: deterministic_math.matmul(np.vander(_STEPS, len(basis), increasing=True), basis)
    for key, basis in _BASES.items()
}


def sample_curve(given: Parameters) -> tuple[Floats, Floats]:
    """Return the points along each span, and the widths there."""
    given.skip("type", "splitdepth", "N")
    basis, degree = given.choice("basis", "bezier", "bspline"), given.integer("degree", 3, 2, 3)
    control, stride = given.rows("P", 3), degree if basis == "bezier" else 1
    if len(control) <= degree or (len(control) - degree - 1) % stride:
        raise given.error("P", f"has {len(control)} points, which make no whole number of spans")
    starts = np.arange(0, len(control) - degree, stride)
    spans = control[starts[:, None] + np.arange(degree + 1)]
    width = given.number("width", 1, 0)
    first, last = given.number("width0", width, 0), given.number("width1", width, 0)
    along = (np.arange(len(starts))[:, None] + _STEPS) / len(starts)
    return deterministic_math.matmul(_WEIGHTS[basis, degree], spans), first + (last - first) * along


def mesh_of_curves(curves: list[tuple[Floats, Floats]]) -> TriangleMesh:
    points, widths = (np.concatenate(each) for each in zip(*curves, strict=True))
    return tessellation.tubes(points, widths)
