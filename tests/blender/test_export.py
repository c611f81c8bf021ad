"""What the exporter writes, read back through the renderer's own assembly."""

import numpy as np
import pytest

from rayfarm_blender.exporter.options import ExportError
from rayfarm_core.assembly.assemble_frame import assemble
from rayfarm_core.cache import LruCache
from rayfarm_core.resources import Asset
from rayfarm_core.scene import parse
from support.blender import export, make_blend, needs_blender, run_script

pytestmark = needs_blender
CACHE = LruCache(1 << 26)


class Exported:
    def __init__(self, blend, **options):
        self.result, self.folder = export(blend, **options), blend.with_suffix("")
        self.document, self.losses = self.result.document, "\n".join(self.result.losses)
        self.objects = {item["name"]: item for item in self.document["objects"]}

    def world(self, frame):
        render = self.document["render"] | {"passes": ["object_id"], "shutter": 0}
        assets = {file: Asset(sha, self.folder / file) for file, sha in self.result.files.items()}
        return assemble(parse(self.document | {"render": render}), frame, assets, CACHE)[0]

    def instance_sets(self, name, frame):
        number = list(self.objects).index(name) + 1
        return [each for each in self.world(frame).instance_sets if each.object_id == number]

    def points(self, name, frame):
        """Return an object's vertices, in Blender's world axes."""
        found = [
            each.mesh.positions @ matrix[:3, :3].T + matrix[:3, 3]
            for each in self.instance_sets(name, frame)
            for matrix in each.to_world
        ]
        return np.concatenate([np.zeros((0, 3)), *found])[:, [0, 2, 1]] * (1, -1, 1)


SHOT = """
camera()
scene.frame_start, scene.frame_end, scene.render.fps = 1, 6, 10
scene.render.use_motion_blur = True
cube = primitive("cube", name="Still")
add('Twin "1".ü', cube.data, (3, 0, 0))
animate(primitive("cone", name="Slides"), "location", {1: (0, 0, 0), 6: (5, 0, 0)})
animate(primitive("cone", name="Appears"), "hide_render", {1: True, 5: False})

grows = primitive("cube", name="Grows")
animate(grows.modifiers.new("Array", "ARRAY"), "count", {1: 1, 6: 6})
grows.hide_viewport = True

bpy.ops.object.armature_add()
rig, bends = bpy.context.object, primitive("cube", name="Bends")
bends.vertex_groups.new(name="Bone").add(range(8), 1, "REPLACE")
bends.modifiers.new("Armature", "ARMATURE").object = rig
animate(rig.pose.bones[0], "location", {1: (0, 0, 0), 6: (10, 0, 0)})

primitive("cube", name="Falls", location=(0, 20, 0))
bpy.ops.rigidbody.object_add()

node, geometry, output = geometry_nodes(primitive("cube", name="Climbs"))
start, end = node("SimulationInput"), node("SimulationOutput")
start.pair_with_output(end)
links = start.id_data.links
links.new(geometry, start.inputs["Geometry"])
moved = node("SetPosition", Geometry=start.outputs["Geometry"], Offset=(0, 0, 1))
links.new(moved.outputs[0], end.inputs["Geometry"])
output(end.outputs["Geometry"])

crate = bpy.data.collections.new("Crate")
crate.objects.link(bpy.data.objects.new("Box", cube.data))
for x in range(50):
    add("Crate", location=(x, 0, 0), instance_type="COLLECTION", instance_collection=crate)
swelling = assign(shader("BsdfDiffuse", "Swelling"), displacement_method="DISPLACEMENT")
tree = swelling.node_tree
lift = tree.nodes.new("ShaderNodeDisplacement")
tree.links.new(lift.outputs[0], tree.nodes["Material Output"].inputs["Displacement"])
lift.inputs["Scale"].default_value = 1
animate(lift.inputs["Height"], "default_value", {1: 1.5, 6: 6.5})
primitive("plane", swelling, name="Swells")
add("No faces", bpy.data.meshes.new("Empty"))
add("No curves", bpy.data.hair_curves.new("Empty"))
primitive("cube", name="Flat").scale.z = 0
animate(light("POINT").data, "energy", {1: 0, 6: 20 * np.pi})
"""


@pytest.fixture(scope="module")
def shot_file(tmp_path_factory):
    return make_blend(tmp_path_factory.mktemp("shot") / "shot.blend", SHOT)


@pytest.fixture(scope="module")
def shot(shot_file):
    return Exported(shot_file, frames=[4, 5, 6])


def test_what_does_not_deform_is_one_file_for_all_frames_and_copies(shot):
    files = {name: item["file"] for name, item in shot.objects.items()}
    assert files["Still"] == files['Twin "1".ü'] == files["Crate / Box"] == files["Falls"]
    assert files["Bends"].startswith("files/Bends-")  # The renderer's warnings name the file.
    sequences = {name for name, file in files.items() if "#" in file}
    assert sequences == {"Grows", "Bends", "Climbs", "Swells"}


def test_a_collections_copies_are_instances_of_one_object(shot):
    (instances,) = shot.instance_sets("Crate / Box", 4)
    assert sorted(instances.to_world[:, 0, 3]) == list(range(50))


def test_each_frame_has_its_own_pose_topology_and_lamp(shot):
    for frame in 4, 6:
        assert shot.points("Slides", frame)[:, 0].max() == pytest.approx(frame, abs=1e-4)
        assert shot.points("Bends", frame)[:, 0].max() == pytest.approx(2 * frame - 1, abs=1e-4)
        assert shot.points("Grows", frame)[:, 0].max() == pytest.approx(2 * frame - 1)
        assert shot.world(frame).lights[0].intensity == pytest.approx([frame - 1] * 3)
    assert [len(shot.points("Appears", frame)) > 0 for frame in (4, 5)] == [False, True]


def test_an_animated_displacement_is_that_of_each_frames_own_time(shot):
    for frame in 4, 5, 6:
        assert shot.points("Swells", frame)[:, 2] == pytest.approx(frame, abs=1e-4)


def test_simulations_that_were_never_run_start_from_their_first_frame(shot):
    assert shot.points("Climbs", 5)[:, 2].mean() == pytest.approx(5)
    seconds = 5 / 10
    assert shot.points("Falls", 6)[:, 2].mean() == pytest.approx(-9.81 * seconds**2 / 2, rel=0.05)


def test_motion_is_sampled_over_the_shutter(shot):
    assert shot.document["render"]["shutter"] == 0.5
    with np.load(shot.folder / shot.objects["Slides"]["instances"]) as table:
        assert table["times"][:3].tolist() == [3.75, 4, 4.25]
        assert table["matrices"][:3, 0, 0, 3] == pytest.approx([2.75, 3, 3.25])


def test_objects_without_area_do_no_harm(shot):
    assert not {"No faces", "No curves"} & shot.objects.keys()
    assert np.ptp(shot.points("Flat", 4), axis=0) == pytest.approx([2, 2, 0], abs=1e-4)


def test_moving_a_lamp_changes_no_file(shot, shot_file):
    edit = """
    bpy.ops.wm.open_mainfile(filepath=str(Path("shot.blend").absolute()))
    bpy.data.objects["Point"].location.x += 1
    save("moved.blend")
    """
    run_script(edit, shot_file.parent)
    moved = export(shot_file.with_name("moved.blend"), frames=[4, 5, 6])
    assert moved.files == shot.result.files
    assert moved.document["lights"][0]["position"][0] == 3


def test_a_static_scene_is_a_still_and_its_losses_are_named(tmp_path):
    source = """
    scene.frame_current = 2
    camera().data.dof.use_dof = True
    scene.camera.data.dof.aperture_blades = 6
    light("SUN", energy=-1)
    light("POINT", shadow_soft_size=1, use_soft_falloff=True)
    assign(primitive("cube", name="Ghost"), visible_glossy=False)
    scene.view_layers.new("Second")
    scene.render.use_freestyle = True
    bpy.context.view_layer.use_pass_mist = True

    bpy.data.libraries.write("gone.blend", {primitive("cone", name="Linked")})
    bpy.data.objects.remove(bpy.data.objects["Linked"])
    bpy.data.libraries.write("kept.blend", {primitive("torus", name="Ring")})
    bpy.data.objects.remove(bpy.data.objects["Ring"])
    for library in "gone.blend", "kept.blend":
        with bpy.data.libraries.load(str(Path(library).absolute()), link=True) as (there, here):
            here.objects = there.objects
        scene.collection.objects.link(here.objects[0])
    Path("gone.blend").unlink()

    edited = primitive("monkey", name="In edit mode")
    bpy.ops.object.mode_set(mode="EDIT")
    """
    still = Exported(make_blend(tmp_path / "still.blend", source))
    assert still.result.frames == parse(still.document).frames == [2]
    assert "shutter" not in still.document["render"]
    assert sorted(still.objects) == ["Ghost", "In edit mode", "Ring [kept.blend]"]
    for loss in [
        'object "Camera": its aperture is round',
        'object "Sun": negative light',
        'object "Point": without Soft Falloff',
        'object "Ghost": diffuse, glossy and transmission rays',
        'view layer "Second": is left out',
        'library "gone.blend"',
        "Freestyle",
        "mist",
    ]:
        assert loss in still.losses


def test_a_render_region_is_cut_from_the_cameras_part_of_a_panorama(tmp_path):
    source = """
camera(type="PANO", panorama_type="EQUIRECTANGULAR", longitude_min=0, latitude_max=0)
assign(scene.render, resolution_x=40, resolution_y=20, use_border=True)
assign(scene.render, border_min_x=0.25, border_max_y=0.75)
"""
    render = export(make_blend(tmp_path / "panorama.blend", source)).document["render"]
    assert (render["width"], render["height"]) == (80, 40)
    assert render["crop"] == {"x": 40 + 10, "y": 20 + 5, "width": 30, "height": 15}


def test_the_files_scripts_do_not_run_and_nothing_is_written_beside_it(tmp_path):
    source = """
    trap = f"open({str(Path('ran').absolute())!r}, 'w')"
    script = assign(bpy.data.texts.new("on_load.py"), use_module=True)
    script.write(trap)
    bpy.context.preferences.filepaths.use_scripts_auto_execute = False
    primitive("cube").driver_add("location", 0).driver.expression = f"{trap} and 1"
    if bpy.app.version >= (5, 0):
        tree = scene.compositing_node_group = bpy.data.node_groups.new("C", "CompositorNodeTree")
    else:
        tree = assign(scene, use_nodes=True).node_tree
    layers, out = (tree.nodes.new(f"CompositorNode{kind}") for kind in ("RLayers", "OutputFile"))
    if bpy.app.version >= (5, 0):
        assign(out, directory="//").file_output_items.new("RGBA", "Image")
    else:
        out.base_path = "//"
    tree.links.new(layers.outputs[0], out.inputs[0])
    """
    (tmp_path / "user").mkdir()
    blend = make_blend(tmp_path / "user/trap.blend", source)
    (tmp_path / "user/ran").unlink(missing_ok=True)
    before = blend.read_bytes(), blend.stat().st_mtime_ns
    losses = "\n".join(export(blend, tmp_path / "out", frames=[1]).losses)
    assert list(blend.parent.iterdir()) == [blend]
    assert (blend.read_bytes(), blend.stat().st_mtime_ns) == before
    for loss in "its scripts are not run", "compositor", "has no camera":
        assert loss in losses


def test_an_unknown_scene_is_refused_with_the_real_ones(shot_file, tmp_path):
    with pytest.raises(ExportError, match='has no scene "Sene"; it has Scene'):
        export(shot_file, tmp_path, scene="Sene")


def test_film_switches_named_uvs_and_many_instance_values_carry_over(tmp_path):
    source = """
    camera()
    scene.render.film_transparent = scene.cycles.film_transparent_glass = True
    scene.cycles.caustics_refractive = False

    def reading(name, **properties):
        tree = (material := shader("BsdfDiffuse", name)).node_tree
        node = assign(tree.nodes.new("ShaderNodeAttribute"), attribute_name=name, **properties)
        return material, node, tree.nodes["Diffuse BSDF"].inputs["Color"]

    material, attribute, color = reading("UVMap")
    checker = material.node_tree.nodes.new("ShaderNodeTexChecker")
    material.node_tree.links.new(attribute.outputs["Vector"], checker.inputs["Vector"])
    material.node_tree.links.new(checker.outputs["Color"], color)
    primitive("plane", material)

    material, attribute, color = reading("gray", attribute_type="INSTANCER")
    material.node_tree.links.new(attribute.outputs["Color"], color)
    crate = bpy.data.collections.new("Crate")
    crate.objects.link(box := primitive("cube", material))
    scene.collection.objects.unlink(box)
    for x in range(100):
        copy = add("Crate", location=(x, 0, 0), instance_collection=crate)
        assign(copy, instance_type="COLLECTION")["gray"] = x / 100
    """
    still = Exported(make_blend(tmp_path / "still.blend", source))
    render, materials = still.document["render"], still.document["materials"]
    assert (render["transparent_glass"], render["integrator"]["caustics"]) == (True, False)
    assert materials["UVMap"]["color"]["type"] == "checker"  # And not a bake.
    crates = [each for each in still.world(1).instance_sets if each.object_id > 1]
    assert sum(len(each.to_world) for each in crates) == 100
    for each in crates:
        assert each.to_world[:, 0, 3] / 100 == pytest.approx(
            each.shader.material.color[0], abs=0.02
        )
    assert "rounded to 32 values" in still.losses
