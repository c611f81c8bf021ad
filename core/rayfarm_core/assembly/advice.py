"""Warnings: what the picture will lack, and what to do about it."""

from collections.abc import Iterator

from rayfarm_core import scene as fmt
from rayfarm_core.assembly.library import peak
from rayfarm_core.assembly.outlines import survey
from rayfarm_core.assembly.staging import Piece, Stage

_SMOOTH = 0.03  # Up to this roughness, a lobe is too narrow to be found by chance.
_MOST_WARNINGS = 100


def _is_specular(material: fmt.Material) -> bool:
    match material:
        case fmt.Mirror():
            return True
        case fmt.Metal() | fmt.Glass():
            return material.roughness <= _SMOOTH
        case fmt.Phong():
            return any(material.transmission)
        case fmt.Principled():
            smooth = isinstance(material.roughness, float) and material.roughness <= _SMOOTH
            return smooth and (material.metallic == 1 or material.transmission != 0)
    return False


def _label(piece: Piece) -> str:
    item = piece.leaf.item
    return item.file if isinstance(item, fmt.Model) else fmt.format_path(piece.leaf.steps)


def _about_light_transport(stage: Stage) -> Iterator[str]:
    specular = next((p for p in stage.pieces if _is_specular(p.shader.material)), None)
    method = stage.scene.render.integrator.type
    if specular and method == "path" and (stage.scene.lights or stage.lights):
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


def _about_meshes(stage: Stage) -> Iterator[str]:
    degenerate: dict[str, dict[str, int]] = {}
    for piece in stage.pieces:
        if not piece.mesh or isinstance(piece.leaf.item, fmt.Quad | fmt.Box):
            continue
        if not piece.animated and (count := survey(piece, stage.library).degenerate_faces):
            degenerate.setdefault(_label(piece), {})[piece.mesh.key] = count
        textured = any(fmt.textures_of(piece.shader.material))
        glows = isinstance(piece.shader.emission, fmt.Texture) and any(peak(piece.shader.emission))
        if (textured or glows) and not piece.mesh.uvs:
            yield f"{_label(piece)}: a mesh has a texture but no texture coordinates (uvs)"
    for label, counts in degenerate.items():
        total = sum(counts.values())
        faces = "1 degenerate face has" if total == 1 else f"{total:,} degenerate faces have"
        yield f"{label}: {faces} no area, and cannot be seen"


def _about_models(stage: Stage) -> Iterator[str]:
    animation = stage.scene.animation
    plays = any(isinstance(leaf.item, fmt.Model) and leaf.item.clip for leaf in stage.leaves)
    idle = animation and not (animation.turntable or animation.keyframes or plays)
    if stage.library.models and not stage.pieces:
        yield "no model has a surface to draw, so the picture shows only the background"
    for file, model in stage.library.models.items():
        yield from (f"{file}: {warning}" for warning in model.warnings)
        yield from (f"{file}: ignored {thing}" for thing in model.ignored)
        if idle and model.clips:
            yield f"{file}: nothing moves; set its `clip` to one of {', '.join(model.clips)}"


def gather_warnings(stage: Stage) -> list[str]:
    found = [*_about_light_transport(stage), *stage.library.warnings]
    warnings = list(dict.fromkeys([*found, *_about_models(stage), *_about_meshes(stage)]))
    if (more := len(warnings) - _MOST_WARNINGS) > 1:
        warnings[_MOST_WARNINGS:] = [f"and {more:,} more warnings"]
    return warnings
