import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.model_files import SQUARE, SQUARE_FACES, SQUARE_GLTF_UVS, Gltf, image_bytes
from support.pictures import WHITE_SKY, card, deep_image_bytes, matte, model, sun

LEANING = np.array([0.48, -0.36, 0.8])
FILES = {"n.exr": deep_image_bytes(np.float32([[LEANING / 2 + 0.5]]), "n.exr")}
BUMPY = matte(normal={"file": "n.exr"})
LIGHT = np.array([2, -1, 2]) / 3  # Toward it.


def unit(vector):
    return np.divide(vector, np.linalg.norm(vector))


@pytest.mark.parametrize("strength", [1, 0.5])
def test_a_normal_map_shades_as_the_normal_that_it_holds(render_objects, strength):
    material = matte(normal={"file": "n.exr", "scale": strength})
    image = render_objects(
        card(material), files=FILES, lights=sun(*-LIGHT), integrator={"max_bounces": 1}
    )
    assert_allclose(image.image(), unit(LEANING * [strength, strength, 1]) @ LIGHT, rtol=0.01)


@pytest.mark.parametrize(
    ("of_image", "of_card"),
    [
        ({"scale": [8, 2]}, {}),
        ({"rotate": 30}, {"rotate": [0, 0, -30]}),
        ({"scale": [-2, 2], "rotate": 90}, {"scale": [9, -9, 1], "rotate": [0, 0, -90]}),
    ],
)
def test_turning_a_normal_map_is_like_turning_what_it_lies_on(render_objects, of_image, of_card):
    def normal(image, place):
        material = matte(normal={"file": "n.exr", "transform": image})
        wide = card(material, transform={"scale": 8, "translate": [-4, -4, 0]})
        group = {"type": "group", "objects": [wide], "transform": place}
        return render_objects(group, files=FILES, passes=["normal"]).passes()["normal"]

    assert_allclose(normal(of_image, {}), normal({}, of_card), atol=1e-3)


def test_a_spheres_normal_map_has_u_to_the_right_and_v_up(render_objects):
    ball = {"type": "sphere", "center": [0.5, 0.5, -500], "radius": 500, "material": BUMPY}
    normals = render_objects(ball, files=FILES, passes=["normal"]).passes()["normal"]
    assert_allclose(normals[0, 0], LEANING, atol=0.01)


def test_a_normal_map_is_inverted_from_behind(render_objects):
    turned = {"rotate": [0, 180, 0], "translate": [1, 0, 0]}
    normals = render_objects(card(BUMPY, transform=turned), files=FILES, passes=["normal"]).passes()
    assert_allclose(normals["normal"][0, 0], LEANING * [1, -1, 1], atol=0.01)


@pytest.mark.parametrize("scale", [[-1, 1, 1], [1, -1, 1], [-1, -1, 1], [3, 2, 0.2], [-3, 2, 5]])
@pytest.mark.parametrize("supplied", [False, True], ids=["derived", "supplied"])
@pytest.mark.parametrize("way", ["baked", "flat", "instanced"])
def test_a_mirrored_or_stretched_normal_map_follows_its_surface(
    render_objects, scale, supplied, way
):
    x, y, _ = signs = np.sign(scale)
    corners, faces, tangent = np.subtract(SQUARE, [0.5, 0.5, 0]), SQUARE_FACES, [1, 0, 0, 1]
    if way == "baked":
        corners, faces, tangent = corners * scale, faces[:: int(x * y)], [x, 0, 0, x * y]
    gltf = Gltf()
    texel = np.round(LEANING * 127.5 + 127.5)
    material = gltf.add("materials", normalTexture={"index": gltf.texture(image_bytes([[texel]]))})
    attributes = {"POSITION": corners, "NORMAL": [[0, 0, 1]] * 4, "TEXCOORD_0": SQUARE_GLTF_UVS}
    attributes |= {"TANGENT": [tangent] * 4} if supplied else {}
    copies = 2100 if way == "instanced" else 1
    mesh = gltf.mesh(faces, {"material": material}, **attributes)
    gltf.add("nodes", mesh=mesh, scale=[1, 1, 1] if way == "baked" else scale)
    places = {"TRANSLATION": gltf.accessor([[0, 0, -n] for n in range(copies)])}
    gltf.root["nodes"][0]["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": places}}
    thing = model(transform={"translate": [0.5, 0.5, 0]})
    normals = render_objects(thing, files={"model.glb": gltf.glb()}, passes=["normal"]).passes()[
        "normal"
    ]
    assert_allclose(normals, np.broadcast_to(LEANING * signs, normals.shape), atol=0.01)


@pytest.mark.parametrize("degrees", [30, 46, 60, 75, 89])
def test_a_steep_normal_map_on_a_mirror_does_not_trap_the_light(render_objects, degrees):
    """From 45 degrees on, its reflection points into the surface."""
    normal = np.array([np.sin(np.radians(degrees)), 0, np.cos(np.radians(degrees))])
    files = {"n.exr": deep_image_bytes(np.float32([[normal / 2 + 0.5]]), "n.exr")}
    mirror = card(BUMPY | {"metallic": 1, "roughness": 0})
    image = render_objects(mirror, files=files, environment=WHITE_SKY, samples=64).image()
    assert_allclose(image, 1, atol=0.03)


@pytest.mark.parametrize("roughness", [0, 0.3])
def test_a_normal_mapped_mirror_in_a_furnace_has_no_black_pixels_at_grazing_angles(
    render_objects, roughness
):
    slopes = np.random.default_rng(0).uniform(-0.6, 0.6, (8, 8, 2))
    texels = np.dstack([slopes, np.ones((8, 8))]) * 127 + 128
    material = matte(metallic=1, roughness=roughness, normal={"file": "n.png"})
    image = render_objects(
        card(material, transform={"scale": [40, 40, 1], "translate": [-20, -20, 0]}),
        files={"n.png": image_bytes(texels)},
        camera={"position": [0, -19, 1], "look_at": [0, -10, 0], "up": [0, 0, 1], "fov": 8},
        environment=WHITE_SKY,
        size=12,
        samples=128,
    ).image()
    assert image.min() > 0.7
    assert image.mean() == pytest.approx(1, abs=0.06)
