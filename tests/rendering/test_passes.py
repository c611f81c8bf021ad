import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support.pictures import QUARTERS, QUARTERS_PNG, WHITE_SKY, card, matte

WIDE = {"scale": 40, "translate": [-20, -20, 0]}
AHEAD = {"position": [0, 0, 5], "fov": 60}
METHODS = [{"type": "path"}, {"type": "light_tracing"}, {"type": "photon", "photons": 1000}]


def test_a_facing_plane_has_one_depth_and_a_distance_that_grows_outward(render_objects):
    result = render_objects(
        card(transform=WIDE), camera=AHEAD, passes=["depth", "distance"], size=9
    )
    y, x = (np.mgrid[:9, :9] - 4) / 4.5 * np.tan(np.pi / 6)
    assert_allclose(result.passes()["depth"], 5, rtol=1e-6)
    assert_allclose(result.passes()["distance"], 5 * np.sqrt(1 + x * x + y * y), rtol=1e-6)


@pytest.mark.parametrize("integrator", METHODS, ids=lambda each: each["type"])
@pytest.mark.parametrize("samples", [1, 16])
def test_edges_hold_only_real_depths_and_declared_ids(render_objects, integrator, samples):
    near = card(z=2, transform={"rotate": [0, 0, 25]}) | {"class": "near"}
    far = card(transform={"scale": 3, "rotate": [0, 0, -10], "translate": [-1.5, -1, 0]})
    passes = render_objects(
        far,
        near,
        camera=AHEAD | {"aperture_radius": 0.3},
        environment=WHITE_SKY,
        passes=["depth", "object_id", "class_id"],
        integrator=integrator,
        filter="gaussian",
        size=24,
        samples=samples,
    ).passes()
    ids = passes["object_id"]
    assert set(ids.flat) == {0, 1, 2}
    assert_allclose(passes["depth"], np.array([0, 5, 3])[ids], rtol=1e-6)
    assert_array_equal(passes["class_id"], ids == 2)


def test_unprojecting_depth_with_opencv_intrinsics_lands_on_the_geometry(render_objects):
    c, s = np.cos(0.3), np.sin(0.3)
    pose = np.array([[c, 0, -s, 101.5], [0, -1, 0, 0.2], [-s, 0, -c, 4], [0, 0, 0, 1]])
    camera = {"type": "opencv", "fx": 40, "fy": 34, "cx": 12.25, "cy": 17, "pose": pose.tolist()}
    ball = {"type": "sphere", "center": [100, 0, 0]}
    result = render_objects(ball, camera=camera, passes=["depth", "normal"], size=32, samples=16)
    reported = result.frame().info["camera"]
    assert_allclose(reported["K"], [[40, 0, 12.25], [0, 34, 17], [0, 0, 1]])
    assert_allclose(reported["pose"], pose, atol=1e-9)
    v, u = np.nonzero(depth := result.passes()["depth"])
    z = depth[v, u]
    points = (pose @ [z * (u - 12.25) / 40, z * (v - 17) / 34, z, z / z])[:3].T - ball["center"]
    assert len(points) > 150
    assert_allclose(np.linalg.norm(points, axis=1), 1, atol=1e-4)
    assert np.median(abs(result.passes()["normal"][v, u] - points)) < 0.01


def test_flat_instanced_round_and_emissive_objects_each_have_their_id(render_objects):
    faces = [[0, 1, 2], [0, 2, 3]] + [[0, 1, 4]] * 4100  # Enough for copies to be instanced.
    vertices = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, -1]]
    heavy = {"type": "mesh", "vertices": vertices, "faces": faces}
    ball = {"type": "sphere", "center": [0.5, 0.5, 0], "radius": 0.5}
    things = [heavy, card(), ball, card(emission=1), heavy, ball, card(), heavy, card(matte())]
    placed = [
        thing | {"transform": {"scale": 1 / 3, "translate": [n % 3 / 3, (2 - n // 3) / 3, 0]}}
        for n, thing in enumerate(things)
    ]
    ids = render_objects(*placed, passes=["object_id"], size=3).passes()["object_id"]
    assert_array_equal(ids, np.arange(1, 10).reshape(3, 3))


def test_albedo_is_the_texture_without_the_light(render_objects):
    textured = card({"type": "diffuse", "color": {"file": "a.png", "filter": "nearest"}})
    result = render_objects(textured, files={"a.png": QUARTERS_PNG}, passes=["albedo"])
    assert_allclose(result.passes()["albedo"], QUARTERS, atol=1e-3)


@pytest.mark.parametrize(("opacity", "expected"), [(0.4, 1), (0.6, 2)])
def test_a_blended_surface_has_an_id_where_it_is_at_least_half_opaque(
    render_objects, opacity, expected
):
    result = render_objects(card(), card(matte(opacity=opacity), z=1), passes=["object_id"], size=8)
    assert (result.passes()["object_id"] == expected).all()
