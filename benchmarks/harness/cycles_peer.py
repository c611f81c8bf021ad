"""Blender's Cycles as a peer: `python -m harness.cycles_peer [guiding]`, in a Python with bpy.

Denoising, clamping and adaptive sampling are off, and the light tree is on. Spheres become smooth
meshes of 20,480 triangles or, if they only emit, sphere lights. GLB files go through Blender's own
importer, whose principled material is close to glTF's but not the same.
"""

import math
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import bpy
import numpy as np
import trimesh
from mathutils import Matrix, Vector

from .measures import Json
from .remote import Renderer, Unsupported, serve
from .shapes import (
    DEFAULT_MATERIAL,
    PLAIN_PRINCIPLED,
    at_frame,
    distinct_shapes,
    focus_distance,
    grid_of,
    is_all_subsurface,
    matrix,
    triangles,
    vec3,
)

# The whole scene is turned so that its environment lies as Cycles maps one.
TO_BLENDER = np.array([[0, 0, -1, 0], [-1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
UNDO_GLTF_IMPORT = matrix({"rotate": [-90, 0, 0]})


def node(tree: Any, kind: str, inputs: dict[str | int, Any], **settings: Any) -> Any:
    """Add a shader node, and return its first output. An input is a value or another's output."""
    made = tree.nodes.new(f"ShaderNode{kind}")
    for name, value in settings.items():
        setattr(made, name, value)
    for name, value in inputs.items():
        if isinstance(value, bpy.types.NodeSocket):
            tree.links.new(value, made.inputs[name])
        else:
            made.inputs[name].default_value = value
    return made.outputs[0]


def color(tree: Any, value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return node(tree, "TexImage", {}, image=bpy.data.images.load(str(folder / value["file"])))
    return [*vec3(value), 1]


def bsdf(tree: Any, spec: Json, folder: Path) -> Any:
    rough = {"Roughness": spec.get("roughness", 0)}
    match spec["type"]:
        case "principled" if is_all_subsurface(spec):
            inputs = {"Color": color(tree, spec["base_color"], folder), "Roughness": 1}
            # Cycles divides a radius by 4 pi to make it a mean free path.
            inputs |= {"Radius": vec3(spec["subsurface_radius"]), "Scale": 4 * math.pi}
            return node(tree, "SubsurfaceScattering", inputs, falloff="RANDOM_WALK")
        case "diffuse":
            return node(tree, "BsdfDiffuse", {"Color": color(tree, spec["color"], folder)})
        case "mirror":
            tint = {"Color": color(tree, spec["color"], folder)}
            return node(tree, "BsdfAnisotropic", tint | rough, distribution="GGX")
        case "glass" if "absorption" not in spec:
            inputs = {"Color": [1] * 4, "IOR": spec.get("ior", 1.5)} | rough
            return node(tree, "BsdfGlass", inputs, distribution="GGX")
        case "metal" if "eta" in spec:
            inputs = {"IOR": vec3(spec["eta"]), "Extinction": vec3(spec["k"])} | rough
            exact = {"distribution": "GGX", "fresnel_type": "PHYSICAL_CONDUCTOR"}
            return node(tree, "BsdfMetallic", inputs, **exact)
        case "principled" if spec.keys() == PLAIN_PRINCIPLED:
            inputs = {"Base Color": color(tree, spec["base_color"], folder)} | rough
            return node(tree, "BsdfPrincipled", inputs | {"Metallic": spec["metallic"]})
    raise Unsupported(f"this {spec['type']} material")


def material(shape: Json, folder: Path) -> Any:
    made = bpy.data.materials.new("material")
    tree = made.node_tree
    surface = bsdf(tree, shape.get("material", DEFAULT_MATERIAL), folder)
    if "emission" in shape:
        emission = node(tree, "Emission", {"Color": color(tree, shape["emission"], folder)})
        is_back = tree.nodes.new("ShaderNodeNewGeometry").outputs["Backfacing"]
        front = node(tree, "MixShader", {0: is_back, 1: emission})
        surface = node(tree, "AddShader", {0: front, 1: surface})
        made.cycles.emission_sampling = "FRONT"
    tree.links.new(surface, tree.nodes["Material Output"].inputs["Surface"])
    return made


def fill(tree: Any, output: str, medium: Json) -> None:
    inputs = {"Anisotropy": medium.get("anisotropy", 0)}
    for ours, theirs in ("absorption", "Absorption"), ("scattering", "Scatter"):
        value = vec3(medium.get(ours, 0))
        if isinstance(medium.get("density"), dict):
            density = node(tree, "Attribute", {}, attribute_name="density").node.outputs["Fac"]
            value = node(tree, "VectorMath", {0: value, "Scale": density}, operation="SCALE")
        inputs[f"{theirs} Coefficients"] = value
    tree.links.new(node(tree, "VolumeCoefficients", inputs), tree.nodes[output].inputs["Volume"])


def add_grid(shape: Json, to_world: np.ndarray, folder: Path) -> None:
    bpy.utils.expose_bundled_modules()
    import openvdb

    (values, to_box), grid = grid_of(shape, folder), openvdb.FloatGrid()
    grid.name = "density"
    grid.copyFromArray(np.ascontiguousarray(values.T))
    volume, made = bpy.data.volumes.new("grid"), bpy.data.materials.new("grid")
    volume.filepath, volume.render.space = str(folder / "peer.vdb"), "WORLD"
    volume.render.precision = "FULL"
    openvdb.write(volume.filepath, [grid])
    made.node_tree.nodes.remove(made.node_tree.nodes["Principled BSDF"])
    fill(made.node_tree, "Material Output", shape["interior"])
    volume.materials.append(made)
    voxel = 1 / np.array(values.T.shape)
    place(volume, to_world @ to_box @ matrix({"scale": voxel, "translate": voxel / 2}))


def mesh(shape: Json, folder: Path) -> Any:
    if shape["type"] == "sphere":
        sphere = trimesh.creation.icosphere(5, shape["radius"])
        data = {"vertices": sphere.vertices + shape["center"], "faces": sphere.faces, "normals": ()}
    else:
        data = triangles(shape, folder)
    made, faces = bpy.data.meshes.new("mesh"), np.array(data["faces"])
    vertices = np.array(data["vertices"]).tolist()
    made.from_pydata(vertices, [], faces.tolist(), shade_flat="normals" not in data)
    if "uvs" in data:
        made.uv_layers.new().uv.foreach_set("vector", np.array(data["uvs"], "f4")[faces].ravel())
    made.materials.append(material(shape, folder))
    return made


def place(data: Any, to_world: Any) -> Any:
    placed = bpy.data.objects.new("object", data)
    placed.matrix_world = Matrix((TO_BLENDER @ np.array(to_world)).tolist())
    bpy.context.scene.collection.objects.link(placed)
    return placed


def add_shape(shape: Json, matrices: list[np.ndarray], folder: Path) -> None:
    only_emits = "emission" in shape and shape.get("material") == {"type": "diffuse", "color": 0}
    if shape["type"] == "sphere" and only_emits and np.array_equal(matrices, [np.eye(4)]):
        intensity = np.multiply(shape["emission"], math.pi * shape["radius"] ** 2)
        light = add_light({"type": "point", "position": shape["center"], "intensity": intensity})
        light.data.shadow_soft_size, light.data.use_soft_falloff = shape["radius"], False
        light.visible_camera = True
    elif "interior" in shape:
        add_grid(shape, matrices[0], folder)
    elif shape.get("file", "").lower().endswith(".glb") and "material" not in shape:
        for to_world in matrices:
            bpy.ops.import_scene.gltf(filepath=str(folder / shape["file"]))
            moved = Matrix((TO_BLENDER @ to_world @ UNDO_GLTF_IMPORT).tolist())
            for root in (part for part in bpy.context.selected_objects if not part.parent):
                root.matrix_world = moved @ root.matrix_world
    else:
        shared = mesh(shape, folder)
        for to_world in matrices:
            place(shared, to_world)


def add_light(spec: Json) -> Any:
    if spec["type"] == "directional":
        light, strength = bpy.data.lights.new("sun", "SUN"), np.array(vec3(spec["irradiance"]))
        light.angle = math.radians(spec.get("angular_diameter", 0))
    else:
        light = bpy.data.lights.new("lamp", spec["type"].upper())
        light.shadow_soft_size, strength = 0, 4 * math.pi * np.array(vec3(spec["intensity"]))
    if spec["type"] == "spot":
        inner, outer = np.radians([spec["inner_angle"], spec["outer_angle"]])
        light.spot_size = 2 * outer
        light.spot_blend = (math.cos(inner) - math.cos(outer)) / (1 - math.cos(outer))
    light.energy, light.color = strength.max(), strength / strength.max()
    rotation = Vector(spec.get("direction", [0, 0, -1])).to_track_quat("-Z", "Y")
    return place(light, Matrix.LocRotScale(spec.get("position"), rotation, None))


def add_environment(spec: Json, folder: Path) -> None:
    world = bpy.context.scene.world = bpy.data.worlds.new("world")
    tree = world.node_tree
    if "color" in spec:
        inputs = {"Color": color(tree, spec["color"], folder)}
    else:
        image = bpy.data.images.load(str(folder / spec["file"]))
        inputs = {"Color": node(tree, "TexEnvironment", {}, image=image)}
        inputs["Strength"] = spec.get("scale", 1)
        inputs["Color"].node.texture_mapping.rotation[2] = -math.radians(spec.get("rotation", 0))
    tree.links.new(node(tree, "Background", inputs), tree.nodes["World Output"].inputs["Surface"])


def camera_matrix(spec: Json) -> Any:
    back = (Vector(spec["position"]) - Vector(spec["look_at"])).normalized()
    right = Vector(spec.get("up", [0, 1, 0])).cross(back).normalized()
    rotation = Matrix([right, back.cross(right), back]).transposed()
    return Matrix.LocRotScale(spec["position"], rotation, None)


def add_camera(spec: Json) -> None:
    lens = bpy.data.cameras.new("lens")
    lens.sensor_fit, lens.clip_end = "VERTICAL", 1e6
    lens.angle_y = math.radians(spec["fov"])
    if radius := spec.get("aperture_radius"):
        lens.dof.use_dof, lens.dof.focus_distance = True, focus_distance(spec)
        lens.dof.aperture_fstop = lens.lens / 1000 / (2 * radius)
    bpy.context.scene.camera = place(lens, camera_matrix(spec))


def key_motion(scene: Json, shapes: list[Any]) -> None:
    """Key the camera and the shapes at the three times at which Cycles samples by default."""
    shutter = bpy.context.scene.render.motion_blur_shutter = scene["render"]["shutter"]
    bpy.context.scene.render.use_motion_blur = True
    for frame in 1 - shutter / 2, 1 + shutter / 2, 1:
        posed = at_frame(scene, frame)
        matrices = [each for _, copies in distinct_shapes(posed) for each in copies]
        matrices.append(camera_matrix(posed["camera"]))
        for placed, to_world in zip([*shapes, bpy.context.scene.camera], matrices, strict=True):
            placed.matrix_world = Matrix((TO_BLENDER @ np.array(to_world)).tolist())
            for path in "location", "rotation_euler", "scale":
                placed.keyframe_insert(path, frame=frame)


def configure(render: Json) -> None:
    output, cycles = bpy.context.scene.render, bpy.context.scene.cycles
    output.engine, output.image_settings.file_format = "CYCLES", "OPEN_EXR"
    output.resolution_x, output.resolution_y = render["width"], render["height"]
    output.threads_mode, output.threads, output.use_persistent_data = "FIXED", 1, True
    cycles.use_denoising = cycles.use_adaptive_sampling = False
    cycles.sample_clamp_direct = cycles.sample_clamp_indirect = cycles.blur_glossy = 0
    cycles.use_guiding = "guiding" in sys.argv[1:]
    cycles.pixel_filter_type = "BOX"
    indirect = render["integrator"]["max_bounces"] - 1  # Cycles does not count direct light.
    cycles.max_bounces = cycles.diffuse_bounces = indirect
    cycles.glossy_bounces = cycles.transmission_bounces = cycles.volume_bounces = indirect


def trace(samples: int, seed: int) -> float:
    bpy.context.scene.cycles.samples, bpy.context.scene.cycles.seed = samples, seed
    bpy.context.scene.update_tag()  # With persistent data, Cycles would keep the old values.
    started = time.process_time()
    bpy.ops.render.render()
    return time.process_time() - started


def last_image() -> np.ndarray:
    with tempfile.NamedTemporaryFile(suffix=".exr") as file:
        bpy.data.images["Render Result"].save_render(file.name)
        image = bpy.data.images.load(file.name)
        pixels = np.array(image.pixels).reshape(image.size[1], image.size[0], -1)[::-1, :, :3]
    bpy.data.images.remove(image)
    return pixels


def load(scene: Json, folder: Path) -> Renderer:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    for shape, matrices in distinct_shapes(scene):
        add_shape(shape, matrices, folder)
    shapes = list(bpy.context.scene.collection.objects)
    for light in scene.get("lights", []):
        add_light(light)
    if "environment" in scene or "atmosphere" in scene:
        add_environment(scene.get("environment", {"color": 0}), folder)
    if "atmosphere" in scene:  # It has no bounds here, so it suits only a closed room.
        fill(bpy.context.scene.world.node_tree, "World Output", scene["atmosphere"])
    add_camera(scene["camera"])
    if "animation" in scene:
        key_motion(scene, shapes)
    configure(scene["render"])
    trace(1, 0)  # Builds the BVH.

    def render(samples: int, seed: int) -> tuple[np.ndarray, float]:
        """The time for one sample is taken off, and with it what each render spends on set-up."""
        set_up = trace(1, seed + 1)
        seconds = (trace(samples, seed) - set_up) * samples / (samples - 1)
        return last_image(), seconds

    return render


if __name__ == "__main__":
    serve(bpy.app.version_string, load)
