"""Published Mitsuba scenes, reduced to what the last release and every peer can render.

The reduction is fixed, unlike `rayfarm convert`, so that every renderer gets the same file. Plastic
becomes `principled`, Beckmann becomes GGX, masks become opaque, and thin glass is left out.
"""

import json
import math
import os
import struct
import zlib
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import trimesh

from .measures import Json

NAMES = "veach-ajar", "torus", "living-room-2"
ALUMINUM = [1.657, 0.880, 0.521], [9.224, 6.270, 4.837]  # eta and k.
IORS = {"acrylic glass": 1.49}
HAS_NORMALS, IS_DOUBLE = 1, 0x2000  # Flags of a serialized mesh.


def source_folder(name: str) -> Path | None:
    models = os.environ.get("RAYFARM_TEST_MODELS")
    return Path(models, "mitsuba", name) if models else None


def _value(element: Element, name: str, default: str = "") -> str:
    found = element.find(f"*[@name='{name}'][@value]")
    return default if found is None else found.attrib["value"]


def _numbers(text: str) -> list[float]:
    return [float(word) for word in text.replace(",", " ").split()]


def _matrix(element: Element) -> np.ndarray:
    total = np.eye(4)
    for step in element.findall("transform[@name='to_world']/*"):
        xyz = [float(step.get(axis, step.tag == "scale")) for axis in "xyz"]
        match step.tag:
            case "matrix":
                matrix = np.reshape(_numbers(step.attrib["value"]), (4, 4))
            case "rotate":
                angle = math.radians(float(step.attrib["angle"]))
                matrix = trimesh.transformations.rotation_matrix(angle, xyz)
            case "lookat":
                origin, target, up = (_numbers(step.attrib[k]) for k in ("origin", "target", "up"))
                matrix = np.eye(4)
                matrix[:3, 1:] = np.transpose([up, np.subtract(target, origin), origin])
            case kind:
                matrix = trimesh.transformations.compose_matrix(**{kind: xyz})
        total = matrix @ total
    return total


def _color(bsdf: Element, name: str, default: str) -> Json | list[float]:
    if (texture := bsdf.find(f"texture[@name='{name}']")) is None:
        return _numbers(_value(bsdf, name, default))
    if texture.get("type") == "bitmap":
        return {"file": _value(texture, "filename")}
    return np.mean([_numbers(_value(texture, key)) for key in ("color0", "color1")], 0).tolist()


def _material(element: Element) -> Json | None:
    *_, bsdf = element.iter("bsdf")
    roughness = {"roughness": math.sqrt(float(_value(bsdf, "alpha", "0")))}
    match bsdf.attrib["type"].removeprefix("rough"):
        case "diffuse":
            return {"type": "diffuse", "color": _color(bsdf, "reflectance", "0.5 0.5 0.5")}
        case "plastic":
            color = _color(bsdf, "diffuse_reflectance", "0.5 0.5 0.5")
            return {"type": "principled", "base_color": color, "metallic": 0, **roughness}
        case "dielectric" if not any(_color(bsdf, "specular_transmittance", "1")):
            return {"type": "principled", "base_color": 0, "metallic": 0, **roughness}
        case "dielectric":
            ior = _value(bsdf, "int_ior")
            return {"type": "glass", "ior": IORS.get(ior) or float(ior), **roughness}
        case "conductor" if _value(bsdf, "material") == "none":
            return {"type": "mirror", "color": 1}
        case "conductor":
            eta, k = (_numbers(_value(bsdf, key)) for key in ("eta", "k"))
            eta, k = np.array((eta, k) if eta else ALUMINUM)
            if min(tint := _color(bsdf, "specular_reflectance", "1")) == 1:
                return {"type": "metal", "eta": eta.tolist(), "k": k.tolist(), **roughness}
            color = ((eta - 1) ** 2 + k**2) / ((eta + 1) ** 2 + k**2) * tint
            return {"type": "principled", "base_color": color.tolist(), "metallic": 1, **roughness}
    return None


def _serialized_mesh(path: Path, index: int) -> trimesh.Trimesh:
    content = path.read_bytes()
    [version], [count] = struct.unpack_from("<H", content, 2), struct.unpack("<I", content[-4:])
    offset_type = np.dtype("<u8" if version > 3 else "<u4")
    offsets = np.frombuffer(content[-4 - count * offset_type.itemsize : -4], offset_type)
    data = zlib.decompressobj().decompress(content[int(offsets[index]) + 4 :])
    [flags], start = struct.unpack_from("<I", data), data.index(0, 4) + 1 if version > 3 else 4
    vertices, faces = struct.unpack_from("<QQ", data, start)
    floats = np.dtype("<f8" if flags & IS_DOUBLE else "<f4")
    vectors = np.frombuffer(data, floats, vertices * (6 if flags & HAS_NORMALS else 3), start + 16)
    positions, *normals = vectors.reshape(-1, vertices, 3)
    indices = np.frombuffer(data[-12 * faces :], "<u4").reshape(-1, 3)
    normals = normals[0] if normals else None
    return trimesh.Trimesh(positions, indices, vertex_normals=normals, process=False)


def _shape(shape: Element, source: Path, path: Path) -> Json:
    to_world, file = _matrix(shape), source / _value(shape, "filename")
    if shape.get("type") == "rectangle":
        corner, u, v = to_world[:3] @ [-1, -1, 0, 1], 2 * to_world[:3, 0], 2 * to_world[:3, 1]
        if np.linalg.det(to_world) < 0:  # Mitsuba transforms the normal, and not the winding.
            u, v = v, u
        return {"type": "quad", "corner": corner.tolist(), "u": u.tolist(), "v": v.tolist()}
    if shape.get("type") == "serialized":
        mesh = _serialized_mesh(file, int(_value(shape, "shape_index")))
    else:
        mesh = trimesh.load_mesh(file, process=False)
    mesh.update_faces(mesh.area_faces > 0)
    mesh.remove_unreferenced_vertices()
    is_smooth = _value(shape, "face_normals") != "true"
    mesh.apply_transform(to_world).export(path, vertex_normal=is_smooth)
    return {"type": "model", "file": path.name}


def write_published(name: str, folder: Path) -> Json:
    """Write a scene's meshes and textures in `folder`, and return the scene."""
    source = source_folder(name)
    assert source
    root, objects = ElementTree.parse(source / "scene.xml").getroot(), []
    named = {bsdf.get("id"): bsdf for bsdf in root.findall("bsdf")}
    for number, shape in enumerate(root.findall("shape")):
        reference = shape.find("ref")
        if material := _material(shape if reference is None else named[reference.get("id")]):
            objects.append(_shape(shape, source, folder / f"{number}.ply") | {"material": material})
            if (emitter := shape.find("emitter")) is not None:
                objects[-1]["emission"] = _numbers(_value(emitter, "radiance"))
    if "textures/" in json.dumps(objects):
        (folder / "textures").symlink_to(source.absolute() / "textures")
    lights = [
        {
            "type": "directional",
            "direction": _matrix(sun)[:3, 2].tolist(),
            "irradiance": _numbers(_value(sun, "irradiance")),
        }
        for sun in root.findall("emitter[@type='directional']")
    ]
    [sensor], size = root.findall("sensor"), [int(_value(root, key)) for key in ("resx", "resy")]
    _, up, forward, position = _matrix(sensor)[:3].T
    half_height = math.tan(math.radians(float(_value(sensor, "fov"))) / 2) * size[1] / size[0]
    camera = {"position": position.tolist(), "look_at": (position + forward).tolist()}
    camera |= {"up": up.tolist(), "fov": 2 * math.degrees(math.atan(half_height))}
    render = {"width": size[0], "height": size[1]}
    return {"camera": camera, "objects": objects, "lights": lights, "render": render}
