"""Mitsuba's XML. Expected values follow from the formulas of its manual."""

import codecs
import math
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from rayfarm_core.errors import AssetError
from support.converted import converted, picture_of, pixel_centers, unit
from support.rendering import write_exr

FRONT = '<lookat origin="0, 0, 5" target="0, 0, 0" up="0, 1, 0"/>'
WHITE_SKY = '<emitter type="constant"/>'
LAMP = '<emitter type="area"><rgb name="radiance" value="1"/></emitter>'
SQUARE = "v -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
SQUARE += "f 1/1 2/2 3/3 4/4\n"


def number(name, value):
    return f'<float name="{name}" value="{value}"/>'


def string(name, value):
    return f'<string name="{name}" value="{value}"/>'


def placed(steps):
    return f'<transform name="to_world">{steps}</transform>'


def scene(body, camera=FRONT, lens=None, size=(8, 8), depth=8, integrator="path", version="3.0.0"):
    """Without a `lens`, the view is orthographic and 2 units wide."""
    return f"""<scene version="{version}">
    <integrator type="{integrator}"><integer name="max_depth" value="{depth}"/></integrator>
    <sensor type="{"perspective" if lens else "orthographic"}">{lens or ""}{placed(camera)}
        <film type="hdrfilm"><rfilter type="box"/>
            <integer name="width" value="{size[0]}"/><integer name="height" value="{size[1]}"/>
        </film>
        <sampler type="independent"><integer name="sample_count" value="64"/></sampler>
    </sensor>
    {body}
    </scene>"""


def picture(body, **settings):
    return picture_of(converted("a.xml", scene(body, **settings)))


def bitmap(name, file, more=""):
    return f'<texture type="bitmap" name="{name}">{string("filename", file)}{more}</texture>'


@pytest.mark.parametrize("mirror", [1, -1])
@pytest.mark.parametrize("axis", [(0, 1, 0), (1, 0.3, 0)])
def test_each_pixel_sees_the_environment_map_in_its_own_direction(mirror, axis):
    v, u = (np.indices((64, 128)) + 0.5) * math.pi / 64
    write_exr("e.exr", 2 + np.dstack([np.sin(v) * np.sin(u), np.cos(v), -np.sin(v) * np.cos(u)]))
    turn = placed(f'<rotate value="{str(axis)[1:-1]}" angle="50"/>')
    seen = picture(
        f'<emitter type="envmap">{string("filename", "e.exr")}{turn}</emitter>',
        camera=f'<scale x="{mirror}"/>{FRONT}',
        lens=number("fov", 60),
        size=(16, 8),
    )
    x, y = np.multiply(pixel_centers(16, 8), math.tan(math.radians(30)))
    directions = unit(np.dstack([mirror * x, y / 2, -np.ones_like(x)]))
    local = (
        directions
        @ Rotation.from_rotvec(np.radians(50) * np.divide(axis, np.linalg.norm(axis))).as_matrix()
    )
    np.testing.assert_allclose(seen - 2, local, atol=0.01)


@pytest.mark.parametrize(
    ("lens", "half_height"),
    [
        (number("fov", 90), 3 / 4),
        (number("fov", 90) + string("fov_axis", "y"), 1),
        (number("fov", 90) + string("fov_axis", "diagonal"), 3 / 5),
        (number("fov", 90) + string("fov_axis", "smaller"), 1),
        (number("fov", 90) + string("fov_axis", "larger"), 3 / 4),
        (string("focal_length", "50mm"), math.hypot(36, 24) / 100 * 3 / 5),
    ],
)
def test_the_field_of_view_keeps_its_axis_at_another_size(lens, half_height):
    for source in (
        converted("a.xml", scene("", lens=lens, size=(40, 30))),
        converted("a.xml", scene("", lens=lens, size=(9, 20)), width=8, height=6),
    ):
        fov = source.document["camera"]["fov"]
        assert math.tan(math.radians(fov / 2)) == pytest.approx(half_height)


@pytest.mark.parametrize(("depth", "radiance"), [(1, 1), (2, 1.5), (3, 1.75), (-1, 2)])
def test_depth_counts_segments(depth, radiance):
    inward = '<boolean name="flip_normals" value="true"/>' + placed('<scale value="9"/>')
    room = f'<shape type="cube">{inward}<bsdf type="diffuse"/>{LAMP}</shape>'
    assert picture(room, depth=depth).mean() == pytest.approx(radiance, rel=0.02)


@pytest.mark.parametrize(("shape", "top"), [("rectangle", 0), ("obj", 1)])
def test_an_image_is_upright_on_an_obj_and_upside_down_on_a_rectangle(shape, top):
    Path("q.obj").write_text(SQUARE)
    Image.fromarray(np.uint8([[255, 0], [0, 0]])).save("t.png")
    image = bitmap("radiance", "t.png", string("filter_type", "nearest"))
    file = string("filename", "q.obj") if shape == "obj" else ""
    body = f'<shape type="{shape}">{file}<emitter type="area">{image}</emitter></shape>'
    assert picture(body, size=(2, 2))[..., 0].round(2).tolist() == [[top, 0], [1 - top, 0]]


@pytest.mark.parametrize(("raw", "value"), [("true", 128 / 255), ("false", 0.2159)])
def test_a_raw_image_is_linear(raw, value):
    Image.new("RGB", (1, 1), (128,) * 3).save("t.png")
    image = bitmap("reflectance", "t.png", f'<boolean name="raw" value="{raw}"/>')
    body = f'<shape type="rectangle"><bsdf type="diffuse">{image}</bsdf></shape>{WHITE_SKY}'
    assert picture(body).mean() == pytest.approx(value, rel=0.01)


@pytest.mark.parametrize("shape", ["rectangle", "obj"])
def test_a_normal_maps_green_is_a_quarter_turn_from_u(shape):
    Path("q.obj").write_text(SQUARE)
    Image.new("RGB", (1, 1), (128, 204, 230)).save("n.png")  # (0, 0.6, 0.8)
    image = bitmap("normalmap", "n.png", '<boolean name="raw" value="true"/>')
    file = string("filename", "q.obj") if shape == "obj" else ""
    body = f"""<shape type="{shape}">{file}
        <bsdf type="normalmap">{image}<bsdf type="diffuse"/></bsdf></shape>
        <emitter type="directional"><vector name="direction" value="0, -0.6, -0.8"/></emitter>"""
    assert picture(body).mean() == pytest.approx(0.5 / math.pi, rel=0.05)


@pytest.mark.parametrize(
    ("shape", "steps", "flip", "radiance"),
    [
        ("rectangle", "", "false", 1),
        ("rectangle", "", "true", 0),
        ("rectangle", '<scale x="-1"/>', "false", 1),
        ("obj", '<scale x="-1"/>', "false", 0),
        ("obj", '<scale x="-1"/>', "true", 1),
    ],
)
def test_a_lamp_shines_from_the_side_of_its_normal(shape, steps, flip, radiance):
    Path("q.obj").write_text(SQUARE)
    file = string("filename", "q.obj") if shape == "obj" else ""
    flag = f'<boolean name="flip_normals" value="{flip}"/>'
    body = f'<shape type="{shape}">{file}{placed(steps)}{flag}{LAMP}</shape>'
    assert picture(body).mean() == pytest.approx(radiance, abs=0.01)


@pytest.mark.parametrize(("nonlinear", "returned"), [("true", 0.5 * 0.5963), ("false", 0.5963)])
def test_plastic_has_the_albedo_of_its_internal_bounces(nonlinear, returned):
    bsdf = f"""<bsdf type="plastic">{number("int_ior", 1.5)}{number("ext_ior", 1)}
        <boolean name="nonlinear" value="{nonlinear}"/></bsdf>"""
    albedo = 0.04 + 0.96 * (1 - 0.0918) * 0.5 / (1.5**2 * (1 - returned))
    seen = picture(f'<shape type="rectangle">{bsdf}</shape>{WHITE_SKY}')
    assert seen.mean() == pytest.approx(albedo, rel=0.02)


def test_the_default_sun_is_in_the_west_which_is_plus_y():
    [sun] = converted("a.xml", scene('<emitter type="sunsky"/>')).document["lights"]
    # Z is up, and becomes our Y. Mitsuba 3.9 has the sun at (0.055, 0.69, 0.72).
    assert sun["direction"] == pytest.approx([-0.055, -0.72, 0.69], abs=0.015)


def volume(values, box=(0, 0, 0, 1, 1, 1)):
    header = struct.pack("<3sBi3ii6f", b"VOL", 3, 1, *values.shape[::-1], 1, *box)
    return header + values.astype("<f4").tobytes()


def test_media_dim_by_beers_law():
    Path("g.vol").write_bytes(volume(np.full((2, 2, 2), 0.25)))
    box = placed('<scale value="2"/><translate value="-1"/>')
    grid = f'<volume type="gridvolume" name="sigma_t">{string("filename", "g.vol")}{box}</volume>'
    for kind, density in ("homogeneous", number("sigma_t", 0.25)), ("heterogeneous", grid):
        body = f"""<shape type="cube"><bsdf type="null"/><medium type="{kind}" name="interior">
            {density}{number("scale", 2)}{number("albedo", 0)}</medium></shape>{WHITE_SKY}"""
        assert picture(body, integrator="volpath").mean() == pytest.approx(math.exp(-1), rel=0.03)
    assert picture(body).mean() == pytest.approx(1)
    assert any("media were left out" in each for each in converted("a.xml").warnings)


def test_a_dipole_becomes_a_random_walk_in_the_scenes_units():
    body = f"""<shape type="sphere"><subsurface type="dipole">{number("scale", 10)}
        <rgb name="sigmaS" value="1, 2, 4"/><rgb name="sigmaA" value="0"/></subsurface></shape>"""
    source = converted("a.xml", scene(body + WHITE_SKY, version="0.5.0"))
    radius = source.document["materials"]["subsurface"]["subsurface_radius"]
    assert radius == pytest.approx([0.1, 0.05, 0.025])
    assert picture_of(source).mean() == pytest.approx(1, rel=0.03)


def serialized(version, *meshes):
    blocks = []
    for positions in meshes:
        head = struct.pack("<I", 0x1000) + (b"name\0" if version == 4 else b"")
        data = head + struct.pack("<QQ9f3I", 3, 1, *positions, 0, 1, 2)
        blocks.append(struct.pack("<HH", 0x041C, version) + zlib.compress(data))
    offsets = np.cumsum([0, *map(len, blocks[:-1])]).astype("<u8" if version == 4 else "<u4")
    return b"".join(blocks) + offsets.tobytes() + struct.pack("<I", len(blocks))


@pytest.mark.parametrize("version", [3, 4])
def test_a_serialized_mesh_is_chosen_by_its_index(version):
    data = serialized(version, [0] * 9, [-1, -1, 0, 1, -1, 0, -1, 1, 0])
    Path("m.serialized").write_bytes(data)
    file = string("filename", "m.serialized") + '<integer name="shape_index" value="1"/>'
    assert picture(f'<shape type="serialized">{file}{LAMP}</shape>').mean() == pytest.approx(
        0.5, abs=0.01
    )
    for length in range(0, len(data), 7):
        Path("m.serialized").write_bytes(data[:length])
        with pytest.raises(AssetError, match=r"a\.xml: line \d+: m\.serialized: "):
            converted("a.xml")


@pytest.mark.parametrize("count", [2, 32])
def test_each_instance_places_its_group(count):
    strip = placed(f'<scale x="{0.5 / count}"/>')
    body = f'<shape type="shapegroup" id="g"><shape type="cube">{strip}</shape></shape>'
    for index in range(count):
        place = placed(f'<translate x="{(2 * index + 1) / count - 1}"/>')
        body += f'<shape type="instance"><ref id="g"/>{place}</shape>'
    assert picture(body + WHITE_SKY, depth=1).mean() == pytest.approx(0.5, abs=0.02)


LEGACY = """<?xml version="1.0" encoding="utf-8"?>
<!-- Mitsuba allows -- in a comment. -->
<scene version="0.5.0">
    <default name="grey" value="0.25"/>
    <include filename="parts\\Paint.XML"/>
    <integrator type="bdpt"><integer name="maxDepth" value="3"/></integrator>
    <sensor type="perspective"><float name="fov" value="30"/>
        <transform name="toWorld"><lookAt origin="0,0,5" target="0,0,0" up="0,1,0"/></transform>
        <sampler type="ldsampler"><integer name="sampleCount" value="9"/></sampler>
    </sensor>
    <shape type="sphere"><ref id="tür"/><float name="wobble" value="1"/></shape>
    <shape type="sphere"><ref id="tür"/><float name="wobble" value="1"/></shape>
</scene>"""


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
    ],
)
def test_an_old_scene_with_defaults_and_includes(save):
    Path("parts").mkdir()
    paint = '<bsdf type="diffuse" id="tür"><spectrum name="reflectance" value="$grey"/></bsdf>'
    Path("parts/paint.xml").write_bytes(save(f'<scene version="0.5.0">{paint}</scene>'))
    source = converted("A.XML", save(LEGACY))
    render = source.document["render"]
    assert source.document["materials"] == {"tür": {"type": "diffuse", "color": 0.25}}
    assert (render["samples"], render["integrator"]) == (9, {"type": "path", "max_bounces": 2})
    assert [sum(word in each for each in source.warnings) for word in ("bdpt", "wobble")] == [1, 1]


BSDFS = """diffuse roughdiffuse difftrans conductor roughconductor dielectric roughdielectric
    thindielectric plastic roughplastic phong ward principled principledthin twosided mask
    blendbsdf coating roughcoating null measured"""


@pytest.mark.parametrize("kind", BSDFS.split())
def test_every_bsdf_renders_and_makes_no_light(kind):
    nested = '<bsdf type="conductor"/><bsdf type="diffuse"/>'
    seen = picture(f'<shape type="sphere"><bsdf type="{kind}">{nested}</bsdf></shape>{WHITE_SKY}')
    assert 0.25 < seen.mean() < 1.02


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('<shape type="sphere">', "line 10: is truncated or is not XML"),
        ('<shape type="cube"><ref id="gone"/></shape>', "line 9: .*gone"),
        (f'<shape type="sphere">{number("radius", "$r")}</shape>', "line 9: .*has no value"),
        (f'<shape type="sphere">{number("radius", "nan")}</shape>', "line 9: .*not finite"),
        (f'<shape type="obj">{string("filename", "no.obj")}</shape>', "no.obj.*was not found"),
        ('<include filename="a.xml"/>', "includes form a cycle"),
        (
            '<bsdf type="mask" id="m"><ref id="m"/></bsdf><shape type="cube"><ref id="m"/></shape>',
            "refers to itself",
        ),
        (f'<emitter type="envmap">{string("filename", "a.xml")}</emitter>', "not a valid image"),
    ],
)
def test_an_error_names_the_file_and_the_cause(body, message):
    with pytest.raises(AssetError, match=rf"a\.xml: .*{message}"):
        converted("a.xml", scene(body))


def test_an_xml_entity_is_refused():
    with pytest.raises(AssetError, match="declares an XML entity"):
        converted("a.xml", '<!DOCTYPE scene [<!ENTITY a "b">]>' + scene(""))
