"""The names that the package promises. None may be removed, so a list here may only grow."""

import inspect
import json
import pickle
import subprocess
import sys
import typing
from importlib import resources

import pydantic
import pytest

import rayfarm
from rayfarm_core.scene import json_schema

CONTROL = "cancel delete id name pause progress refresh resume retry status wait"
IMAGE_ACCESS = "frame frames image passes save"
MEMBERS = {
    "Client": "batch close job jobs submit submit_batch"
    " assets budgets delete_jobs delete_unused_assets estimate set_budget usage",
    "Job": f"{CONTROL} {IMAGE_ACCESS} error eta_seconds extend finish logs previews stats warnings"
    " rerun",
    "Batch": f"{CONTROL} jobs save",
    "Estimate": "eta_seconds",  # Its other fields have no default, so the class lacks them.
    "Frame": "image passes save",
    "Rendering": IMAGE_ACCESS,
}
ERRORS = "Error InvalidInput InvalidScene JobFailed NotFound Refused Unauthorized Unreachable"
MODELS = """Accelerator Adaptive Animation AutoCamera Box Crop Diffuse DirectionalLight Environment
DensityGrid Invisible Medium
Glass Group Keyframe LightTracing Mesh Metal Mirror Model OpenCVCamera OrthographicCamera
PathIntegrator PerspectiveCamera Phong PhotonMapping PointLight Principled Quad Render Roulette
Scene Sphere SpotLight Texture Transform Unlit UvTransform Ward"""


def test_the_package_exports_exactly_these_names():
    assert set(rayfarm.__all__) == {
        *MEMBERS,
        *ERRORS.split(),
        "__version__",
        "estimate",
        "render",
        "scene",
    }
    assert all(getattr(rayfarm, name) for name in rayfarm.__all__)


def test_rayfarm_scene_exports_every_model_of_the_format_and_nothing_else():
    exported = {getattr(rayfarm.scene, name) for name in rayfarm.scene.__all__}
    assert all(issubclass(each, pydantic.BaseModel) for each in exported)
    assert set(rayfarm.scene.__all__) >= set(MODELS.split())
    assert set(models_in(rayfarm.scene.Scene, set())) <= exported


def models_in(annotation, seen):
    """Yield the pydantic models that a type refers to, however deeply."""
    is_model = isinstance(annotation, type) and issubclass(annotation, pydantic.BaseModel)
    if is_model and annotation not in seen:
        seen.add(annotation)
        yield annotation
        for field in annotation.model_fields.values():
            yield from models_in(field.annotation, seen)
    for argument in typing.get_args(annotation):
        yield from models_in(argument, seen)


@pytest.mark.parametrize("name", MEMBERS)
def test_a_class_has_exactly_these_members(name):
    public = {member for member in dir(getattr(rayfarm, name)) if not member.startswith("_")}
    assert public == set(MEMBERS[name].split())


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (rayfarm.Client, "url token retry_seconds"),
        (rayfarm.Client.submit, "self scene set name priority idempotency_key frames after"),
        (rayfarm.Client.submit_batch, "self base variants name webhook idempotency_key after"),
        (rayfarm.Client.jobs, "self status search older_than newer_than"),
        (rayfarm.Client.delete_jobs, "self status search older_than newer_than dry_run"),
        (rayfarm.Client.delete_unused_assets, "self older_than dry_run"),
        (rayfarm.Client.usage, "self since until owner"),
        (rayfarm.Client.set_budget, "self owner cpu_hours"),
        (rayfarm.Job.rerun, "self frames set name priority"),
        (rayfarm.Job.wait, "self timeout progress"),
        (rayfarm.Job.save, "self path progress options"),
        (rayfarm.Job.previews, "self max_size"),
        (rayfarm.Job.extend, "self samples frames"),
        (rayfarm.render, "scene set cpus progress frames"),
    ],
)
def test_arguments_keep_their_names(function, arguments):
    assert list(inspect.signature(function).parameters) == arguments.split()


@pytest.mark.parametrize(
    "error", [rayfarm.InvalidScene([("camera.fov", "too wide")]), rayfarm.NotFound("gone", 404)]
)
def test_errors_can_be_pickled(error):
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
