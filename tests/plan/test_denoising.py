"""The denoising stage with the real Open Image Denoise, on noise of a known mean."""

import numpy as np
import pytest

from rayfarm_core.errors import InputError
from rayfarm_core.film import Film, read_aovs
from rayfarm_core.plan import FramePlan, denoiser_is_installed, require_denoiser
from rayfarm_core.plan.stages import denoiser, denoising
from support.toy_farm import ToyFarm, ToyKernel, settings

needs_denoiser = pytest.mark.skipif(not denoiser_is_installed(), reason="needs rayfarm[denoise]")


class NoisyWall(ToyKernel):
    """A striped wall, a thousand times brighter on the right. A catcher may be in its place."""

    def __init__(self, render):
        super().__init__(render)
        y, x = np.indices((render.height, render.width))
        self.albedo = np.where(y // 8 % 2, 0.2, 0.8)[..., None] * np.ones(3)
        self.truth = self.albedo * (1000 ** (x / render.width))[..., None]
        self.shadow = np.clip(1 - np.hypot(x - 24, y - 24) / 20, 0, 1)
        self.noise = np.random.default_rng(0).gamma(4, 1 / 4, x.shape)

    def render_tile(self, scene, x, y, pixels, samples, **_):
        here = np.s_[y : y + pixels.shape[0], x : x + pixels.shape[1]]
        pixels["count"], pixels["albedo"], pixels["normal"] = 1, self.albedo[here], [0, 0, 1]
        if "catcher" in pixels.dtype.names:
            pixels["catcher"][..., :3], pixels["albedo"] = 1, 1
            pixels["catcher"][..., 1] -= (self.shadow * self.noise / 2)[here]
        else:
            pixels["radiance"] = self.truth[here] * self.noise[here][..., None]
        return 0


def wall_farm(folder, width, height, *, catcher=False):
    render = settings(width, height, 1, denoise=True, transparent_background=catcher)
    return ToyFarm(FramePlan(render, folder, shadow_catcher=catcher), NoisyWall(render))


@needs_denoiser
def test_denoising_cuts_the_error_and_keeps_the_noisy_film(tmp_path):
    farm = wall_farm(tmp_path, 96, 64)
    film, truth = Film.open(farm.finish()), farm.kernel.truth
    noisy, clean = read_aovs(film, denoised=False)["color"], read_aovs(film)["color"]
    assert (noisy == (truth * farm.kernel.noise[..., None]).astype(np.float32)).all()
    assert np.mean((clean / truth - 1) ** 2) < np.mean((noisy / truth - 1) ** 2) / 10
    assert [task.needs_scene for task in farm.tasks] == [True, False]


@needs_denoiser
def test_blocks_show_no_seams_and_are_not_done_twice_after_a_restart(tmp_path, monkeypatch):
    monkeypatch.setattr(denoising, "WHOLE_FRAME_PIXELS", 0)
    monkeypatch.setattr(denoising, "BLOCK_SIZE", 160)
    first = wall_farm(tmp_path / "blocks", 480, 32)
    first.run_until(lambda: len(first.tasks) == 2)
    first.plan.checkpoint()
    second = wall_farm(tmp_path / "blocks", 480, 32)
    in_blocks = read_aovs(Film.open(second.finish()))["color"]
    assert [task.rect.x for task in second.tasks] == [160, 320]

    monkeypatch.setattr(denoising, "OVERLAP", 480)
    whole_frame = read_aovs(Film.open(wall_farm(tmp_path / "whole", 480, 32).finish()))["color"]
    np.testing.assert_allclose(in_blocks, whole_frame, rtol=2e-3)


@needs_denoiser
def test_a_caught_shadow_is_denoised_and_the_clear_background_stays_clear(tmp_path):
    farm = wall_farm(tmp_path, 96, 48, catcher=True)
    film, truth = Film.open(farm.finish()), farm.kernel.shadow / 2
    noisy, clean = read_aovs(film, denoised=False), read_aovs(film)
    assert np.mean((clean["alpha"] - truth) ** 2) < np.mean((noisy["alpha"] - truth) ** 2) / 4
    assert not clean["alpha"][:, 50:].any()
    assert not clean["color"].any()


def test_a_missing_denoiser_is_refused_with_the_install_command(monkeypatch):
    monkeypatch.setattr(denoiser, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install 'rayfarm\[denoise\]'"):
        require_denoiser()
