"""The renderer's own warnings, as they are shown to Blender's users."""

import pytest

from rayfarm_blender.renderer_warnings import in_blender_terms
from rayfarm_core.assembly.assemble_frame import assemble
from rayfarm_core.cache import LruCache
from rayfarm_core.resources import Asset
from rayfarm_core.scene import parse
from support.blender import export, make_blend, needs_blender

FILE = "files/Jar-0123456789abcdef0123.obj"
FOG = {"atmosphere": {"scattering": 0.1}}


@pytest.fixture
def warnings(tmp_path):
    path = tmp_path / "jar.obj"
    path.write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\nf 1 1 2\n")

    def of(material, **fields):
        jar = {"type": "model", "name": "Jar", "file": FILE, "material": material}
        scene = {
            "camera": {"position": [0, 0, 3], "look_at": [0, 0, 0]},
            "lights": [{"type": "directional", "direction": [0, 0, -1], "irradiance": 1}],
            "objects": [jar],
        }
        assets = {FILE: Asset("0" * 64, path)}
        found = assemble(parse(scene | fields), 1, assets, LruCache(0))[1].warnings
        assert len(found) > 1  # One is of the face with no area.
        return in_blender_terms(found)

    return of


@pytest.mark.parametrize(
    ("material", "fields", "expected"),
    [
        ({"type": "glass"}, FOG, '"Jar": solid glass casts an opaque shadow'),
        ({"type": "glass"}, FOG, "Ray Visibility > Shadow"),
        ({"type": "mirror"}, FOG, 'mirrors such as "Jar" cast no light'),
        ({"type": "glass", "thin": True, "roughness": 0.05}, FOG, "set its Roughness to 0"),
        (
            {"type": "diffuse"},
            {"camera": {"position": [0, 0, 3], "look_at": [0, 0, 9]}},
            "outside the camera's view",
        ),
    ],
)
def test_a_warning_names_no_json_and_no_exported_file(warnings, material, fields, expected):
    (warning,) = warnings(material, **fields)
    assert expected in warning
    assert not any(mark in warning for mark in ("`", '": true', "{", "files/"))


def test_caustics_that_the_file_switched_off_are_no_cause_for_a_warning(warnings):
    assert warnings({"type": "glass"}, render={"integrator": {"caustics": False}}) == []


@needs_blender
def test_a_still_frame_under_motion_blur_is_not_told_to_play_the_exporters_clip(tmp_path):
    source = """
        camera()
        light("SUN")
        animate(primitive("cube"), "location", {1: (1, 0, 0), 2: (0, 0, 0)})
        scene.render.use_motion_blur = True
    """
    result = export(make_blend(tmp_path / "still.blend", source), frames=[5])
    assets = {file: Asset(sha, tmp_path / "still" / file) for file, sha in result.files.items()}
    found = assemble(parse(result.document), 5, assets, LruCache(0))[1].warnings
    assert in_blender_terms(found) == []
