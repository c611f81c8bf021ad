"""pbrt's scenes. Expected values follow from the formulas of its book."""

import codecs
import gzip
import math
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rayfarm_core.errors import AssetError
from support import rendering
from support.converted import converted, picture_of, pixel_centers, unit

FRONT = 'LookAt 0 0 5  0 0 0  0 1 0 Camera "orthographic"'  # It shows +X on the left.
WHITE_SKY = 'LightSource "infinite" '
LAMP = 'Material "diffuse" "rgb reflectance" [0 0 0] AreaLightSource "diffuse" '
SQUARE = """Shape "trianglemesh" "integer indices" [0 1 2 0 2 3] "point2 uv" [0 0 1 0 1 1 0 1]
    "point3 P" [-1 -1 0  1 -1 0  1 1 0  -1 1 0] """


def scene(world, camera=FRONT, size=(8, 8), depth=8, version=4):
    return f"""{camera}
    Film "{"rgb" if version == 4 else "image"}"
        "integer xresolution" {size[0]} "integer yresolution" [{size[1]}]
    Sampler "halton" "integer pixelsamples" 64  PixelFilter "box"
    Integrator "volpath" "integer maxdepth" {depth}
    WorldBegin
    {world}
    {"" if version == 4 else "WorldEnd"}"""


def picture(world, **settings):
    return picture_of(converted("a.pbrt", scene(world, **settings)))


def latitudes_and_longitudes():
    theta, phi = (np.indices((64, 128)) + 0.5) * math.pi / 64
    return np.dstack([np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)])


def equal_area_square():
    v, u = (np.indices((128, 128)) + 0.5) / 64 - 1
    distance = 1 - abs(u) - abs(v)
    r = 1 - abs(distance)
    phi, sine = ((abs(v) - abs(u)) / r + 1) * math.pi / 4, r * np.sqrt(2 - r * r)
    parts = (np.cos(phi) * sine, u), (np.sin(phi) * sine, v), (1 - r * r, distance)
    return np.dstack([np.copysign(*part) for part in parts])


@pytest.mark.parametrize("mirror", [1, -1])
@pytest.mark.parametrize("version", [3, 4])
@pytest.mark.parametrize("size", [(16, 8), (8, 16)])
def test_each_pixel_sees_the_environment_map_in_its_own_direction(mirror, version, size):
    name, texels = "filename", equal_area_square()
    if version == 3:
        name, texels = "mapname", latitudes_and_longitudes()
    rendering.write_exr("e.exr", 2 + texels)
    seen = picture(
        f'Rotate 90 0 0 1 LightSource "infinite" "string {name}" "e.exr"',
        camera=f'Scale {mirror} 1 1 LookAt 0 0 0  1 2 1  0 0 1 Camera "perspective" "float fov" 40',
        size=size,
        version=version,
    )
    forward = unit(np.array([1.0, 2, 1]))
    right = unit(np.cross([0, 0, 1], forward))
    halves = np.divide(size, min(size)) * math.tan(math.radians(20))
    x, y = (np.array(pixel_centers(*size)) * halves[:, None, None])[..., None]
    world = unit(forward + mirror * x * right + y * np.cross(forward, right))
    np.testing.assert_allclose(seen - 2, world[..., [1, 0, 2]] * [1, -1, 1], atol=0.02)


@pytest.mark.parametrize(("depth", "radiance"), [(0, 1), (1, 1.5), (2, 1.75)])
def test_depth_counts_bounces(depth, radiance):
    room = 'ReverseOrientation AreaLightSource "diffuse" Shape "sphere" "float radius" 9'
    assert picture(room, depth=depth).mean() == pytest.approx(radiance, rel=0.02)


def test_an_image_has_its_bottom_at_v_0_and_the_camera_is_left_handed():
    Image.fromarray(np.uint8([[255, 0], [0, 0]])).save("t.png")
    world = """Texture "t" "spectrum" "imagemap" "string filename" "t.png" "string filter" "point"
        Material "diffuse" "texture reflectance" "t" """
    seen = picture(WHITE_SKY + world + SQUARE, size=(2, 2))
    assert seen[..., 0].round(1).tolist() == [[0, 1], [0, 0]]


@pytest.mark.parametrize(
    ("state", "radiance"),
    [
        ("", 1),
        ("ReverseOrientation", 0),
        ("Scale -1 1 1", 1),
        ("Scale 1 1 -1", 0),
        ('"bool twosided" true Scale 1 1 -1', 1),
        ('"float power" 4', 1 / math.pi),
        ('"float power" 4 "bool twosided" "true"', 0.5 / math.pi),
        ('"blackbody L" 3000 "float scale" 2', 2),
        ('"spectrum L" [300 7 800 7]', 1),
    ],
)
def test_a_lamps_luminance(state, radiance):
    luminance = picture(f"{LAMP} {state} {SQUARE}") @ [0.2126, 0.7152, 0.0722]
    assert luminance.mean() == pytest.approx(radiance, abs=0.01)


@pytest.mark.parametrize(
    ("light", "irradiance"),
    [
        ('"distant" "point3 from" [0 3 4] "point3 to" [0 0 0] "rgb L" [2 2 2]', 1.6),
        ('"point" "point3 from" [0 0 100] "float scale" 1e4', 1),
        ('"spot" "point3 from" [0 0 100] "point3 to" [0 0 0] "float scale" 1e4', 1),
        ('"infinite" "float illuminance" 3', 3),
    ],
)
def test_a_lights_irradiance(light, irradiance):
    seen = picture(f"LightSource {light} {SQUARE}")
    assert seen.mean() == pytest.approx(irradiance * 0.5 / math.pi, rel=0.01)


@pytest.mark.parametrize(
    ("shape", "area"),
    [
        ('Shape "sphere" "float radius" 0.5', math.pi / 4),
        ('Shape "sphere" "float phimax" 90', math.pi / 4),
        ('Shape "disk" "float innerradius" 0.5', math.pi * 0.75),
        ('Rotate 90 1 0 0 Shape "cylinder" "float radius" 0.5', 2),
        ('Rotate 90 1 0 0 Shape "cone"', 1),
        ('Shape "bilinearmesh" "point3 P" [0 0 0  1 0 0  0 1 0  1 1 0]', 1),
        ('Shape "curve" "point3 P" [-1 0 0  -.3 0 0  .3 0 0  1 0 0] "float width" 0.5', 1),
        (SQUARE + '"float alpha" 0.25', 1),
        (
            f'AttributeBegin ObjectBegin "o" Scale .25 .5 1 {SQUARE} ObjectEnd AttributeEnd'
            ' Translate -.5 0 0 ObjectInstance "o" Translate 1 0 0 ObjectInstance "o"',
            1,
        ),
    ],
)
def test_a_shapes_outline(shape, area):
    covered = 4 * (1 - picture(WHITE_SKY + shape, depth=0, size=(16, 16)).mean())
    assert covered == pytest.approx(area, rel=0.1 if "curve" in shape else 0.03)


def test_loop_subdivision_reaches_the_limit_surface():
    octahedron = """Shape "loopsubdiv" "integer levels" 1
        "point3 P" [1 0 0  -1 0 0  0 1 0  0 -1 0  0 0 1  0 0 -1]
        "integer indices" [0 2 4  2 1 4  1 3 4  3 0 4  2 0 5  1 2 5  3 1 5  0 3 5]"""
    [group] = converted("a.pbrt", scene(octahedron)).document["objects"]
    [mesh] = group["objects"]
    assert len(mesh["faces"]) == 32
    assert np.max(mesh["vertices"]) == pytest.approx(0.5)  # With a valence of 4, beta is 3/32.


@pytest.mark.parametrize(
    "medium",
    [
        '"homogeneous" "float scale" 0.5',
        '"uniformgrid" "float density" [.5 .5] "integer nx" 2'
        ' "point3 p0" [-1 -1 -1] "point3 p1" [1 1 1]',
    ],
)
def test_media_dim_by_beers_law(medium):
    world = f"""MakeNamedMedium "m" "rgb sigma_a" [1 1 1] "rgb sigma_s" [0 0 0]
        "string type" {medium}  MediumInterface "m" "" Material "interface" Shape "sphere" """
    narrow = FRONT + ' "float screenwindow" [-.01 .01 -.01 .01]'
    assert picture(WHITE_SKY + world, camera=narrow).mean() == pytest.approx(math.exp(-1), rel=0.03)


def test_subsurface_scattering_keeps_its_reflectance():
    material = 'Material "subsurface" "rgb reflectance" [.5 .5 .5] "rgb mfp" [.01 .01 .01]'
    seen = picture(f'{WHITE_SKY} {material} Shape "sphere" "float radius" 3')
    assert seen.mean() == pytest.approx(0.5, rel=0.05)


V3_MATERIALS = "matte plastic metal mirror glass substrate uber translucent kdsubsurface disney"
V4_MATERIALS = """diffuse conductor dielectric thindielectric coateddiffuse coatedconductor
    diffusetransmission subsurface hair interface measured"""


@pytest.mark.parametrize(
    ("version", "kind"),
    [(3, kind) for kind in V3_MATERIALS.split()] + [(4, kind) for kind in V4_MATERIALS.split()],
)
def test_every_material_renders_and_makes_no_light(version, kind):
    seen = picture(f'{WHITE_SKY} Material "{kind}" Shape "sphere"', version=version)
    assert 0.2 < seen.mean() < 1.02


@pytest.mark.parametrize(
    ("version", "material", "alpha"),
    [
        (4, '"conductor"', 0.5),
        (4, '"conductor" "bool remaproughness" false', 0.25),
        (3, '"metal"', 0.7747),
    ],
)
def test_each_version_maps_roughness_to_alpha_in_its_own_way(version, material, alpha):
    text = scene(f'Material {material} "float roughness" 0.25 Shape "sphere"', version=version)
    [metal] = converted("a.pbrt", text).document["materials"].values()
    assert metal["roughness"] ** 2 == pytest.approx(alpha, abs=1e-3)


@pytest.mark.parametrize(
    ("version", "mix"),
    [
        (4, '"string materials" ["black" "white"]'),
        (3, '"string namedmaterial1" "white" "string namedmaterial2" "black"'),
    ],
)
def test_a_mixs_amount_means_another_side_in_each_version(version, mix):
    world = f"""MakeNamedMaterial "white" "string type" "matte" "rgb Kd" [1 1 1]
        MakeNamedMaterial "black" "string type" "matte" "rgb Kd" [0 0 0]
        Material "mix" {mix} "float amount" 0.75 {SQUARE}"""
    assert picture(WHITE_SKY + world, version=version).mean() == pytest.approx(0.75, abs=0.02)


def test_includes_line_endings_and_compression_change_nothing():
    plain = converted("a.pbrt", scene(LAMP + SQUARE)).document
    Path("geometry").mkdir()
    Path("geometry/part one.pbrt.gz").write_bytes(gzip.compress(SQUARE.encode()))
    text = scene(LAMP + '# A comment [ with " marks.\n Include "Geometry\\part one.pbrt.gz"')
    saved = codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()
    assert converted("a.PBRT", saved).document == plain


def test_a_cornell_box_agrees_with_the_same_box_in_our_format():
    walls = [  # A corner, two edges and a colour.
        ([-1, 0, -1], [0, 0, 2], [2, 0, 0], [0.7, 0.7, 0.7]),
        ([-1, 2, -1], [2, 0, 0], [0, 0, 2], [0.7, 0.7, 0.7]),
        ([-1, 0, -1], [2, 0, 0], [0, 2, 0], [0.7, 0.7, 0.7]),
        ([-1, 0, -1], [0, 2, 0], [0, 0, 2], [0.6, 0.1, 0.1]),
        ([1, 0, -1], [0, 0, 2], [0, 2, 0], [0.1, 0.5, 0.1]),
        ([-0.5, 1.9, -0.5], [0.7, 0, 0], [0, 0, 1], [0, 0, 0]),
    ]
    world, objects = "", []
    for corner, u, v, color in walls:
        points = np.add(corner, np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) @ [u, v])
        world += "" if any(color) else 'AreaLightSource "diffuse" "rgb L" [8 4 2]'
        world += f"""Material "diffuse" "rgb reflectance" {np.array(color)}
            Shape "trianglemesh" "integer indices" [0 1 2 0 2 3] "point3 P" {points.ravel()}"""
        quad = {"type": "quad", "corner": corner, "u": u, "v": v}
        objects.append(quad | {"material": {"type": "diffuse", "color": color}})
    objects[-1]["emission"] = [8, 4, 2]
    camera = 'Transform [1 0 0 0 0 1 0 0 0 0 -1 0 0 -1 6.8 1] Camera "perspective" "float fov" 20'
    theirs = picture(world, camera=camera, size=(32, 32), depth=3)
    render = {"width": 32, "height": 32, "filter": "box", "integrator": {"max_bounces": 3}}
    camera = {"position": [0, 1, 6.8], "look_at": [0, 1, 0], "fov": 20}
    ours = rendering.picture({"camera": camera, "objects": objects, "render": render})
    quarters = [each.reshape(2, 16, 2, 16, 3).mean(axis=(1, 3)) for each in (theirs, ours)]
    np.testing.assert_allclose(*quarters, rtol=0.01)


@pytest.mark.parametrize(
    ("world", "message"),
    [
        ('Shape "sphere', "line 7: .*opens a string"),
        ('Shape "sphere" "float radius" [1', "line \\d: has a list that is not closed"),
        ('Shpe "sphere"', "line 7: 'Shpe' is not a directive"),
        ("Translate 1 2", "line 7: Translate takes 3 numbers"),
        ("AttributeBegin", "line 7: AttributeBegin has no AttributeEnd"),
        ('NamedMaterial "gone" Shape "sphere"', "line 7: .*gone"),
        ('ObjectInstance "gone"', "line 7: .*gone"),
        (SQUARE.replace("0 2 3]", "0 2 4]"), "line 7: .*4"),
        ('Include "a.pbrt"', "includes form a cycle"),
        ('Shape "plymesh" "string filename" "no.ply"', "no.ply.*was not found"),
        (SQUARE.replace("trianglemesh", "loopsubdiv") + '"integer levels" 30', "limit"),
    ],
)
def test_an_error_names_the_file_and_the_cause(world, message):
    with pytest.raises(AssetError, match=rf"a\.pbrt: .*{message}"):
        converted("a.pbrt", scene(world))
