"""Lights are selected and sampled with the densities that multiple importance sampling assumes."""

import numpy as np
import pytest

from rayfarm_core.kernel.backend.memory import VEC3
from rayfarm_core.kernel.backend.structs import gather
from rayfarm_core.kernel.lights import sample_emission, sample_light
from rayfarm_core.kernel.lights.environment import evaluate_environment
from rayfarm_core.kernel.lights.tree import light_tree_pmf, sample_light_tree
from support.kernel_scenes import ball, floor, mesh, quad, settings
from support.probes import SIGNIFICANCE, fit_of_counts, fit_on_sphere, probe, uniform
from support.rendering import build, write_exr


@probe(direction=VEC3, radiance=VEC3, pdf="f4", leaving=VEC3, power=VEC3)
def first_light(scene, hit_data, given):
    """As seen from `a`, and what it emits."""
    seen = sample_light(scene, given.i, given.a, given.u, given.v, given.w)
    sent = sample_emission(scene, given.i, (given.w, given.b.x), (given.u, given.v))
    return seen.direction, seen.radiance, seen.pdf, sent.direction, sent.power


@probe(radiance=VEC3, pdf="f4")
def environment_toward(scene, hit_data, given):
    return evaluate_environment(scene.environment, given.a)


def sampled(scene, folder="."):
    frame = build(scene | {"render": settings(1, 1)}, folder)
    other = uniform(seed=1)["u"][:, None]
    return frame, first_light(frame, a=frame.space.point([0, 0, 0]), b=other, **uniform())


def assert_sampled_by(drawn, pdf):
    useful = drawn[drawn["pdf"] > 0]
    assert fit_on_sphere(useful["direction"], pdf, len(drawn), steps=50) > SIGNIFICANCE
    assert np.isclose(useful["pdf"], pdf(useful["direction"]), rtol=5e-3).mean() > 0.998


CORNER, U, V = np.array([(-1, -1.5, 0.7), (0.3, 3, 0), (2.5, 0, 0.4)])
AREA_LIGHTS = {
    "quad": quad(list(CORNER), list(U), list(V)),
    "triangle": mesh([CORNER, CORNER + U, CORNER + V], [[0, 1, 2]]),
}


@pytest.mark.parametrize("shape", AREA_LIGHTS)
def test_an_area_light_is_sampled_by_area_and_emits_by_the_cosine(shape):
    normal = np.cross(U, V)
    area = np.linalg.norm(normal) / (1 if shape == "quad" else 2)
    normal /= np.linalg.norm(normal)

    def pdf(w):
        distance = CORNER @ normal / (w @ normal)
        s, t = np.linalg.pinv(np.c_[U, V]) @ (w * distance[:, None] - CORNER).T
        edge = np.maximum(s, t) if shape == "quad" else s + t
        within = (distance > 0) & (np.minimum(s, t) >= 0) & (edge <= 1)
        return within * distance**2 / (area * abs(w @ normal))

    frame, drawn = sampled({"objects": [AREA_LIGHTS[shape] | {"emission": 2}]})
    assert_sampled_by(drawn, pdf)
    fit = fit_on_sphere(drawn["leaving"], lambda w: np.maximum(w @ normal, 0) / np.pi)
    assert fit > SIGNIFICANCE
    np.testing.assert_allclose(drawn["power"] / frame.space.scale**2, 2 * np.pi * area, rtol=1e-4)


def cone(axis, cosine):
    return lambda w: (w @ axis > cosine) / (2 * np.pi * (1 - cosine))


def test_a_sphere_is_sampled_by_solid_angle():
    _, drawn = sampled({"objects": [ball([3, 4, 0], 4, emission=1)]})
    assert_sampled_by(drawn, cone([0.6, 0.8, 0], 0.6))
    assert fit_on_sphere(drawn["leaving"], cone([1, 0, 0], -1)) > SIGNIFICANCE


@pytest.mark.parametrize(
    ("light", "cosine"),
    [
        ({"type": "point", "position": [0, 1, 0]}, -1),
        ({"type": "spot", "position": [0, 1, 0], "outer_angle": 60}, 0.5),
        ({"type": "directional", "angular_diameter": 120}, 0.5),
    ],
    ids=["point", "spot", "directional"],
)
def test_a_punctual_light_emits_evenly_over_its_cone(light, cosine):
    _, drawn = sampled({"objects": [floor()], "lights": [light]})
    assert fit_on_sphere(drawn["leaving"], cone([0, -1, 0], cosine), steps=50) > SIGNIFICANCE


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (8, 16)])
def test_the_environment_is_sampled_with_the_density_that_a_miss_reports(shape, tmp_path):
    write_exr(tmp_path / "sky.exr", np.random.default_rng(0).random((*shape, 3)) ** 4)
    frame, drawn = sampled({"environment": {"file": "sky.exr", "rotation": 40}}, tmp_path)
    assert_sampled_by(drawn, lambda w: environment_toward(frame, a=w)["pdf"])
    useful = drawn[drawn["pdf"] > 0]
    seen = environment_toward(frame, a=useful["direction"])["radiance"]
    np.testing.assert_allclose(useful["radiance"], seen, atol=1e-3)


@probe(light="i4", pmf="f4", remapped="f4", stated_pmf="f4")
def selected(scene, hit_data, given):
    """From the point `a` with the normal `b`. Last comes the pmf of the light `i`."""
    light, pmf, remapped = sample_light_tree(scene.light_tree, given.a, given.b, given.u)
    leaf_index = gather(scene.lights, given.i).leaf_index
    return light, pmf, remapped, light_tree_pmf(scene.light_tree, given.a, given.b, leaf_index)


@pytest.mark.parametrize("count", [2, 5, 70])
def test_the_tree_picks_each_visible_light_with_the_pmf_that_it_states(count):
    random = np.random.default_rng(count)
    corners = random.normal(0, 2, (count, 1, 3)) + random.normal(0, 0.4, (count, 3, 3))
    lamps = [mesh(each, [[0, 1, 2]], emission=random.uniform(0.1, 5)) for each in corners]
    frame = build({"objects": lamps, "render": settings(1, 1)})
    fronts = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    for point, normal in zip(random.normal(0, 2, (4, 3)), [*np.eye(3), np.zeros(3)], strict=True):
        at = {"a": frame.space.point(point), "b": normal}
        pmfs = selected(frame, **at, i=np.arange(count))["stated_pmf"]
        above = ((corners - point) @ normal >= 0).any(axis=1)
        assert pmfs[above & (((point - corners[:, 0]) * fronts).sum(axis=1) > 0)].all()

        drawn = selected(frame, **at, u=uniform()["u"])
        drawn = drawn[drawn["pmf"] > 0]
        np.testing.assert_allclose(drawn["pmf"], pmfs[drawn["light"]], rtol=1e-5)
        counts = np.bincount(drawn["light"], minlength=count)
        assert fit_of_counts(counts, pmfs * 100_000.0) > SIGNIFICANCE
        tenths = np.bincount((drawn["remapped"] * 10).astype(int), minlength=10)
        assert fit_of_counts(tenths, np.full(10, len(drawn) / 10)) > SIGNIFICANCE
