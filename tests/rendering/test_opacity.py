import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.model_files import SQUARE, Gltf, image_bytes, ply_bytes
from support.pictures import BLACK_PAINT, WHITE_SKY, card, floor, matte, model, sun, unlit

ALPHAS = np.array([[0, 100], [160, 255]])
FILES = {"a.png": image_bytes(np.dstack([np.full((2, 2, 3), 255), ALPHAS]))}
OPACITY = {"file": "a.png", "filter": "nearest"}
MODES = pytest.mark.parametrize(
    ("cutoff", "solid"), [(None, ALPHAS / 255), (0.5, ALPHAS > 127)], ids=["blend", "mask"]
)
WHITE_PAINT = {"type": "diffuse", "color": 1}


def fine_square(cells=48):
    """Enough triangles for its copies to be instanced."""
    steps = np.linspace(0, 1, cells + 1)
    index = np.arange(steps.size**2).reshape(steps.size, -1)
    quads = np.stack([index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]], axis=-1)
    vertices = dict.fromkeys("xyzst", "float"), [(x, y, 0, x, y) for y in steps for x in steps]
    faces = {"vertex_indices": "list uchar int"}, [[each] for each in quads.reshape(-1, 4).tolist()]
    return ply_bytes("binary_little_endian", {"vertex": vertices, "face": faces})


@pytest.mark.parametrize("opacity", [0, {"file": "clear.png"}])
def test_64_clear_layers_change_neither_image_nor_shadow(render_objects, opacity):
    ball = {"type": "sphere", "center": [0.6, 0.5, 0.3], "radius": 0.2}
    layers = [
        card(matte(opacity=opacity), z=1 + n / 64, transform={"scale": [9, 9, 1]})
        for n in range(64)
    ]
    options = {"lights": sun(-1, -0.1, -2), "environment": {"color": 0.2}, "size": 12}
    options |= {"files": {"clear.png": image_bytes([[[255, 255, 255, 0]]])}, "passes": ["depth"]}
    plain, layered = (
        render_objects(card(), ball, **options),
        render_objects(card(), ball, *layers, **options),
    )
    assert_allclose(layered.image(), plain.image(), atol=1e-3)
    assert_allclose(layered.passes()["depth"], plain.passes()["depth"], rtol=1e-5)


@MODES
@pytest.mark.parametrize("accelerator", ["bvh", "none"])
def test_the_camera_sees_through_transparent_texels(render_objects, cutoff, solid, accelerator):
    image = render_objects(
        card(unlit(0, opacity=OPACITY, alpha_cutoff=cutoff)),
        files=FILES,
        environment=WHITE_SKY,
        accelerator={"type": accelerator},
        samples=2048,
    ).image()
    assert_allclose(image[..., 0], 1 - solid, atol=0.04)


@MODES
def test_light_falls_through_transparent_texels(render_objects, cutoff, solid):
    screen = card(
        matte(0, opacity=OPACITY, alpha_cutoff=cutoff), transform={"translate": [2, 0, 2]}
    )
    image = render_objects(
        card(WHITE_PAINT), screen, files=FILES, lights=sun(-1, 0, -1), samples=2048
    )
    assert_allclose(image.image()[..., 0] * 2**0.5, 1 - solid, atol=0.04)


@MODES
def test_each_instance_is_alpha_tested_independently(render_objects, cutoff, solid):
    material = unlit(0, opacity=OPACITY, alpha_cutoff=cutoff)
    copies = [model("a.ply", material=material, transform={"translate": [0, 0, z]}) for z in (0, 1)]
    files = FILES | {"a.ply": fine_square()}
    image = render_objects(*copies, files=files, environment=WHITE_SKY, samples=2048).image()
    assert_allclose(image[..., 0], (1 - solid) ** 2, atol=0.04)


def test_both_walls_of_a_half_opaque_sphere_block_half_the_light(render_objects):
    ball = {"type": "sphere", "center": [0.5, 0.5, 0], "material": unlit(0, opacity=0.5)}
    image = render_objects(ball, environment=WHITE_SKY, samples=2048).image()
    assert_allclose(image, 0.25, atol=0.04)


def test_a_sphere_with_an_alpha_test_maps_its_texture_as_an_exact_one_does(render_objects):
    texels = np.random.default_rng(1).integers(0, 256, (4, 8, 3))
    ball = {"type": "sphere", "center": [0.5, 0.5, 0], "radius": 0.75}

    def seen(**fields):
        thing = ball | {"material": unlit({"file": "a.png"}, **fields)}
        return render_objects(thing, files={"a.png": image_bytes(texels)}, size=6).image()

    assert_allclose(seen(opacity=0.9, alpha_cutoff=0.5), seen(), atol=0.02)


@pytest.mark.parametrize("integrator", [{"mis": "none"}, {"next_event": False}, {}])
def test_an_emitter_gives_no_light_from_its_transparent_texels(render_objects, integrator):
    above = {"rotate": [90, 0, 0], "translate": [-0.5, 1, -0.5]}
    camera = {"position": [0, 0.5, 0.5], "look_at": [0, 0, 0], "fov": 1}

    def lit(material):
        light_source = card(material, emission=1, transform=above)
        options = {"camera": camera, "integrator": integrator, "samples": 4096}
        return render_objects(floor(), light_source, files=FILES, **options).image().mean()

    ratio = lit(matte(0, opacity=OPACITY)) / lit(BLACK_PAINT)
    assert ratio == pytest.approx(ALPHAS.mean() / 255, abs=0.03)


@pytest.mark.parametrize(("mode", "solid"), [("OPAQUE", 1), ("BLEND", 0.25), ("MASK", 0)])
def test_a_gltfs_vertex_alpha_follows_its_alpha_mode(render_objects, mode, solid):
    gltf = Gltf()
    material = {"alphaMode": mode, "extensions": {"KHR_materials_unlit": {}}}
    gltf.square(material, COLOR_0=[[0, 0, 0, 0.25]] * len(SQUARE))
    image = render_objects(
        model(), files={"model.glb": gltf.glb()}, environment=WHITE_SKY, samples=1024
    )
    assert image.image().mean() == pytest.approx(1 - solid, abs=0.03)
