# ruff: noqa: F821
"""Builds node trees and their images. This runs in Blender, after blender_prelude.py."""


def node(kind, output=0, /, **fields):
    """Describe a node. Capitalized keywords are inputs, `inputs` are those by index, and the rest
    are properties, or functions to call with the node."""
    return {"kind": kind, "output": output, "fields": fields}


def connect(tree, socket, value):
    if not isinstance(value, dict):
        if socket.type == "RGBA":
            value = (*value, 1) if isinstance(value, tuple) else (value, value, value, 1)
        socket.default_value = value
        return
    if (made := value["fields"].get(key := ("made", tree.as_pointer()))) is None:
        kind = value["kind"]
        made = tree.nodes.new(kind if kind.startswith("Node") else f"ShaderNode{kind}")
        fields = {name: v for name, v in value["fields"].items() if isinstance(name, str)}
        for name, given in fields.items():
            if callable(given):
                given(made)
            elif name.islower() and name != "inputs":
                setattr(made, name, given)
        inputs = {n.replace("_", " "): v for n, v in fields.items() if n[0].isupper()}
        for name, given in (inputs | dict(enumerate(fields.get("inputs", ())))).items():
            usable = [each for each in made.inputs if each.enabled]
            matches = (s for s in usable if name in (s.name, s.identifier))
            connect(tree, usable[name] if isinstance(name, int) else next(matches), given)
        value["fields"][key] = made
    name, outputs = value["output"], [each for each in made.outputs if each.enabled]
    tree.links.new(outputs[name] if isinstance(name, int) else made.outputs[name], socket)


def output(described, name):
    return described | {"output": name}


def fill(owner, output_kind, **outputs):
    owner.use_nodes = True
    owner.node_tree.nodes.clear()
    sockets = owner.node_tree.nodes.new(output_kind).inputs
    for name, value in outputs.items():
        if value is not None:
            connect(owner.node_tree, sockets[name], value)
    return owner


def material(surface=None, volume=None, displacement=None, name="Material", **properties):
    made = assign(bpy.data.materials.new(name), **properties)
    outputs = {"Surface": surface, "Volume": volume, "Displacement": displacement}
    return fill(made, "ShaderNodeOutputMaterial", **outputs)


def world(surface, volume=None):
    made = bpy.data.worlds.new("World")
    scene.world = fill(made, "ShaderNodeOutputWorld", Surface=surface, Volume=volume)


def principled(**inputs):
    return node("BsdfPrincipled", **inputs)


def diffuse(color, **inputs):
    return node("BsdfDiffuse", Color=color, **inputs)


def glossy(color, roughness, **inputs):
    return node("BsdfAnisotropic", Color=color, Roughness=roughness, **inputs)


def mixed(factor, a, b):
    return node("MixShader", inputs=[factor, a, b])


def blended(blend_type, factor, a, b):
    return node("Mix", data_type="RGBA", blend_type=blend_type, inputs=[factor, a, b])


def calculated(operation, *inputs):
    return node("Math", operation=operation, inputs=inputs)


def mapped(coordinates="UV", **inputs):
    return node("Mapping", Vector=node("TexCoord", coordinates), **inputs)


def ramp(factor, first, last):
    def place(made):
        for stop, (position, color) in zip(made.color_ramp.elements, (first, last), strict=True):
            stop.position, stop.color = position, (*color, 1)

    return node("ValToRGB", Fac=factor, place=place)


def picture(name, function, size=(64, 64), color_space="sRGB"):
    """Save and load an image whose channels are a function of u and v."""
    u, v = np.meshgrid(*((np.arange(side) + 0.5) / side for side in size))
    channels = [*function(u, v), 1][:4]
    is_float = name.endswith(".exr")
    made = bpy.data.images.new(name, *size, alpha=True, float_buffer=is_float)
    made.pixels.foreach_set(
        np.stack(np.broadcast_arrays(u, *channels)[1:], -1).astype("f4").ravel()
    )
    made.file_format = "OPEN_EXR" if is_float else "PNG"
    made.save(filepath=str(Path(name).absolute()))
    bpy.data.images.remove(made)
    loaded = bpy.data.images.load(str(Path(name).absolute()))
    if not is_float:
        loaded.colorspace_settings.name = color_space
    return loaded


def tartan(u, v):
    return 0.2 + 0.7 * u, 0.2 + 0.7 * (v > 0.6), 0.9 - 0.8 * ((u < 0.3) & (v < 0.3))
