"""Cryptomatte, read as its specification says, and by Blender's compositor."""

import json

import numpy as np
import OpenEXR
import pytest
from numpy.testing import assert_allclose

from rayfarm_core import launch
from rayfarm_core.cryptomatte import matte_id
from support.blender import needs_blender, run_script
from support.labelled_scenes import flat_scene, rendered, square, write_furniture
from support.rendering import blank_film, build

pytestmark = pytest.mark.usefixtures("without_child")
RENDER = {"samples": 64, "transparent_background": True}


def read_mattes(path):
    """Return {layer: {name: coverage}}."""
    with OpenEXR.File(str(path), separate_channels=True) as file:
        header, pixels = dict(file.header()), {n: c.pixels for n, c in file.channels().items()}
    layers = {}
    for key in (key[:-5] for key in header if key.startswith("cryptomatte/") and "/name" in key):
        assert len(key.split("/")[1]) == 7
        assert header[f"{key}/hash"] == "MurmurHash3_32"
        assert header[f"{key}/conversion"] == "uint32_to_float32"
        layer = header[f"{key}/name"]
        ranks = np.array([pixels[f"{layer}{n:02}.{c}"] for n in range(4) for c in "RGBA"])
        ids, coverages = ranks[::2].view(np.uint32), ranks[1::2]
        assert (np.diff(coverages, axis=0) <= 0).all()
        layers[layer] = {
            name: (coverages * (ids == int(digits, 16))).sum(axis=0)
            for name, digits in json.loads(header[f"{key}/manifest"]).items()
        }
    return layers


def furnished(folder, **render):
    """The model lies a quarter of a pixel right of the grid, and half a pixel above it."""
    model = write_furniture(folder) | {"transform": {"translate": [1 / 32, 1 / 16, 0]}}
    veil = square("Schleier ü", 0.5, 0.5, 1, material={"type": "principled", "opacity": 0.5})
    objects = model, veil, square("card", 3, 2, material="red"), square("hole", 2, 2, holdout=True)
    materials = {"red": {"type": "diffuse", "color": [1, 0, 0]}}
    return flat_scene(*objects, passes=["cryptomatte"], render=RENDER | render, materials=materials)


def test_ids_are_murmur_hashes_and_ordinary_floats():
    assert (matte_id("bunny"), matte_id("default")) == (0x13851A76, 0x42C9679F)
    ids = np.array([matte_id(str(n)) for n in range(3000)], np.uint32).view(np.float32)
    assert (np.isfinite(ids) & (abs(ids) >= np.finfo(np.float32).tiny)).all()


@pytest.mark.parametrize("bit_depth", [16, 32])
def test_mattes_hold_each_node_material_and_object(tmp_path, bit_depth):
    result = rendered(tmp_path, furnished(tmp_path))
    layers = read_mattes(*result.save(tmp_path / "a.exr", bit_depth=bit_depth))
    areas = {k: {n: matte.sum() / 64 for n, matte in layer.items()} for k, layer in layers.items()}
    seat, back, others = 1 - 17 * 18 / 2048, 1 - 15 * 18 / 2048, {"Schleier ü": 0.5, "card": 1}
    nodes = {"room/chair/seat": seat, "room/chair/back": back, "room/table": 1}
    materials = {"velvet": seat, "oak": back + 1, "Schleier ü.material": 0.5, "red": 1}
    assert areas["CryptoObject"] == pytest.approx(nodes | others, abs=0.02)
    assert areas["CryptoMaterial"] == pytest.approx(materials, abs=0.02)
    assert areas["CryptoAsset"] == pytest.approx({"room": seat + back + 1} | others, abs=0.02)
    assert layers["CryptoObject"]["room/table"][20, 16] == 0.75


def test_mattes_add_up_to_alpha_under_blur_and_adaptive_sampling(tmp_path):
    adaptive = {"batch_size": 8, "min_samples": 8}
    scene = furnished(tmp_path, shutter=1, filter="gaussian", adaptive=adaptive)
    keys = [{"frame": n, "set": {"objects[1].transform.translate": [n, 0.5, 1]}} for n in (0, 2)]
    scene["animation"] = {"frames": 1, "keyframes": keys}
    scene["camera"] = {"position": [2, 1, 5], "look_at": [2, 1, 0], "aperture_radius": 0.5}
    result = rendered(tmp_path, scene)
    alpha = result.image()[..., 3]
    assert ((alpha > 0) & (alpha < 1)).sum() > 100
    for layer in read_mattes(*result.save(tmp_path / "a.exr")).values():
        assert_allclose(sum(layer.values()), alpha, atol=1e-6)


def test_a_pixel_of_many_objects_keeps_eight_and_all_of_their_material(tmp_path):
    strips = [square(f"{n}", n / 96, u=[1 / 96, 0, 0]) for n in range(12)]
    result = rendered(tmp_path, flat_scene(*strips, passes=["cryptomatte"], render=RENDER))
    objects, materials, _ = result.passes()["cryptomatte"][20, 0, :, :, 1]
    assert_allclose(objects, 1 / 12, atol=2 / 64)
    assert materials.tolist() == [1, *[0] * 7]


def test_the_passes_change_no_colour_and_no_cut_of_the_work_changes_them(tmp_path):
    scene = furnished(tmp_path, passes=["cryptomatte", "flow"])
    scene["animation"] = {"frames": 9, "turntable": True}
    frame = build(scene, tmp_path, frame=2)
    plain = build(scene, tmp_path, {"render.passes": []}, frame=2)
    whole, pieces, without = blank_film(frame), blank_film(frame), blank_film(plain)
    launch.render_tile(frame, 0, 0, whole, 20)
    launch.render_tile(plain, 0, 0, without, 20)
    for samples in 3, 20:
        for y, x in np.ndindex(4, 3):
            tile = pieces[7 * y : 7 * y + 7, 13 * x : 13 * x + 13]
            launch.render_tile(frame, 13 * x, 7 * y, tile, samples)
    assert whole["flow"].any()
    assert whole.tobytes() == pieces.tobytes()
    assert (whole["radiance"] == without["radiance"]).all()


@needs_blender
@pytest.mark.slow
def test_blenders_cryptomatte_node_picks_the_same_mattes(tmp_path):
    layers = read_mattes(*rendered(tmp_path, furnished(tmp_path)).save(tmp_path / "a.exr"))
    picks = {
        "CryptoObject": "room/chair/back",
        "CryptoMaterial": "oak",
        "CryptoAsset": "Schleier ü",
    }
    script = f"""
        import os
        scene = bpy.context.scene
        scene.render.engine, scene.render.resolution_percentage = "CYCLES", 100
        scene.render.resolution_x, scene.render.resolution_y = 32, 24
        scene.render.image_settings.file_format = "OPEN_EXR"
        if bpy.app.version >= (5, 0):
            tree = scene.compositing_node_group = bpy.data.node_groups.new("", "CompositorNodeTree")
            tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
            output = tree.nodes.new("NodeGroupOutput")
        else:
            scene.use_nodes = True
            (tree := scene.node_tree).nodes.clear()
            output = tree.nodes.new("CompositorNodeComposite")
        for layer, name in {picks!r}.items():
            node = tree.nodes.new("CompositorNodeCryptomatteV2")
            node.source, node.image = "IMAGE", bpy.data.images.load(os.path.abspath("a.exr"))
            node.layer_name, node.matte_id = layer, name
            tree.links.new(node.outputs["Matte"], output.inputs[0])
            scene.render.filepath = os.path.abspath(layer + ".exr")
            bpy.ops.render.render(write_still=True)
    """
    run_script(script, tmp_path)
    for layer, name in picks.items():
        with OpenEXR.File(str(tmp_path / f"{layer}.exr"), separate_channels=True) as file:
            assert_allclose(file.channels()["R"].pixels, layers[layer][name], atol=1e-3)
