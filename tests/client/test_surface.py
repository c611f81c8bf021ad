"""The names that the package promises. Each is for ever, so a list here may only grow."""

import inspect
import json
import pickle
import subprocess
import sys
from importlib import resources

import pytest

import rayfarm
from rayfarm_core.scene import json_schema

CONTROL = "cancel delete id name pause progress refresh resume status wait"
PICTURES = "frame frames image passes save"
MEMBERS = {
    "Client": "batch close job jobs submit submit_batch",
    "Job": f"{CONTROL} {PICTURES} error eta_seconds extend finish logs previews stats warnings",
    "Batch": f"{CONTROL} jobs retry save",
    "Frame": "image passes save",
    "Rendering": PICTURES,
}
ERRORS = "Error InvalidInput InvalidScene JobFailed NotFound Refused Unauthorized Unreachable"
MODELS = """Accelerator Adaptive Animation AutoCamera Box Crop Diffuse DirectionalLight Environment
Glass Group Keyframe LightTracing Mesh Metal Mirror Model OpenCVCamera OrthographicCamera
PathIntegrator PerspectiveCamera Phong PhotonMapping PointLight Principled Quad Render Roulette
Scene Sphere SpotLight Texture Transform Unlit UvTransform Ward"""


def test_the_package_exports_exactly_these_names():
    assert set(rayfarm.__all__) == {*MEMBERS, *ERRORS.split(), "__version__", "render", "scene"}
    assert set(rayfarm.scene.__all__) == set(MODELS.split())
    assert all(getattr(rayfarm, name) for name in rayfarm.__all__)


@pytest.mark.parametrize("name", MEMBERS)
def test_a_class_has_exactly_these_members(name):
    public = {member for member in dir(getattr(rayfarm, name)) if not member.startswith("_")}
    assert public == set(MEMBERS[name].split())


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (rayfarm.Client, "url token retry_seconds"),
        (rayfarm.Client.submit, "self scene set name priority idempotency_key"),
        (rayfarm.Client.submit_batch, "self base variants name webhook idempotency_key"),
        (rayfarm.Client.jobs, "self status search"),
        (rayfarm.Job.wait, "self timeout progress"),
        (rayfarm.Job.save, "self path progress options"),
        (rayfarm.Job.previews, "self max_size"),
        (rayfarm.Job.extend, "self samples frames"),
        (rayfarm.render, "scene set cpus progress"),
    ],
)
def test_arguments_keep_their_names(function, arguments):
    assert list(inspect.signature(function).parameters) == arguments.split()


@pytest.mark.parametrize(
    "error", [rayfarm.InvalidScene([("camera.fov", "too wide")]), rayfarm.NotFound("gone", 404)]
)
def test_an_error_survives_the_way_out_of_a_process_pool(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import rayfarm._cli", {"httpx2", "numba", "numpy", "pydantic", "ray", "rich"}),
        ("import rayfarm; rayfarm.Client()", {"fastapi", "numba", "ray", "sqlalchemy"}),
    ],
)
def test_heavy_modules_load_only_when_needed(code, unwanted):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not unwanted & set(loaded)


def test_the_shipped_schema_is_that_of_the_models():
    shipped = resources.files("rayfarm").joinpath("scene.schema.json").read_text()
    assert json.loads(shipped) == json_schema(), "run `make schema`"
