"""What materials, volumes, worlds and view transforms are exported as."""

import json
import textwrap
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import rayfarm
from support.blender import blocks, cycles_image, export, make_blend, needs_blender

pytestmark = needs_blender
SUPPORT = Path(__file__).parents[1] / "support"
SCENES = "".join((SUPPORT / f"blender_{part}.py").read_text() for part in ("nodes", "scenes"))


def shaded_blend(folder, source, cycles_frames=()):
    return make_blend(folder / "scene.blend", SCENES + textwrap.dedent(source), cycles_frames)


def render(blend, **options):
    """Return the export's result, and its rendering."""
    result, path = export(blend, **options), blend.with_suffix("") / "scene.json"
    path.write_text(json.dumps(result.document))
    return result, rayfarm.render(path, cpus=1)


MATERIALS = """
wood, gone = picture("wood.png", tartan), picture("gone.png", tartan)
Path("gone.png").unlink()
wine = node("VolumeAbsorption", Color=(1, 0.5, 0), Density=2)
studio(
    material(principled(Base_Color=node("TexImage", image=wood, Vector=mapped(Scale=(3, 2, 1)))),
             name="Wood"),
    material(diffuse(node("TexNoise", "Color")), name="Marble"),
    material(diffuse(node("TexImage", image=gone)), name="Lost"),
    material(node("BsdfToon"), name="Cartoon"),
    material(node("BsdfGlass"), wine, name="Wine"),
    kind="cube",
)
marble = bpy.data.objects["Cube.001"].data
marble.uv_layers.remove(marble.uv_layers[0])
"""


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    blend = shaded_blend(tmp_path_factory.mktemp("samples"), MATERIALS)
    return blend, export(blend, bake_size=64, cache=str(blend.with_name("cache")))


def test_an_image_travels_unchanged_with_its_mapping(samples):
    blend, result = samples
    texture = result.document["materials"]["Wood"]["base_color"]
    sent = blend.with_suffix("") / texture["file"]
    assert sent.read_bytes() == blend.with_name("wood.png").read_bytes()
    assert texture["transform"]["matrix"] == [[3, 0, 0], [0, 2, 0]]


def test_a_bake_has_the_given_size_and_is_kept(samples):
    blend, result = samples
    baked = result.document["materials"]["Marble"]["color"]["file"]
    assert Image.open(blend.with_suffix("") / baked).size == (64, 64)
    [kept] = blend.with_name("cache").glob("*/texture.png")
    Image.new("RGB", (2, 2)).save(kept)
    again = export(blend, bake_size=64, cache=str(blend.with_name("cache")))
    baked = again.document["materials"]["Marble"]["color"]["file"]
    assert Image.open(blend.with_suffix("") / baked).size == (2, 2)


def test_losses_name_their_materials(samples):
    lost, cartoon = samples[1].losses
    assert lost.startswith('material "Lost"')
    assert lost.endswith("gone.png")
    assert cartoon.startswith('material "Cartoon": its Toon BSDF')


def test_glass_that_only_absorbs_needs_no_medium(samples):
    document = samples[1].document
    assert document["materials"]["Wine"]["absorption"] == [0, 1, 2]
    assert not any("interior" in each for each in document["objects"])


# Each plane glows with one of the colors. The images cover only its middle.
EDGES = """
png = picture("gray.png", lambda u, v: (0.2 + 0.4 * u, 0.6, 0.2), color_space="Non-Color")
opaque = assign(picture("opaque.png", tartan), alpha_mode="NONE")
middle = mapped(Scale=(2, 2, 2), Location=(-0.5, -0.5, 0))
clipped = node("TexImage", image=png, Vector=middle, extension="CLIP")
extended = node("TexImage", image=png, Vector=middle, extension="EXTEND")
decal = node("TexImage", image=opaque, Vector=middle, extension="CLIP")
bright = {"data_type": "RGBA", "blend_type": "MULTIPLY", "clamp_result": True}
colors = [
    node("Invert", Color=clipped),
    blended("SCREEN", 1, extended, clipped),
    blended("MIX", output(decal, "Alpha"), BLUE, GOLD),
    node("Mix", inputs=[1, extended, (3, 3, 3)], **bright),
]
for x, color in zip((-3, -1, 1, 3), colors):
    primitive("plane", material(node("Emission", Color=color)), location=(x, 0, 0))
camera((0, 0, 1), (0, 0, 0), type="ORTHO", ortho_scale=8).rotation_euler = 0, 0, 0
assign(scene.render, resolution_x=32, resolution_y=8)
assign(scene.cycles, samples=4, filter_width=0.01)
"""


@pytest.fixture(scope="module")
def edges(tmp_path_factory):
    """Return rayfarm's picture and that of Cycles, each cut into its planes."""
    blend = shaded_blend(tmp_path_factory.mktemp("edges"), EDGES, cycles_frames=[1])
    pictures = render(blend, bake_size=64)[1].image(), cycles_image(blend)[..., :3]
    return [np.hsplit(each, 4) for each in pictures]


@pytest.mark.parametrize(
    "plane",
    range(4),
    ids=["inverted clip", "clip over extend", "clip's alpha with no channel", "clamped product"],
)
def test_clipped_images_and_clamped_results_are_as_in_cycles(edges, plane):
    ours, cycles = edges
    assert ours[plane] == pytest.approx(cycles[plane], abs=0.04)


def test_a_view_through_an_empty_does_not_stop_a_bake_of_the_viewing_angle(tmp_path):
    source = """
    scene.camera = add("Eye", location=(0, -6, 3), look_at=(0, 0, 0))
    primitive("cube", material(diffuse(node("LayerWeight", "Facing"))))
    """
    document = export(shaded_blend(tmp_path, source), bake_size=16).document
    assert document["materials"]["Material"]["color"]["file"].endswith(".png")


def test_a_second_export_bakes_no_volume_again(tmp_path):
    source = """
    write_vdb("cloud.vdb")
    cloud = assign(bpy.data.volumes.new("Cloud"), filepath=str(Path("cloud.vdb").absolute()))
    cloud.materials.append(material(None, node("VolumePrincipled", Density=node("TexNoise"))))
    add("Cloud", cloud)
    """
    blend, cache = shaded_blend(tmp_path, source), tmp_path / "cache"
    export(blend, bake_size=8, cache=str(cache))
    assert (first := set(cache.glob("*/grid.npy")))
    export(blend, bake_size=8, cache=str(cache))
    assert set(cache.glob("*/grid.npy")) == first


def test_a_volume_keeps_its_own_object_color_in_later_frames(tmp_path):
    source = """
    tint = node("ObjectInfo", "Color")
    write_vdb("cloud.vdb")
    cloud = assign(bpy.data.volumes.new("Cloud"), filepath=str(Path("cloud.vdb").absolute()))
    cloud.materials.append(material(None, node("VolumeScatter", Color=tint)))
    add("Cloud", cloud, color=(0, 0, 1, 1))
    crate = bpy.data.collections.new("Crate")
    crate.objects.link(cube := primitive("cube", material(diffuse(tint))))
    scene.collection.objects.unlink(cube)
    copy = add("Copy", color=(1, 0, 0, 1), instance_type="COLLECTION", instance_collection=crate)
    animate(copy, "location", {1: (0, 0, 0), 2: (1, 0, 0)})
    """
    document = export(shaded_blend(tmp_path, source), frames=[1, 2]).document
    (box,) = document["objects"][0]["objects"]
    assert box["interior"]["scattering"] == pytest.approx([0, 0, 1], abs=1e-5)
    assert "scattering" not in json.dumps(document["animation"])


def test_a_mix_of_two_holdouts_is_a_holdout(tmp_path):
    source = 'primitive("cube", material(mixed(0.3, node("Holdout"), node("Holdout"))))'
    (cube,) = export(shaded_blend(tmp_path, source)).document["objects"]
    assert cube["holdout"]


EVERY_NODE = """
image = picture("colors.png", tartan)
for name in dir(bpy.types):
    if not name.startswith("ShaderNode") or "Custom" in name:
        continue
    try:
        made = material().node_tree.nodes.new(name)
    except RuntimeError:  # An abstract class.
        continue
    if output_socket := next((each for each in made.outputs if each.enabled), None):
        value = node(name[10:], **{"image": image} if hasattr(made, "image") else {})
        shaders = (value, value) if output_socket.type == "SHADER" else (diffuse(value),)
        primitive("cube", material(*shaders, name=name))
camera()
scene.cycles.samples = 1
"""


@pytest.mark.slow
def test_every_shader_node_gives_a_scene_that_renders(tmp_path):
    result, rendering = render(shaded_blend(tmp_path, EVERY_NODE), bake_size=8)
    assert len(result.document["objects"]) > 80
    assert not [loss for loss in result.losses if "could not be converted" in loss]
    assert np.isfinite(rendering.image()).all()


# Each pixel is a patch of a chart: 7 x 7 x 7 colors, from black to 7 stops over white.
CHART = """
levels = np.array([0, 0.003, 0.05, 0.18, 0.9, 6, 128])
colors = np.stack(np.meshgrid(levels, levels, levels)).reshape(3, 7, 49)
rng = np.random.default_rng(1)
colors = np.concatenate([colors, 2 ** rng.uniform(-8, 4, (3, 21, 49))], axis=1)
chart = picture("chart.exr", lambda u, v: colors, (49, 28))
glow = node("Emission", Color=node("TexImage", image=chart, interpolation="Closest"))
primitive("plane", material(glow)).scale.y = 28 / 49
camera((0, 0, 1), (0, 0, 0), type="ORTHO", ortho_scale=2).rotation_euler = 0, 0, 0
assign(scene.render, resolution_x=49, resolution_y=28, dither_intensity=0)
assign(scene.cycles, samples=1, filter_width=0.01)
assign(scene.view_settings, **{view})
scene.render.filepath = str(Path("cycles.png").absolute())
bpy.ops.render.render(write_still=True)
"""


@pytest.mark.parametrize(
    "view",
    [
        {"view_transform": "AgX"},
        *(
            pytest.param(view, marks=pytest.mark.slow)
            for view in (
                {"view_transform": "AgX", "look": "AgX - Punchy", "exposure": 1.3},
                {"view_transform": "Filmic", "gamma": 1.2},
                {"view_transform": "Khronos PBR Neutral"},
                {"view_transform": "Standard", "exposure": -2},
            )
        ),
    ],
    ids=lambda view: " ".join(map(str, view.values())),
)
def test_a_color_chart_is_within_3_levels_of_blenders(tmp_path, view):
    render(shaded_blend(tmp_path, CHART.format(view=view)))[1].save(tmp_path / "ours.png")
    ours, cycles = (Image.open(tmp_path / f"{n}.png").convert("RGB") for n in ("ours", "cycles"))
    assert abs(np.array(ours, int) - np.array(cycles, int)).max() <= 3


ANIMATED = """
for number in 1, 2, 3:
    film = picture(f"film{number:03}.png", lambda u, v: np.eye(3)[number - 1] * 0.8)
    write_vdb(f"cloud{number:03}.vdb", shift=2 * number)
film.source = "SEQUENCE"
def play(made):
    made.image_user.frame_duration = 3
fading = material(principled(Base_Color=RED))
drifting = material(diffuse(node("TexMagic", Scale=1)))
inputs = fading.node_tree.nodes["Principled BSDF"].inputs
animate(inputs["Alpha"], "default_value", {1: 1, 3: 0})
animate(inputs["Emission Strength"], "default_value", {1: 0, 3: 2})
animate(drifting.node_tree.nodes["Magic Texture"].inputs["Scale"], "default_value", {1: 1, 3: 2})
screen = diffuse(node("TexImage", image=film, play=play))
*_, spare = studio(fading, drifting, screen, matte(0, 0, 0), columns=4)
cloud = assign(bpy.data.volumes.new("Cloud"), filepath=str(Path("cloud001.vdb").absolute()))
add("Cloud", assign(cloud, is_sequence=True, frame_duration=3), spare.location)
bpy.data.objects.remove(spare)
animate(scene.world.node_tree.nodes["Background"].inputs[1], "default_value", {1: 1, 3: 3})
scene.cycles.samples = 16
"""


@pytest.mark.slow
def test_materials_footage_volumes_and_the_world_follow_time(tmp_path):
    blend = shaded_blend(tmp_path, ANIMATED, cycles_frames=[1, 2, 3])
    _, rendering = render(blend, bake_size=64)
    for frame in 1, 2, 3:
        ours, cycles = rendering.frame(frame).image(), cycles_image(blend, frame)[..., :3]
        assert blocks(ours, 8) == pytest.approx(blocks(cycles, 8), rel=0.1, abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        *("principled_layers", "glass", "mixed_shaders", "image_chains", "procedural_textures"),
        *("bumps_without_correction", "large_matte_floor", "shader_volumes"),
        *("sun_and_sky", "environment_image", "graded_environment", "gradient_world"),
    ],
)
def test_a_scene_looks_as_in_cycles(tmp_path, name):
    blend = shaded_blend(tmp_path, f"{name}()\nscene.cycles.samples = 32", cycles_frames=[1])
    ours, cycles = render(blend, bake_size=256)[1].image(), cycles_image(blend)[..., :3]
    assert ours.mean(axis=(0, 1)) == pytest.approx(cycles.mean(axis=(0, 1)), rel=0.03)
    errors = abs(blocks(ours, 16) - blocks(cycles, 16)) / (blocks(cycles, 16) + 0.05)
    assert np.median(errors) < 0.05
    assert errors.max() < 0.35  # One wrong sample shows only in its own blocks.
