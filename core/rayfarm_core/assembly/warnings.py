"""Warns of what the picture will lack, and says what to do about it."""

from collections.abc import Iterator

from rayfarm_core import scene as fmt
from rayfarm_core.assembly.assets import max_color
from rayfarm_core.assembly.evaluate import EvaluatedScene, ObjectInstances
from rayfarm_core.assembly.hull import mesh_stats

_MAX_SPECULAR_ROUGHNESS = 0.03  # Up to this, paths almost never find a light through the lobe.
_MAX_WARNINGS = 100


def _is_specular(material: fmt.Material) -> bool:
    match material:
        case fmt.Mirror():
            return True
        case fmt.Metal() | fmt.Glass():
            return material.roughness <= _MAX_SPECULAR_ROUGHNESS
        case fmt.Phong():
            return any(material.transmission)
        case fmt.Principled():
            smooth = (
                isinstance(material.roughness, float)
                and material.roughness <= _MAX_SPECULAR_ROUGHNESS
            )
            return smooth and (material.metallic == 1 or material.transmission != 0)
    return False


def _label(instances: ObjectInstances) -> str:
    item = instances.source.item
    return item.file if isinstance(item, fmt.Model) else fmt.format_path(instances.source.path)


def _light_transport_warnings(evaluated: EvaluatedScene) -> Iterator[str]:
    specular = next((p for p in evaluated.instance_sets if _is_specular(p.shader.material)), None)
    method = evaluated.scene.render.integrator.type
    if specular and method == "path" and (evaluated.scene.lights or evaluated.lights):
        yield (
            "path tracing cannot find the caustics that point, spot and directional lights cast "
            f"through smooth glass or mirrors, such as {_label(specular)}; for those, set "
            "`render.integrator.type` to `photon`"
        )
    if specular and method == "light_tracing":
        yield (
            "`light_tracing` cannot see mirrors or smooth glass directly, so those such as "
            f"{_label(specular)} look black; `path` and `photon` show them"
        )


def _mesh_warnings(evaluated: EvaluatedScene) -> Iterator[str]:
    degenerate: dict[str, dict[str, int]] = {}
    for instances in evaluated.instance_sets:
        if not instances.mesh or not (
            instances.authored or isinstance(instances.source.item, fmt.Model)
        ):
            continue
        if not instances.animated and (
            count := mesh_stats(instances, evaluated.assets).degenerate_faces
        ):
            degenerate.setdefault(_label(instances), {})[instances.mesh.key] = count
        textured = any(fmt.textures_of(instances.shader.material))
        has_emission_map = isinstance(instances.shader.emission, fmt.Texture) and any(
            max_color(instances.shader.emission)
        )
        if (textured or has_emission_map) and not instances.mesh.uvs:
            yield f"{_label(instances)}: a mesh has a texture but no texture coordinates (uvs)"
    for label, counts in degenerate.items():
        total = sum(counts.values())
        faces = "1 degenerate face has" if total == 1 else f"{total:,} degenerate faces have"
        yield f"{label}: {faces} no area, and cannot be seen"


def _model_warnings(evaluated: EvaluatedScene) -> Iterator[str]:
    animation = evaluated.scene.animation
    plays = any(
        isinstance(source.item, fmt.Model) and source.item.clip for source in evaluated.objects
    )
    idle = animation and not (animation.turntable or animation.keyframes or plays)
    if evaluated.assets.models and not evaluated.instance_sets:
        yield "no model has a surface to draw, so the picture shows only the background"
    for file, model in evaluated.assets.models.items():
        yield from (f"{file}: {warning}" for warning in model.warnings)
        yield from (f"{file}: ignored {thing}" for thing in model.ignored)
        if idle and model.clips:
            yield f"{file}: nothing moves; set its `clip` to one of {', '.join(model.clips)}"


def gather_warnings(evaluated: EvaluatedScene) -> list[str]:
    found = [*_light_transport_warnings(evaluated), *evaluated.assets.warnings]
    warnings = list(
        dict.fromkeys([*found, *_model_warnings(evaluated), *_mesh_warnings(evaluated)])
    )
    if (more := len(warnings) - _MAX_WARNINGS) > 1:
        warnings[_MAX_WARNINGS:] = [f"and {more:,} more warnings"]
    return warnings
