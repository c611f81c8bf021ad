"""Runs in Blender before a test's own script: an empty Cycles scene, and ways to fill it."""

from pathlib import Path

import bpy
import numpy as np
from mathutils import Vector

bpy.ops.wm.read_factory_settings(use_empty=True)
scene = bpy.context.scene
scene.render.engine = "CYCLES"
scene.render.resolution_x, scene.render.resolution_y = 64, 48
scene.render.threads_mode, scene.render.threads = "FIXED", 1
scene.view_settings.view_transform = "Standard"
scene.cycles.samples = 64
scene.cycles.use_denoising = scene.cycles.use_adaptive_sampling = False
scene.frame_end = 3


def add(name, data=None, location=(0, 0, 0), look_at=None, **properties):
    obj = bpy.data.objects.new(name, data)
    scene.collection.objects.link(obj)
    obj.location = location
    if look_at is not None:
        obj.rotation_euler = (Vector(look_at) - obj.location).to_track_quat("-Z", "Y").to_euler()
    return assign(obj, **properties)


def assign(target, **properties):
    for name, value in properties.items():
        setattr(target, name, value)
    return target


def camera(location=(0, -6, 3), look_at=(0, 0, 0.5), **properties):
    data = assign(bpy.data.cameras.new("Camera"), **properties)
    scene.camera = add("Camera", data, location, look_at)
    return scene.camera


def light(kind, location=(2, -2, 4), look_at=(0, 0, 0), **properties):
    data = assign(bpy.data.lights.new(kind.title(), kind), **properties)
    return add(kind.title(), data, location, look_at)


def sky(color=(1, 1, 1)):
    scene.world = bpy.data.worlds.new("World")
    scene.world.use_nodes, scene.world.color = True, color
    scene.world.node_tree.nodes["Background"].inputs[0].default_value = (*color, 1)


def shader(kind, name=None, **inputs):
    """Return a material of one node, such as shader("BsdfDiffuse", Color=(1, 0, 0, 1))."""
    material = bpy.data.materials.new(name or kind)
    material.use_nodes = True
    tree = material.node_tree
    node = tree.nodes.new(f"ShaderNode{kind}")
    for key, value in inputs.items():
        node.inputs[key.replace("_", " ")].default_value = value
    tree.links.new(node.outputs[0], tree.nodes["Material Output"].inputs["Surface"])
    return material


def matte(*color):
    material = shader("BsdfDiffuse", "Matte", Color=(*color, 1))
    material.diffuse_color = (*color, 1)
    return material


def primitive(kind, material=None, name=None, **arguments):
    getattr(bpy.ops.mesh, f"primitive_{kind}_add")(**arguments)
    obj = bpy.context.object
    obj.name = name or obj.name
    obj.data.materials.append(material or matte(0.6, 0.6, 0.6))
    return obj


def animate(target, path, values):
    """Key a property, linearly, from a dict of values by frame."""
    for frame, value in values.items():
        setattr(target, path, value)
        target.keyframe_insert(path, frame=frame)
    action = target.id_data.animation_data.action
    holder = action.layers[0].strips[0].channelbags[0] if bpy.app.version >= (4, 4) else action
    for key in (key for curve in holder.fcurves for key in curve.keyframe_points):
        key.interpolation = "CONSTANT" if key.interpolation == "CONSTANT" else "LINEAR"


def geometry_nodes(obj):
    """Add a modifier. Return a function that adds a node, the input's socket and the output's."""
    tree = bpy.data.node_groups.new("Nodes", "GeometryNodeTree")
    for side in "INPUT", "OUTPUT":
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    obj.modifiers.new("Nodes", "NODES").node_group = tree

    def node(kind, **inputs):
        made = tree.nodes.new(kind if "Node" in kind else f"GeometryNode{kind}")
        for key, value in inputs.items():
            socket = made.inputs[key.replace("_", " ")]
            if isinstance(value, bpy.types.NodeSocket):
                tree.links.new(value, socket)
            else:
                socket.default_value = value
        return made

    return (
        node,
        node("NodeGroupInput").outputs[0],
        lambda out: node("NodeGroupOutput", Geometry=out),
    )


def save(name):
    bpy.ops.wm.save_as_mainfile(filepath=str(Path(name).absolute()))


def render_with_cycles(stem, frames):
    """Write each frame's linear RGBA, top row first, to STEM-FRAME.npy."""
    scene.render.image_settings.file_format = "OPEN_EXR"
    scene.render.image_settings.color_mode = "RGBA"
    for frame in frames:
        scene.frame_set(frame)
        scene.render.filepath = str(Path(f"{stem}-{frame}.exr").absolute())
        bpy.ops.render.render(write_still=True)
        image = bpy.data.images.load(scene.render.filepath)
        pixels = np.array(image.pixels[:], np.float32).reshape(image.size[1], image.size[0], 4)
        np.save(f"{stem}-{frame}.npy", pixels[::-1])
