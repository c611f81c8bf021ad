"""Placing lights, colour temperature, profiles as assets, and the physical sky."""

import numpy as np
import pytest

from rayfarm_core import scene as fmt
from rayfarm_core.assembly import sky_scattering
from rayfarm_core.assembly.black_body import black_body_color
from rayfarm_core.assembly.lights import transform_light
from rayfarm_core.errors import AssetError, SceneError
from rayfarm_core.scene.textures import upper_bound
from support.ies_files import WALL_WASHER

LUMINANCE = 0.2126, 0.7152, 0.0722
RGB_TO_XYZ = np.array([(0.4124, 0.3576, 0.1805), LUMINANCE, (0.0193, 0.1192, 0.9505)])
BULB = {"type": "point", "position": [0, 1, 0]}


@pytest.mark.parametrize(
    ("kelvin", "xy"),
    [(2856, (0.4476, 0.4074)), (6500, (0.3135, 0.3237)), (10000, (0.2807, 0.2884))],
)
def test_a_black_body_lies_on_the_planckian_locus(kelvin, xy):
    xyz = RGB_TO_XYZ @ black_body_color(kelvin)
    np.testing.assert_allclose(xyz[:2] / xyz.sum(), xy, atol=1e-3)


def test_every_temperature_has_luminance_one_and_is_bluer_than_the_last():
    colors = np.array([black_body_color(each) for each in np.geomspace(1000, 40_000, 50)])
    np.testing.assert_allclose(colors @ LUMINANCE, 1)
    assert colors.min() >= 0
    assert (np.diff(colors[:, 2] - colors[:, 0]) > 0).all()


def test_a_keyed_temperature_multiplies_every_lights_color(assemble_document):
    lights = [BULB, BULB | {"type": "spot"}, BULB | {"type": "area"}, {"type": "directional"}]
    fields = "intensity", "intensity", "radiance", "irradiance"
    keys = [
        {"frame": frame, "set": {f"lights.{index}.temperature": kelvin for index in range(4)}}
        for frame, kelvin in [(1, 2000), (3, 4000)]
    ]
    lights = [light | {field: [1, 2, 3]} for light, field in zip(lights, fields, strict=True)]
    world, _ = assemble_document(
        {"lights": lights, "animation": {"frames": 3, "keyframes": keys}}, 2
    )
    for light, field in zip(world.lights, fields, strict=True):
        np.testing.assert_allclose(
            getattr(light, field), np.multiply(black_body_color(3000), [1, 2, 3])
        )


def test_temperature_tints_every_kind_of_emission(assemble_document):
    files = {
        "lamp.obj": "mtllib lamp.mtl\nusemtl glow\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3",
        "lamp.mtl": "newmtl glow\nKe 2 2 2",
    }
    lamp, warm = {"type": "model", "file": "lamp.obj"}, {"temperature": 2700}
    objects = [
        {"type": "sphere", "emission": 2} | warm,
        {"type": "group", "objects": [{"type": "box", "emission": 2}]} | warm,
        {"type": "disk", "emission": {"type": "checker", "b": 2}} | warm,
        lamp | warm,
        lamp | {"temperature": 9000, "materials": {"glow": warm}, "transform": {"scale": 2}},
    ]
    world, report = assemble_document({"objects": objects}, files=files)
    emissions = [upper_bound(each.shader.emission) for each in world.instance_sets]
    np.testing.assert_allclose(emissions, np.full((5, 3), 2) * black_body_color(2700))
    assert not any("temperature" in warning for warning in report.warnings)
    _, report = assemble_document({"objects": [objects[0], {"type": "box"} | warm]})
    assert any(each.startswith("objects[1]: `temperature` tints") for each in report.warnings)


def test_an_area_light_follows_a_models_stretch_and_mirror():
    matrix = np.array([(0, 0, 3, 1), (0, -5, 0, 0), (-2, 0, 0, 0), (0, 0, 0, 1)], float)
    light = transform_light(fmt.AreaLight(position=(0, 1, 0), size=(1, 2), radiance=7), matrix)
    assert (light.position, light.direction, light.up) == ((1, -5, 0), (0, 1, 0), (-1, 0, 0))
    assert (light.size, light.radiance) == ((2, 6), (7, 7, 7))


def test_a_profile_is_an_asset(assemble_document):
    document = {"lights": [BULB, BULB | {"ies": "lamps\\Wall.IES"}]}
    assert fmt.named_files(fmt.parse(document)) == {"lamps/Wall.IES": "lights[1].ies"}
    world, _ = assemble_document(document, files={"lamps/Wall.IES": WALL_WASHER})
    assert world.light_profiles["lamps/Wall.IES"].max() == 1
    with pytest.raises(SceneError, match=r"lights\[1\].ies"):
        assemble_document(document)
    with pytest.raises(AssetError, match=r"lamps/Wall\.IES: is not an IES"):
        assemble_document(document, files={"lamps/Wall.IES": "hello"})


@pytest.fixture
def daylight(assemble_document):
    return lambda **sky: assemble_document({"environment": {"sky": sky}})[0].environment


def on_the_ground(environment):
    """The radiance of a white floor."""
    polar = (np.arange(128) + 0.5) * np.pi / 256
    rows = environment.image.texels[:128, :, :3].mean(axis=1)
    sky, sun = np.average(rows, axis=0, weights=np.sin(2 * polar)), environment.sun
    return sky + (np.multiply(sun.irradiance, -sun.direction[1] / np.pi) if sun else 0)


@pytest.mark.parametrize("haze", [0, 1, 20])
@pytest.mark.parametrize("elevation", [90, 30, 5, 0, -3])
def test_the_sky_needs_no_exposure(daylight, elevation, haze):
    environment = daylight(sun_elevation=elevation, haze=haze)
    assert environment.image.texels.min() >= 0
    assert 0.1 < on_the_ground(environment) @ LUMINANCE < 2


def test_the_sky_is_blue_and_a_low_sun_is_red(daylight):
    noon, evening = daylight(sun_elevation=60), daylight(sun_elevation=3, sun_azimuth=90)
    red, green, blue = noon.image.texels[64, 256, :3]
    assert blue > green > red
    assert blue > 1.8 * red
    assert noon.sun.irradiance[0] < 1.3 * noon.sun.irradiance[2]
    assert evening.sun.irradiance[0] > 5 * evening.sun.irradiance[2]
    np.testing.assert_allclose(evening.sun.direction, [-0.9986, -0.0523, 0], atol=1e-4)
    brightest = evening.image.texels[..., 0].max(axis=0).argmax()
    assert (brightest in (0, 511), evening.rotation) == (True, 90)  # +Z, turned to +X.


def test_night_is_dark(daylight):
    night = daylight(sun_elevation=-30)
    assert night.sun is None
    assert on_the_ground(night).max() < 1e-3


def test_sunlight_is_dimmed_by_the_atmospheres_optical_depth():
    air, aerosol, ozone = 0.0136 * 8, 0.025 * 1.2, 1.7e-3 * 15  # Of green, straight up.
    for haze, cosine in [(0, 1), (3, 1), (1, 0.5)]:
        depth = -np.log(sky_scattering.Atmosphere(haze).sunlight(cosine)[1])
        assert depth == pytest.approx((air + haze * aerosol + ozone) / cosine, rel=0.02)


def test_the_report_describes_the_new_cameras(assemble_document):
    def described(camera):
        document = {"camera": camera, "render": {"width": 200, "height": 100}}
        return assemble_document(document | {"objects": [{"type": "sphere"}]})[1]

    for camera in {"type": "auto"}, {"position": [0, 0, 5]}:
        matrix = described(camera | {"shift": [0.1, 0.2]}).camera.K
        assert (matrix[0][2], matrix[1][2]) == (79.5, 69.5)
    behind = described({"type": "panorama", "position": [0, 0, 5], "look_at": [0, 0, 9]})
    assert (behind.camera.projection, behind.camera.K[0][0]) == ("panorama", 100 / np.pi)
    assert not any("no object" in warning for warning in behind.warnings)
    lens = {
        "type": "opencv",
        "fx": 100,
        "fy": 100,
        "cx": 99.5,
        "cy": 49.5,
        "pose": np.eye(4).tolist(),
    }
    folded = described(lens | {"distortion": [-1, 0, 0, 0, 0]})
    assert folded.camera.distortion == [-1, 0, 0, 0, 0]
    assert any("folds back 38 pixels" in warning for warning in folded.warnings)
    assert not any(
        "folds" in each for each in described(lens | {"distortion": [-0.1, 0.02, 0, 0, 0]}).warnings
    )
