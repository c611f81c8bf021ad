"""Chooses the shader of each shape, from the scene's materials or a model's."""

from rayfarm_core import importers
from rayfarm_core import scene as fmt
from rayfarm_core.assembly.assets import FrameAssets
from rayfarm_core.assembly.black_body import at_temperature
from rayfarm_core.assembly.flatten import FlatObject
from rayfarm_core.assembly.model_materials import apply_override
from rayfarm_core.assembly.world import VISIBLE, Shader
from rayfarm_core.scene.mixes import resolved
from rayfarm_core.scene.values import BLACK, JsonPath

_GREY = fmt.Diffuse()


def shape_shader(source: FlatObject, scene: fmt.Scene, assets: FrameAssets) -> Shader:
    """Return the shader of an object that is not a model."""
    return _scene_shader(source, source.inherited.material, ("material",), scene, assets)


def model_shader(
    source: FlatObject,
    model: importers.ImportedModel,
    name: str,
    scene: fmt.Scene,
    assets: FrameAssets,
) -> Shader:
    """Return the shader of a model's material, with what the scene replaces in it."""
    item, inherited, imported = source.item, source.inherited, model.materials[name]
    assert isinstance(item, fmt.Model)
    given, has_colors = item.materials.get(name), item.vertex_colors and imported.vertex_colors
    if given is not None and not isinstance(given, fmt.MaterialOverride):
        shader = _scene_shader(source, given, ("materials", name), scene, assets, has_colors)
    elif given is None and inherited.material is not None:
        shader = _scene_shader(source, inherited.material, ("material",), scene, assets, has_colors)
    else:
        material, emission = imported.material, inherited.emission or imported.emission
        temperature = inherited.temperature
        if given is not None:
            material = apply_override(material, given, (*source.path, "materials", name))
            emission = given.emission or emission
            temperature = given.temperature or temperature
        wanted = Shader(
            resolved(material, {}),
            at_temperature(emission, temperature),
            emits_both_sides=bool(inherited.emits_both_sides)
            or (imported.double_sided and inherited.emission is None),
            vertex_colors=imported.vertex_colors,
            shadow_catcher=bool(inherited.shadow_catcher),
            holdout=bool(inherited.holdout),
            visible=inherited.visible or VISIBLE,
            light_group=inherited.light_group,
        )
        shader = assets.shader(wanted, f'{item.file}: material "{name}"', model.images)
    is_culled = imported.cull_back_faces and not item.double_sided
    return assets.with_culling(shader, "camera") if is_culled else shader


def _scene_shader(
    source: FlatObject,
    material: str | fmt.Material | None,
    place: JsonPath,
    scene: fmt.Scene,
    assets: FrameAssets,
    vertex_colors: bool = False,
) -> Shader:
    """Return the shader of a scene's material. `place` is its path within the object."""
    path = ("materials", material) if isinstance(material, str) else (*source.path, *place)
    wanted = Shader(
        resolved(_GREY if material is None else material, scene.materials),
        at_temperature(source.inherited.emission or BLACK, source.inherited.temperature),
        emits_both_sides=bool(source.inherited.emits_both_sides),
        vertex_colors=vertex_colors,
        shadow_catcher=bool(source.inherited.shadow_catcher),
        holdout=bool(source.inherited.holdout),
        visible=source.inherited.visible or VISIBLE,
        light_group=source.inherited.light_group,
    )
    return assets.shader(wanted, fmt.format_path(path), {})


def refracts(material: fmt.Material) -> bool:
    """Test whether a material bounds a solid, which rays must leave through its back faces."""
    if isinstance(material, fmt.Mix):
        return any(map(refracts, material.sides))
    fields = vars(material)
    transmission = fields.get("transmission", material.type == "glass")
    transmits = any(transmission) if isinstance(transmission, tuple) else bool(transmission)
    return transmits and not (fields.get("thin_walled") or fields.get("thin"))
