import numpy as np
import pytest

from rayfarm_core.assembly.defaults.studio import studio_image
from rayfarm_core.cache import LruCache

PLANK = {"type": "box", "min": [2, 0, -0.2], "max": [6, 1, 0.2]}


def points_of(world):
    return np.concatenate(
        [
            instances.mesh.positions @ matrix[:3, :3].T + matrix[:3, 3]
            for instances in world.instance_sets
            for matrix in instances.to_world
            if not instances.shader.shadow_catcher
        ]
    )


def project(points, camera):
    """As OpenCV would."""
    matrix = np.array(camera.world_to_camera)
    inside = np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3]
    assert (inside[:, 2] > 0).all()
    return (inside / inside[:, 2:] @ np.array(camera.K).T)[:, :2]


def frame_fill(world, report):
    """How far toward the frame's edge the objects go, where 1 is the edge."""
    half = np.array([report.camera.width, report.camera.height]) / 2
    return abs((project(points_of(world), report.camera) + 0.5) / half - 1).max()


def test_the_field_of_view_is_vertical_and_row_zero_is_the_top(assemble_document):
    camera = {"position": [0, 0, 2], "fov": 90}
    world, report = assemble_document({"camera": camera, "render": {"width": 200, "height": 100}})
    pixels = project([[0, 0, 0], [0, 2, 0], [4, 0, 0]], report.camera)
    assert pixels == pytest.approx(np.array([[99.5, 49.5], [99.5, -0.5], [199.5, 49.5]]))
    assert world.camera.focus_distance == 2


def test_a_reported_camera_can_be_given_back_as_an_opencv_one(assemble_document):
    world, report = assemble_document({"camera": {"position": [1, 2, 3], "up": [0.2, 1, 0]}})
    (fx, _, cx), (_, fy, cy), _ = report.camera.K
    camera = {"type": "opencv", "fx": fx, "fy": fy, "cx": cx, "cy": cy, "pose": report.camera.pose}
    again = assemble_document({"camera": camera})[0].camera
    assert again.to_world == pytest.approx(world.camera.to_world)
    assert (again.fx, again.cx, again.cy) == (world.camera.fx, 400, 300)


def test_an_orthographic_camera_shows_its_height(assemble_document):
    camera = assemble_document(
        {"camera": {"type": "orthographic", "position": [0, 0, 1], "height": 3}}
    )[0].camera
    assert (camera.orthographic, camera.fx, camera.fy) == (True, 200, 200)


@pytest.mark.parametrize("size", [(800, 600), (100, 400)])
@pytest.mark.parametrize("scale", [1e-3, 1e4])
def test_automatic_framing_fills_the_frame_up_to_the_margin(assemble_document, size, scale):
    render = {"width": size[0], "height": size[1]}
    built = assemble_document(
        {"objects": [PLANK | {"transform": {"scale": scale}}], "render": render}
    )
    assert frame_fill(*built) == pytest.approx(1 - 2 * 0.07)


def test_a_large_mesh_is_framed_and_measured_from_its_hull_points(assemble_document):
    vertices = np.random.default_rng(1).normal(size=(30_000, 3))
    vertices /= np.linalg.norm(vertices, axis=1, keepdims=True) * [1, 2, 0.5]
    mesh = {"type": "mesh", "vertices": vertices, "faces": np.arange(30_000).reshape(-1, 3)}
    world, report = assemble_document(
        {"objects": [mesh], "camera": {"type": "auto", "elevation": 90}}
    )
    assert frame_fill(world, report) == pytest.approx(0.86, abs=0.005)
    assert report.bounds.min == tuple(vertices.min(axis=0))


def test_a_turntable_turns_once_about_its_middle_and_stays_framed(assemble_document):
    document = {"objects": [PLANK], "animation": {"frames": 12, "turntable": True}}
    frames = [assemble_document(document, frame) for frame in range(1, 13)]
    assert len({world.camera.to_world.tobytes() for world, _ in frames}) == 1
    assert 0.75 < max(frame_fill(*built) for built in frames) < 0.87
    turns = [world.instance_sets[0].to_world[0] for world, _ in frames]
    angles = [np.degrees(np.arctan2(turn[0, 2], turn[0, 0])) % 360 for turn in turns]
    assert angles == pytest.approx(list(range(0, 360, 30)))
    assert turns[4] @ [4, 0, 0, 1] == pytest.approx([4, 0, 0, 1])


def test_emitters_and_chosen_objects_stay_put_on_a_turntable(assemble_document):
    objects = [PLANK, {"type": "sphere", "emission": 5}, {"type": "box", "spin": False}]
    world, _ = assemble_document(
        {"objects": objects, "animation": {"frames": 4, "turntable": True}}, 2
    )
    assert [instances.moves for instances in world.instance_sets] == [True, False, False]
    assert [instances.to_world[0, 0, 0] for instances in world.instance_sets] == [0, 1, 1]


def test_the_camera_and_ground_hold_for_a_whole_keyed_move_whatever_is_cached(assemble_document):
    path = "objects.0.transform.translate"
    keys = [{"frame": 1, "set": {path: [0, 0, 0]}}, {"frame": 5, "set": {path: [0, -8, 0]}}]
    document = {"objects": [PLANK], "ground": True, "animation": {"frames": 5, "keyframes": keys}}
    frames = [
        assemble_document(document, 1),
        assemble_document(document, 3),
        assemble_document(document, 5, cache=LruCache(0)),
    ]
    assert [report.bounds.min[1] for _, report in frames] == [0, -4, -8]
    assert len({world.camera.to_world.tobytes() for world, _ in frames}) == 1
    for world, report in frames:
        plank, ground = world.instance_sets
        assert frame_fill(world, report) < 0.87
        assert plank.moves
        assert ground.shader.shadow_catcher
        assert ground.mesh.positions[:, 1] == pytest.approx([-8] * 4, abs=0.005)


def test_the_studio_gives_surfaces_facing_the_camera_the_light_of_a_white_sky():
    texels = studio_image().texels
    rows, columns = np.indices(texels.shape[:2]) + 0.5
    polar, around = np.pi * rows / len(texels), np.pi * (columns / len(texels) - 1)
    toward_camera = np.maximum(-np.sin(polar) * np.cos(around), 0) * np.sin(polar)
    assert np.average(texels[..., 0], weights=toward_camera) == pytest.approx(1, abs=1e-4)
    assert np.array_equal(texels[..., 0], texels[..., 2])


def test_the_studio_faces_the_first_frames_camera(assemble_document):
    keys = [
        {"frame": 1, "set": {"camera.position": [-3, 1, 0]}},
        {"frame": 2, "set": {"camera.position": [0, 1, 3]}},
    ]
    document = {
        "camera": {"position": [0, 0, 1]},
        "environment": {"preset": "studio", "rotation": 10},
        "animation": {"frames": 2, "keyframes": keys},
    }
    for frame in (1, 2):
        world, report = assemble_document(document, frame)
        assert world.environment.rotation == pytest.approx(-80)
        assert (report.warnings, world.render.tone_mapping) == ([], "pbr_neutral")


def test_a_far_face_that_is_a_line_but_for_rounding_is_not_framed(assemble_document):
    line = "v 500.1 100.2 33.3\nv 511.2 111.3 44.4\nv 522.3 122.4 55.5\nf 4 5 6\n"
    files = {"a.obj": f"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n{line}"}
    _, report = assemble_document({"objects": [{"type": "model", "file": "a.obj"}]}, files=files)
    assert report.bounds.size == (1, 1, 0)
