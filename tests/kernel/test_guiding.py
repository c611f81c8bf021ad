"""Path guiding: its lobes, its fit, and that it changes the noise but not the picture."""

import numpy as np
import pytest

from rayfarm_core import launch
from rayfarm_core.compile.struct import KernelStruct
from rayfarm_core.kernel.backend.entry import kernel
from rayfarm_core.kernel.backend.lanes import WIDTH
from rayfarm_core.kernel.backend.memory import VEC3
from rayfarm_core.kernel.backend.simd import broadcast
from rayfarm_core.kernel.backend.structs import lanes_struct, load_structs, replace, store_structs
from rayfarm_core.kernel.guiding.field import find_region, guided_pdf, no_guide, sample_mixture
from rayfarm_core.kernel.guiding.layout import GUIDING, GUIDING_SAMPLE
from rayfarm_core.launch.guiding.field import learn_field
from support.hard_rooms import box, door_ajar, row_of_rooms
from support.kernel_scenes import ROUGH_MATERIALS, assert_alike, ball, room
from support.media_scenes import puff, with_media
from support.probes import fit_on_sphere
from support.rendering import blank_film, build, picture, prepass_results

QUERY = np.dtype(
    [(name, VEC3) for name in ("position", "direction")] + [(name, "f4") for name in ("u", "v")]
)
ANSWER = np.dtype([("direction", VEC3), ("pdf", "f4")])
Answer = lanes_struct(ANSWER)


@kernel(GUIDING, QUERY, ANSWER, np.dtype("i8"))
def guiding_probe(field, queries, answers, count):
    for first in range(0, count[0], WIDTH):
        query = load_structs(queries, first)
        region = find_region(field, query.position, query.position)
        guide = replace(replace(no_guide(), "region", region), "probability", broadcast(1.0))
        guide = replace(guide, "offset", query.position - broadcast(field.regions[0].center))
        pdf = guided_pdf(field, guide, query.direction, broadcast(1.0), broadcast(True))
        drawn = sample_mixture(field, guide, query.u, query.v)
        store_structs(answers, first, Answer(direction=drawn, pdf=pdf))


@pytest.fixture(scope="module")
def compiled_probe():
    guiding_probe._code = guiding_probe.compile()  # The cache knows nothing of this file's source.


def ask(field, position, directions):
    """At one point of a field of one region: some drawn directions, and the pdf of those given."""
    queries = np.zeros(-(-len(directions) // WIDTH) * WIDTH, QUERY)
    queries["position"], queries["direction"][: len(directions)] = position, directions
    queries["u"], queries["v"] = (
        np.random.default_rng(1).integers(0, 2**24, (2, len(queries))) / 2**24
    )
    answers, struct = np.zeros(len(queries), ANSWER), KernelStruct(GUIDING, **field)
    guiding_probe(struct.array, queries, answers, np.array([len(queries)]))
    return answers[: len(directions)]


def field_under(targets):
    """Learn from points of a floor, whose light all comes from these points."""
    samples = np.zeros(len(targets), GUIDING_SAMPLE)
    samples["position"][:, :2] = np.random.default_rng(2).uniform(-0.5, 0.5, (len(targets), 2))
    spans = targets - samples["position"]
    samples["direction"] = spans / np.linalg.norm(spans, axis=1, keepdims=True)
    samples["bsdf_pdf"] = samples["direction"][:, 2] / np.pi
    for name in "breadth", "throughput", "indirect", "pixel_estimate":
        samples[name] = 1
    return learn_field(samples.view((np.float32, 16)))


@pytest.mark.parametrize("position", [(0, 0, 0), (0.5, -0.3, 0.2), (0, 0, 5)])
def test_a_mixture_draws_directions_by_its_pdf(compiled_probe, position):
    field = field_under(np.random.default_rng(3).normal([0, 0, 3], [2, 1, 0.2], (400, 3)))
    drawn = ask(field, position, np.zeros((100_000, 3)))["direction"]
    pdf = lambda directions: ask(field, position, directions.reshape(-1, 3))["pdf"]  # noqa: E731
    assert fit_on_sphere(drawn, pdf, steps=40) > 1e-3


@pytest.mark.parametrize("x", [-0.4, 0.4])
def test_lobes_fit_a_slit_from_either_side_of_their_region(compiled_probe, x):
    slit = np.random.default_rng(4).uniform([0.3, -1, 2], [0.32, 1, 2], (400, 3))
    field = field_under(slit)
    drawn = ask(field, (x, 0, 0), np.zeros((4000, 3)))["direction"]
    reached = np.array([x, 0, 0]) + 2 * drawn / drawn[:, 2:]
    assert np.mean(abs(reached[:, 0] - 0.31) < 0.15) > 0.9
    assert np.std(reached[:, 1]) == pytest.approx(slit[:, 1].std(), rel=0.25)
    assert field["regions"]["probability"] > 0.65


def test_light_that_the_bsdf_already_finds_is_guided_less():
    disk = np.random.default_rng(5).normal(size=(400, 3))
    by_cosine = disk / np.linalg.norm(disk, axis=1, keepdims=True) + [0, 0, 1]
    assert field_under(1e4 * by_cosine)["regions"]["probability"] < 0.55


def noise(scene):
    a, b = (picture(scene, overrides={"render.seed": seed}) for seed in (1, 2))
    return np.mean((a - b) ** 2 / (a + b) ** 2)


@pytest.mark.parametrize(("scene", "gain"), [(door_ajar, 4), (row_of_rooms, 2)])
def test_guiding_lowers_the_noise_and_keeps_the_picture(scene, gain):
    assert noise(scene(guiding=True)) < noise(scene(guiding=False)) / gain
    guided, plain = (picture(scene(12, 16_384, guiding=each)) for each in (True, False))
    assert_alike(guided, plain, mean=0.01, block=0.03)


@pytest.mark.parametrize("material", [*ROUGH_MATERIALS, {"type": "principled", "roughness": 0}])
def test_guided_paths_keep_the_picture_of_every_material_and_light(material):
    scenes = (room(materials=[material] * 3, samples=512, guiding=each) for each in (True, False))
    assert_alike(*map(picture, scenes), mean=0.005, block=0.04)


def test_a_guided_furnace_has_its_closed_form():
    walls = box([-1, 0, -1], [1, 2, 2], {"type": "diffuse", "color": 0.8})
    glow = ball([0, 1, 0], 5, emission=1, material=walls["material"], emits_both_sides=True)
    scene = door_ajar(16, 1024, guiding=True, max_bounces=40) | {"objects": [glow]}
    assert picture(scene).mean() == pytest.approx((1 - 0.8**41) / 0.2, rel=0.005)


@pytest.mark.slow
def test_guided_paths_keep_the_picture_of_media(tmp_path):
    np.save(tmp_path / "puff.npy", puff())
    scenes = (with_media(room(samples=1024, guiding=each)) for each in (True, False))
    assert_alike(*(picture(each, tmp_path) for each in scenes), mean=0.01, block=0.05)


def is_guided(scene):
    return any("nodes" in data for each, data in prepass_results(build(scene)))


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        (door_ajar(), True),
        (door_ajar(samples=16), False),
        (door_ajar(guiding=False), False),
        (door_ajar(mis="balance"), False),
        (door_ajar() | {"environment": {"color": 1}, "objects": [ball([0, 1, 0])]}, False),
        (door_ajar(guiding=True) | {"objects": []}, True),
    ],
    ids=["hard", "too few samples", "off", "another method", "easy", "forced, and empty"],
)
def test_auto_guides_only_a_noisy_scene(scene, expected):
    assert is_guided(scene) == expected


def test_a_scene_that_is_not_worth_guiding_keeps_its_bits():
    easy = {"environment": {"color": 1}, "objects": [ball([0, 1, 0])]}
    assert (picture(door_ajar() | easy) == picture(door_ajar(guiding=False) | easy)).all()


def test_a_stage_has_the_same_bits_however_its_paths_are_cut():
    frame, inputs = build(door_ajar(guiding=True)), {}
    for prepass in launch.list_prepasses(frame)[:2]:
        whole = launch.trace_prepass(frame, prepass, range(prepass.paths), inputs)
        cuts = range(3), range(3, 5), range(5, 9001), range(9001, prepass.paths)
        parts = [launch.trace_prepass(frame, prepass, each, inputs) for each in cuts]
        for name, array in whole.items():
            assert np.concatenate([each[name] for each in parts]).tobytes() == array.tobytes()
        inputs = {"guiding": launch.finish_prepass(frame, prepass, whole, inputs)}


def test_tiles_and_more_samples_change_no_bit():
    few, many = (build(door_ajar(64, samples, guiding=True)) for samples in (20, 160))
    whole, pieces, results = blank_film(many), blank_film(many), prepass_results(many)
    assert len(results) > 1
    launch.render_tile(many, 0, 0, whole, 160, prepasses=results)
    launch.render_tile(few, 0, 0, pieces, 20, prepasses=prepass_results(few))
    for top, bottom in (0, 7), (7, 64):
        launch.render_tile(many, 0, top, pieces[top:bottom], 160, prepasses=results)
    assert whole.tobytes() == pieces.tobytes()


def test_guiding_adds_no_noise_to_long_paths_in_rough_glass():
    glass = {"type": "glass", "ior": 2.4, "roughness": 1, "multiple_scattering": True}
    furnace = {"environment": {"color": 1}, "objects": [ball([0, 1, 0], 1.5, material=glass)]}
    scenes = (door_ajar(16, 1024, guiding=each, max_bounces=200) for each in (True, False))
    guided, plain = (np.var(picture(each | furnace)) for each in scenes)
    assert guided < 1.5 * plain
