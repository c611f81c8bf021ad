"""Motion blur against closed forms, and against the mean of sharp frames within the shutter."""

import copy
import io

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rayfarm_core import launch
from rayfarm_core.assembly import assemble
from rayfarm_core.cache import LruCache
from rayfarm_core.geometry.transforms import rotation_about
from rayfarm_core.launch.kernels import BASIC_PATH_TRACING, path_kernel
from rayfarm_core.scene import parse
from support.kernel_scenes import smooth_ball
from support.model_files import SQUARE, SQUARE_FACES, Gltf, as_assets, image_bytes, write
from support.rendering import blank_film, build, render_frame

pytestmark = pytest.mark.usefixtures("without_child")
WHITE = {"type": "unlit", "color": 1}
UNIT_SQUARE = {"type": "quad", "corner": [0, 0, 0], "u": [1, 0, 0], "v": [0, 1, 0]}


def keys(path, *values, first=1, **more):
    """Keyframes at consecutive frames."""
    return [{"frame": first + n, "set": {path: v}, **more} for n, v in enumerate(values)]


def layers(document, folder=".", frame=2):
    result = render_frame(build(document, folder, frame=frame))
    assert result["discarded"] == 0
    return result


def flat_view(objects, keyframes=(), center=(0.5, 0.5), size=(48, 1), height=0.125, **animation):
    """White on black, seen along -Z with a box filter, at a shutter of half a frame."""
    camera = {"type": "orthographic", "position": [*center, 5], "look_at": [*center, 0]}
    render = {"width": size[0], "height": size[1], "filter": "box", "shutter": 0.5}
    return {
        "camera": camera | {"height": height},
        "objects": [{"material": WHITE} | each for each in objects],
        "environment": {"color": 0},
        "animation": {"frames": 3, "fps": 1, "keyframes": list(keyframes), **animation},
        "render": render | {"samples": 1024, "passes": ["depth", "object_id"]},
    }


def shifted(x):
    return [[1, 0, 0, x], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]


def sliding_square(how, folder):
    """The unit square, which passes x = 0 at frame 2 and moves 6 units in each frame."""
    steps, gltf = [[x, 0, 0] for x in (-6, 0, 6)], Gltf()
    model = {"type": "model", "file": "model.glb", "clip": "*"}
    if how in ("transform.translate", "corner"):
        return flat_view([UNIT_SQUARE], keys(f"objects[0].{how}", *steps))
    if how == "matrix":
        return flat_view(
            [UNIT_SQUARE], keys("objects[0].transform.matrix", *map(shifted, (-6, 0, 6)))
        )
    if how == "emitter":
        glowing = UNIT_SQUARE | {"material": {"type": "diffuse", "color": 0}, "emission": 1}
        return flat_view([glowing], keys("objects[0].transform.translate", *steps))
    if how == "camera":
        moves = keys("camera.position[0]", 6.5, 0.5, -5.5) + keys(
            "camera.look_at[0]", 6.5, 0.5, -5.5
        )
        return flat_view([UNIT_SQUARE], moves)
    if "sequence" in how:
        for frame in (1, 2, 3) if how == "sequence" else (1, 2):
            points = "".join(f"v {x + 6 * (frame - 2)} {y} 0\n" for x, y, _ in SQUARE)
            write(folder, {f"{frame}.obj": points + "f 1 2 3 4\n"})
        return flat_view([{"type": "model", "file": "#.obj"}])
    if how == "instances":
        gltf.square()
        stream = io.BytesIO()
        np.savez(stream, times=[1, 3], matrices=[[shifted(-6)], [shifted(6)]])
        write(folder, {"copies.npz": stream.getvalue()})
        model |= {"clip": None, "instances": "copies.npz"}
    elif how == "clip":
        gltf.clip(gltf.square(), "translation", [0, 1, 2], steps)
    elif how == "morph":
        targets = {"targets": [{"POSITION": gltf.accessor([[6, 0, 0]] * 4)}]}
        node = gltf.add("nodes", mesh=gltf.mesh(SQUARE_FACES, targets, POSITION=SQUARE))
        gltf.clip(node, "weights", [0, 2], [-1, 1])
    elif how == "skin":
        joints = gltf.accessor([[0, 0, 0, 0]] * 4, "u1")
        node, bone = gltf.square(JOINTS_0=joints, WEIGHTS_0=[[1, 0, 0, 0]] * 4), gltf.add("nodes")
        gltf.root["nodes"][node]["skin"] = gltf.add("skins", joints=[bone])
        gltf.clip(bone, "translation", [0, 1, 2], steps)
    gltf.save(folder)
    return flat_view([model])


@pytest.mark.parametrize(
    "how",
    [
        *("transform.translate", "corner", "matrix", "emitter", "camera", "instances"),
        *("clip", "morph", "skin", "sequence", "end of a sequence"),
    ],
)
def test_a_streak_is_a_trapezoid_and_depth_and_ids_are_sharp(how, tmp_path):
    """A point is covered for the part of the 3 units of travel that lies within a unit of it."""
    result = layers(sliding_square(how, tmp_path), tmp_path)
    x = (np.arange(48) - 23.5) / 8 + 0.5
    covered = np.clip(np.minimum(x, 1.5) - np.maximum(x - 1, -1.5), 0, None) / 3
    assert_allclose(result["color"][0, :, 0], covered, atol=0.01)
    assert_allclose(result["depth"][0], 5 * ((x > 0) & (x < 1)))
    assert (result["object_id"][0] == ((x > 0) & (x < 1))).all()


def polar_grid(side=32, height=2.4):
    y, x = (np.mgrid[side - 1 : -1 : -1, :side] + 0.5) * height / side - height / 2
    return np.hypot(x, y), np.degrees(np.arctan2(y, x))


def wedge():
    """A sector of 30 degrees about +X, of radius 1."""
    rim = [[np.cos(a), np.sin(a), 0] for a in np.radians(np.linspace(-15, 15, 7))]
    faces = [[0, n, n + 1] for n in range(1, 7)]
    return {"type": "mesh", "vertices": [[0, 0, 0], *rim], "faces": faces}


@pytest.mark.parametrize("degrees", [90, 270, 720, 1440])
@pytest.mark.parametrize("how", ["rotate", "nested groups"])
def test_a_spinning_wedge_sweeps_arcs(degrees, how):
    """Its coverage is 30 degrees over the angle swept, or over a whole turn, at every radius."""
    shares = {"objects[0]": 1} if how == "rotate" else {"objects[0]": 1.5, "objects.in": -0.5}
    turns = [
        key
        for path, share in shares.items()
        for key in keys(
            f"{path}.transform.rotate", *([0, 0, 2 * degrees * share * n] for n in (-1, 0, 1))
        )
    ]
    group = {"type": "group", "objects": [wedge() | {"name": "in"}]}
    document = flat_view([group], turns, (0, 0), (32, 32), 2.4)
    document["render"]["samples"] = 256
    color, (radius, angle) = layers(document)["color"][..., 0], polar_grid()
    swept = abs(angle) < degrees / 2 - 25
    for low in 0.35, 0.6, 0.85:
        ring = swept & (radius > low) & (radius < low + 0.09)
        assert color[ring].mean() == pytest.approx(30 / min(degrees, 360), rel=0.03)
    assert not color[(radius > 1.06) | ((abs(angle) > degrees / 2 + 25) & (radius > 0.4))].any()


def test_a_cut_and_a_shutter_over_still_things_change_no_bit(tmp_path):
    gltf = Gltf()
    gltf.clip(gltf.square(), "translation", [0, 1], [[9, 0, 0], [0, 0, 0]], "STEP")
    gltf.save(tmp_path)
    cuts = keys("camera.position[0]", 7, 0.5, 9, interpolation="step")
    document = flat_view([UNIT_SQUARE, {"type": "model", "file": "model.glb", "clip": "*"}], cuts)
    films = []
    for shutter in 0, 1:
        frame = build(document, tmp_path, {"render.shutter": shutter}, frame=2)
        assert path_kernel(frame.struct) is BASIC_PATH_TRACING
        launch.render_tile(frame, 0, 0, film := blank_film(frame), 16)
        films.append(film.tobytes())
    assert films[0] == films[1]


@pytest.mark.parametrize(("last", "reach"), [(0, (-0.25, 0.25)), (2, (0, 0.25))])
def test_a_loop_blurs_across_its_seam_unless_it_jumps_there(tmp_path, last, reach):
    gltf = Gltf()
    xs = [0, 1, -1, 0] if last == 0 else [0, 1, 2, 3]
    gltf.clip(gltf.square(), "translation", [0, 1, 2, 3], [[x, 0, 0] for x in xs])
    model = {"type": "model", "file": gltf.save(tmp_path).name, "clip": "*", "loop": True}
    (square,) = build(flat_view([model], frames=4), tmp_path, frame=4).world.instance_sets
    assert_allclose(square.motion.displacements[[0, -1], 0, 0, 3], reach, atol=1e-6)


def test_a_sequence_whose_faces_change_is_sharp_with_a_warning(tmp_path):
    points = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"
    write(tmp_path, files := {"1.obj": points + "f 1 2 3\n", "2.obj": points + "f 1 2 3 4\n"})
    scene = parse(flat_view([{"type": "model", "file": "#.obj"}]))
    world, report = assemble(scene, 2, as_assets({n: tmp_path / n for n in files}), LruCache(0))
    assert world.instance_sets[0].motion is None
    assert any("does not blur" in warning for warning in report.warnings)


def pose(degrees):
    return (
        rotation_about((0, 1, 0), degrees)
        @ [[1, 0, 0, 0], [0, -1, 0, 1], [0, 0, -1, 4], [0, 0, 0, 1]]
    ).tolist()


NOISE = {"file": "noise.png"}
GLOW = {"material": {"type": "diffuse", "color": 0}, "visible": {"camera": False}}
SLIDE = {"transform.translate": ([-2, 1.6, 0], [2, 1.2, 0.5])}
TUMBLE = SLIDE | {"transform.rotate": ([0, 0, -100], [30, 0, 100]), "transform.scale": (0.2, 0.5)}
SWING = {"position": ([-3, 2, 0], [3, 1.5, 1]), "direction": ([1.5, -1, 0], [-1.5, -1, -0.5])}
LIGHT = {"position": [0, 2, 0]}
PATTERN = {"type": "checker", "coordinates": "object", "a": 0.1, "b": 0.9, "scale": 1}
FOG = {"scattering": 1, "absorption": [0, 0.5, 1]}
SMOKE = FOG | {"density": {"file": "smoke.npy"}}
WAX = {"type": "principled", "subsurface": 1, "subsurface_radius": 0.2}
OPENCV = {"type": "opencv", "fx": 20, "fy": 20, "cx": 12, "cy": 8, "pose": pose(0)}
# What is added to a plain stage, under which key of the scene, and its values at frames 0 and 2.
MOVERS = {
    "point": ("lights", {"type": "point", "intensity": 9, **LIGHT}, SWING),
    "spot": ("lights", {"type": "spot", "intensity": 30, "outer_angle": 25, **LIGHT}, SWING),
    "round spot": ("lights", {"type": "spot", "intensity": 20, "radius": 0.4, **LIGHT}, SWING),
    "area": ("lights", {"type": "area", "radiance": 9, **LIGHT}, SWING | {"size": (0.5, 2)}),
    "directional": (
        "lights",
        {"type": "directional", "irradiance": 2},
        {"direction": SWING["direction"]},
    ),
    "glowing ball": ("objects", {"type": "sphere", "emission": 9, **GLOW}, TUMBLE),
    "glowing mesh": ("objects", smooth_ball(4, emission=NOISE | {"scale": 20}, **GLOW), TUMBLE),
    "glowing box that grows": (
        "objects",
        {"type": "box", "emission": 9, **GLOW},
        TUMBLE | {"max": ([0.5, 0.5, 0.5], [3, 0.5, 2])},
    ),
    "pattern and normal map": (
        "objects",
        {
            "type": "sphere",
            "material": {"type": "principled", "base_color": PATTERN, "normal": NOISE},
        },
        {"transform.rotate": ([0, -90, 0], [0, 90, 0]), "center": ([-2, 1, 0], [2, 1, 0])},
    ),
    "thin glass": (
        "objects",
        {
            "type": "box",
            "material": {"type": "glass", "thin": True, "transmittance": [1, 0.2, 0.2]},
        },
        SLIDE,
    ),
    "smoke": (
        "objects",
        {"type": "box", "material": {"type": "invisible"}, "interior": SMOKE},
        SLIDE | {"transform.rotate": ([0, 0, -200], [0, 0, 200]), "transform.scale": (2, 1.9)},
    ),
    "fog": (
        "objects",
        {"type": "sphere", "material": {"type": "invisible"}, "interior": FOG},
        SLIDE,
    ),
    "wax": ("objects", {"type": "sphere", "material": WAX}, SLIDE),
    "perspective": (
        "camera",
        {"position": [0, 2, 4], "aperture_radius": 0.1},
        {"position": ([-3, 2, 4], [3, 2, 4]), "fov": (30, 70), "shift": ([0, 0], [0.2, 0])},
    ),
    "panorama": (
        "camera",
        {"type": "panorama", "position": [0, 1, 2]},
        {"look_at": ([-4, 0, 0], [4, 0, 0])},
    ),
    "opencv": (
        "camera",
        OPENCV | {"distortion": [0.1, 0, 0, 0, 0]},
        {"pose": (pose(-60), pose(60))},
    ),
    "automatic": ("camera", {"type": "auto"}, {"azimuth": (-80, 80)}),
}


def stage(name):
    kind, mover, values = MOVERS[name]
    floor = {"type": "quad", "corner": [-3, 0, 3], "u": [6, 0, 0], "v": [0, 0, -6]}
    gloss = {"type": "principled", "roughness": 0.4}
    document = {
        "camera": {"position": [0, 3, 6], "look_at": [0, 0.6, 0]},
        "objects": [floor | {"material": gloss}, {"type": "box", "max": [0.5, 0.7, 0.5]}],
        "lights": [{"type": "point", "position": [1, 4, 2], "intensity": 10}],
        "render": {"width": 24, "height": 16, "shutter": 1},
    }
    path = kind if kind == "camera" else f"{kind}[{len(document[kind])}]"
    document[kind] = mover if kind == "camera" else [*document[kind], mover]
    keyframes = [
        {"frame": 2 * n, "set": {f"{path}.{field}": ends[n] for field, ends in values.items()}}
        for n in (0, 1)
    ]
    return document | {"animation": {"frames": 1, "keyframes": keyframes}}


def blocks(image):
    return image.astype(float).reshape(4, 4, 6, 4, 3).mean(axis=(1, 3))


# Media and motion together take a kernel variant of their own.
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name in ("smoke", "fog", "wax")))
        for name in MOVERS
    ],
)
def test_a_blurred_frame_is_the_mean_of_sharp_ones(name, tmp_path):
    texels = np.random.default_rng(1).integers(90, 256, (4, 4, 3))
    write(tmp_path, {"noise.png": image_bytes(texels)})
    np.save(tmp_path / "smoke.npy", np.array([[[0, 0, 0, 6]]], np.float32))
    document, count = stage(name), 16
    # Where the mesh brushes past the box, a block's noise is 3% at 1,024 samples.
    samples = 512 if name == "glowing mesh" else 64
    document["render"]["samples"] = count * samples
    blurred, sharp = blocks(layers(document, tmp_path, 1)["color"]), []
    for index in range(count):
        instant = copy.deepcopy(document)
        instant["render"] |= {"shutter": 0, "samples": samples, "seed": index}
        for keyframe in instant["animation"]["keyframes"]:
            keyframe["frame"] -= (index + 0.5) / count - 0.5
        sharp.append(blocks(layers(instant, tmp_path, 1)["color"]))
    expected = np.mean(sharp, axis=0)
    assert blurred.mean() == pytest.approx(expected.mean(), rel=0.01)
    assert_allclose(blurred, expected, rtol=0.04, atol=0.01 * expected.mean())
    assert not np.allclose(sharp[count // 2], expected, rtol=0.08, atol=0.02 * expected.mean())


def test_a_turntable_blurs_about_its_axis():
    document = flat_view(
        [wedge() | {"transform": {"rotate": [-90, 0, 0]}}], frames=2, turntable=True
    )
    (spun,) = build(document, frame=2).world.instance_sets
    first, *_, last = spun.motion.displacements[:, 0, :3, :3]
    assert_allclose(first, rotation_about((0, 1, 0), -45)[:3, :3], atol=1e-9)
    assert_allclose(last, first.T, atol=1e-9)
    assert len(spun.motion.displacements) > 16
