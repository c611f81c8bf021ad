"""Converts a material, on one slot of a shape, into the fields of a scene object."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from ..context import Export
from ..options import Json
from .bsdfs import Bsdf
from .closures import Layer, Mix, layer_of
from .evaluate import fold
from .graph import Link, Node, Value, equals, kind_of, links_in, multiply
from .media import mesh_medium
from .node_trees import TreeReader, has_nodes
from .normals import anisotropy_direction, baked_normal, normal_fields
from .slot_baker import SlotBaker
from .substitutions import PER_ELEMENT, for_object, for_ray, reads_object, with_uv_map
from .textures import Textures

DEFAULT_MATERIAL = {"type": "principled"}
_CLEAR = {"type": "unlit", "opacity": 0}
_PLAIN_FIELDS = {"ior", "iridescence_ior", "subsurface_radius", "eta", "k"}
_UNBOUNDED = {"specular_color", "anisotropy_rotation", "iridescence_thickness"}
_COLOR_FIELDS = {"color", "base_color", "specular_color", "sheen_color", "reflectance"}
_COLOR_FIELDS |= {"transmittance", "diffuse_transmission_color"}


class Outputs(NamedTuple):
    surface: Value = None
    volume: Value = None
    displacement: Value = None
    is_animated: bool = False


def read_material(export: Export, material: Any) -> Outputs:
    key = "material", material
    frame, outputs = export.memo.get(key, (None, None))
    if outputs is None or (outputs.is_animated and frame != export.frame):
        if has_nodes(material):
            reader = TreeReader(export, material)
            values = [fold(reader.output(name)) for name in ("Surface", "Volume", "Displacement")]
            outputs = Outputs(values[0], values[1], values[2], reader.is_animated)
        else:
            inputs = {"Color": tuple(material.diffuse_color[:3]), "Roughness": 0.0}
            outputs = Outputs(Link(Node("BsdfDiffuse", inputs), "BSDF", "SHADER"))
        export.memo[key] = export.frame, outputs
    return outputs


def outputs_for(baker: SlotBaker) -> Outputs:
    """Read a material, with what it takes from the object filled in."""
    shape, material = baker.shape, baker.material
    *values, is_animated = read_material(baker.export, material)
    shape.is_animated |= is_animated
    for link in links_in(*values):
        if reads_object(link):
            shape.reads_object = True
            shape.is_animated |= bool(shape.obj.animation_data) and link.output != "Random"
        if link.node.kind in PER_ELEMENT:
            baker.warn(f"its {PER_ELEMENT[link.node.kind]} node gives 0.5 everywhere")
        if link.node.settings.get("from_instancer"):
            baker.warn("coordinates from an instancer are the object's own")
    values = [for_object(value, baker.export, shape.obj, material) for value in values]
    uv_maps = shape.mesh.uv_layers.keys() if shape.mesh else ()
    surface, volume, displacement = (
        with_uv_map(value, shape.default_uv_map, uv_maps) for value in values
    )
    displacement = for_ray(displacement, "camera")
    return Outputs(surface, volume, displacement if isinstance(displacement, Link) else None)


def slot_fields(baker: SlotBaker, outputs: Outputs) -> Json:
    textures = Textures(baker)
    fields: Json = {}
    if outputs.volume is not None and (medium := mesh_medium(baker, outputs.volume)):
        fields["interior"] = medium
    layer, visible = _layer_by_rays(textures, outputs.surface)
    has_no_surface = outputs.surface is None and outputs.volume is not None
    if has_no_surface or (layer.is_clear and fields):
        return fields | {"material": {"type": "invisible"} if fields else _CLEAR}
    if visible:
        fields["visible"] = visible
    if layer.is_holdout:
        fields["holdout"] = True
    if isinstance(layer.material, Bsdf) and (plain := _without_colors(textures, layer)):
        layer, fields["vertex_colors"] = plain, True
    is_bump = baker.material.displacement_method != "DISPLACEMENT"
    fields["material"] = _material(textures, layer, outputs.displacement if is_bump else None)
    _move_absorption(fields)
    emission = fold(layer.emission)
    if not equals(emission, 0):
        fields["emission"] = textures.color(emission, math.inf)
    return fields


def _move_absorption(fields: Json) -> None:
    """Give glass an interior that only absorbs as its own `absorption`, which renders faster."""
    interior, material = fields.get("interior"), fields["material"]
    if not interior or "density" in interior or any(interior["scattering"] + interior["emission"]):
        return
    is_solid = material.get("transmission") and not material.get("thin_walled", True)
    if (is_solid and material["opacity"] == 1) or "transmittance" in material:
        material["absorption"] = fields.pop("interior")["absorption"]


def _layer_by_rays(textures: Textures, surface: Value) -> tuple[Layer, Json]:
    """Return what the camera sees, and the object's `visible` if some rays pass through."""
    front, warn = for_ray(surface, "camera"), textures.baker.warn
    layer, links = layer_of(textures, front), list(links_in(surface))
    if any(link.output == "Backfacing" for link in links):
        warn("its back faces are shaded as its front faces")
    if not any(link.node.kind == "LightPath" for link in links):
        return layer, {}
    others = {ray: for_ray(surface, ray) for ray in ("shadow", "diffuse", "glossy")}
    is_clear = {ray: layer_of(textures, each).is_clear for ray, each in others.items()}
    visible = {"camera": not layer.is_clear, "shadow": not is_clear["shadow"]}
    visible["indirect"] = not (is_clear["diffuse"] and is_clear["glossy"])
    if layer.is_clear:
        layer = layer_of(textures, front := others["glossy" if is_clear["diffuse"] else "diffuse"])
    if any(repr(each) != repr(front) and not is_clear[ray] for ray, each in others.items()):
        warn("its Light Path node can only hide it from rays, and cannot shade them differently")
    return layer, {} if all(visible.values()) else visible


def _without_colors(textures: Textures, layer: Layer) -> Layer | None:
    """If a color attribute multiplies the base color, give it to the mesh and return the rest."""
    bsdf: Any = layer.material
    name = "color" if "color" in bsdf.fields else "base_color"
    color = bsdf.fields.get(name)
    pairs = [(color, 1.0)]
    if kind_of(color) == "MixRGB" and (node := color.node)["Fac"] == 1:
        is_product = node.settings["blend_type"] == "MULTIPLY"
        pairs = [(node["Color1"], node["Color2"]), (node["Color2"], node["Color1"])] * is_product
    for attribute, rest in pairs:
        if kind_of(attribute) in ("VertexColor", "Attribute") and attribute.output == "Color":
            settings = attribute.node.settings
            if textures.shape.claim_colors(
                settings.get("layer_name", settings.get("attribute_name"))
            ):
                return replace(layer, material=bsdf._replace(fields=bsdf.fields | {name: rest}))
    return None


def _material(textures: Textures, layer: Layer, displacement: Value) -> Json:
    if layer.is_clear:
        return _CLEAR
    solid = layer.solid()
    if isinstance(solid, Mix):
        a, b = (_material(textures, side, displacement) for side in (solid.a, solid.b))
        material = {"type": "mix", "a": a, "b": b, "factor": textures.number(solid.factor)}
    else:
        material = _bsdf(textures, solid, displacement)
    opacity = textures.number(layer.opacity)
    if material["type"] == "principled":
        return material | {"opacity": opacity}
    return (
        material if opacity == 1 else {"type": "mix", "a": _CLEAR, "b": material, "factor": opacity}
    )


def _bsdf(textures: Textures, bsdf: Bsdf, displacement: Value) -> Json:
    normals = normal_fields(textures, bsdf.normal, displacement)
    if "normal" in normals:
        bsdf = _as_principled(bsdf)
    material = {"type": bsdf.type, **normals}
    for name, value in bsdf.fields.items():
        maximum = math.inf if name in _UNBOUNDED else 1.0
        if name in _PLAIN_FIELDS or isinstance(value, bool):
            material[name] = value
        else:
            convert = textures.color if name in _COLOR_FIELDS else textures.number
            material[name] = convert(value, maximum)
    if isinstance(bsdf.coat_normal, Link) and textures.shape.mesh:
        coat = normal_fields(textures, bsdf.coat_normal, None)
        coat = baked_normal(textures, bsdf.coat_normal) if "bump" in coat else coat
        material |= {"clearcoat_normal": coat["normal"]} if coat else {}
    if material.get("anisotropy"):
        direction = anisotropy_direction(textures, bsdf.tangent)
        turn = direction.pop("anisotropy_rotation", 0)
        if not isinstance(material["anisotropy_rotation"], dict):
            material["anisotropy_rotation"] = (material["anisotropy_rotation"] + turn) % math.tau
        material |= direction
    return material


def _as_principled(bsdf: Bsdf) -> Bsdf:
    """Only a principled material takes a normal map."""
    fields = bsdf.fields
    match bsdf.type:
        case "diffuse":
            fields = {"base_color": fields["color"], "specular": 0.0}
        case "mirror" | "metal":
            color = fields["color" if bsdf.type == "mirror" else "reflectance"]
            fields = {"base_color": color, "metallic": 1.0, "roughness": fields.get("roughness", 0)}
        case "glass":
            color = fields.get("transmittance", 1.0)
            fields = {"ior": fields["ior"], "roughness": fields.get("roughness", 0.0)}
            fields |= {"base_color": multiply(color, color), "transmission": 1.0}
            fields["thin_walled"] = "thin" in bsdf.fields
    return bsdf._replace(type="principled", fields=fields)
