"""What a training run reads: ids of nodes, poses, visible shares, COCO, and raw PNGs."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import integers
from numpy.testing import assert_allclose
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

import rayfarm
from rayfarm_core.errors import InputError
from rayfarm_core.film import Output, encode_image
from rayfarm_core.film.coco import CocoImage, write_annotations
from rayfarm_core.film.storage import kept_part
from rayfarm_core.geometry.transforms import rotation_about
from support.films import film_of, flat
from support.kernel_scenes import smooth_ball
from support.labelled_scenes import flat_scene, rendered, square, write_furniture
from support.model_files import Gltf, write
from support.rendering import build

pytestmark = [
    pytest.mark.usefixtures("without_child"),
    pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning"),  # In pycocotools.
]
IDS = "object_id", "class_id"


def by_name(frame, field):
    return {frame.info["objects"][n]: pose[field] for n, pose in frame.info["poses"].items()}


def film_with_ids(ids, metadata=None):
    fields = {"object_id": np.array(ids, np.int32), "class_id": np.ones_like(ids, np.int32)}
    return film_of(
        np.zeros((*np.shape(ids), 3)), fields=fields, passes=IDS, metadata=metadata or {}
    )


@settings(max_examples=60, deadline=None, derandomize=True)
@given(arrays(np.int32, array_shapes(min_dims=2, max_dims=2, max_side=40), elements=integers(0, 3)))
def test_masks_boxes_and_areas_are_those_of_pycocotools(tmp_path_factory, ids):
    path = tmp_path_factory.getbasetemp() / "masks.json"
    write_annotations([CocoImage(film_with_ids(ids), {"file_name": "a.png"})], path, {})
    found = json.loads(path.read_text())["annotations"]
    assert [each["object_id"] for each in found] == sorted({*ids.flat} - {0})
    for each in found:
        expected = coco_mask.encode(np.asfortranarray(ids == each["object_id"], np.uint8))
        assert each["segmentation"]["counts"] == expected["counts"].decode()
        assert each["bbox"] == coco_mask.toBbox(expected).tolist()
        assert each["area"] == coco_mask.area(expected)


def test_categories_are_merged_by_name_also_from_films_without_poses(tmp_path):
    films = [film_with_ids([[1]], {"classes": {"1": name}}) for name in ("cat", "dog", "cat")]
    write_annotations([CocoImage(film, {}) for film in films], tmp_path / "a.json", {})
    coco = COCO(tmp_path / "a.json")
    names = [coco.cats[each["category_id"]]["name"] for each in coco.anns.values()]
    assert names == ["cat", "dog", "cat"]


def test_annotations_hold_the_objects_that_are_seen_and_have_a_class(tmp_path):
    scene = flat_scene(
        square("whole", 1, 1, 1, **{"class": "b"}),
        square("half hidden", 1.5, 1, **{"class": "a"}),
        square("cut by the edge", 3.75, 0, **{"class": "a"}),
        square("hidden", 1, 1, -1, **{"class": "a"}),
        square("outside", 9, 0, **{"class": "a"}),
        square("wall"),
        classes=["unused", "b", "a"],
    )
    result = rendered(tmp_path, scene)
    coco = COCO(*result.save(tmp_path / "labels.json", format="jpg"))
    assert [each["file_name"] for each in coco.imgs.values()] == ["frame_0001.jpg"]
    found = [
        (each["name"], each["category_id"], each["bbox"], each["area"], each["visible_share"])
        for each in coco.anns.values()
    ]
    assert found == [
        ("whole", 2, [8, 8, 8, 8], 64, 1),
        ("half hidden", 3, [16, 8, 4, 8], 32, 0.5),
        ("cut by the edge", 3, [30, 16, 2, 8], 16, 0.25),
    ]
    assert (coco.annToMask(coco.anns[2]) == (result.passes()["object_id"] == 2)).all()
    shares = by_name(result.frame(), "visible_share")
    assert shares["hidden"] == shares["outside"] == 0


def test_annotations_without_object_ids_are_refused(tmp_path):
    with pytest.raises(rayfarm.InvalidInput, match="need the object_id pass"):
        rendered(tmp_path, flat_scene(square("a"), passes=["class_id"])).save(tmp_path / "a.json")


LENS = {"type": "opencv", "fx": 300, "fy": 300, "cx": 159.5, "cy": 119.5}
LENS["pose"] = [[1, 0, 0, 0], [0, -1, 0, 0], [0, 0, -1, 4], [0, 0, 0, 1]]
CAMERAS = {
    "perspective": {"position": [0, 0, 4]},
    "distorted": LENS | {"distortion": [-0.1, 0, 0, 0, 0]},
    "panorama": {"type": "panorama", "position": [0, 0, 2.5]},
}


@pytest.mark.parametrize("camera", CAMERAS)
def test_a_visible_share_is_the_mask_over_that_of_the_object_alone(tmp_path, camera):
    """The ball in front is instanced, so rays must pass surfaces of both kinds."""
    front = [smooth_ball(40, transform={"scale": 0.3, "translate": [0.3, 0, z]}) for z in (1, 1.5)]
    objects = [{"type": "sphere", "radius": 0.95}, *front, square("card", -1, 0.2, 1)]
    size = {"width": 320, "height": 240}
    frames = [
        rendered(tmp_path, flat_scene(*each, camera=CAMERAS[camera], render=size)).frame()
        for each in (objects, objects[:1])
    ]
    seen, alone = ((each.passes()["object_id"] == 1).sum() for each in frames)
    assert 0.2 < seen / alone < 0.9
    assert frames[0].info["poses"]["1"]["visible_share"] == pytest.approx(seen / alone, abs=0.005)
    assert frames[1].info["poses"]["1"]["visible_share"] == 1


def test_every_pixel_of_an_object_unprojects_onto_its_posed_box(tmp_path):
    box = {"type": "box", "min": [0, 0, 0], "max": [1, 0.5, 0.25]}
    box["transform"] = {"rotate": [20, 30, 40], "scale": [1, 2, 3]}
    group = {"type": "group", "objects": [box], "transform": {"translate": [0, -0.5, 0]}}
    scene = flat_scene(group, passes=["object_id", "depth"], camera={"position": [1, 2, 4]})
    frame = rendered(tmp_path, scene | {"animation": {"frames": 7, "turntable": True}}, frames=[3])
    passes, info = frame.passes(), frame.frame().info
    pose, (v, u) = info["poses"]["1"], np.nonzero(passes["object_id"])
    seen = np.linalg.inv(info["camera"]["K"]) @ [u, v, u**0] * passes["depth"][v, u]
    local = np.linalg.solve(pose["to_camera"], [*seen, u**0])[:3].T
    assert_allclose([pose["box"]["min"], pose["box"]["max"]], [box["min"], box["max"]], atol=1e-12)
    assert len(local) > 20
    assert_allclose(abs(2 * local / box["max"] - 1).max(axis=1), 1, atol=1e-4)
    assert_allclose(
        np.array(info["camera"]["pose"]) @ pose["to_camera"], pose["to_world"], atol=1e-12
    )


@pytest.mark.parametrize(
    ("node_ids", "names"),
    [
        (False, ["room"] * 3),
        (True, ["room/chair/seat", "room/chair/back", "room/table"]),
        (["chair"], ["room/chair", "room/chair", "room"]),
    ],
)
def test_nodes_get_ids_and_classes_on_request(tmp_path, node_ids, names):
    model = write_furniture(tmp_path) | {"node_ids": node_ids, "class": "room"}
    model["node_classes"] = {"chair": "seating", "back": "rest"}
    frame = rendered(tmp_path, flat_scene(model, square("last", 3), passes=IDS)).frame()
    objects, classes = (frame.passes()[name][20, 4::8].tolist() for name in IDS)
    assert [frame.info["objects"][str(n)] for n in objects] == [*names, "last"]
    assert objects[3] == 2
    assert [frame.info["classes"][str(n)] for n in classes[:3]] == ["seating", "rest", "room"]
    widths = {name: box["size"][0] for name, box in by_name(frame, "box").items()}
    assert widths == {name: names.count(name) for name in names} | {"last": 1}


def test_nodes_of_one_name_keep_their_own_ids_as_they_move(tmp_path):
    gltf = Gltf()
    first = gltf.square()
    gltf.root["nodes"][first]["name"] = "bolt"
    second = gltf.add("nodes", **gltf.root["nodes"][first], translation=[1, 0, 0])
    gltf.clip(second, "translation", [0, 1], [[1, 0, 0], [3, 0, 0]])
    model = {"type": "model", "name": "kit", "file": gltf.save(tmp_path).name, "clip": "*"}
    scene = flat_scene(model | {"node_ids": True}, animation={"frames": 2, "fps": 1})
    frames = list(rendered(tmp_path, scene).frames())
    rows = [frame.passes()["object_id"][20, 4::8].tolist() for frame in frames]
    assert rows == [[2, 3, 0, 0], [2, 0, 0, 3]]
    assert frames[1].info["objects"] == {"1": "kit", "2": "kit/bolt", "3": "kit/bolt.2"}
    assert frames[1].info["poses"]["3"]["to_world"][0][3] == 3


def test_a_hidden_model_or_node_shifts_no_id(tmp_path):
    model = write_furniture(tmp_path) | {"node_ids": True}
    tables = [
        rendered(tmp_path, flat_scene(model | change, model | {"name": "b"}))
        .frame()
        .info["objects"]
        for change in ({}, {"hidden": True}, {"hide": ["seat"]})
    ]
    assert tables[0] == tables[1] == tables[2]
    with pytest.raises(rayfarm.InvalidInput, match=r"node_ids\[0\].*chair"):
        rendered(tmp_path, flat_scene(model | {"node_ids": ["chairs"]}))


def heights(instances):
    if instances.mesh is None:
        return instances.to_world[:, 1, 3] - np.linalg.norm(instances.to_world[:, 1, :3], axis=-1)
    return instances.mesh.positions @ instances.to_world[:, 1, :3].T + instances.to_world[:, 1, 3]


def test_on_floor_puts_the_lowest_point_at_the_floor(tmp_path):
    points = np.random.default_rng(0).normal(size=(9000, 3))
    lines = [f"v {x} {y} {z}" for x, y, z in points] + [
        f"f {n} {n + 1} {n + 2}" for n in range(1, 8999, 3)
    ]
    write(tmp_path, {"cloud.obj": "\n".join(lines)})
    tilted = {"transform": {"rotate": [10, 50, 70], "scale": [1, 2, 3], "translate": [0, 9, 0]}}
    objects = [
        {"type": "model", "file": "cloud.obj", "on_floor": True} | tilted,
        {"type": "sphere", "on_floor": 0.75} | tilted,
        {"type": "group", "on_floor": 0, "objects": [square("low", y=-3), {"type": "box"}]},
        {"type": "disk", "center": [0, 7, 0]},
    ]
    world = build(flat_scene(*objects), tmp_path).world
    assert_allclose(
        [heights(each).min() for each in world.instance_sets], [0, 0.75, 0, 2.5, 7], atol=1e-9
    )


def test_an_object_on_the_floor_blurs_about_its_own_axis():
    keys = [{"frame": n, "set": {"objects[0].transform.rotate": [90 * n, 0, 0]}} for n in (0, 2)]
    wheel = {"type": "sphere", "on_floor": True}
    scene = flat_scene(wheel, render={"shutter": 1}, animation={"frames": 1, "keyframes": keys})
    (wheel,) = build(scene).world.instance_sets
    last = (wheel.motion.displacements @ wheel.to_world)[-1, 0]
    assert_allclose(last[:3], np.c_[rotation_about((1, 0, 0), 135)[:3, :3], [0, 1, 0]], atol=1e-9)


def test_raw_pngs_hold_the_ids_and_the_depths(tmp_path):
    objects = square("near", z=1.2345), square("far", 2, z=-70)
    result = rendered(tmp_path, flat_scene(*objects, passes=["object_id", "depth"]))

    def saved(name, **options):
        return Image.open(*result.save(tmp_path / "a.png", pass_=name, **options)).copy()

    mask, ids = saved("object_id", raw=True), result.passes()["object_id"]
    assert mask.mode == "P"
    assert (np.array(mask) == ids).all()
    assert (np.array(mask.convert("RGB")) == saved("object_id")).all()
    assert (np.array(saved("object_id", raw=True, bit_depth=16)) == ids).all()
    depth = saved("depth", raw=True, depth_unit=0.01)
    assert (depth.mode, depth.info["depth_unit"]) == ("I;16", "0.01")
    assert np.array(depth)[20, 4::8].tolist() == [377, 0, 7500, 0]
    assert np.array(saved("depth", raw=True))[20, 4::8] == pytest.approx([3765.5, 0, 0, 0], abs=0.5)
    for options, message in [
        ({"pass_": "depth", "depth_unit": 1e-6}, "give another depth_unit"),
        ({"pass_": "depth", "bit_depth": 8}, "must be one of 16"),
        ({"pass_": "class_id"}, "no class_id pass"),
        ({"pass_": "object_id", "depth_unit": 1}, "depth_unit does not apply"),
        ({"pass_": "object_id", "max_size": 9}, "max_size does not apply"),
        ({}, "raw is for a png"),
    ]:
        with pytest.raises(rayfarm.InvalidInput, match=message):
            result.save(tmp_path / "b.png", raw=True, **options)


def test_an_id_past_an_indexed_png_is_refused():
    film = film_of(flat(0), fields={"object_id": np.full((3, 4), 256, np.int32)}, passes=IDS)
    with pytest.raises(InputError, match="bit_depth of 16"):
        encode_image(film, Output(aov="object_id", raw=True))


@pytest.mark.parametrize("storage", ["images", "half"])
def test_a_compact_film_with_object_ids_alone_has_the_same_annotations(tmp_path, storage):
    ids = {name: np.eye(3, dtype=np.int32) for name in IDS}
    full = film_of(
        np.zeros((3, 3, 3)), fields=ids, passes=("object_id",), metadata={"classes": {"1": "cup"}}
    )
    for name, film in ("full", full), ("compact", kept_part(full, storage)):
        write_annotations([CocoImage(film, {"file_name": "a.png"})], tmp_path / name, {})
    assert (tmp_path / "compact").read_text() == (tmp_path / "full").read_text()
