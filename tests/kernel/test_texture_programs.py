"""Texture expressions against NumPy, in every kind of field, and on objects that move."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from support.kernel_scenes import BLACK, assert_alike, ball, floor, from_above, mesh, quad, settings
from support.pictures import FACING, card, from_srgb, matte, sun, unlit
from support.rendering import picture, render

SIZE = 16
U, V = np.meshgrid((np.arange(SIZE) + 0.5) / SIZE, 1 - (np.arange(SIZE) + 0.5) / SIZE)
U, V = U[..., None], V[..., None]
RED, BLUE = np.array([1, 0.25, 0]), np.array([0, 0.5, 1])
COLORS = {"a": RED.tolist(), "b": BLUE.tolist()}
CHECKER = {"type": "checker", "scale": 4}
SQUARES = (np.floor(4 * U) + np.floor(4 * V)) % 2
ALONG_U, ALONG_V = {"type": "ramp"}, {"type": "ramp", "axis": "v"}
STOPS = [{"position": 0.75, "color": COLORS["b"]}, {"position": 0.25, "color": COLORS["a"]}]
BETWEEN_STOPS = np.clip(2 * U - 0.5, 0, 1)


def lerp(t, a=RED, b=BLUE):
    return a * (1 - t) + b * t


def facing(*objects, samples=64, size=SIZE, **more):
    keys = {key: more.pop(key) for key in ("lights", "environment") if key in more}
    return {"camera": FACING, "objects": objects, "render": settings(size, samples, **more)} | keys


@pytest.mark.parametrize(
    ("texture", "expected"),
    [
        (CHECKER | COLORS, lerp(SQUARES)),
        (CHECKER | COLORS | {"transform": {"translate": [-0.25, 0]}}, lerp(1 - SQUARES)),
        (CHECKER | {"a": ALONG_U, "b": ALONG_V}, lerp(SQUARES, U, V)),
        (ALONG_U | {"stops": STOPS}, lerp(BETWEEN_STOPS)),
        (ALONG_U | {"stops": STOPS, "interpolation": "step"}, lerp(U > 0.75)),
        (
            ALONG_U | {"stops": STOPS, "interpolation": "smooth"},
            lerp(BETWEEN_STOPS**2 * (3 - 2 * BETWEEN_STOPS)),
        ),
        ({"type": "ramp", "axis": "x", "transform": {"rotate": [0, 0, -90]}}, V),
        ({"type": "ramp", "factor": CHECKER, "stops": STOPS}, lerp(SQUARES)),
        ({"type": "mix", "factor": ALONG_V, **COLORS}, lerp(V)),
        ({"type": "mix", "factor": CHECKER | {"b": 3}, **COLORS}, lerp(SQUARES)),
        ({"type": "multiply", "a": ALONG_U, "b": ALONG_V}, U * V),
    ],
)
def test_an_expression_has_its_value(texture, expected):
    image = picture(facing(card(unlit(texture))))
    assert_allclose(image, np.broadcast_to(expected, image.shape), atol=4e-3)


def test_a_nested_image_is_srgb_as_a_color_and_linear_as_a_factor(tmp_path):
    Image.new("RGBA", (1, 1), (128, 64, 255, 51)).save(tmp_path / "a.png")
    image = {"file": "a.png"}
    texture = {
        "type": "mix",
        "a": image | {"scale": 0.5},
        "b": 0,
        "factor": image | {"channel": "a"},
    }
    expected = from_srgb(np.array([128, 64, 255]) / 255) * 0.5 * 0.8
    assert_allclose(picture(facing(card(unlit(texture))), tmp_path)[3, 3], expected, atol=1e-3)


def test_the_deepest_and_largest_expressions_are_evaluated():
    texture = ALONG_U
    for _ in range(15):
        texture = {"type": "mix", "a": 0, "b": 1, "factor": texture}
    material = unlit(opacity=texture)
    for _ in range(15):
        material = {"type": "mix", "a": unlit(opacity=texture), "b": material, "factor": texture}
    image = picture(facing(card(material), samples=256))
    assert_allclose(image.mean(axis=(0, 2)), U[0, :, 0], atol=0.03)


@pytest.mark.parametrize("octaves", [1, 5])
def test_noise_is_smooth_with_the_stated_mean_and_contrast(octaves):
    def noise(**fields):
        texture = {"type": "noise", "octaves": octaves} | fields
        return picture(facing(card(unlit(texture)), size=64, samples=1))[..., 0]

    fine, coarse = noise(scale=200), noise(scale=1)
    assert (fine.mean(), fine.std()) == pytest.approx((0.5, 0.15), abs=0.015)
    assert abs(np.diff(coarse)).max() < 0.04 * octaves
    assert abs(np.corrcoef(fine.ravel(), noise(scale=200, seed=1).ravel())[0, 1]) < 0.05


@pytest.mark.parametrize(
    "thing",
    [
        card({"type": "diffuse", "color": CHECKER}),
        card(matte(CHECKER)),
        card(matte(1, metallic=CHECKER | {"a": 1, "b": 0}, roughness=0)),
        card(matte(1, opacity=CHECKER)),
        card(matte(1, opacity=CHECKER | {"a": 0.3, "b": 0.6}, alpha_cutoff=0.5)),
        card(BLACK, emission=CHECKER),
        card({"type": "mix", "a": BLACK, "b": matte(), "factor": CHECKER}),
    ],
)
def test_an_expression_drives_any_field(thing):
    slanted = {"type": "directional", "direction": [0, -3, -4], "irradiance": np.pi / 0.8}
    image = picture(facing(thing, lights=[slanted], samples=4))
    assert_allclose(image[..., :1], SQUARES, atol=2e-3)


def grid(cells):
    """The unit square, with enough faces for its copies to be instanced."""
    x, y = np.indices((cells + 1, cells + 1)).reshape(2, -1) / cells
    a = np.arange(len(x)).reshape(cells + 1, -1)[:-1, :-1].ravel()
    b = a + cells + 1
    return mesh(np.c_[x, y, 0 * x], np.r_[np.c_[a, b, b + 1], np.c_[a, b + 1, a + 1]])


@pytest.mark.parametrize("cells", [1, 50], ids=["baked", "instanced"])
def test_an_opacity_by_position_casts_its_shadow(cells, tmp_path):
    shape = grid(cells)
    lines = [f"v {x} {y} {z}" for x, y, z in shape["vertices"]]
    lines += [f"f {a + 1} {b + 1} {c + 1}" for a, b, c in shape["faces"]]
    (tmp_path / "grid.obj").write_text("\n".join(lines))
    screen = {"type": "model", "file": "grid.obj"}
    screen["material"] = matte(0, opacity=CHECKER | {"coordinates": "object"})
    screens = [screen | {"transform": {"translate": [x, 0, 10]}} for x in (-7.1, 0, 5.1)]
    scene = facing(card(matte()), *screens, lights=sun(0, 0, -1), samples=16)
    assert_allclose(picture(scene, tmp_path)[..., :1], 1 - SQUARES, atol=0.13)


@pytest.mark.parametrize("method", ["path", "light_tracing"])
@pytest.mark.parametrize("coordinates", ["uv", "object"])
def test_a_patterned_lamp_lights_as_its_bright_parts_do(coordinates, method):
    def lit_floor(*lamps):
        render = settings(12, 3000, integrator={"type": method, "max_bounces": 1})
        objects = [floor(1, material={"type": "diffuse", "color": {"type": "mix"}}), *lamps]
        return picture({"camera": from_above(2, 0.4), "objects": objects, "render": render})

    def lamp(x, z, size, emission):
        return quad([x, 0.5, z], [size, 0, 0], [0, 0, size], emission=emission, material=BLACK)

    pattern = {"type": "checker", "scale": 2, "b": [4, 2, 1], "coordinates": coordinates}
    parts = lit_floor(lamp(0.1, -0.5, 0.5, [4, 2, 1]), lamp(-0.4, 0, 0.5, [4, 2, 1]))
    assert_alike(lit_floor(lamp(-0.4, -0.5, 1, pattern)), parts, mean=0.02, block=0.06, size=3)


def shapes_at(x, y, z):
    return {
        "sphere": ball((x, y, z), 0.7),
        "disk": {"type": "disk", "center": [x, y, z], "radius": 0.9},
        "box": {"type": "box", "min": [x - 0.6, y - 1, z - 0.6], "max": [x + 0.6, y + 1, z + 0.6]},
        "quad": quad([x - 1, y, z - 1], [2, 0, 0], [0, 0, 2]),
    }


@pytest.mark.parametrize("name", shapes_at(0, 0, 0))
def test_a_pattern_stays_on_an_object_however_that_is_moved(name):
    def view(shape, x=0, y=0, z=0, size=1, up=(0, 0, -1)):
        camera = from_above(2 * size) | {"position": [x, y + 9, z], "look_at": [x, y, z], "up": up}
        objects = [
            each | {"material": unlit({"type": "noise"})} for each in (ball((50, 0, 0), 3), shape)
        ]
        return picture({"camera": camera, "objects": objects, "render": settings(SIZE, 64)})

    still = view(shapes_at(0, 0, 0)[name])
    inside = np.s_[5:11, 5:11]
    assert still[inside].std() > 0.05
    assert_allclose(view(shapes_at(3.3, 1.7, -2.1)[name], 3.3, 1.7, -2.1), still, atol=1e-3)
    transform = {"scale": 2, "rotate": [0, 90, 0], "translate": [1, 2, 3]}
    moved = view(shapes_at(0, 0, 0)[name] | {"transform": transform}, 1, 2, 3, 2, (-1, 0, 0))
    assert_allclose(moved, still, atol=1e-3)


@pytest.mark.parametrize("name", shapes_at(0, 0, 0))
def test_object_coordinates_are_in_the_units_of_the_shape(name):
    stops = [{"position": -1, "color": 0}, {"position": 3, "color": 4}]
    shape = shapes_at(0, 0, 0)[name] | {
        "material": unlit({"type": "ramp", "axis": "z", "stops": stops})
    }
    layers = render({"camera": from_above(0.8, 5), "objects": [shape], "render": settings(2, 256)})
    origin = -1 if name == "quad" else 0
    assert_allclose(layers["color"][:, 0, 0], np.array([-0.2, 0.2]) - origin + 1, atol=2e-3)


def test_a_face_on_the_border_of_two_cubes_takes_one_of_them():
    material = unlit(CHECKER | {"coordinates": "object"})
    turn = {"rotate": [31, 47, 13], "translate": [5, 7, 3]}
    box = {"type": "box", "material": material, "transform": turn}
    image = picture({"objects": [box], "render": settings(96, 8), "environment": {"color": 0}})
    blurred = (image[..., 0] > 0.2) & (image[..., 0] < 0.8)
    assert blurred.sum() < 0.3 * (image[..., 0] > 0.8).sum()


def test_a_temperature_tints_a_patterned_emission():
    plain, patterned = (
        picture(facing(card(BLACK, emission=each, temperature=3000), samples=1))
        for each in ({"type": "multiply"}, CHECKER)
    )
    assert plain[0, 0, 0] > 2 * plain[0, 0, 2]
    assert_allclose(patterned, plain * SQUARES, atol=1e-6)
