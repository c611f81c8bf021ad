"""Every accelerator finds the hits that brute force does."""

import numpy as np
import pytest

from support.kernel_scenes import BLACK, ball, from_above, globe, mesh, settings
from support.rendering import build, picture, render, render_frame

SIZE = 48
ACCELERATORS = [
    {"split": "midpoint"},
    {"max_leaf_size": 1},
    {"max_leaf_size": 3, "split": "midpoint"},
    {"max_leaf_size": 32},
    {"type": "none"},
]
EYE = np.array([0, 0, 4])
CAMERA = {"position": EYE.tolist(), "fov": 2 * np.degrees(np.arctan(0.4))}


def rays():
    down, across = (np.indices((SIZE, SIZE)).reshape(2, -1) + 0.5) / SIZE * 0.8 - 0.4
    return np.c_[across, -down, -np.ones(SIZE * SIZE)]


def depth_of_triangles(corners):
    """Cramer's rule, in float64."""
    a, b, c = corners.transpose(1, 0, 2) - EYE
    weights = np.array([rays() @ np.cross(p, q).T for p, q in [(b, c), (c, a), (a, b)]])
    depth = (a * np.cross(b, c)).sum(axis=1) / weights.sum(axis=0)
    inside = (weights > 0).all(axis=0) | (weights < 0).all(axis=0)
    return np.where(inside & (depth > 0), depth, np.inf).min(axis=1)


def depth_of_sphere(center, radius):
    way, span = rays(), center - EYE
    a, b = (way * way).sum(axis=1), way @ span
    square = b * b - a * (span @ span - radius**2)
    return np.where(square > 0, (b - np.sqrt(abs(square))) / a, np.inf)


def soup(count, random):
    spread = random.normal(0, 0.6 / count**0.4, (count, 3, 3))
    return (random.uniform(-1, 1, (count, 1, 3)) + spread).astype("f4").astype(float)


def model(corners, path):
    lines = [f"v {x} {y} {z}" for x, y, z in corners.reshape(-1, 3)]
    lines += [f"f {n} {n + 1} {n + 2}" for n in range(1, 3 * len(corners), 3)]
    path.write_text("\n".join(lines))
    return {"type": "model", "file": path.name, "smooth": False}


def hits(objects, folder=".", camera=CAMERA, **accelerator):
    options = settings(SIZE, 2, passes=["depth", "object_id"], accelerator=accelerator)
    scene = {"camera": camera, "objects": objects, "environment": {"color": 1}, "render": options}
    return render(scene, folder)


@pytest.mark.parametrize(
    ("triangles", "spheres", "copies"),
    [(1, 0, 0), (30, 5, 0), (900, 0, 0), (200, 3, 0), (0, 150, 0), (0, 0, 30), (100, 40, 30)],
)
def test_every_accelerator_finds_the_nearest_hit(triangles, spheres, copies, tmp_path):
    random, objects, depths = np.random.default_rng(triangles + spheres), [], []
    if triangles:
        corners = soup(triangles, random)
        objects += [mesh(corners.reshape(-1, 3), np.arange(3 * triangles).reshape(-1, 3))]
        depths += [depth_of_triangles(corners)]
    for *center, radius in random.uniform((-1, -1, -1, 0.02), (1, 1, 1, 0.2), (spheres, 4)):
        objects += [ball(center, radius)]
        depths += [depth_of_sphere(np.array(center), radius)]
    corners = soup(200, random)
    shape = model(corners, tmp_path / "soup.obj")
    for matrix in random.normal(0, (0.15, 0.15, 0.15, 0.6), (copies, 3, 4)):
        objects += [shape | {"transform": {"matrix": [*matrix.tolist(), [0, 0, 0, 1]]}}]
        depths += [depth_of_triangles(corners @ matrix[:, :3].T + matrix[:, 3])]

    layers, nearest = hits(objects, tmp_path), np.min(depths, axis=0)
    expected = np.where(np.isfinite(nearest), nearest, 0)
    assert expected.any()
    # Rounding may decide a ray that grazes an edge.
    assert (~np.isclose(layers["depth"].ravel(), expected, rtol=1e-4)).sum() <= 1
    owners = (np.argmin(depths, axis=0) + 1) * (expected > 0)
    assert (layers["object_id"].ravel() != owners).sum() <= 1
    for accelerator in ACCELERATORS:
        other = hits(objects, tmp_path, **accelerator)
        for name in "depth", "object_id", "color":
            np.testing.assert_array_equal(other[name], layers[name], f"{name}, {accelerator}")


@pytest.mark.parametrize("content", ["boxes", "triangles", "copies"])
@pytest.mark.parametrize(
    "camera",
    [
        {"position": [1, 2, 6], "fov": 20},
        {"position": [0, 0, 6], "fov": 20, "aperture_radius": 0.04},
        from_above(2.5) | {"position": [0, 3, 0]},
    ],
    ids=["pinhole", "lens", "orthographic"],
)
def test_rays_that_travel_together_find_what_each_would(content, camera, tmp_path):
    random, corners = np.random.default_rng(1), soup(150, np.random.default_rng(2))
    places = random.uniform(-1, 1, (6, 3))
    floor = {"type": "quad", "corner": [-3, -1, 3], "u": [6, 0, 0], "v": [0, 0, -6]}
    objects = [floor, ball(places[0], 0.2)]
    if content == "boxes":
        objects += [{"type": "box", "min": [*at], "max": [*at + 0.3]} for at in places[1:]]
    elif content == "triangles":
        objects += [mesh(corners.reshape(-1, 3), np.arange(3 * len(corners)).reshape(-1, 3))]
    else:
        shape = model(corners * 0.2, tmp_path / "soup.obj")
        places = random.uniform(-1, 1, (30, 3)).tolist()
        objects += [shape | {"transform": {"translate": at}} for at in places]
    lights = [{"type": "directional"}, {"type": "point", "position": [1, 3, 2], "intensity": 9}]
    scene = {"camera": camera, "objects": objects, "lights": lights}
    direct = {"type": "path", "max_bounces": 1}
    ours, plain = (
        picture(scene | {"render": settings(20, 32, integrator=direct, accelerator=kind)}, tmp_path)
        for kind in ({}, {"type": "none"})
    )
    assert plain.std() > 0.01
    np.testing.assert_array_equal(ours, plain)


@pytest.mark.parametrize("rings", [3, 24])
def test_no_light_leaks_into_a_closed_mesh(rings):
    shell = mesh(*globe(rings), material={"type": "diffuse", "color": 1})
    scene = {"camera": {"position": [0.1, 0.2, 0.3], "fov": 120}, "objects": [shell]}
    light = {"environment": {"color": 1}, "lights": [{"type": "directional"}]}
    assert picture(scene | light | {"render": settings(32, 128)}).max() == 0


@pytest.mark.parametrize("cells", [4, 96])
def test_rays_through_shared_edges_and_corners_hit(cells):
    x, z = (np.indices((cells + 1, cells + 1)).reshape(2, -1) / cells * 96 - 48) + 0.5
    first = (np.arange(cells)[:, None] * (cells + 1) + np.arange(cells)).reshape(-1, 1)
    faces = np.r_[first + np.array([0, 1, cells + 2]), first + np.array([0, cells + 2, cells + 1])]
    layers = hits([mesh(np.c_[x, 0 * x, z], faces)], camera=from_above(SIZE))
    np.testing.assert_allclose(layers["depth"], 0.5, rtol=1e-5)


@pytest.mark.parametrize("accelerator", [{}, *ACCELERATORS], ids=str)
def test_identical_and_degenerate_triangles_change_nothing(accelerator):
    vertices = [[-1, -1, 0], [1, -1, 0], [0, 1, 0], [0, -1, 0], [0.5, 0.5, 1]]
    clutter = [[0, 1, 2]] * 300 + [[4, 4, 4], [0, 3, 1], [0, 4, 4]] * 100
    layers = hits([mesh(vertices, clutter)], **accelerator)
    np.testing.assert_array_equal(layers["depth"], hits([mesh(vertices, clutter[:1])])["depth"])
    assert layers["discarded"] == 0


@pytest.mark.parametrize("method", ["path", "light_tracing", "photon"])
@pytest.mark.parametrize("sky", [0, 0.5])
def test_an_empty_scene_shows_its_sky(method, sky):
    scene = {"environment": {"color": sky}, "render": settings(3, 2, integrator={"type": method})}
    np.testing.assert_allclose(picture(scene), sky, rtol=1e-6)


def test_ten_thousand_copies_are_each_where_they_were_put(tmp_path):
    vertices, faces = globe(8)
    shape = model(vertices[faces] * 0.4, tmp_path / "globe.obj") | {"material": BLACK}
    places = np.indices((100, 100)).reshape(2, -1).T - 49.5
    objects = [shape | {"transform": {"translate": [x, 0, z]}} for z, x in places]
    options = settings(100, 1, passes=["object_id"])
    frame = build({"camera": from_above(100), "objects": objects, "render": options}, tmp_path)
    np.testing.assert_array_equal(render_frame(frame)["object_id"].ravel(), np.arange(10_000) + 1)
    assert frame.nbytes < 10e6
