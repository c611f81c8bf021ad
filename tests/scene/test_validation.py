import copy
import json
import math
import random

import jsonschema
import numpy as np
import pytest

from rayfarm_core import scene as fmt
from rayfarm_core.errors import SceneError

TRIANGLE = {"type": "mesh", "vertices": [[0, 0, 0], [1, 0, 0], [0, 1, 0]], "faces": [[0, 1, 2]]}
IDENTITY = np.eye(4).tolist()


def sphere(**fields):
    return {"objects": [{"type": "sphere", **fields}]}


def mesh(**fields):
    return {"objects": [TRIANGLE | fields]}


def render(**fields):
    return {"render": fields}


def integrator(**fields):
    return render(integrator=fields)


def keyed(*keys):
    keyframes = [{"frame": frame, "set": values} for frame, values in keys]
    return sphere(name="ball") | {"animation": {"frames": 9, "keyframes": keyframes}}


def nested(depth):
    objects = [{"type": "sphere"}]
    for _ in range(depth):
        objects = [{"type": "group", "objects": objects}]
    return {"objects": objects}


FLAT = [[1, 2, 3, 0], [2, 4, 6, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
TRANSPOSED = [*IDENTITY[:3], [5, 0, 0, 1]]
OPENCV = {"type": "opencv", "fx": 9, "fy": 9, "cx": 4, "cy": 4}
KEY = "animation.keyframes[0].set"
MISTAKES = [
    ({"objcts": []}, "objcts", "did you mean 'objects'"),
    ({"version": 2}, "version", "at most 1"),
    ([], "", "should be an object"),
    (sphere(raduis=1), "objects[0].raduis", "did you mean 'radius'"),
    (sphere(type="spehre"), "objects[0].type", "did you mean 'sphere'"),
    ({"objects": [{"radius": 1}]}, "objects[0].type", "is required"),
    (sphere(radius=True), "objects[0].radius", "should be a number"),
    (sphere(radius="1"), "objects[0].radius", "should be a number"),
    (sphere(radius=0), "objects[0].radius", "greater than 0"),
    (sphere(radius=1e39), "objects[0].radius", "too large"),
    (sphere(center=[0, math.nan, 0]), "objects[0].center[1]", "finite"),
    (sphere(center=[0, 0]), "objects[0].center", "3 numbers"),
    (sphere(emission=math.inf), "objects[0].emission", "finite"),
    (sphere(emission=True), "objects[0].emission", "should be a number"),
    (sphere(material={"type": "glass", "ior": -1}), "objects[0].material.ior", "at least"),
    (
        sphere(material={"type": "diffuse", "diffuse": 1}),
        "objects[0].material.diffuse",
        "unknown key",
    ),
    (
        sphere(material={"type": "diffuse", "color": [0, 0, 255]}),
        "objects[0].material.color[2]",
        "at most 1",
    ),
    (sphere(emission={"file": "a.png", "wrap": "wrap"}), "objects[0].emission.wrap[0]", "repeat"),
    (
        sphere(material="cly") | {"materials": {"clay": {"type": "diffuse"}}},
        "objects[0].material",
        "did you mean 'clay'",
    ),
    ({"materials": {"a.1": {"type": "metal", "k": -1}}}, 'materials["a.1"].k', "at least 0"),
    (sphere(transform={"scale": [1, 0, 1]}), "objects[0].transform.scale", "not be 0"),
    (sphere(transform={"matrix": FLAT}), "objects[0].transform.matrix", "singular"),
    (sphere(transform={"matrix": TRANSPOSED}), "objects[0].transform.matrix[3]", "last column"),
    (sphere(transform={"matrix": IDENTITY, "scale": 2}), "objects[0].transform.scale", "`matrix`"),
    (mesh(faces=[[0, 1, 2], [0, 3, 1]]), "objects[0].faces[1][1]", "no vertex 3"),
    (mesh(faces=[[0, 1, -1]]), "objects[0].faces[0][2]", "index of a vertex"),
    (mesh(faces=[[0, 1, 1.5]]), "objects[0].faces[0][2]", "index of a vertex"),
    (mesh(faces=[[0, 1, 2**32 + 2]]), "objects[0].faces[0][2]", "index of a vertex"),
    (mesh(faces=[[0, 1, 2], [0, 1, 2, 0]]), "objects[0].faces[1]", "3 numbers"),
    (mesh(faces=[[0, True, 2]]), "objects[0].faces[0][1]", "should be a number"),
    (mesh(vertices=[[0, 0, 0], [0, 0, math.nan]]), "objects[0].vertices[1][2]", "finite"),
    (mesh(vertices=np.zeros((3, 2))), "objects[0].vertices", "shape (n, 3)"),
    (mesh(uvs=[[0, 0]]), "objects[0].uvs", "3 vertices"),
    ({"objects": [{"type": "box", "max": [1, -1, 1]}]}, "objects[0].max[1]", "`min`"),
    (
        {"objects": [{"type": "quad", "corner": [0, 0, 0], "u": [1, 0, 0], "v": [2, 0, 0]}]},
        "objects[0].v",
        "no area",
    ),
    (sphere(**{"class": "cat"}) | {"classes": ["car"]}, "objects[0].class", "'car'"),
    (nested(33), "objects", "limit of 32"),
    (nested(5000), "objects", "limit of 32"),
    ({"camera": {"position": [0, 0, 0]}}, "camera.look_at", "differ"),
    ({"camera": {"position": [0, 5, 0]}}, "camera.up", "line of sight"),
    ({"camera": {"position": [0, 0, 5], "fov": 180}}, "camera.fov", "less than 180"),
    ({"camera": {"position": [0, 0, 5], "near": 2, "far": 1}}, "camera.far", "`near`"),
    ({"camera": OPENCV | {"pose": np.diag([1, -1, 1, 1])}}, "camera.pose", "mirror"),
    ({"lights": [{"type": "directional", "direction": [0, 0, 0]}]}, "lights[0].direction", "zero"),
    ({"environment": {"color": 1, "file": "a.exr"}}, "environment", "exactly one"),
    ({"assets": {"a.ply": "abc"}}, 'assets["a.ply"]', "pattern"),
    (render(width=20_000, height=20_000), "render.width", "268,435,456 pixels"),
    (render(width=4000, height=4000) | {"tile_size": 1}, "tile_size", "limit of 4,194,304"),
    (render(samples=2**20 + 1), "render.samples", "limit of 1,048,576"),
    (render(samples=True), "render.samples", "whole number"),
    (render(exposure="bright"), "render.exposure", '"auto"'),
    (render(passes=["normals"]), "render.passes[0]", "did you mean 'normal'"),
    (render(width=8, crop={"x": 4, "width": 5, "height": 1}), "render.crop", "outside"),
    (render(accelerator={"type": "none", "split": "midpoint"}), "render.accelerator.split", "tree"),
    (integrator(photons=5), "render.integrator.photons", "`photon` integrator"),
    (integrator(type="photon", mis="none"), "render.integrator.mis", "`path` integrator"),
    (integrator(type="photon", photons=10**8 + 1), "render.integrator.photons", "100,000,000"),
    (integrator(type="photon", neighbors=9, radius=1), "render.integrator.radius", "give one"),
    (integrator(min_bounces=3, max_bounces=2), "render.integrator.min_bounces", "`max_bounces`"),
    (render(integrator={"type": "light_tracing"}, adaptive={}), "render.adaptive", "cannot"),
    (
        render(integrator={"type": "light_tracing"}, width=8000, height=8000),
        "render.width",
        "33,554,432",
    ),
    (render(integrator={"type": "photon"}, clamp_indirect=3), "render.clamp_indirect", "`path`"),
    (
        sphere(shadow_catcher=True) | integrator(type="photon"),
        "objects[0].shadow_catcher",
        "`path`",
    ),
    ({"ground": True} | integrator(type="light_tracing"), "ground", "`path`"),
    ({"animation": {"frames": 5, "first": 0}}, "animation.first", "at least 1"),
    ({"animation": {"frames": 5, "last": 6}}, "animation.last", "`frames`"),
    (keyed((1, {"objects.bal.radius": 1})), f'{KEY}["objects.bal.radius"]', "'ball'"),
    (keyed((1, {"objects.ball.radus": 1})), f'{KEY}["objects.ball.radus"]', "'radius'"),
    (keyed((1, {"objects.ball.radius": -1})), f'{KEY}["objects.ball.radius"]', "greater than 0"),
    (keyed((1, {"render.samples": 4})), f'{KEY}["render.samples"]', "cannot be animated"),
    (keyed((1, {"camera.fov": 4})), f'{KEY}["camera.fov"]', "own `camera`"),
    (keyed((1, {"objects.ball.radius": True})), f'{KEY}["objects.ball.radius"]', "finite number"),
    (render(shutter=1.5), "render.shutter", "1"),
    (render(shutter=0.5, integrator={"type": "photon"}), "render.shutter", "`path`"),
    (render(shutter=0.5, integrator={"type": "light_tracing"}), "render.shutter", "`path`"),
]


@pytest.mark.parametrize(("document", "path", "words"), MISTAKES, ids=[m[1] for m in MISTAKES])
def test_an_error_is_refused_at_its_path(document, path, words):
    with pytest.raises(SceneError) as caught:
        fmt.parse(document)
    assert caught.value.problems[0].path == path
    assert words in caught.value.problems[0].message


@pytest.mark.parametrize(
    "document",
    [
        nested(32),
        render(width=16384, height=11585, samples=2**20),
        render(samples=64.0, seed=np.int64(3)),
        sphere(radius=np.float32(2), center=np.arange(3), emission=np.float32(1)),
        sphere(material={"type": "glass", "ior": 1}),
        sphere(material={"type": "mirror", "color": [0, 1, 1]}),
        sphere(transform={"matrix": np.diag([1e-9, 1e-9, -1e-9, 1])}),
        {"$schema": "scene.schema.json", "priority": 0, "tile_size": 37, "name": "é ❤"},
    ],
)
def test_values_at_the_edge_are_accepted_and_survive_a_dump(document):
    dumped = fmt.dump(fmt.parse(document))
    assert fmt.dump(fmt.parse(json.loads(json.dumps(dumped)))) == dumped


def test_only_a_normal_maps_scale_may_be_negative():
    texture = {"file": "a.png", "scale": -1}
    material = {"type": "principled", "normal": texture}
    assert fmt.parse({"materials": {"m": material}}).materials["m"].normal.scale == (-1, -1, -1)
    with pytest.raises(SceneError, match=r"materials\.m\.metallic\.scale: should be at least 0"):
        fmt.parse({"materials": {"m": material | {"metallic": texture}}})


def test_several_errors_are_reported_together():
    with pytest.raises(SceneError) as caught:
        fmt.parse(sphere(radius=-1) | render(width=0))
    assert [path for path, _ in caught.value.problems] == ["objects[0].radius", "render.width"]


def test_a_long_list_is_refused_at_its_first_bad_item():
    group = {"type": "group", "objects": [{"type": "sphere", "radus": 1}] * 1000}
    materials = {str(n): {"type": "glas"} for n in range(1000)}
    with pytest.raises(SceneError) as caught:
        fmt.parse({"materials": materials, "objects": [group] * 100})
    paths = [path for path, _ in caught.value.problems]
    assert paths == ["materials.0.type", "objects[0].objects[0].radus"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, 0),
        ({"roulette": {"type": "max_color"}}, 0),
        ({"roulette": {"type": "mean_color"}}, 0.1),
        ({"roulette": {"type": "constant"}}, 0.5),
        ({"roulette": {"type": "constant", "min_absorption": 0}}, 0),
        ({"type": "photon"}, 0.05),
        ({"type": "photon", "roulette": {"type": "max_color"}}, 0.05),
        ({"type": "photon", "roulette": {"min_absorption": 0}}, 0),
    ],
)
def test_roulette_absorbs_by_default_as_its_kind_needs(settings, expected):
    assert fmt.parse(integrator(**settings)).render.integrator.roulette.min_absorption == expected


def test_a_gathering_radius_replaces_the_neighbours():
    assert fmt.PhotonMapping(radius=0.1).neighbors is None


def test_a_mesh_keeps_its_own_read_only_copy_of_an_array():
    vertices = np.eye(3)
    made = fmt.Mesh(vertices=vertices, faces=np.array([[0, 1, 2]], np.uint8))
    vertices[0, 0] = 9
    assert made.vertices[0, 0] == 1
    assert not made.vertices.flags.writeable
    assert made.faces.dtype == np.int32


def places_in(node, steps=()):
    if isinstance(node, dict | list):
        for key, item in node.items() if isinstance(node, dict) else enumerate(node):
            yield (*steps, key)
            yield from places_in(item, (*steps, key))


def test_any_damage_gives_a_scene_or_a_scene_error(full_document):
    junk = [None, True, -1, 0, 10**400, 1e308, math.nan, "", "\ud800", "\0", [], [[]], {}]
    junk += [[1, "a", None], {"type": []}, {"\ud800": 1}, [[1, 2, 3], [1]], [10**400] * 3]
    places, chance, refused = list(places_in(full_document)), random.Random(1), 0
    for _ in range(2500):
        node = document = copy.deepcopy(full_document)
        *way, last = chance.choice(places)
        for step in way:
            node = node[step]
        node[last] = chance.choice(junk)
        try:
            json.dumps(fmt.dump(fmt.parse(document)), allow_nan=False, ensure_ascii=False).encode()
        except SceneError as error:
            refused += bool(str(error).encode())
    assert 1500 < refused < 2500


def test_a_hex_color_is_srgb_wherever_a_color_is_taken():
    orange, linear = "#FF8000", pytest.approx((1, 0.21586, 0), abs=1e-5)
    texture = {"file": "a.png", "scale": orange}
    material = {"type": "principled", "base_color": orange, "sheen_color": texture}
    document = {
        "objects": [{"type": "sphere", "material": material, "emission": orange.lower()}],
        "lights": [{"type": "directional", "irradiance": orange}],
        "environment": {"color": orange, "backdrop": orange},
    }
    scene = fmt.parse(document)
    [ball], [sun], sky = scene.objects, scene.lights, scene.environment
    colors = ball.material.base_color, ball.material.sheen_color.scale, ball.emission
    assert [*colors, sun.irradiance, sky.color, sky.backdrop] == [linear] * 6
    jsonschema.validate(document, fmt.json_schema())


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"type": "sphere", "emission": "#F80"}, "#RRGGBB"),
        ({"type": "sphere", "emission": "red"}, "#RRGGBB"),
        ({"type": "sphere", "center": "#FF8000"}, "3 numbers"),
        ({"type": "model", "file": "a.obj", "smooth": 200}, "at most 180"),
        ({"type": "model", "file": "a.obj", "smooth": "yes"}, "or an angle"),
        ({"type": "model", "file": "a.obj", "up": "x"}, "choose from y, z"),
    ],
)
def test_a_bad_color_angle_or_axis_says_what_is_taken(fields, words):
    with pytest.raises(SceneError, match=words):
        fmt.parse({"objects": [fields]})
