"""Call the kernel's inner functions from Python, and judge samplers by Pearson's chi-square."""

import ctypes
import functools

import numpy as np
from scipy import stats

from rayfarm_core.compile.struct import KernelStruct
from rayfarm_core.kernel.backend.entry import Kernel
from rayfarm_core.kernel.backend.jit import inline
from rayfarm_core.kernel.backend.lanes import WIDTH
from rayfarm_core.kernel.backend.memory import VEC3, pointer_to
from rayfarm_core.kernel.backend.structs import lanes_struct, load_structs, store_structs
from rayfarm_core.kernel.scene import SCENE
from rayfarm_core.kernel.textures.shader import HIT_DATA, SHADER

# `a` and `b` are any two vectors; `u`, `v` and `w` any numbers; `i` and `j` any integers.
GIVEN = np.dtype(
    [("a", VEC3), ("b", VEC3), *((name, "f4") for name in "uvw"), ("i", "i4"), ("j", "i4")]
)
SIGNIFICANCE = 1e-5  # A thousand checks of right samplers then pass together 99 times in 100.


def shader_of(frame):
    """The scene's first SHADER."""
    return np.frombuffer(ctypes.string_at(int(frame.struct["shaders"]), SHADER.itemsize), SHADER)[0]


def probe(**results):
    """Make `call(frame, **given)` of `function(scene, hit_data, given)`, with these results.

    `hit_data` points to the scene's first shader. The arguments are broadcast together.
    """
    answer = np.dtype(list(results.items()))
    named = lanes_struct(answer)
    tables = {"given": GIVEN, "answers": answer, "hit_data": HIT_DATA}
    request = np.dtype([*((name, pointer_to(of)) for name, of in tables.items()), ("count", "i8")])

    def decorate(function):
        body = inline(function)

        def loop(scene, task):
            for first in range(0, task.count, WIDTH):
                values = body(scene, task.hit_data, load_structs(task.given, first))
                store_structs(task.answers, first, named(*values))

        # Not through the kernel cache, which would miss an edit to the probe.
        compiled = functools.cache(Kernel(loop, (SCENE, request)).compile)

        def call(frame=None, **given):
            count = max(np.size(x) // (3 if name in "ab" else 1) for name, x in given.items())
            rows, scene = (
                np.zeros(count + WIDTH, GIVEN),
                frame.struct if frame else KernelStruct(SCENE),
            )
            for name, value in given.items():
                rows[name][:count] = value
            rows[count:] = rows[0]
            answers, hit_data = np.zeros(len(rows), answer), np.zeros(WIDTH, HIT_DATA)
            if frame:
                shader = shader_of(frame)
                hit_data["shader"], hit_data["parameters"] = scene["shaders"], shader["parameters"]
            task = KernelStruct(
                request, given=rows, answers=answers, hit_data=hit_data, count=count
            )
            compiled().entry_point(scene.array.ctypes.data, task.array.ctypes.data)
            return answers[:count]

        return call

    return decorate


def uniform(count=100_000, seed=0):
    numbers = np.random.default_rng(seed).random((3, count), np.float32)
    return dict(zip("uvw", numbers, strict=True))


def fit_of_counts(observed, expected):
    """The chance of so poor a fit, had the counts been drawn as expected."""
    observed, expected = np.ravel(observed), np.ravel(expected)
    rare = expected < 10
    observed = np.r_[observed[~rare], observed[rare].sum()]
    expected = np.r_[expected[~rare], expected[rare].sum()]
    # The 10 spares the pooled cell from being judged by the rounding of its integral.
    variance = np.maximum(expected, 10)
    return stats.chi2.sf(((observed - expected) ** 2 / variance).sum(), max(len(expected) - 1, 1))


def fit_in_square(points, density, drawn=None, cells=16, steps=20):
    """`points` lie in the unit square, or were `drawn` and lost. `density` takes x and y."""
    drawn, edges = drawn or len(points), np.linspace(0, 1, cells + 1)
    observed = np.histogram2d(*points.T, [edges, edges])[0]
    fine = (np.arange(cells * steps) + 0.5) / (cells * steps)
    x, y = (axis.ravel() for axis in np.meshgrid(fine, fine, indexing="ij"))
    shares = np.asarray(density(x, y), float).reshape(cells, steps, cells, steps).mean(axis=(1, 3))
    expected = shares.ravel() * drawn / cells**2
    if expected.sum() > 1.005 * drawn:
        return 0
    return fit_of_counts(observed, expected)


def fit_on_sphere(directions, pdf, drawn=None, **grid):
    """Cells are even in angle, so that they resolve the poles. `pdf` is per solid angle."""
    x, y, z = directions.astype(float).T
    points = np.c_[np.arctan2(np.hypot(x, y), z) / np.pi, np.arctan2(y, x) / (2 * np.pi) + 0.5]

    def density(down, around):
        sine, turn = np.sin(np.pi * down), 2 * np.pi * (around - 0.5)
        toward = np.c_[sine * np.cos(turn), sine * np.sin(turn), np.cos(np.pi * down)]
        return pdf(toward) * sine * 2 * np.pi**2

    return fit_in_square(points, density, drawn, **grid)
