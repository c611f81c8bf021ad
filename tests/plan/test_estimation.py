"""Estimates, on a clock that counts paths, so that no test depends on the machine's speed."""

import itertools

import numpy as np
import pytest

import rayfarm
from rayfarm_core import launch
from rayfarm_core.assembly.assemble_frame import assemble
from rayfarm_core.cache import LruCache
from rayfarm_core.estimation import timing
from rayfarm_core.estimation.frames import FrameSampler
from rayfarm_core.estimation.light_paths import sample_photon_maps
from rayfarm_core.estimation.totals import (
    Cost,
    JobSize,
    sampled_variants,
    spread_indices,
    total_cost,
)
from rayfarm_core.launch import prepasses
from rayfarm_core.launch.prepass_kind import PrepassKind
from rayfarm_core.prepass import Prepass
from rayfarm_core.scene import parse
from support.small_scenes import ball

PATH_SECONDS = 1e-5


class PathClock:
    """A path takes PATH_SECONDS. With a prepass's result, a camera path takes three times that."""

    def __init__(self, monkeypatch):
        self.seconds, self.factor = 0.0, lambda scene: 1
        monkeypatch.setattr(timing.time, "thread_time", lambda: self.seconds)
        monkeypatch.setattr(prepasses, "PREPASS_KINDS", {})  # The clock cannot count their paths.
        render_tile, trace_light_paths = launch.render_tile, launch.trace_light_paths

        def count_camera_paths(scene, x, y, pixels, samples, **options):
            before = int(pixels["count"].sum())
            discarded = render_tile(scene, x, y, pixels, samples, **options)
            factor = 3 if options.get("prepasses") else self.factor(scene)
            self.add((int(pixels["count"].sum()) - before) * factor)
            return discarded

        def count_light_paths(scene, first, count, *arguments, **options):
            self.add(count)
            return trace_light_paths(scene, first, count, *arguments, **options)

        monkeypatch.setattr(launch, "render_tile", count_camera_paths)
        monkeypatch.setattr(launch, "trace_light_paths", count_light_paths)

    def add(self, paths):
        self.seconds += paths * PATH_SECONDS


@pytest.fixture
def clock(monkeypatch):
    return PathClock(monkeypatch)


def scene(width=400, height=300, samples=50, render=None, **more):
    document = ball(**more)
    size = {"width": width, "height": height, "samples": samples}
    return document | {"render": size | (render or {})}


@pytest.mark.parametrize(
    ("document", "paths"),
    [
        (scene(), 6e6),
        (scene(3000, 2000, 1), 6e6),
        (scene(6, 1, 10**6), 6e6),
        (scene(samples=3000, render={"crop": {"x": 9, "y": 299, "width": 2, "height": 1}}), 6e3),
        (scene(100, 100, 6, animation={"frames": 200, "step": 2}), 6e6),
        (scene(render={"integrator": {"type": "light_tracing"}}), 12e6),
    ],
)
def test_a_small_sample_gives_the_whole_cost(clock, document, paths):
    assert rayfarm.estimate(document).cpu_seconds == pytest.approx(paths * PATH_SECONDS)
    assert clock.seconds < 0.02 * max(paths * PATH_SECONDS, 60)


def test_frames_of_different_costs_are_sampled(clock):
    keys = [{"frame": n, "set": {"camera.position": [0, 0, z]}} for n, z in ((1, 2), (41, 6))]
    animation = {"frames": 41, "keyframes": keys}
    document = scene(samples=10, camera={"position": [0, 0, 2]}, animation=animation)
    clock.factor = lambda compiled: float(compiled.struct["camera"]["position"][2]) ** 2
    estimate = rayfarm.estimate(document)
    spent, factors = clock.seconds, []
    for frame in 1, 21, 41:
        factors.append(rayfarm.estimate(document, frames=[frame]).cpu_seconds)
    mean = (factors[0] + 4 * factors[1] + factors[2]) / 6  # Simpson's rule is exact for a square.
    assert estimate.cpu_seconds == pytest.approx(41 * mean, rel=0.05)
    assert spent < 0.02 * estimate.cpu_seconds


@pytest.mark.parametrize(
    "factors",
    [[1, 1, 1, 1, 3], [3, 1] * 16, [1, 1, 1, 3] * 16, [1] * 45 + [3] * 15],
    ids=["one", "alternate", "by column", "by row"],
)
def test_a_batchs_dearer_variants_are_sampled(clock, factors):
    variants = {str(n): {"render.seed": factor} for n, factor in enumerate(factors)}
    clock.factor = lambda compiled: compiled.world.render.seed
    whole = 400 * 300 * 16 * PATH_SECONDS * sum(factors)
    estimate = rayfarm.estimate(scene(), set={"render.samples": 16}, variants=variants)
    assert estimate.cpu_seconds == pytest.approx(whole, rel=0.1)
    assert clock.seconds < 0.02 * whole


def test_adaptive_sampling_is_followed_past_the_sample(clock):
    lamp = {"type": "area", "position": [2, 2, 2], "direction": [-1, -1, -1], "radiance": 9}
    adaptive = {"adaptive": {"tolerance": 0.01}}
    document = scene(64, 48, 2048, adaptive, environment={"color": 0.3}, lights=[lamp])
    estimate = rayfarm.estimate(document)
    paths = rayfarm.render(document).stats["paths"]
    assert 100 < paths / (64 * 48) < 1000
    assert estimate.cpu_seconds == pytest.approx(paths * PATH_SECONDS, rel=0.3)


def test_prepasses_and_the_dearer_samples_after_them_are_counted(clock, monkeypatch):
    def schedule(compiled):
        pixels = compiled.world.render.width * compiled.world.render.height
        return (Prepass("toy", first, 4 * pixels) for first in itertools.count(16, 32))

    def trace(compiled, prepass, paths, inputs, stop):
        clock.add(len(paths))
        return {"parts": np.zeros(len(paths))}

    def finish(compiled, prepass, parts, inputs):
        clock.add(len(parts["parts"]) / 2)
        return parts

    monkeypatch.setattr(prepasses, "PREPASS_KINDS", {"toy": PrepassKind(schedule, trace, finish)})
    paths = 400 * 300 * (16 + 3 * 48 + 2 * 4 * 1.5)
    assert rayfarm.estimate(scene(samples=64)).cpu_seconds == pytest.approx(paths * PATH_SECONDS)
    assert clock.seconds < 0.02 * paths * PATH_SECONDS


@pytest.mark.parametrize("side", [48, 400])
def test_a_short_jobs_denoising_is_measured(clock, monkeypatch, side):
    monkeypatch.setattr(FrameSampler, "_denoise", lambda _, side, groups: 2e-6 * side * side)
    estimate = rayfarm.estimate(scene(side, side, 1, {"denoise": True}))
    assert estimate.cpu_seconds == pytest.approx(side * side * (PATH_SECONDS + 2e-6), rel=0.01)


def photon_scene(photons):
    integrator = {"type": "photon", "photons": photons, "caustic_photons": 0}
    lights = [{"type": "point", "position": [0, 0, 1.5]}]
    document = scene(8, 8, 1, {"integrator": integrator}, lights=lights, environment=None)
    document["objects"].append({"type": "sphere", "radius": 5})
    return document


def test_a_lookup_in_a_sampled_photon_map_reaches_as_many_photons_as_in_the_whole():
    cache = LruCache(0)
    world, _ = assemble(parse(photon_scene(50_000)), 1, {}, cache, 1)
    compiled = launch.compile_scene(world, cache)
    part, whole = (sample_photon_maps(compiled, s).shared["photon_maps"] for s in (0, 1e6))
    share = len(part["global_map.photons"]) / len(whole["global_map.photons"])
    assert share < 0.05
    assert share * part["radius"] ** 2 == pytest.approx(whole["radius"] ** 2, rel=0.25)


def test_a_photon_map_is_estimated_from_a_part_of_its_photons():
    few, many = (rayfarm.estimate(photon_scene(photons)) for photons in (10**4, 10**8))
    assert many.cpu_seconds > 100 * few.cpu_seconds
    assert many.memory_bytes > few.memory_bytes + 10**8


def test_a_guided_frame_needs_memory_for_its_field():
    def estimate(guiding):
        return rayfarm.estimate(scene(64, 48, 16, {"integrator": {"guiding": guiding}}))

    assert estimate(True).memory_bytes > estimate(False).memory_bytes


@pytest.mark.parametrize("count", [1, 2, 3, 10, 1000])
def test_sampled_indices_are_distinct_and_start_in_the_middle(count):
    chosen = spread_indices(count, 7)
    assert len(set(chosen) & set(range(count))) == len(chosen) == min(count, 7)
    assert chosen[0] == count // 2
    variants = sampled_variants(count)
    assert len(set(variants) & set(range(count))) == len(variants) == min(count, 15)


def test_a_batch_scales_its_sampled_variants_and_keeps_time_limits():
    size = JobSize(100, 1, 10, None)
    sizes = [size._replace(samples=20), size, size._replace(frames=3, time_limit=2)]
    total = total_cost({1: Cost(5, 1, 9, 70)}, sizes, cores=4)
    assert total == Cost(10 + 5 + 8, 1 + 1 + 3, 9, 70 + 70 + 210)
