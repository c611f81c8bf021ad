"""Media from frame to frame, and what the report says of them."""

import io

import numpy as np
import pytest

from rayfarm_core.errors import InputError
from support.importing import without_child
from support.media_scenes import INVISIBLE, volume
from support.model_files import OBJ_TRIANGLE

__all__ = ["without_child"]
pytestmark = pytest.mark.usefixtures("without_child")
SKY = {"environment": {"color": 1}}
LAMP = {"lights": [{"type": "point", "position": [0, 0, 0]}]}
FOG = {"scattering": 1}


def cube(**medium):
    return volume([-1, -1, -1], [1, 1, 1], **medium)


def grid(value):
    np.save(stream := io.BytesIO(), np.full((2, 2, 2), value))
    return stream.getvalue()


def keyed(path, first, last):
    keyframes = [{"frame": 1, "set": {path: first}}, {"frame": 3, "set": {path: last}}]
    return {"animation": {"frames": 3, "keyframes": keyframes}}


def test_a_frame_loads_its_own_grid_and_an_error_names_it(assemble_document):
    document = {"objects": [cube(**FOG, density={"file": "s_##.npy"})], "animation": {"frames": 3}}
    files = {"s_01.npy": grid(1), "s_02.npy": grid(2), "s_03.npy": grid(3)[:-1]}
    for frame in 1, 2:
        assert assemble_document(document, frame, files)[0].grids["s_##.npy"].peak == frame
    with pytest.raises(InputError, match=r"s_03\.npy: is cut short"):
        assemble_document(document, 3, files)
    with pytest.raises(InputError, match=r"s_02\.npy is not among"):
        assemble_document(document, 2, {"s_01.npy": grid(1)})


@pytest.mark.parametrize("owner", ["objects[0].interior", "atmosphere"])
@pytest.mark.parametrize(("field", "middle"), [("density", 2), ("scattering", (2, 2, 2))])
def test_a_medium_can_be_keyed(assemble_document, owner, field, middle):
    document = {"objects": [cube(**FOG)], "atmosphere": FOG, **SKY}
    world, report = assemble_document(document | keyed(f"{owner}.{field}", 0, 4), 2)
    assert getattr(world.media[owner == "atmosphere"], field) == middle
    assert not report.warnings


@pytest.mark.parametrize("method", ["photon", "light_tracing"])
@pytest.mark.parametrize(
    "fields",
    [
        {"atmosphere": FOG},
        {"objects": [{"type": "group", "objects": [cube(**FOG)]}]},
        {"objects": [{"type": "sphere", "material": INVISIBLE}]},
    ],
)
def test_other_integrators_refuse_media(assemble_document, method, fields):
    with pytest.raises(InputError, match=f"the `path` integrator, not `{method}`"):
        assemble_document(fields | LAMP | {"render": {"integrator": {"type": method}}})


def filled(**fields):
    return {"objects": [{"material": INVISIBLE, "interior": FOG} | fields]}


CORNERS = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]
INWARD = [[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]]


@pytest.mark.parametrize(
    ("fields", "warning"),
    [
        (filled(type="box"), None),
        (filled(type="box", material={"type": "diffuse"}), "its material is opaque"),
        (filled(type="box", interior=None), "has no `interior`"),
        (filled(type="quad", corner=[0, 0, 0], u=[1, 0, 0], v=[0, 1, 0]), "it is flat"),
        (filled(type="mesh", vertices=CORNERS, faces=INWARD[:3]), "its mesh is open"),
        (filled(type="mesh", vertices=CORNERS, faces=INWARD), "faces point inward"),
        (filled(type="box", visible={"indirect": False}), "`visible.indirect` is ignored"),
        (filled(type="box", interior={"density": {"file": "a.npy"}}), "has no `scattering`"),
        (filled(type="box", interior={}) | {"atmosphere": FOG}, None),
        ({"atmosphere": FOG}, "there is no object"),
    ],
)
def test_a_medium_that_will_not_look_as_meant_is_warned_of(assemble_document, fields, warning):
    warnings = assemble_document(fields | SKY, files={"a.npy": grid(1)})[1].warnings
    assert [warning in each for each in warnings] == [True] * bool(warning)


@pytest.mark.parametrize(
    "fields",
    [
        {"objects": [cube(emission=1)]},
        {"objects": [{"type": "sphere"}], "atmosphere": {"emission": 1}},
        {"objects": [cube(**FOG)]} | keyed("objects[0].interior.emission", 0, 1),
        {"objects": [cube(emission=1), {"type": "model", "file": "a.obj"}]},
    ],
)
def test_a_glowing_medium_counts_as_a_light(assemble_document, fields):
    world, report = assemble_document(fields, files={"a.obj": OBJ_TRIANGLE})
    assert not report.warnings
    assert not any(world.environment.color)  # The studio stays off.


def test_the_automatic_camera_frames_a_medium_as_it_does_a_solid(assemble_document):
    solid = cube() | {"material": None, "interior": None}
    smoke, box = (assemble_document({"objects": [each]})[0] for each in (cube(**FOG), solid))
    assert (smoke.camera.to_world == box.camera.to_world).all()


@pytest.mark.parametrize(
    ("medium", "fields", "cause"),
    [
        ({"absorption": 1}, LAMP, "no medium has `scattering`"),
        (FOG | {"density": {"file": "a.npy"}}, LAMP, "`density` is 0"),
        ({"emission": 1, "density": 0}, {}, "only media give light"),
        (FOG | {"absorption": 500}, LAMP, "the media swallow it"),
    ],
)
def test_a_black_frame_is_put_down_to_its_media(assemble_document, medium, fields, cause):
    document = {"objects": [cube(**medium)]} | fields
    assert cause in assemble_document(document, files={"a.npy": grid(0)})[1].black_cause
