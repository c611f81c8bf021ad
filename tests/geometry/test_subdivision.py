import numpy as np
import pytest

from rayfarm_core.geometry.subdivision import ControlMesh, SubdivisionSurface, loop_surface

CUBE = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], float)
SIDES = np.array(
    [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
)
CUBE_EDGES = np.stack([SIDES.ravel(), np.roll(SIDES, -1, axis=1).ravel()], axis=1)
OCTAHEDRON = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [-1, 0, 0], [0, -1, 0], [0, 0, -1]], float)
TRIANGLES = np.array(
    [[0, 1, 2], [1, 3, 2], [3, 4, 2], [4, 0, 2], [1, 0, 5], [3, 1, 5], [4, 3, 5], [0, 4, 5]]
)


def control(faces, scheme="catmull_clark", **more):
    sizes = np.array([len(face) for face in faces])
    vertices = np.concatenate(faces)
    return ControlMesh(scheme, sizes, vertices, vertices.max() + 1, **more)


def grid(n):
    corner = (np.arange(n)[:, None] * (n + 1) + np.arange(n)).reshape(-1, 1)
    y, x = np.divmod(np.arange((n + 1) ** 2), n + 1)
    return np.column_stack([x, y, 0 * x]).astype(float), corner + np.array([0, 1, n + 2, n + 1])


def creased_cube(sharpness, levels):
    mesh = control(SIDES, creases=CUBE_EDGES, crease_sharpness=np.full(24, sharpness))
    return SubdivisionSurface(mesh, levels)


def test_a_regular_grid_gives_the_bicubic_b_spline():
    points, faces = grid(6)
    points[:, 2] = points[:, 0] ** 2 * points[:, 1] ** 3
    x, y, z = SubdivisionSurface(control(faces), 2).limit(points).T
    inside = (abs(x - 3) <= 2) & (abs(y - 3) <= 2)
    # The cubic B-spline turns the sequence k^2 into x^2 + 1/3, and k^3 into x^3 + x.
    assert inside.sum() > 200
    assert z[inside] == pytest.approx(((x * x + 1 / 3) * (y**3 + y))[inside])


@pytest.mark.parametrize(
    ("scheme", "points", "faces"),
    [
        ("catmull_clark", CUBE, SIDES),
        ("catmull_clark", OCTAHEDRON, TRIANGLES),
        ("catmull_clark", *grid(2)),
        ("loop", OCTAHEDRON, TRIANGLES),
        ("loop", OCTAHEDRON, TRIANGLES[:5]),
        ("warren_loop", OCTAHEDRON, TRIANGLES),
    ],
)
def test_the_limit_of_a_vertex_is_the_same_from_every_level(scheme, points, faces):
    points = points + np.random.default_rng(1).normal(0, 0.2, points.shape)
    coarse, middle, fine = (
        SubdivisionSurface(control(faces, scheme), levels).limit(points) for levels in (0, 1, 3)
    )
    assert fine[: len(middle)] == pytest.approx(middle)
    assert fine[: len(coarse)] == pytest.approx(coarse)


def test_the_corner_of_a_cube_has_the_known_limit():
    assert SubdivisionSurface(control(SIDES), 2).limit(CUBE)[:8] == pytest.approx(CUBE / 2)


def test_infinitely_sharp_creases_keep_a_cube_and_its_flat_normals():
    surface = creased_cube(10, 2)
    points = surface.limit(CUBE)
    assert abs(points).max(axis=1) == pytest.approx(1)
    normals = surface.normals(points)[surface.normal_rows]
    assert abs(normals).max(axis=1) == pytest.approx(1)
    assert (normals * points[surface.vertices]).sum(axis=1) == pytest.approx(1)


def test_a_fractional_sharpness_lies_between_the_whole_ones():
    one, between, two = (creased_cube(each, 3).limit(CUBE) for each in (1, 1.25, 2))
    assert 0.5 < one[7, 0] < two[7, 0] < 1
    assert between == pytest.approx(0.75 * one + 0.25 * two)


def test_a_sharp_vertex_stays_in_place():
    mesh = control(SIDES, vertex_sharpness=np.array([10.0, *[0] * 7]))
    assert SubdivisionSurface(mesh, 2).limit(CUBE)[0] == pytest.approx(CUBE[0])


@pytest.mark.parametrize(("sharp_corners", "expected"), [(True, 0), (False, 1 / 6)])
def test_the_boundary_rule_decides_whether_a_corner_is_rounded(sharp_corners, expected):
    points, faces = grid(2)
    surface = SubdivisionSurface(control(faces, sharp_corners=sharp_corners), 2)
    assert surface.limit(points)[0] == pytest.approx([expected, expected, 0])


def test_face_varying_values_without_seams_follow_the_vertices():
    surface = creased_cube(1.5, 2)
    values, rows = surface.face_varying(CUBE[::-1], 7 - SIDES.ravel(), "cornersPlus1")
    assert values[rows] == pytest.approx(surface.limit(CUBE)[surface.vertices])


@pytest.mark.parametrize("rule", ["cornersOnly", "cornersPlus1", "boundaries", "all"])
def test_face_varying_values_that_are_cut_at_every_edge_are_bilinear(rule):
    surface = SubdivisionSurface(control(SIDES), 2)
    values, rows = surface.face_varying(CUBE[SIDES.ravel()], np.arange(24), rule)
    assert values[rows] == pytest.approx(surface.linear(CUBE)[surface.vertices])


def test_loop_makes_a_closed_surface_with_outward_normals():
    mesh = loop_surface(OCTAHEDRON, TRIANGLES, 3)
    assert (len(mesh["faces"]), len(mesh["positions"])) == (512, 258)
    outward = mesh["positions"] / np.linalg.norm(mesh["positions"], axis=1, keepdims=True)
    assert (mesh["normals"] * outward).sum(axis=1).min() > 0.95
    # With Warren's weight of 3/32, each of the four neighbors has 1/8 in the limit.
    assert mesh["positions"][:6] == pytest.approx(OCTAHEDRON / 2)
