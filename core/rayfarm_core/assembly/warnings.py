"""Warns of what the picture will lack, and says what to do about it."""

import itertools
import re
from collections.abc import Iterable, Iterator

from rayfarm_core import scene as fmt
from rayfarm_core.assembly.evaluate import EvaluatedScene
from rayfarm_core.assembly.hull import is_closed, mesh_stats
from rayfarm_core.assembly.media import media_warnings
from rayfarm_core.assembly.transport_warnings import transport_warnings
from rayfarm_core.assembly.udim_tiles import missing_tile_warnings
from rayfarm_core.assembly.world import Shader, World
from rayfarm_core.scene.textures import nested_textures

_MAX_WARNINGS = 100
_MAX_LISTED = 3
_QUOTED = r'"[^"]*"'
# What differs between warnings of one kind: names, counts, places and plurals.
_PARTICULARS = re.compile(rf"{_QUOTED}| \(and [\d,]+ more\)|\d[\d,.]*|(?<=face)s? ha(?:s|ve)\b")


def _reads_uvs(shader: Shader) -> bool:
    emission = shader.emission if shader.is_emissive else None
    textures = [*nested_textures(shader.material), *nested_textures(emission)]
    return any(texture.space == "uv" for _, texture in textures)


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
            degenerate.setdefault(instances.label, {})[instances.mesh.key] = count
        if not instances.mesh.uvs and _reads_uvs(instances.shader):
            yield f"{instances.label}: a mesh has a texture but no texture coordinates (uvs)"
    for label, counts in degenerate.items():
        total = sum(counts.values())
        faces = "1 degenerate face has" if total == 1 else f"{total:,} degenerate faces have"
        yield f"{label}: {faces} no area, and cannot be seen"


def _inside_out_warnings(evaluated: EvaluatedScene) -> Iterator[str]:
    """Warn of a closed, single-sided model that faces inward, if no light can be inside it."""
    instance_sets = evaluated.instance_sets
    lights = [*evaluated.scene.lights, *evaluated.lights]
    if any(hasattr(light, "position") for light in lights) or any(
        each.shader.is_emissive for each in instance_sets
    ):
        return
    for _, group in itertools.groupby(instance_sets, lambda instances: id(instances.source)):
        parts = list(group)
        if not any(part.shader.culling == "camera" for part in parts):
            continue
        largest = max(parts, key=lambda part: mesh_stats(part, evaluated.assets).area)
        stats, material = mesh_stats(largest, evaluated.assets), largest.shader.material
        is_lit_solid = material.type != "unlit" and not getattr(material, "transmission", 0)
        faces_inward = largest.shader.culling == "camera" and stats.signed_volume < 0
        if faces_inward and is_lit_solid and largest.mesh and is_closed(largest.mesh):
            yield (
                f"{largest.label}: a closed mesh's single-sided faces point inward, so the camera"
                ' sees its inside, which no light reaches; set "double_sided": true on the model'
            )


def _temperature_warnings(evaluated: EvaluatedScene) -> Iterator[str]:
    """A group's temperature is for whichever members glow, so only an object's own is checked."""
    given = {
        index
        for index, source in enumerate(evaluated.objects)
        if source.item.temperature and source.inherited.emission is None
    }
    for instances in evaluated.instance_sets if given else ():
        if instances.shader.is_emissive:
            given.difference_update(instances.object_indices.tolist())
    for index in sorted(given):
        path = fmt.format_path(evaluated.objects[index].path)
        yield f"{path}: `temperature` tints `emission`, and it has none; give it `emission` too"


def _model_warnings(evaluated: EvaluatedScene) -> Iterator[str]:
    animation = evaluated.scene.animation
    plays = any(
        source.inherited.keyframed
        or (isinstance(source.item, fmt.Model) and (source.item.clip or source.item.instances))
        for source in evaluated.objects
    )
    idle = animation and not (animation.turntable or animation.keyframes or plays)
    if evaluated.assets.models and not evaluated.instance_sets:
        yield "no model has a surface to draw, so the picture shows only the background"
    for file, model in evaluated.assets.models.items():
        yield from (f"{file}: {warning}" for warning in model.warnings)
        yield from (f"{file}: ignored {thing}" for thing in model.ignored)
        if idle and model.clips:
            yield f"{file}: nothing moves; set its `clip` to one of {', '.join(model.clips)}"


def summarize(warnings: Iterable[str]) -> list[str]:
    """Keep the first warning of each kind, with a count. Most start with "FILE: " or "PATH: "."""
    kinds: dict[str, list[tuple[str, str]]] = {}
    for warning in dict.fromkeys(warnings):
        subject, _, message = warning.partition(": ")
        message = re.sub(r"^[^:]*\.\w{3}: ", "", message)  # A file that the first one names.
        kinds.setdefault(_PARTICULARS.sub("", message) or warning, []).append((subject, warning))
    summaries = []
    for (_, first), *others in kinds.values():
        if not others:
            summaries.append(first)
            continue
        subjects = [
            s for s in dict.fromkeys(s for s, _ in others) if not first.startswith(f"{s}: ")
        ]
        names = [name for _, text in others for name in re.findall(_QUOTED, text)[:1]]
        listed = subjects or [name for name in dict.fromkeys(names) if name not in first]
        more = f" and {len(listed) - _MAX_LISTED:,} more" if len(listed) > _MAX_LISTED else ""
        also = f", also for {', '.join(listed[:_MAX_LISTED])}{more}" if listed else ""
        summaries.append(f"{first} [{len(others) + 1:,} warnings of this kind{also}]")
    return summaries


def gather_warnings(evaluated: EvaluatedScene, world: World) -> list[str]:
    found = [*transport_warnings(evaluated, world), *evaluated.assets.warnings]
    found += missing_tile_warnings(evaluated)
    found += _inside_out_warnings(evaluated)
    found += media_warnings(evaluated, world)
    found += _temperature_warnings(evaluated)
    warnings = summarize([*found, *_model_warnings(evaluated), *_mesh_warnings(evaluated)])
    if (more := len(warnings) - _MAX_WARNINGS) > 1:
        warnings[_MAX_WARNINGS:] = [f"and {more:,} more warnings"]
    return warnings
