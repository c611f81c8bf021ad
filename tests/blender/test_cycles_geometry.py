"""Geometry, cameras, lights and animation, each beside Cycles' picture of the same file."""

import numpy as np
import pytest

import rayfarm
from support.blender import blocks, cycles_image, make_blend, needs_blender

pytestmark = [needs_blender, pytest.mark.slow]

FLOOR = """
floor = primitive("plane", size=14, name="Floor")
"""
PROPS = """
primitive("cube", matte(0.8, 0.1, 0.1), size=1, location=(-1.2, 0, 0.5), rotation=(0, 0, 0.5))
primitive("monkey", matte(0.1, 0.7, 0.2), size=1.4, location=(1, 0.5, 0.8))
"""
DAYLIGHT = """
sky((0.3, 0.3, 0.4))
light("SUN", energy=2, angle=0.1)
"""
SEEN = "camera()\n"
STILLS = {
    "point and spot lights": SEEN + FLOOR + PROPS + """
light("POINT", (-2, -1, 2), energy=60, color=(1, 0.5, 0.2), shadow_soft_size=0.3)
light("SPOT", (2, -2, 4), energy=400, spot_size=0.8, spot_blend=0.6).scale = (1.5, 0.6, 1)
light("SPOT", (-2, -3, 3), (-1, -2, 0), energy=100, spot_size=0.5, spot_blend=0)
""",
    "area lights": SEEN + FLOOR + PROPS + """
light("AREA", energy=80, shape="RECTANGLE", size=2, size_y=0.5).scale = (1.5, 1, 1)
light("AREA", (-3, 0, 2), energy=50, shape="ELLIPSE", size=1, size_y=2, color=(0.3, 0.5, 1))
light("AREA", (0, -2, 4), (0, -2, 0), energy=10, shape="DISK", size=0.5, spread=0.7)
""",
    "light nodes": SEEN + FLOOR + PROPS + """
lamp = light("POINT", (0, -1, 2.5), (0, -1, 0), energy=10)
lamp.data.use_nodes = True
tree = lamp.data.node_tree
heat, profile = tree.nodes.new("ShaderNodeBlackbody"), tree.nodes.new("ShaderNodeTexIES")
heat.inputs[0].default_value = 3500
profile.ies = bpy.data.texts.new("lamp.ies")
down, round = np.arange(0, 91, 5), np.arange(0, 181, 10)
candela = 100 + 90 * np.sin(np.radians(2 * down)) * np.cos(np.radians(round))[:, None]
numbers = [1, -1, 2, len(down), len(round), 1, 2, 0, 0, 0, 1, 1, 0, *down, *round, *candela.flat]
profile.ies.write("IESNA:LM-63-2002\\nTILT=NONE\\n" + " ".join(map(str, numbers)))
tree.links.new(heat.outputs[0], tree.nodes["Emission"].inputs["Color"])
tree.links.new(profile.outputs[0], tree.nodes["Emission"].inputs["Strength"])
""",
    "upright shifted lens": FLOOR + PROPS + DAYLIGHT + """
scene.render.resolution_x, scene.render.resolution_y = 48, 64
lens = camera(lens=35, shift_x=0.1, shift_y=-0.15).data
assign(lens.dof, use_dof=True, aperture_fstop=0.1, focus_object=bpy.data.objects["Cube"])
""",
    "wide pixels": FLOOR + PROPS + DAYLIGHT + """
scene.render.pixel_aspect_x = 2
camera(sensor_fit="VERTICAL", sensor_height=20, shift_x=0.2, shift_y=0.1).rotation_euler.y = 0.3
""",
    "orthographic region": FLOOR + PROPS + DAYLIGHT + """
camera(type="ORTHO", ortho_scale=5, shift_x=0.1, shift_y=0.05, clip_start=5.5)
assign(scene.render, use_border=True, use_crop_to_border=True, border_min_x=0.25, border_max_y=0.8)
""",
    "part of a panorama": FLOOR + PROPS + DAYLIGHT + """
camera((0, -2, 1), type="PANO", panorama_type="EQUIRECTANGULAR", longitude_min=-np.pi / 2,
       longitude_max=np.pi / 4 + np.pi / 20, latitude_min=-np.pi / 4, latitude_max=np.pi / 8)
""",
    "modifiers, text and curves": SEEN + FLOOR + DAYLIGHT + """
cube = primitive("cube", matte(0.8, 0.1, 0.1), size=0.8, location=(-0.8, 1, 1.2), name="Row")
cube.scale.x = -1
cube.data.materials.append(matte(0.1, 0.1, 0.9))
cube.data.polygons[3].material_index = cube.data.polygons[5].material_index = 1
cube.data.shade_smooth()
assign(cube.modifiers.new("Array", "ARRAY"), count=2, show_viewport=False)
assign(cube.modifiers.new("Smooth", "SUBSURF"), levels=0, render_levels=2)
assign(cube.modifiers.new("Wire", "WIREFRAME"), show_render=False)
bent = primitive("cube", size=1, location=(1.5, 1, 0.5))
bent.data.shade_smooth()
bent.data.normals_split_custom_set_from_vertices([v.co.normalized() for v in bent.data.vertices])
green = matte(0.1, 0.7, 0.1)
text = add("Text", bpy.data.curves.new("Text", "FONT"), (-2, -1, 0.1))
assign(text.data, body="Hi", extrude=0.1)
bpy.ops.curve.primitive_bezier_circle_add(radius=0.5, location=(1, -1, 0.2))
ring = assign(bpy.context.object.data, bevel_depth=0.15, resolution_u=1, render_resolution_u=12)
bpy.ops.object.metaball_add(radius=0.8, location=(0, -0.5, 0.5))
for data in text.data, ring, bpy.context.object.data:
    data.materials.append(green)
""",
    "instances": SEEN + FLOOR + DAYLIGHT + """
cone = primitive("cone", matte(0.8, 0.1, 0.1), radius1=0.2, depth=0.6, location=(0, 0, -5))
floor.modifiers.new("Scatter", "PARTICLE_SYSTEM")
assign(floor.particle_systems[0].settings, type="HAIR", count=150, render_type="OBJECT",
       instance_object=cone, particle_size=0.25)
grid = primitive("grid", size=2, x_subdivisions=2, y_subdivisions=2, location=(0, 0, 1))
node, geometry, output = geometry_nodes(grid)
ball = node("MeshIcoSphere", Radius=0.2).outputs[0]
ball = node("SetMaterial", Geometry=ball, Material=matte(0, 0.6, 0))
output(node("InstanceOnPoints", Points=geometry, Instance=ball.outputs[0]).outputs[0])
cloud = primitive("circle", vertices=8, radius=1.8, location=(0, 0, 0.4))
node, geometry, output = geometry_nodes(cloud)
points = node("MeshToPoints", Mesh=geometry, Radius=0.25).outputs[0]
output(node("SetMaterial", Geometry=points, Material=matte(0.1, 0.1, 0.9)).outputs[0])
lamp = light("POINT", (0, 0, 0.6), energy=20)
fitting = bpy.data.collections.new("Fitting")
fitting.objects.link(lamp)
scene.collection.objects.unlink(lamp)
for x in -1.5, 1.5:
    add("Fitting", location=(x, -2, 0), instance_type="COLLECTION", instance_collection=fitting)
""",
    "hair": SEEN + FLOOR + DAYLIGHT + """
scene.cycles_curves.shape = "THICK"
head = primitive("ico_sphere", radius=0.4, location=(-1.1, 0, 1), rotation=(1, 0, 0))
head.data.materials.append(matte(0.8, 0.3, 0.05))
head.modifiers.new("Hair", "PARTICLE_SYSTEM")
assign(head.particle_systems[0].settings, type="HAIR", count=30, hair_length=0.6, material=2,
       child_type="INTERPOLATED", rendered_child_count=5, root_radius=6, tip_radius=2, shape=0.3)
curves = bpy.data.hair_curves.new("Curves")
curves.add_curves([4] * 12)
points = [(i / 7 + 0.2 * (k % 2), 0, k * 0.6) for i in range(12) for k in range(4)]
curves.attributes["position"].data.foreach_set("vector", np.ravel(points))
curves.attributes.new("radius", "FLOAT", "POINT").data.foreach_set("value", [0.04] * 48)
curves.materials.append(matte(0.1, 0.1, 0.8))
add("Curves", curves, (0.3, 0, 0))
""",
    "random instances": SEEN + FLOOR + DAYLIGHT + """
paint = shader("BsdfDiffuse")
tree = paint.node_tree
random = tree.nodes.new("ShaderNodeObjectInfo").outputs["Random"]
tree.links.new(random, tree.nodes["Diffuse BSDF"].inputs["Color"])
for count, y in (3, -1.5), (9, 1.5):
    grid = primitive("grid", size=2.5, x_subdivisions=count, y_subdivisions=count)
    grid.location = 0, y, 0.4  # Off the floor, which a face in the same plane would fight.
    primitive("cube", paint, size=2 / count).parent = assign(grid, instance_type="FACES")
""",
    "colors of instances": SEEN + FLOOR + DAYLIGHT + """
def painted(kind, **properties):
    tree = (material := shader("BsdfDiffuse")).node_tree
    node = assign(tree.nodes.new(f"ShaderNode{kind}"), **properties)
    tree.links.new(node.outputs["Color"], tree.nodes["Diffuse BSDF"].inputs["Color"])
    return material
tinted = painted("Attribute", attribute_type="INSTANCER", attribute_name="tint")
for x, has_points in (-1.2, False), (1.2, True):
    node, geometry, output = geometry_nodes(primitive("plane", size=1.5, location=(x, 0.5, 0.6)))
    points = node("DistributePointsOnFaces", Mesh=geometry, Density=3).outputs[0]  # They have ids.
    ball = node("MeshUVSphere", Radius=0.3).outputs[0]
    ball = node("SetMaterial", Geometry=ball, Material=tinted).outputs[0]
    balls = node("InstanceOnPoints", Points=points, Instance=ball).outputs[0]
    store = node("StoreNamedAttribute", Geometry=balls, Name="tint")
    assign(store, data_type="FLOAT_VECTOR", domain="INSTANCE")
    random = assign(node("FunctionNodeRandomValue"), data_type="FLOAT_VECTOR")
    store.id_data.links.new(random.outputs[0], store.inputs["Value"])
    joined = node("JoinGeometry", Geometry=store.outputs[0])
    store.id_data.links.new(points if has_points else geometry, joined.inputs[0])
    output(joined.outputs[0])
crate = bpy.data.collections.new("Crate")
for z, material in (0, painted("ObjectInfo")), (0.5, tinted):
    crate.objects.link(box := primitive("cube", material, size=0.5, location=(0, 0, z)))
    scene.collection.objects.unlink(box)
for x, color in (-0.6, (1, 0, 0, 1)), (0.6, (0, 0, 1, 1)):
    copy = add("Crate", location=(x, -1.8, 0.26), color=color, instance_collection=crate)
    assign(copy, instance_type="COLLECTION")["tint"] = 0.5 + x / 2
""",
    "closed room": """
camera((0, -1.8, 0), (0, 0, 0), lens=20)
primitive("cube", matte(0.9, 0.9, 0.9), size=4)
light("POINT", (0, 0, 1), energy=10)
scene.cycles.diffuse_bounces = 2
""",
    "visibility": SEEN + FLOOR + """
light("SUN", energy=3)
scene.render.film_transparent = True
def block(x, y, **properties):
    cube = primitive("cube", matte(0.8, 0.2, 0.1), size=0.7, location=(x, y, 0.6))
    return assign(cube, **properties)
block(-1.5, -1, visible_camera=False)
block(-0.3, -1, visible_shadow=False)
block(1, -1, hide_render=True)
block(2, 0, hide_viewport=True)
for x, switch in (-2, "exclude"), (-0.7, "holdout"), (0.7, "indirect_only"):
    collection, cube = bpy.data.collections.new(switch), block(x, 1)
    scene.collection.children.link(collection)
    scene.collection.objects.unlink(cube)
    collection.objects.link(cube)
    setattr(bpy.context.view_layer.layer_collection.children[switch], switch, True)
""",
}  # fmt: skip
BLUR = "assign(scene.render, use_motion_blur=True, motion_blur_shutter=0.8)\n"
ANIMATIONS = {
    "cuts, lamps and appearances": FLOOR + PROPS + """
scene.frame_start = 0
first, second = camera(), camera((5, -3, 2), lens=30)
assign(second.data.dof, use_dof=True, aperture_fstop=0.1, focus_distance=3)
animate(first, "location", {0: (0, -6, 3), 1: (1, -6, 3)})
scene.timeline_markers.new("a", frame=0).camera = first
scene.timeline_markers.new("b", frame=2).camera = second
lamp = light("SPOT", energy=600)
animate(lamp.data, "spot_size", {0: 0.6, 3: 1.4})
animate(light("SUN", (-2, -2, 3), energy=1), "hide_render", {0: True, 1: False, 3: True})
animate(bpy.data.objects["Cube"], "hide_render", {0: False, 1: True, 2: False})
animate(bpy.data.objects["Suzanne"], "scale", {0: (0, 0, 0), 2: (1, 1, 1)})
""",
    "a driver on a hidden object": SEEN + FLOOR + DAYLIGHT + """
paint = matte(0, 0, 0.2)
color = paint.node_tree.nodes["Diffuse BSDF"].inputs["Color"]
color.driver_add("default_value", 0).driver.expression = "frame / 3"
primitive("cube", paint, size=1.5, location=(0, 0, 0.8)).hide_viewport = True
""",
    "blurred motion": SEEN + FLOOR + DAYLIGHT + BLUR + """
scene.render.motion_blur_position = "START"
bar = primitive("cube", matte(0.8, 0.1, 0.1), location=(-1.2, 0, 1), scale=(0.9, 0.1, 0.1))
animate(bar, "rotation_euler", {0: (0, 0, 0), 5: (0, 7, 0)})
blob = primitive("cube", matte(0.1, 0.1, 0.8), size=0.6, location=(0.3, 0, 0.3))
blob.shape_key_add()
key = blob.shape_key_add()
for point in key.data:
    point.co.x += 2.5 * (point.co.z > 0)
animate(key, "value", {1: 0, 3: 1})
""",
    "simulations": SEEN + FLOOR + DAYLIGHT + BLUR + """
scene.render.fps, scene.frame_start, scene.frame_end, scene.frame_step = 10, 3, 6, 3
bpy.ops.rigidbody.object_add(type="PASSIVE")
primitive("cube", matte(0.8, 0.1, 0.1), size=0.7, location=(-1.5, 0, 2), rotation=(0.4, 0.3, 0))
bpy.ops.rigidbody.object_add()
drop = primitive("ico_sphere", matte(0.1, 0.1, 0.8), location=(0, 0, -9))
emitter = primitive("plane", size=1.5, location=(1, 0, 2))
emitter.modifiers.new("Rain", "PARTICLE_SYSTEM")
assign(emitter.particle_systems[0].settings, count=20, frame_end=6, render_type="OBJECT",
       instance_object=drop, particle_size=0.15)
for frame in range(1, 8):
    scene.frame_set(frame)
""",
}  # fmt: skip
FRAMES = {
    "cuts, lamps and appearances": [0, 1, 2, 3],
    "a driver on a hidden object": [1, 3],
    "blurred motion": [1, 3],
    "simulations": [3, 6],
}


def assert_alike(ours, cycles):
    """A misplaced or missing thing shows in its own block, however small a part of the mean."""
    cycles = cycles[..., : ours.shape[2]]
    assert ours.shape == cycles.shape
    assert ours.mean(axis=(0, 1)) == pytest.approx(cycles.mean(axis=(0, 1)), rel=0.03)
    ours, cycles = blocks(ours, 4), blocks(cycles, 4)
    assert (abs(ours - cycles) / (cycles + cycles.mean())).max() < 0.1


@pytest.mark.parametrize("name", STILLS)
def test_a_still_looks_as_in_cycles(tmp_path, name):
    blend = make_blend(tmp_path / "still.blend", STILLS[name], cycles_frames=[1])
    ours = rayfarm.render(blend, cpus=1).image()
    np.save(tmp_path / "ours-1.npy", ours)  # To look at, beside Cycles'.
    assert_alike(ours, cycles_image(blend))


@pytest.mark.parametrize("name", ANIMATIONS)
def test_each_frame_looks_as_in_cycles(tmp_path, name):
    blend = make_blend(tmp_path / "shot.blend", ANIMATIONS[name], cycles_frames=FRAMES[name])
    rendering = rayfarm.render(blend, cpus=1)
    for number in FRAMES[name]:
        np.save(tmp_path / f"ours-{number}.npy", rendering.frame(number).image())
    for number in FRAMES[name]:
        assert_alike(rendering.frame(number).image(), cycles_image(blend, number))


GLASS_AND_CHROME = SEEN + FLOOR + """
glass = shader("BsdfPrincipled", Base_Color=(1, 1, 1, 1), Roughness=0, Transmission_Weight=1)
primitive("uv_sphere", glass, radius=0.8, location=(-1, 0, 1.1)).data.shade_smooth()
chrome = shader("BsdfPrincipled", Roughness=0.02, Metallic=1)
primitive("cube", chrome, size=1.2, location=(1.2, 0.5, 0.61), rotation=(0, 0, 0.6))
sun = light("SUN", (-2, -3, 3), energy=3).data
"""  # fmt: skip


@pytest.mark.parametrize(
    ("angle", "settings"),
    [
        (0.15, "sample_clamp_indirect=0, blur_glossy=0, samples=512"),  # Cycles needs a large sun.
        (0.01, "caustics_reflective=False, caustics_refractive=False"),
    ],
    ids=["caustics", "no caustics"],
)
def test_a_sun_over_glass_and_chrome_gives_as_much_light_as_in_cycles(tmp_path, angle, settings):
    source = f"{GLASS_AND_CHROME}sun.angle = {angle}\nassign(scene.cycles, {settings})"
    blend = make_blend(tmp_path / "sun.blend", source, cycles_frames=[1])
    ours = rayfarm.render(blend, cpus=1).image()
    assert ours.mean() == pytest.approx(cycles_image(blend)[..., :3].mean(), rel=0.03)
