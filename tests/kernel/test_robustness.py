"""A scene's size, place, transforms and flaws do not show in its picture."""

import numpy as np
import pytest

from rayfarm_core import launch
from support.kernel_scenes import (
    BLACK,
    WHITE,
    assert_alike,
    ball,
    floor,
    from_above,
    globe,
    mesh,
    room,
    settings,
    smooth_ball,
)
from support.rendering import blank_film, build, picture

GLASS = {"type": "glass"}


def moved(scale, offset, **integrator):
    scene = room(materials=[GLASS | {"absorption": 1 / scale}, {"type": "mirror"}], **integrator)
    scene["objects"].append(smooth_ball(6, transform={"scale": 0.3, "translate": [0, 0.3, 0.4]}))

    def place(point):
        return (np.array(point) * scale + offset).tolist()

    whole = {"scale": scale, "translate": [offset] * 3}
    scene["objects"] = [{"type": "group", "objects": scene["objects"], "transform": whole}]
    scene["camera"] |= {name: place(scene["camera"][name]) for name in ("position", "look_at")}
    scene["lights"][:2] = [
        light | {"position": place(light["position"]), "intensity": scale**2}
        for light in scene["lights"][:2]
    ]
    return picture(scene)


@pytest.mark.parametrize(("scale", "offset"), [(1e-3, 0), (1e4, 0), (1, 2000), (1, 1e4)])
@pytest.mark.parametrize(
    "method", [{}, {"type": "photon", "photons": 20_000, "caustic_photons": 20_000}], ids=str
)
def test_size_and_place_do_not_matter(scale, offset, method):
    image, expected = moved(scale, offset, samples=32, **method), moved(1, 0, samples=32, **method)
    assert_alike(image, expected, mean=0.002, block=0.02)


@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize("kind", ["quads", "spheres"])
def test_a_thin_coating_is_crossed_both_ways(kind, offset):
    film = {"type": "glass", "ior": 1, "transmittance": 0.5}
    if kind == "quads":
        layers = [floor(1, offset, material=WHITE), floor(1, offset + 1e-4, material=film)]
    else:
        center = [0, offset - 1, 0]
        layers = [ball(center, material=WHITE), ball(center, 1.0001, material=film)]
    camera = from_above(0.5, offset + 1) | {"look_at": [0, offset, 0]}
    scene = {"camera": camera, "objects": layers, "environment": {"color": 1}}
    assert picture(scene | {"render": settings(8, 64)}).mean() == pytest.approx(0.25, rel=0.01)


@pytest.mark.parametrize("copies", [1, 3], ids=["flat", "instanced"])
@pytest.mark.parametrize("scale", [(-0.5, 0.5, 0.5), (0.7, 0.3, 0.5), (-0.3, -0.6, -0.4)])
@pytest.mark.parametrize(
    "shader", [{"material": GLASS | {"absorption": 1}}, {"emission": 1}], ids=["glass", "lamp"]
)
def test_a_transform_equals_baked_geometry(shader, scale, copies, tmp_path):
    vertices, faces = globe(28)  # Enough triangles for three copies to be instanced.
    lines = [f"{kind} {x} {y} {z}" for kind in ("v", "vn") for x, y, z in vertices]
    lines += [f"f {a}//{a} {b}//{b} {c}//{c}" for a, b, c in faces + 1]
    (tmp_path / "globe.obj").write_text("\n".join(lines))
    placed, baked = room(materials=[], samples=64), room(materials=[], samples=64)
    for place in np.array([(0, 0.65, 0)] + [(0, -1, -3 - n) for n in range(copies - 1)]):
        transform = {"scale": list(scale), "translate": place.tolist()}
        placed["objects"] += [
            {"type": "model", "file": "globe.obj", "transform": transform} | shader
        ]
        wound = faces[:, :: int(np.sign(np.prod(scale)))]
        baked["objects"] += [mesh(vertices * scale + place, wound, vertices / scale, **shader)]
    assert_alike(picture(placed, tmp_path), picture(baked), mean=0.005, block=0.04)


@pytest.mark.parametrize("shader", [{"material": GLASS}, {"emission": 1}], ids=["glass", "lamp"])
def test_a_mirrored_and_squashed_sphere_equals_a_fine_mesh(shader):
    transform = {"scale": [-0.7, 0.4, 0.5], "rotate": [0, 0, 30], "translate": [0, 0.6, 0]}
    exact, meshed = room(materials=[]), room(materials=[])
    exact["objects"].append(ball(transform=transform, **shader))
    meshed["objects"].append(smooth_ball(48, transform=transform, **shader))
    assert_alike(picture(exact), picture(meshed), mean=0.005, block=0.04)


@pytest.mark.parametrize("normals", [None, 1, -1])
def test_an_opaque_mesh_shades_alike_with_its_winding_reversed(normals):
    vertices, faces = globe(6)
    images = []
    for wound in faces, faces[:, ::-1]:
        scene = room(materials=[], samples=64)
        shape = mesh(vertices * 0.5 + (0, 0.5, 0), wound, normals and normals * vertices)
        images.append(picture(scene | {"objects": [*scene["objects"], shape]}))
    assert_alike(*images, mean=0.002, block=0.02)


@pytest.mark.parametrize(
    "method", [{}, {"type": "light_tracing"}, {"type": "photon", "photons": 5000}], ids=str
)
def test_degenerate_faces_normals_and_lamps_do_no_harm(method):
    vertices = [[0, 0.2, 0], [1, 0.2, 0], [0, 0.9, 0], [0.5, 0.2, 0]]
    slivers = [[0, 0, 0], [0, 1, 1], [0, 3, 1]]
    clean, flawed = room(samples=32, **method), room(samples=32, **method)
    clean["objects"] += [mesh(vertices, [[0, 1, 2]])]
    flawed["objects"] += [mesh(vertices, [[0, 1, 2], *slivers], np.zeros((4, 3)))]
    flawed["objects"] += [mesh(vertices, slivers, emission=100)]
    assert_alike(picture(flawed), picture(clean), mean=0.005, block=0.05)


def test_a_coarse_smooth_ball_has_a_smooth_shadow_edge():
    sun = {"type": "directional", "direction": [-1, -0.2, -0.3], "irradiance": np.pi}
    scene = {"camera": from_above(1.2, 2), "lights": [sun], "render": settings(48, 4)}
    exact, coarse = (
        picture(scene | {"objects": [shape | {"material": WHITE}]})
        for shape in (ball(), smooth_ball(8))
    )
    assert abs(coarse - exact).max() < 0.04


def test_the_far_corner_of_a_16k_frame_is_right():
    side, lamp = 16384, ball([8188, 0, 8188], 3, emission=1, material=BLACK)
    small = build({"objects": [lamp], "render": settings(8, 1)})
    frame = build({"camera": from_above(side, 5), "objects": [lamp], "render": settings(side, 256)})
    pixels = blank_film(small)
    launch.render_tile(frame, side - 8, side - 8, pixels, 256)
    covered = np.hypot(*(np.indices((400, 400)) + 0.5) / 50 - 4) < 3
    expected = covered.reshape(8, 50, 8, 50).mean(axis=(1, 3))
    np.testing.assert_allclose(pixels["radiance"][..., 0] / 256, expected, atol=0.03)


@pytest.mark.parametrize("stray", ["unused vertex", "collapsed mesh"])
def test_something_unseen_and_far_away_does_not_cost_the_scene_its_precision(stray):
    triangle, far = [[-1, 0, 1], [1, 0, 1], [0, 0, -1]], [[1e9, 0, 0]]
    objects = [mesh(triangle + far * (stray == "unused vertex"), [[0, 1, 2]], emission=1)]
    objects += [mesh(far * 3, [[0, 1, 2]])] * (stray == "collapsed mesh")
    assert (
        picture({"camera": from_above(), "objects": objects, "render": settings(2, 1)}).min() == 1
    )
