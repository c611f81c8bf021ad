"""Guiding, caustics, passes, crops and compact films, where they meet."""

import copy
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rayfarm
from support.labelled_scenes import flat_scene, square
from support.pictures import floor

GUIDED = {"render.integrator.guiding": True}
LIT_GLASS = {
    "camera": {"position": [0, 2, 6], "look_at": [0, 0.5, 0]},
    "environment": {"color": 0.2, "light_group": "sky"},
    "lights": [{"type": "point", "position": [1, 3, 0], "intensity": 9, "light_group": "key"}],
    "objects": [
        {"type": "sphere", "center": [0, 0.8, 0], "radius": 0.6, "material": {"type": "glass"}},
        floor(reach=4),
    ],
    "render": {"width": 12, "height": 8, "samples": 16},
}
CROP = {"x": 5, "y": 3, "width": 6, "height": 4}
IN_CROP = np.s_[3:7, 5:11]


def render(scene, changes):
    return rayfarm.render(copy.deepcopy(scene), set=changes, cpus=1, progress=False)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("changes", "color"),
    [
        ({"objects": []}, 1),
        ({"environment.color": 0}, 0),
        ({"objects[0].material": {"type": "mirror", "color": 1}}, 1),
        ({"objects[0].material": {"type": "diffuse", "color": 0}, "environment.color": 0}, 0),
    ],
    ids=["empty", "unlit", "mirror", "black"],
)
def test_guiding_with_nothing_to_learn_keeps_the_picture(changes, color):
    image = render(flat_scene(square("a"), passes=()), GUIDED | changes | {"render.samples": 8})
    assert_allclose(image.image(), color, atol=1e-5)


def test_light_groups_add_up_under_guiding_and_caustics_and_in_a_crop():
    both = GUIDED | {"render.integrator.caustics": True, "render.passes": ["light_groups"]}
    whole = render(LIT_GLASS, both)
    assert_allclose(sum(whole.passes().values()), whole.image(), rtol=1e-5, atol=1e-7)
    assert np.array_equal(whole.image(), render(LIT_GLASS, both | {"render.passes": []}).image())
    for name, layer in render(LIT_GLASS, both | {"render.crop": CROP}).passes().items():
        assert np.array_equal(layer, whole.passes()[name][IN_CROP])


@pytest.mark.parametrize(
    "integrator",
    [
        {"type": "path"},
        {"type": "light_tracing"},
        {"type": "photon", "photons": 1000, "caustic_photons": 1000},
    ],
    ids=lambda each: each["type"],
)
def test_flow_and_cryptomatte_depend_on_neither_the_integrator_nor_a_crop(integrator):
    keyframes = [{"frame": n, "set": {"camera.position": [n, 2, 6]}} for n in (1, 2)]
    asked = {"render.passes": ["flow", "cryptomatte"], "render.samples": 4}
    asked |= {"animation": {"frames": 2, "only": [1], "keyframes": keyframes}}
    whole = render(LIT_GLASS, asked).passes()
    part = render(LIT_GLASS, asked | {"render.integrator": integrator, "render.crop": CROP})
    for name, layer in part.passes().items():
        assert layer.any()
        assert np.array_equal(layer, whole[name][IN_CROP]), name


@pytest.mark.parametrize(
    "changes",
    [
        {"render.width": 1, "render.height": 1, "render.samples": 2**13},
        {"render.crop": CROP, "render.adaptive": {}, "render.storage": "half"},
        {"render.passes": ["light_groups", "cryptomatte"], "render.denoise": True},
        {"render.integrator.caustics": True, "ground": True, "render.storage": "images"},
    ],
    ids=["one pixel", "adaptive crop", "denoised groups", "ground"],
)
def test_a_guided_scene_can_be_estimated(changes):
    cost = rayfarm.estimate(copy.deepcopy(LIT_GLASS), set=GUIDED | changes)
    assert 0 < cost.cpu_seconds < math.inf
    assert cost.stored_bytes > 0
