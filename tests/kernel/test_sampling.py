"""Random numbers, warps, pixel filters and elementary functions."""

import numpy as np
import pytest

from rayfarm_core.kernel import camera
from rayfarm_core.kernel.backend.memory import VEC3
from rayfarm_core.kernel.backend.simd import broadcast
from rayfarm_core.kernel.math import functions
from rayfarm_core.kernel.sampling import dimensions, sobol, warps
from rayfarm_core.kernel.sampling.dimensions import Dimension
from rayfarm_core.scene.limits import MAX_BOUNCES
from support.kernel_scenes import settings
from support.probes import SIGNIFICANCE, fit_in_square, fit_on_sphere, probe, uniform
from support.rendering import build

PAIR = np.dtype(("f4", 2))


@probe(disk=PAIR, cosine=VEC3, cone=VEC3, rejection=VEC3, triangle=PAIR, ramp="f4")
def warp(scene, hit_data, given):
    u, v = given.u, given.v
    return (
        warps.sample_disk(u, v),
        warps.sample_cosine_hemisphere(u, v),
        warps.sample_cone(broadcast(1.0), u, v),
        warps.sample_sphere_by_rejection(u, v, broadcast(7), given.i),
        warps.sample_triangle(u, v),
        warps.sample_linear(broadcast(3.0), broadcast(1.0), u),
    )


@pytest.fixture(scope="module")
def warped():
    return warp(**uniform(), i=np.arange(100_000))


SPHERICAL = {
    "cosine": lambda w: np.maximum(w[:, 2], 0) / np.pi,
    "cone": lambda w: (w[:, 2] > 0) / (2 * np.pi),
    "rejection": lambda w: np.full(len(w), 1 / (4 * np.pi)),
}


@pytest.mark.parametrize("name", SPHERICAL)
def test_directions_follow_their_density(warped, name):
    assert fit_on_sphere(warped[name], SPHERICAL[name]) > SIGNIFICANCE


def test_points_follow_their_density(warped):
    def disk(x, y):
        return (np.hypot(x - 0.5, y - 0.5) < 0.5) * 4 / np.pi

    assert fit_in_square(warped["disk"] / 2 + 0.5, disk, steps=60) > SIGNIFICANCE
    assert fit_in_square(warped["triangle"], lambda x, y: 1 - np.sign(x + y - 1)) > SIGNIFICANCE
    ramp = np.c_[warped["ramp"], uniform()["v"]]
    assert fit_in_square(ramp, lambda x, y: 1.5 - x) > SIGNIFICANCE


def test_the_chi_square_test_notices_a_slightly_wrong_density(warped):
    def steeper(w):
        return np.maximum(w[:, 2], 0) ** 1.1 * 2.1 / (2 * np.pi)

    assert fit_on_sphere(warped["cosine"], steeper) < SIGNIFICANCE
    assert fit_on_sphere(warped["cosine"][:95_000], SPHERICAL["cosine"], 100_000) < SIGNIFICANCE
    assert fit_on_sphere(warped["cosine"], lambda w: 1.02 * SPHERICAL["cosine"](w)) < SIGNIFICANCE


@probe(offset=PAIR, weight="f4")
def pixel_filter(scene, hit_data, given):
    u, v = given.u, given.v
    return camera.sample_filter(scene.camera, u, v), camera.filter_pdf(scene.camera, u, v)


@pytest.mark.parametrize("shape", ["box", "tent", "gaussian"])
def test_a_pixel_filter_is_sampled_by_its_weight(shape):
    frame = build({"render": settings(1, 1, filter=shape)})

    def weight(x, y):
        return 16 * pixel_filter(frame, u=4 * x - 2, v=4 * y - 2)["weight"]

    points = pixel_filter(frame, **uniform())["offset"] / 4 + 0.5
    assert fit_in_square(points, weight, cells=32) > SIGNIFICANCE


@probe(first=PAIR, second=PAIR)
def numbers(scene, hit_data, given):
    key = sobol.hash32(given.j)
    return sobol.sobol_2d(key, given.i, broadcast(3)), sobol.sobol_2d(key, given.i, broadcast(4))


@pytest.mark.parametrize("start", [0, 256, 2**20])
@pytest.mark.parametrize("key", [0, 1, 12345])
def test_a_block_of_samples_has_one_point_in_every_elementary_interval(key, start):
    u, v = numbers(i=start + np.arange(256), j=key)["first"].T
    for columns in 2 ** np.arange(9):
        rows = 256 // columns
        assert len(set((u * columns).astype(int) * rows + (v * rows).astype(int))) == 256


@probe(pair=PAIR, third="f4")
def triples(scene, hit_data, given):
    key, dimension = sobol.hash32(given.j), broadcast(0)
    return sobol.sobol_2d(key, given.i, dimension), sobol.sobol_third(key, given.i, dimension)


def test_the_third_number_is_stratified_with_the_pair():
    """Sobol's first three dimensions are a (1, 3)-sequence: two points in every interval."""
    drawn = triples(i=256 + np.arange(256), j=7)
    points = np.c_[drawn["pair"], drawn["third"]]
    for bits in (bits for bits in np.ndindex(8, 8, 8) if sum(bits) == 7):
        cells = (points * 2 ** np.array(bits)).astype(int)
        assert set(np.unique(cells, axis=0, return_counts=True)[1]) == {2}


@pytest.mark.parametrize("sample", [0, 5])
def test_pixels_and_pairs_of_dimensions_are_independent(sample):
    drawn = numbers(i=sample, j=np.arange(100_000))
    first, second = drawn["first"], drawn["second"]
    for points in first, np.c_[first[:, 0], second[:, 0]], np.c_[first[1:, 1], first[:-1, 1]]:
        assert fit_in_square(points, lambda x, y: 1 + 0 * x, steps=1) > SIGNIFICANCE


@probe(circle=PAIR, exp="f4", log="f4", atan2="f4")
def elementary(scene, hit_data, given):
    return (
        functions.sincos_turns(given.u),
        functions.exp(given.v),
        functions.log(given.w),
        functions.atan2(given.a.y, given.a.x),
    )


def test_elementary_functions_are_good_to_float32():
    u, v = np.linspace((0, -80), (1, 80), 10_001, dtype="f4").T.astype(float)
    w = np.geomspace(1e-30, 1e30, len(u), dtype="f4").astype(float)
    a = np.random.default_rng(0).normal(size=(len(u), 3))
    answers, turn = elementary(u=u, v=v, w=w, a=a), 2 * np.pi * (u - 0.5)
    np.testing.assert_allclose(answers["circle"], np.c_[np.cos(turn), np.sin(turn)], atol=1e-6)
    np.testing.assert_allclose(answers["exp"], np.exp(v), rtol=1e-5)
    np.testing.assert_allclose(answers["log"], np.log(w), rtol=1e-6, atol=1e-7)
    np.testing.assert_allclose(answers["atan2"], np.arctan2(a[:, 1], a[:, 0]), atol=1e-6)
    assert elementary(v=[0, -100, -np.inf])["exp"].tolist() == [1, 0, 0]


@pytest.mark.parametrize("group", ["CAMERA_PATH_2D", "LIGHT_PATH_2D", "HASHED_1D"])
def test_no_two_uses_share_a_dimension(group):
    indices = [
        each.first + each.per_bounce * bounces + each.per_light_set * light_set
        for each in getattr(dimensions, group)
        for bounces in range(MAX_BOUNCES + 1 if each.per_bounce else 1)
        for light_set in range(40 if each.per_light_set else 1)
    ]
    assert len(set(indices)) == len(indices)


def test_every_dimension_is_in_a_group():
    grouped = {*dimensions.CAMERA_PATH_2D, *dimensions.LIGHT_PATH_2D, *dimensions.HASHED_1D}
    assert {each for each in vars(dimensions).values() if type(each) is Dimension} == grouped
