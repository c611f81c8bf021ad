"""Optical flow, against motions whose flow is known and against the next frame's own depth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.kernel_scenes import smooth_ball
from support.labelled_scenes import PIXELS_PER_UNIT, flat_scene, rendered, square
from support.model_files import SQUARE, SQUARE_FACES, Gltf, write

pytestmark = pytest.mark.usefixtures("without_child")
PASSES = "flow", "object_id", "depth"


def two_frames(values, interpolation="linear"):
    keyframes = [
        {
            "frame": n + 1,
            "interpolation": interpolation,
            "set": {p: v[n] for p, v in values.items()},
        }
        for n in (0, 1)
    ]
    return {"frames": 2, "fps": 1, "keyframes": keyframes}


def obj_square(stretch, faces="f 1 2 3 4\n"):
    return "".join(f"v {x * stretch} {y} 0\n" for x, y, _ in SQUARE) + faces


def stretching_square(how, folder):
    """The unit square, which is twice as wide at frame 2."""
    model, gltf = {"type": "model", "file": "model.glb", "clip": "*"}, Gltf()
    if how in ("scale", "step"):
        values = {"objects[0].transform.scale": ([1, 1, 1], [2, 1, 1])}
        return square("a"), two_frames(values, "step" if how == "step" else "linear")
    if how == "edge":
        return square("a"), two_frames({"objects[0].u": ([1, 0, 0], [2, 0, 0])})
    if how == "sequence":
        write(folder, {"1.obj": obj_square(1), "2.obj": obj_square(2)})
        model = {"type": "model", "file": "#.obj"}
    elif how == "instances":
        gltf.square()
        matrices = [[np.eye(4)], [np.diag([2.0, 1, 1, 1])]]
        np.savez(folder / "copies.npz", times=[1, 2], matrices=matrices)
        model |= {"clip": None, "instances": "copies.npz"}
    elif how == "clip":
        gltf.clip(gltf.square(), "scale", [0, 1], [[1, 1, 1], [2, 1, 1]])
    elif how == "morph":  # Under a node that turns it, so that the mesh's axes are not the world's.
        points = [[y, -x, 0] for x, y, _ in SQUARE]
        targets = {"targets": [{"POSITION": gltf.accessor([[0, y, 0] for _, y, _ in points])}]}
        mesh = gltf.mesh(SQUARE_FACES, targets, POSITION=points)
        node = gltf.add("nodes", mesh=mesh, rotation=[0, 0, 0.5**0.5, 0.5**0.5])
        gltf.clip(node, "weights", [0, 1], [0, 1])
    gltf.save(folder)
    return model, {"frames": 2, "fps": 1}


@pytest.mark.parametrize("how", ["scale", "step", "edge", "sequence", "instances", "clip", "morph"])
def test_each_point_of_a_stretching_square_moves_by_its_own_x(tmp_path, how):
    mover, animation = stretching_square(how, tmp_path)
    scene = flat_scene(mover, square("still", 3, 1), passes=PASSES, animation=animation)
    result = rendered(tmp_path, scene, frames=[1])
    flow = result.passes()["flow"]
    assert_allclose(
        flow[16:, :8], np.tile(np.c_[np.arange(8) + 0.5, [0] * 8], (8, 1, 1)), atol=1e-4
    )
    assert not flow[result.passes()["object_id"] != 1].any()
    assert result.warnings == []
    assert not rendered(tmp_path, scene, frames=[2]).passes()["flow"].any()


def test_flow_is_in_pixels_right_and_down_and_is_sharp_under_motion_blur(tmp_path):
    animation = two_frames({"objects[0].transform.translate": ([1, 1, 0], [1.5, 2, 1])})
    scene = flat_scene(square("a"), passes=PASSES, animation=animation, render={"shutter": 1})
    flow = rendered(tmp_path, scene, frames=[1]).passes()["flow"]
    assert_allclose(flow[8:16, 8:16] / PIXELS_PER_UNIT, np.full((8, 8, 2), [0.5, -1]), atol=1e-5)
    assert np.count_nonzero(flow[..., 0]) == 64


def test_a_mesh_whose_faces_change_gets_a_warning(tmp_path):
    write(tmp_path, {"1.obj": obj_square(1), "2.obj": obj_square(2, "f 1 2 3\n")})
    scene = flat_scene({"type": "model", "file": "#.obj"}, passes=PASSES, animation={"frames": 2})
    assert "`flow` lacks that motion" in rendered(tmp_path, scene, frames=[1]).warnings[0]


def test_flow_leads_to_where_the_poses_put_each_point(tmp_path):
    """A turntable, a group that tumbles, and a camera that moves and zooms."""
    balls = [smooth_ball(40, transform={"scale": 0.6, "translate": [x, 0, 0]}) for x in (-1, 1)]
    objects = {"type": "group", "objects": balls}, {"type": "sphere", "center": [0, 1, -2]}
    values = {"camera.position": ([0, 1, 5], [0.5, 1.2, 4]), "camera.fov": (40, 45)}
    animation = two_frames(values | {"objects[0].transform.rotate": ([0, 0, 0], [9, 0, 30])})
    animation |= {"frames": 20, "turntable": True}
    scene = flat_scene(*objects, passes=PASSES, animation=animation, camera={"position": [0, 1, 5]})
    first, second = rendered(tmp_path, scene, frames=[1, 2]).frames()
    passes, (before, after) = first.passes(), (each.info["camera"] for each in (first, second))
    for number in 0, 1, 2, 3:
        v, u = np.nonzero(passes["object_id"] == number)
        rays = np.linalg.inv(before["K"]) @ [u, v, u**0]
        if number:
            start, end = (each.info["poses"][str(number)]["to_camera"] for each in (first, second))
            moved = end @ np.linalg.solve(start, [*rays * passes["depth"][v, u], u**0])
        else:  # The background lies at infinity.
            moved = np.linalg.solve(after["pose"], before["pose"] @ np.array([*rays, 0 * u]))
        assert len(u) > 20
        expected = (after["K"] @ moved[:3] / moved[2])[:2] - [u, v]
        assert_allclose(passes["flow"][v, u], expected.T, atol=1e-3)


def test_a_panoramas_flow_goes_the_short_way_round(tmp_path):
    camera = {"type": "panorama", "position": [0, 0, 0], "look_at": [0, 0, -1]}
    animation = two_frames({"camera.look_at": ([0, 0, -1], [1, 0, -1])})
    scene = flat_scene(square("a", z=-2), passes=PASSES, animation=animation, camera=camera)
    assert_allclose(
        rendered(tmp_path, scene).passes()["flow"], np.full((24, 32, 2), [-4, 0]), atol=1e-3
    )
