"""What changes from frame to frame: numbered files, `instances`, `hidden` and keyed matrices."""

import io
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rayfarm._prepare import prepare_job
from rayfarm._scenes import read_source
from rayfarm_core.cache import LruCache
from rayfarm_core.errors import InputError
from rayfarm_core.geometry.transforms import rotation_about
from rayfarm_core.scene import dump, parse
from rayfarm_core.scene.root import at_frame
from rayfarm_core.scene.sequences import assets_of_frames
from rayfarm_worker.scene_digest import scene_digests
from support.importing import without_child
from support.model_files import Gltf, image_bytes, write

__all__ = ["without_child"]
pytestmark = pytest.mark.usefixtures("without_child")
CAMERA = {"position": [0, 0, 9]}


def triangle(x):
    return f"v {x} 0 0\nv {x + 1} 0 0\nv {x} 1 0\nf 1 2 3\n"


FILES = {f"a_{n:02}.obj": triangle(n) for n in range(1, 21)}


def animation_of(model, frames=20, **animation):
    objects = [{"type": "model", "file": "a_##.obj"} | model]
    return {"camera": CAMERA, "objects": objects, "animation": {"frames": frames, **animation}}


def saved(save, *arrays, **named):
    stream = io.BytesIO()
    save(stream, *arrays, **named)
    return stream.getvalue()


def shifts(*xs):
    matrices = np.tile(np.eye(4), (len(xs), 1, 1))
    matrices[:, 0, 3] = xs
    return matrices


def test_a_frame_loads_its_own_model_and_no_other(assemble_document):
    world, report = assemble_document(animation_of({}), 12, FILES | {"a_11.obj": "damaged"})
    assert report.bounds.min[0] == 12
    assert [model.file for model in report.models] == ["a_12.obj"]
    assert len(world.sources) == 1


def test_a_file_with_the_very_name_is_no_sequence(assemble_document):
    _, report = assemble_document(animation_of({}), 3, FILES | {"a_##.obj": triangle(77)})
    assert report.bounds.min[0] == 77


def test_textures_and_environments_can_be_sequences(assemble_document):
    material = {"type": "diffuse", "color": {"file": "t#.png"}}
    document = {"objects": [{"type": "box", "material": material}], "animation": {"frames": 10}}
    files = {f"t{n}.png": image_bytes([[[n, 0, 0]]]) for n in (9, 10)}
    for frame in 9, 10:
        world, _ = assemble_document(document | {"environment": {"file": "t#.png"}}, frame, files)
        assert world.images["t#.png"].texels[0, 0, 0] == frame
        assert world.environment.image.texels[0, 0, 0] == frame


def test_the_automatic_camera_holds_still_whatever_is_cached(assemble_document):
    document, cache = animation_of({}) | {"camera": None}, LruCache(1 << 26)
    first, second, again = (assemble_document(document, n, FILES, cache)[0] for n in (2, 19, 2))
    assert (first.camera.to_world == second.camera.to_world).all()
    assert scene_digests(first) == scene_digests(again)


def test_a_worker_needs_only_its_frames_files_and_their_neighbors_for_blur():
    document, assets = animation_of({}), FILES | {"a_100.png": ""}
    assert set(assets_of_frames(parse(document), [5], assets)) == {"a_05.obj", "a_100.png"}
    blurred = parse(document | {"render": {"shutter": 0.5}})
    assert set(assets_of_frames(blurred, [5], FILES)) == {"a_04.obj", "a_05.obj", "a_06.obj"}


def test_the_client_sends_the_chosen_frames_files_and_names_a_missing_one(tmp_path):
    def prepare(**animation):
        text = json.dumps(animation_of({}, 30, **animation))
        return prepare_job(read_source(write(tmp_path, {"scene.json": text, **FILES})))

    assert set(prepare(first=3, last=4).body["assets"]) == {"a_03.obj", "a_04.obj"}
    with pytest.raises(InputError, match=r"objects\[0\].file.*no a_21.obj"):
        prepare()


def test_a_hidden_object_needs_no_file_and_keeps_the_ids(assemble_document):
    keys = [{"frame": n, "set": {"objects[0].hidden": n == 21}} for n in (1, 21)]
    document = animation_of({}, 30, keyframes=keys) | {"render": {"passes": ["object_id"]}}
    document["objects"].append({"type": "sphere"})
    for frame, ids in (20, [1, 2]), (21, [2]):
        world, _ = assemble_document(document, frame, FILES)
        assert [each.object_id for each in world.instance_sets] == ids


def test_instances_place_copies_blend_in_time_and_drop_singular_ones(assemble_document):
    start, end = shifts(0, 10, 20), shifts(4, 14, 24)
    start[2, :3, :3] = end[2, :3, :3] = 0
    files = {
        "a.obj": triangle(0),
        "still.npy": saved(np.save, start[:, :3].astype("f4")),
        "moving.npz": saved(np.savez, times=[1, 5], matrices=[start, end]),
    }
    for name, expected in ("still.npy", [0, 20]), ("moving.npz", [2, 22]):
        model = {"file": "a.obj", "instances": name, "transform": {"scale": 2}}
        (copies,) = assemble_document(animation_of(model), 2, files)[0].instance_sets
        assert copies.to_world[:, 0, 3].tolist() == expected


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("i.npy", saved(np.save, np.zeros((2, 3))), "shape"),
        ("i.npy", saved(np.save, shifts(1, 2))[:-9], "not a whole"),
        ("i.npy", saved(np.save, np.array([{}])), "not a whole"),
        ("i.npy", saved(np.save, shifts(np.nan)), "not finite"),
        ("i.npy", saved(np.save, shifts(1).transpose(0, 2, 1)), "last column"),
        ("i.npz", saved(np.savez, times=[2, 1], matrices=[shifts(1)] * 2), "out of order"),
        ("i.npz", saved(np.savez, matrices=[shifts(1)]), "`times`"),
        ("i.npz", b"", "not a whole"),
    ],
    ids=range(8),
)
def test_bad_instances_are_refused_with_the_cause(assemble_document, name, content, words):
    with pytest.raises(InputError, match=f"{name}: .*{words}"):
        assemble_document(animation_of({"instances": name}), 1, FILES | {name: content})


@pytest.mark.parametrize("degrees", [40, 179.99999, -170])
def test_a_keyed_matrix_turns_along_an_arc(degrees):
    stretch = np.diag([2, -3, 1, 1.0])

    def pose(share):
        return shifts(8 * share)[0] @ rotation_about((1, 2, 3), 10 + degrees * share) @ stretch

    path = "objects[0].transform.matrix"
    keys = [{"frame": 0.5 + 2 * n, "set": {path: pose(n).tolist()}} for n in (0, 1)]
    scene = parse({"objects": [{"type": "box"}], "animation": {"frames": 2, "keyframes": keys}})
    assert_allclose(at_frame(scene, 1).objects[0].transform.matrix, pose(0.25), atol=1e-9)
    assert parse(dump(scene)).animation == scene.animation


@pytest.mark.parametrize(
    ("options", "heights"),
    [
        ({}, [0, 0, 1, 2]),
        ({"clip_start": "first_key"}, [0, 1, 2, 2]),
        ({"clip_start": "first_key", "loop": True}, [0, 1, 0, 1]),
        ({"clip_start": 1.5 / 24}, [0.5, 1.5, 2, 2]),
    ],
)
def test_a_clip_starts_at_the_given_time(assemble_document, options, heights):
    gltf = Gltf()
    gltf.clip(gltf.square(), "translation", [1 / 24, 3 / 24], [[0, 0, 0], [0, 2, 0]])
    document = animation_of({"file": "a.glb", "clip": "*"} | options)
    reports = [assemble_document(document, n, {"a.glb": gltf.glb()})[1] for n in range(1, 5)]
    assert_allclose([report.bounds.min[1] for report in reports], heights, atol=1e-5)
    assert any("one frame late" in text for text in reports[0].warnings) == (not options)
