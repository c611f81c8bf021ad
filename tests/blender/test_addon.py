"""The ZIP, installed in real Blender, against a real farm."""

import io
import signal

import numpy as np
import pytest
from PIL import Image

from support.addon_session import AddonSession
from support.blender import BLENDER, needs_blender
from support.farm import Farm, free_port, wait_for
from support.farm_scenes import ENDLESS
from support.films import read_image, rgb
from support.relay import Relay

pytestmark = needs_blender

RENDER = "bpy.ops.rayfarm.render()"
RENDER_ANIMATION = "bpy.ops.rayfarm.render(animation=True)"
NEW_SCENE = """
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    scene = bpy.context.scene
    render, cube = scene.render, scene.objects["Cube"]
    render.engine, render.filepath = "CYCLES", f"{FOLDER}/out/"
    render.resolution_x, render.resolution_y, render.dither_intensity = 48, 32, 0
    scene.cycles.samples, scene.cycles.use_denoising = 4, False
    scene.cycles.use_adaptive_sampling = False
    settings().address, settings().token = URL, ""
"""
# bpy has no event loop, so this stands in for the part of one that a modal operator uses.
MODAL_OPERATOR = """
    class Operator(operators._SessionOperator):
        kind, report = KIND, MagicMock()

    class Context:
        window_manager = MagicMock()
        __getattr__ = lambda _, name: getattr(bpy.context, name)

    operator, context = Operator(), Context()
    send = lambda kind: operator.modal(context, SimpleNamespace(type=kind))
    assert operator.invoke(context, None) == {"RUNNING_MODAL"}
"""


@pytest.fixture(scope="module")
def installed(farm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("addon")
    (folder / "addon.zip").write_bytes(farm.http.get("/v1/blender-addon").content)
    started = AddonSession(BLENDER, folder, folder / "addon.zip")
    yield started
    started.close()


@pytest.fixture
def blender(installed, farm, tmp_path):
    installed.run(NEW_SCENE, FOLDER=tmp_path, URL=farm.url)
    return installed


def last_job(blender):
    return blender.run("result = state.job_url").rpartition("/")[2]


def farm_pixels(farm, job, **parameters):
    return np.load(io.BytesIO(farm.image(job, "npz", **parameters)))["color"]


def running_job(farm):
    return wait_for(lambda: farm.get("/v1/jobs", status="running")["items"], "a job")[0]["id"]


def files_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_frame_lands_in_the_output_path_and_the_scene_is_as_it_was(blender, farm, tmp_path):
    describe = """
        result = [
            [getattr(render, name) for name in ("engine", "filepath", "use_sequencer")],
            [bpy.data.filepath, scene.frame_current],
            sorted(block.name for block in bpy.data.user_map() if block.name != "Render Result"),
            render_window.FarmEngine.is_registered,
        ]
    """
    blender.run("""
        scene.frame_current, scene.cycles.film_exposure = 7, 2
        render.image_settings.file_format, render.image_settings.color_depth = "OPEN_EXR", "32"
        settings().token = "a-secret-token"
        bpy.ops.wm.save_as_mainfile(filepath=f"{FOLDER}/shot é.blend", compress=False)
        cube.location.z = 0.5  # An unsaved edit.
    """)
    before, saved = blender.run(describe), (tmp_path / "shot é.blend").read_bytes()
    blender.run(RENDER)
    assert blender.run(describe) == before
    assert (tmp_path / "shot é.blend").read_bytes() == saved
    assert files_in(tmp_path) == ["out", "shot é.blend"]
    assert files_in(tmp_path / "out") == ["0007.exr"]
    job = last_job(blender)
    assert farm.job(job)["name"] == "shot é"
    channels, _ = read_image(tmp_path / "out/0007.exr")
    assert np.array_equal(rgb(channels), 2 * farm_pixels(farm, job))
    blender.run("bpy.ops.wm.save_mainfile(compress=False)")
    assert b"a-secret-token" not in (tmp_path / "shot é.blend").read_bytes()


def test_an_animation_has_blenders_numbers_and_colors(blender, farm, tmp_path):
    blender.run("""
        for frame in (0, 6):
            cube.location.y = frame / 3
            cube.keyframe_insert("location", frame=frame)
        scene.frame_start, scene.frame_end, scene.frame_step = 0, 6, 2
        render.filepath += "f##_v1"
        render.use_overwrite = False
        scene.view_settings.view_transform, scene.view_settings.exposure = "Standard", 1
    """)
    (out := tmp_path / "out").mkdir()
    (out / "f02_v1.png").write_text("rendered earlier")
    blender.run(RENDER_ANIMATION)
    assert files_in(out) == ["f00_v1.png", "f02_v1.png", "f04_v1.png", "f06_v1.png"]
    assert (out / "f02_v1.png").read_text() == "rendered earlier"
    job = last_job(blender)
    assert farm.job(job)["frames_total"] == 3
    for frame in 0, 4, 6:
        expected = farm.image(job, "png", frame=frame, tone_mapping="srgb", exposure=1)
        ours = np.asarray(Image.open(out / f"f{frame:02}_v1.png").convert("RGB"), int)
        assert np.abs(ours - np.asarray(Image.open(io.BytesIO(expected)))).max() <= 1
    with pytest.raises(RuntimeError, match="Every frame exists"):
        blender.run(RENDER_ANIMATION)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("settings().address = f'127.0.0.1:{PORT}'", "No farm answers at http://127.0.0.1:"),
        ("scene.camera = None", "The scene has no camera"),
        ("render.filepath = '//frames/'", "which has never been saved"),
        ("open(f'{FOLDER}/out', 'w').close()", "Frames cannot be saved in"),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(blender, mistake, message):
    blender.run(mistake, PORT=free_port())
    with pytest.raises(RuntimeError, match=message):
        blender.run(RENDER)
    assert blender.run("result = [state.job_url, render.engine]") == [None, "CYCLES"]


def test_the_panel_lists_losses_by_name_with_no_farm(blender):
    labels = blender.run("""
        settings().address = "no farm"
        cube.light_linking.receiver_collection = bpy.data.collections.new("Lit")
        bpy.ops.rayfarm.check()

        panel, context = MagicMock(), MagicMock()
        context.region.width, context.preferences.system.ui_scale = 5000, 1
        interface.Panel.draw(panel, context)
        result = [call.kwargs["text"] for call in panel.mock_calls if call[0].endswith("label")]
    """)
    assert 'object "Cube": light and shadow linking are ignored' in labels


def test_an_estimate_makes_no_job(blender, farm):
    jobs = farm.get("/v1/farm")["jobs"]
    message = blender.run("""
        scene.frame_end = 3
        bpy.ops.rayfarm.estimate(animation=True)
        result = state.message
    """)
    assert message.startswith("These 3 frames take about ")
    assert "The farm would finish in " in message
    assert sum(farm.get("/v1/farm")["jobs"].values()) == sum(jobs.values())


def test_a_second_click_does_nothing_and_esc_ends_a_check(blender):
    blender.run(MODAL_OPERATOR, KIND="check")
    blender.run("""
        farm_render = state.session.farm_render
        assert send("TIMER") == send("MOUSEMOVE") == {"PASS_THROUGH"}
        assert farm_render.is_busy and not bpy.ops.rayfarm.render.poll()
        assert send("ESC") == {"CANCELLED"}
        farm_render.wait()
        assert (farm_render.losses, farm_render.error) == (None, None)
        assert bpy.ops.rayfarm.render.poll()
    """)


def test_opening_another_file_ends_the_render(blender):
    blender.run(MODAL_OPERATOR, KIND="render")
    message = blender.run("bpy.ops.wm.read_homefile(); result = state.session or state.message")
    assert message == "Cancelled, because another file was opened"


@pytest.mark.slow
def test_the_picture_sharpens_until_esc_cancels_the_job(blender, farm, tmp_path):
    previews = blender.run(
        """
        from unittest.mock import patch

        scene.cycles.samples, result = SAMPLES, []
        draw_frame, draw = render_window.RenderWindow.draw_frame, render_window.passes.draw

        class Engine:  # Only a window can press Esc.
            def __init__(self, real): self.real = real
            def __getattr__(self, name): return getattr(self.real, name)
            def test_break(self): return len(result) == 3

        def with_esc(window, engine, depsgraph):
            draw_frame(window, Engine(engine), depsgraph)

        def note(engine, layer, aovs, exposure):
            result.append(aovs["color"].tolist())
            draw(engine, layer, aovs, exposure)

        with patch.object(render_window.RenderWindow, "draw_frame", with_esc):
            with patch.object(render_window.passes, "draw", note):
                assert bpy.ops.rayfarm.render() == {"CANCELLED"}
        """,
        SAMPLES=ENDLESS,
    )
    first, second, third = map(np.array, previews)
    assert first.shape == (32, 48, 3) and not np.array_equal(first, third)
    assert second.mean() == pytest.approx(third.mean(), rel=0.1)
    assert farm.job(last_job(blender))["status"] == "cancelled"
    assert files_in(tmp_path / "out") == []


@pytest.mark.slow
@pytest.mark.parametrize("message", ["cancelled on the farm", "Interrupted|KeyboardInterrupt"])
def test_a_stopped_animation_saves_no_unfinished_frame(blender, farm, tmp_path, message):
    blender.send(f"scene.frame_end, scene.cycles.samples = 2, {ENDLESS}; {RENDER_ANIMATION}")
    job = running_job(farm)
    if "Interrupted" in message:
        blender.process.send_signal(signal.SIGINT)
    else:
        farm.http.post(f"/v1/jobs/{job}/cancel")
    with pytest.raises(RuntimeError, match=message):
        blender.receive()
    farm.finish(job, "cancelled")
    assert files_in(tmp_path / "out") == []
    assert blender.run("result = render.engine") == "CYCLES"


@pytest.mark.slow
def test_moving_a_lamp_uploads_nothing(blender, farm):
    relay = Relay(farm.url)
    try:
        blender.run("cube.data.vertices[0].co.x = 1.2345; settings().address = URL", URL=relay.url)
        blender.run(RENDER)
        assert relay.seen("PUT", "/v1/assets")
        first = farm_pixels(farm, last_job(blender))
        relay.exchanges.clear()
        blender.run(f"scene.objects['Light'].location.x += 2; {RENDER}")
        assert relay.seen("PUT", "/v1/assets") == []
        assert not np.array_equal(first, farm_pixels(farm, last_job(blender)))
    finally:
        relay.stop()


@pytest.mark.slow
def test_unsaved_paint_drivers_a_border_and_the_compositor_count(blender, tmp_path):
    blender.run("""
        tree = cube.active_material.node_tree
        texture, surface = tree.nodes.new("ShaderNodeTexImage"), tree.nodes["Principled BSDF"]
        texture.image = bpy.data.images.new("Paint", 2, 2)
        texture.image.pixels[:] = [0, 1, 0, 1] * 4
        tree.links.new(texture.outputs[0], surface.inputs["Emission Color"])
        surface.inputs["Base Color"].default_value = 0, 0, 0, 1
        surface.inputs["Specular IOR Level"].default_value = 0
        bpy.context.preferences.filepaths.use_scripts_auto_execute = True
        strength = surface.inputs["Emission Strength"].driver_add("default_value")
        strength.driver.expression = "len(bpy.data.objects) / 4"

        render.use_border = render.use_crop_to_border = True
        render.border_min_x, render.border_max_x = 0.45, 0.55
        render.border_min_y, render.border_max_y = 0.4, 0.6
        render.image_settings.file_format = "OPEN_EXR"

        if bpy.app.version >= (5, 0):
            nodes = bpy.data.node_groups.new("Compositor", "CompositorNodeTree")
            nodes.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
            scene.compositing_node_group, output = nodes, nodes.nodes.new("NodeGroupOutput")
        else:
            scene.use_nodes = True
            nodes, output = scene.node_tree, scene.node_tree.nodes["Composite"]
        kinds = "RLayers", "Invert", "Viewer"
        layers, invert, viewer = (nodes.nodes.new(f"CompositorNode{kind}") for kind in kinds)
        nodes.links.new(layers.outputs["Image"], invert.inputs["Color"])
        nodes.links.new(invert.outputs[0], output.inputs[0])
        bpy.context.view_layer.use_pass_mist = True
        nodes.links.new(layers.outputs["Mist"], viewer.inputs[0])
    """)
    blender.run(RENDER)
    picture = rgb(read_image(tmp_path / "out/0001.exr")[0])
    assert picture.shape == (7, 5, 3)
    assert np.allclose(picture, [1, 0.25, 1], atol=0.01)
    assert blender.run("result = state.losses") == [
        "compositor: these passes are empty: Mist",
        "passes: these are left out: mist",
    ]
    assert blender.run("result = [len(nodes.links), texture.image.is_dirty]") == [3, True]


def test_the_exported_copy_finds_relative_files_and_baked_disk_caches(blender, tmp_path):
    Image.new("RGB", (3, 2)).save(tmp_path / "oak.png")
    here, in_copy = blender.run("""
        bpy.ops.wm.save_as_mainfile(filepath=f"{FOLDER}/cloth.blend")
        bpy.data.images.load("//oak.png").use_fake_user = True
        cache = cube.modifiers.new("Cloth", "CLOTH").point_cache
        cache.frame_end, cache.use_disk_cache = 6, True
        bpy.ops.ptcache.bake_all()

        def describe():
            bpy.context.scene.frame_set(6)
            cloth = bpy.data.objects["Cube"].evaluated_get(bpy.context.evaluated_depsgraph_get())
            return [cloth.data.vertices[0].co.z, *bpy.data.images["oak.png"].size]

        result = [describe()]
        bpy.context.scene.frame_set(1)
        bpy.ops.wm.open_mainfile(filepath=str(session.take_snapshot(bpy.context, [6]).blend))
        result.append(describe())
    """)
    assert in_copy == here and here[0] < 0.95 and here[1:] == [3, 2]


@pytest.mark.slow
def test_the_export_runs_no_script_that_blender_would_not(blender, tmp_path):
    blender.run("""
        bpy.context.preferences.filepaths.use_scripts_auto_execute = False
        text = bpy.data.texts.new("startup.py")
        text.from_string(f"open({FOLDER + '/ran'!r}, 'w')")
        text.use_module = True
        bpy.ops.rayfarm.check()
    """)
    assert not (tmp_path / "ran").exists()
    assert any("scripts are not run" in loss for loss in blender.run("result = state.losses"))


@pytest.mark.slow
def test_a_multilayer_file_holds_the_passes_that_cycles_gives(blender, tmp_path):
    blender.run(f"""
        layer, cube.pass_index = bpy.context.view_layer, 1
        layer.use_pass_z = layer.use_pass_normal = True
        layer.use_pass_diffuse_color = layer.use_pass_object_index = True
        render.film_transparent, scene.cycles.film_exposure, scene.cycles.samples = True, 0.5, 64
        if hasattr(render.image_settings, "media_type"):
            render.image_settings.media_type = "MULTI_LAYER_IMAGE"
            render.image_settings.use_exr_interleave = True
        render.image_settings.file_format = "OPEN_EXR_MULTILAYER"
        {RENDER}
        render.filepath += "cycles"
        bpy.ops.render.render(write_still=True)
    """)
    ours, cycles = (read_image(tmp_path / "out" / name)[0] for name in ("0001.exr", "cycles.exr"))
    assert ours.keys() == cycles.keys() and len(ours) == 12
    for name, expected in cycles.items():
        for covered in 0, 1:
            where = cycles["ViewLayer.Combined.A"] == covered
            assert np.median(np.abs(ours[name] - expected)[where]) < 0.05, name


@pytest.mark.slow
def test_a_locked_farm_with_no_worker_that_restarts(blender, tmp_path):
    with Farm(tmp_path / "farm", cpus=0, token="open-sesame") as locked:
        for token, message in [("", "This farm needs a token"), ("wrong", "token is not valid")]:
            with pytest.raises(RuntimeError, match=message):
                code = f"settings().address, settings().token = URL, TOKEN; {RENDER}"
                blender.run(code, URL=locked.url, TOKEN=token)
        statuses = tmp_path / "statuses"
        statuses.touch()
        blender.send(
            f"""
            note = lambda text, *_: print(text, file=open(STATUSES, "a"), flush=True)
            bpy.app.handlers.render_stats.append(note)
            settings().token = "open-sesame"
            {RENDER}
            """,
            STATUSES=statuses,
        )
        wait_for(lambda: "No worker is connected" in statuses.read_text(), "the reason to wait")
        locked.kill()
        wait_for(lambda: "Lost the farm" in statuses.read_text(), "the outage to be shown")
        locked.start().add_worker("late", wait=False)
        blender.receive()
    assert files_in(tmp_path / "out") == ["0001.png"]
