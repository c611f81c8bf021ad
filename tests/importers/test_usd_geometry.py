"""USD's shapes, instances and animation. Where the library computes a thing, it is the judge."""

import numpy as np
import pytest
from pxr import Usd, UsdGeom, UsdSkel

from rayfarm_core.errors import AssetError
from support.usd_files import (
    BLEND_SHAPE,
    CUBE,
    JOINT_WEIGHTS,
    SKELETON,
    SQUARE,
    TWO_SQUARES,
    at,
    binding,
    bounds_of,
    face_normals,
    load_stage,
    material,
    material_of,
    ops,
    points_of,
    prim,
    square,
)

pytestmark = pytest.mark.usefixtures("without_child")
POLYGONS = 'uniform token subdivisionScheme = "none"'
SKEL_API = 'apiSchemas = ["SkelBindingAPI"]'


def open_stage(folder):
    return Usd.Stage.Open(str(folder / "a.usda"))


@pytest.mark.parametrize(
    ("header", "corner"),
    [("", (0.01, 0.01, 0)), ('metersPerUnit = 0.0254\nupAxis = "Z"', (0.0254, 0, -0.0254))],
)
def test_units_and_the_up_axis_are_converted(tmp_path, header, corner):
    assert points_of(load_stage(tmp_path, square(), header=header).parts[0])[2] == pytest.approx(
        corner
    )


@pytest.mark.parametrize(
    "transform",
    [
        *(
            ops(**{f"rotate{order}": "(10, 20, 30)"})
            for order in ("XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX")
        ),
        ops(translateY="2", rotateX="{0: 0, 24: 720}", scaleZ="3", rotateZ="40"),
        ops(orient="{0: (1, 0, 0, 0), 24: (-0.6, 0, 0.8, 0)}", scale="{0: (1,1,1), 24: (2,3,-4)}"),
        ops(transform="((0,2,0,0), (1,0,0,0), (0,1,3,0), (4,5,6,1))"),
        ops(translate="(1, 2, 3)", rotateY="50")
        .replace("]\n", "]")
        .replace('Y"]', 'Y", "!invert!xformOp:translate"]'),
        ops(rotateY="50").replace('= ["', '= ["!resetXformStack!", "'),
        "double xformOp:translateX.spline = {\n0: 0; post curve (4, 2),\n24: 5; pre (4, 0),\n}\n"
        'uniform token[] xformOpOrder = ["xformOp:translateX"]',
    ],
)
def test_transforms_agree_with_the_library(tmp_path, transform):
    parent = prim(
        "Xform", "A", ops(translate="{0: (1, 0, 0), 24: (1, 7, 0)}"), square("B", transform)
    )
    model, stage = load_stage(tmp_path, parent), open_stage(tmp_path)
    for time in 0, 7.5, 24:
        expected = UsdGeom.XformCache(time).GetLocalToWorldTransform(stage.GetPrimAtPath("/A/B"))
        assert at(model, time).parts[0].to_model[0] == pytest.approx(np.array(expected).T, abs=1e-6)


def test_the_timeline_runs_from_the_start_time_code(tmp_path):
    header = "metersPerUnit = 1\nstartTimeCode = 100\nendTimeCode = 160\ntimeCodesPerSecond = 30"
    model = load_stage(tmp_path, square("A", ops(translateX="{0: 0, 200: 200}")), header=header)
    assert model.clips == {"timeline": 2}
    poses = [model, model.posed(["timeline"], 1), model.posed(["timeline"], 9)]
    assert [pose.parts[0].to_model[0, 0, 3] for pose in poses] == [100, 130, 160]


def test_only_visible_prims_for_rendering_are_drawn(tmp_path):
    blinking = 'token visibility.timeSamples = {0: "invisible", 10: "inherited", 20: "invisible"}'
    model = load_stage(
        tmp_path,
        *(
            prim("Xform", purpose, f'uniform token purpose = "{purpose}"', square())
            for purpose in ("default", "render", "proxy", "guide")
        ),
        prim("Xform", "Hidden", 'token visibility = "invisible"', square()),
        prim("Xform", "Blinking", blinking, square()),
        prim("BasisCurves", "Hair"),
    )
    assert [part.names[0] for part in model.parts] == ["default", "render"]
    assert [len(at(model, time).parts) for time in (9.9, 10, 19, 20)] == [2, 3, 3, 2]
    assert list(model.ignored) == ["BasisCurves prims (1)"]


@pytest.mark.parametrize("scheme", ["none", "bilinear"])
@pytest.mark.parametrize(
    ("interpolation", "values", "indices", "left", "right"),
    [
        ("uniform", [0.25, 1], None, lambda x: 0.25, lambda x: 1),
        ("uniform", [0.25, 1], [1, 0], lambda x: 1, lambda x: 0.25),
        ("vertex", [0, 0.5, 1] * 2, None, lambda x: x / 2, lambda x: x / 2),
        ("varying", [0, 0.5, 1], [0, 1, 2] * 2, lambda x: x / 2, lambda x: x / 2),
        ("faceVarying", [0, 1, 1, 0] * 2, None, lambda x: x, lambda x: x - 1),
        ("faceVarying", [0, 1], [0, 1, 1, 0] * 2, lambda x: x, lambda x: x - 1),
    ],
)
def test_every_kind_of_primvar(tmp_path, scheme, interpolation, values, indices, left, right):
    lines = [f'uniform token subdivisionScheme = "{scheme}"']
    for kind, name, width in ("color3f", "displayColor", 3), ("texCoord2f", "st", 2):
        rows = [(value,) * width for value in values]
        lines.append(f'{kind}[] primvars:{name} = {rows} (interpolation = "{interpolation}")')
        lines += [f"int[] primvars:{name}:indices = {indices}"] if indices else []
    mesh = load_stage(tmp_path, prim("Mesh", "A", TWO_SQUARES, *lines)).parts[0].mesh
    x = mesh.positions[mesh.faces, 0]
    expected = np.where(x.mean(axis=1, keepdims=True) < 1, left(x), right(x)) + 0 * x
    assert mesh.colors[mesh.faces, 0] == pytest.approx(expected)
    assert mesh.uvs[0][mesh.faces, 1] == pytest.approx(expected)


def test_a_primvar_of_the_wrong_length_is_left_out_with_a_warning(tmp_path):
    short = 'texCoord2f[] primvars:st = [(0, 0), (1, 1)] (interpolation = "vertex")'
    model = load_stage(tmp_path, square("A", short))
    assert not model.parts[0].mesh.uvs
    assert "/A: its primvar st has 2 values, but vertex interpolation needs 4" in model.warnings[0]


def test_a_broken_mesh_is_left_out_and_is_an_error_if_it_is_the_only_one(tmp_path):
    broken = prim("Mesh", "Broken", SQUARE.replace("[4]", "[5]"))
    assert "/Broken: its faceVertexCounts" in load_stage(tmp_path, broken, square()).warnings[0]
    with pytest.raises(AssetError, match="add up to 5, but it has 4"):
        load_stage(tmp_path, broken)


@pytest.mark.parametrize("scheme", ["none", "catmullClark"])
def test_left_handed_faces_and_holes(tmp_path, scheme):
    lines = (
        f'uniform token subdivisionScheme = "{scheme}"\nuniform token orientation = "leftHanded"'
    )
    part = load_stage(
        tmp_path, prim("Mesh", "A", TWO_SQUARES, lines, "int[] holeIndices = [0]")
    ).parts[0]
    assert bounds_of(part)[:, 0] == pytest.approx([1, 2])
    assert (face_normals(part)[:, 2] < 0).all()
    assert part.mesh.normals is None if scheme == "none" else (part.mesh.normals[:, 2] < 0).all()


def test_subsets_have_their_own_materials(tmp_path):
    subset = prim("GeomSubset", "Right", "int[] indices = [1]", binding("Blue"))
    mesh = prim("Mesh", "A", TWO_SQUARES, binding("Red"), subset)
    model = load_stage(tmp_path, material("Red"), material("Blue"), mesh)
    assert [(p.material, p.names, bounds_of(p)[0, 0]) for p in model.parts] == [
        ("Red", ("A",), 0),
        ("Blue", ("A", "Right"), pytest.approx(1)),
    ]


@pytest.mark.parametrize(
    ("lines", "reach"),
    [
        ("", 0.5),  # The limit of a cube's corner.
        ("int[] cornerIndices = [7]\nfloat[] cornerSharpnesses = [10]", 1),
        (
            "int[] creaseIndices = [3, 7, 5, 6, 7]\nint[] creaseLengths = [3, 2]\n"
            "float[] creaseSharpnesses = [10, 10]",
            1,
        ),
        (f"normal3f[] normals = {[(0, 0, 1)] * 8}", 1),  # An exporter that forgot "none".
        (f'normal3f[] normals = {[(0, 0, 1)] * 8}\ntoken subdivisionScheme = "catmullClark"', 0.5),
    ],
)
def test_a_mesh_is_a_subdivision_surface_by_default(tmp_path, lines, reach):
    part = load_stage(tmp_path, prim("Mesh", "A", CUBE, lines)).parts[0]
    assert part.mesh.positions.min(axis=1).max() == pytest.approx(reach)


def test_subdivision_shares_one_budget_among_the_meshes(tmp_path, monkeypatch):
    monkeypatch.setattr("rayfarm_core.importers.formats.usd.subdivision.MAX_STAGE_FACES", 1000)
    model = load_stage(tmp_path, *(prim("Mesh", f"A{n}", CUBE) for n in range(10)))
    assert model.triangles == 2 * 10 * 96


@pytest.mark.parametrize("axis", "XYZ")
@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        ("Cube", "double size = 3"),
        ("Cylinder", "double radius = 2\ndouble height = 7"),
        ("Cone", "double radius = 2\ndouble height = 7"),
        ("Capsule", "double radius = 2\ndouble height = 7"),
        ("Cylinder_1", "double radiusTop = 2\ndouble radiusBottom = 1"),
        ("Plane", "double width = 2\ndouble length = 7"),
    ],
)
def test_an_implicit_shape_fills_the_librarys_extent(tmp_path, kind, sizes, axis):
    part = load_stage(tmp_path, prim(kind, "A", sizes, f'uniform token axis = "{axis}"')).parts[0]
    stage = open_stage(tmp_path)
    extent = UsdGeom.Boundable.ComputeExtentFromPlugins(
        UsdGeom.Boundable(stage.GetPrimAtPath("/A")), 0
    )
    assert bounds_of(part) == pytest.approx(np.array(extent), abs=1e-6)
    outward = points_of(part)[part.mesh.faces].mean(axis=1) + 0.01 * np.eye(3)["XYZ".index(axis)]
    assert ((face_normals(part) * outward).sum(axis=1) >= 0).all()


def test_native_instances_share_a_mesh_but_not_what_they_inherit(tmp_path):
    meta = "references = </Prototype>\ninstanceable = 1"
    model = load_stage(
        tmp_path,
        material("Red"),
        prim("Xform", "Prototype", square("Square", ops(translateY="1")), specifier="class"),
        prim("", "A", ops(translateX="2"), binding("Red"), meta=meta),
        prim("", "B", ops(translateX="4"), binding("Red"), meta=meta),
        prim("", "C", "color3f[] primvars:displayColor = [(0, 0, 1)]", meta=meta),
    )
    assert len({part.mesh for part in model.parts}) == 1
    assert [part.to_model[0, :2, 3].tolist() for part in model.parts] == [[2, 1], [4, 1], [0, 1]]
    assert [part.material for part in model.parts] == ["Red", "Red", "displayColor"]
    assert material_of(model, 2).base_color == (0, 0, 1)


def test_point_instances_agree_with_the_library(tmp_path):
    lines = """rel prototypes = [</I/Prototypes/A>, </I/Prototypes/B>]
int[] protoIndices = [0, 0, 0, 1, 1]\nint64[] ids = [10, 11, 12, 13, 14]
int64[] invisibleIds.timeSamples = {0: [11], 20: []}
point3f[] positions.timeSamples = {0: [(0,0,0), (1,0,0), (2,0,0), (3,0,0), (4,0,0)],
    24: [(0,1,0), (1,2,0), (2,3,0), (3,4,0), (4,5,0)]}
quatf[] orientationsf = [(1,0,0,0), (0,1,0,0), (0.6,0,0.8,0), (0,0,0,1), (1,0,0,0)]
float3[] scales = [(1,1,1), (2,2,2), (1,2,3), (1,1,1), (5,5,5)]"""
    prototypes = square("A", ops(rotateX="20")), square("B", ops(translateZ="3"))
    over = prim("", "Prototypes", *prototypes, specifier="over")
    model = load_stage(
        tmp_path, prim("PointInstancer", "I", lines, over, meta="inactiveIds = [14]")
    )
    stage = open_stage(tmp_path)
    for time, counts in (0, [2, 1]), (12, [2, 1]), (22, [3, 1]):
        expected = UsdGeom.PointInstancer.Get(stage, "/I").ComputeInstanceTransformsAtTime(
            time, time
        )
        matrices = [part.to_model for part in at(model, time).parts]
        assert list(map(len, matrices)) == counts
        assert np.concatenate(matrices) == pytest.approx(np.swapaxes(expected, 1, 2), abs=1e-6)


def test_points_become_spheres_of_their_width_and_color(tmp_path):
    lines = """point3f[] points = [(0, 0, 0), (1, 0, 0), (2, 0, 0)]\nfloat[] widths = [1, 2, 4]
color3f[] primvars:displayColor = [(1, 0, 0), (0, 1, 0), (1, 0, 0)] (interpolation = "vertex")"""
    model = load_stage(tmp_path, prim("Points", "A", lines))
    assert [part.to_model[:, 0, 0].tolist() for part in model.parts] == [[1], [0.5, 2]]
    assert [material_of(model, n).base_color for n in (0, 1)] == [(0, 1, 0), (1, 0, 0)]


def test_an_instancer_among_its_own_prototypes_is_refused(tmp_path):
    lines = "rel prototypes = </A>\nint[] protoIndices = [0]\npoint3f[] positions = [(0, 0, 0)]"
    with pytest.raises(AssetError, match="among its own prototypes"):
        load_stage(tmp_path, prim("Xform", "A", prim("PointInstancer", "I", lines)))


@pytest.mark.parametrize("scheme", ["none", "catmullClark"])
def test_sampled_points_deform_a_mesh_and_leave_the_others_alone(tmp_path, scheme):
    samples = """point3f[] points.timeSamples = {0: [(0,0,0), (1,0,0), (1,1,0), (0,1,0)],
    24: [(0,0,0), (1,0,0), (1,1,2), (0,1,2)]}"""
    moving = prim("Mesh", "A", SQUARE.replace("none", scheme), samples)
    model = load_stage(tmp_path, moving, square("Still"))
    (deformed, still), start = at(model, 12).parts, model.parts[0].mesh
    assert deformed.mesh.positions[:, 2] == pytest.approx(start.positions[:, 1])
    assert deformed.mesh.faces is start.faces
    assert deformed.mesh.key != start.key
    assert still is model.parts[1]
    if scheme != "none":
        assert deformed.mesh.normals[0] == pytest.approx(np.array([0, -1, 1]) / 2**0.5)


def test_a_mesh_may_change_its_faces(tmp_path):
    lines = """int[] faceVertexCounts.timeSamples = {0: [3], 10: [4]}
int[] faceVertexIndices.timeSamples = {0: [0, 1, 2], 10: [0, 1, 2, 3]}
point3f[] points.timeSamples = {0: [(0,0,0), (1,0,0), (1,1,0)],
    10: [(0,0,0), (1,0,0), (1,1,0), (0,1,0)]}"""
    model = load_stage(tmp_path, prim("Mesh", "A", lines, POLYGONS))
    assert [at(model, time).triangles for time in (0, 9, 10, 99)] == [1, 1, 2, 2]


def test_skinning_agrees_with_the_library(tmp_path):
    mesh = square("Square", JOINT_WEIGHTS, ops(translateY="100"), meta=SKEL_API)
    model = load_stage(tmp_path, prim("SkelRoot", "Root", SKELETON, mesh, ops(rotateY="90")))
    stage = open_stage(tmp_path)
    cache, root = UsdSkel.Cache(), UsdSkel.Root.Get(stage, "/Root")
    cache.Populate(root, Usd.PrimDefaultPredicate)
    skeleton, mesh = (
        UsdSkel.Skeleton.Get(stage, "/Root/Skeleton"),
        UsdGeom.Mesh.Get(stage, "/Root/Square"),
    )
    to_world = np.array(skeleton.ComputeLocalToWorldTransform(0))
    for time in 0, 10, 24:
        points, joints = (
            mesh.GetPointsAttr().Get(),
            cache.GetSkelQuery(skeleton).ComputeSkinningTransforms(time),
        )
        assert cache.GetSkinningQuery(mesh.GetPrim()).ComputeSkinnedPoints(joints, points, time)
        part = at(model, time).parts[0]
        assert points_of(part) == pytest.approx(
            np.array(points) @ to_world[:3, :3] + to_world[3, :3], abs=1e-5
        )
    assert part.mesh.normals[3] == pytest.approx([0.96, 0, -0.28])


def test_a_blend_shape_passes_through_its_inbetween(tmp_path):
    model = load_stage(tmp_path, prim("SkelRoot", "Root", SKELETON, square("Square", BLEND_SHAPE)))
    heights = [points_of(at(model, time).parts[0])[:, 2] for time in (0, 6, 12, 18, 24)]
    assert np.array(heights)[:, 2] == pytest.approx([0, 0.5, 1, 2.5, 4])
    assert not np.array(heights)[:, [0, 1, 3]].any()


def test_animation_that_is_not_played_is_reported(tmp_path):
    colors = "color3f[] primvars:displayColor.timeSamples = {0: [(1, 0, 0)], 9: [(0, 1, 0)]}"
    model = load_stage(tmp_path, square("A", colors))
    assert list(model.ignored) == ["the animation of primvars:displayColor"]
