"""A frame's atmosphere and grids, and warnings of media that will not look as meant."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rayfarm_core import scene as fmt
from rayfarm_core.assembly.evaluate import EvaluatedScene
from rayfarm_core.assembly.hull import encloses, is_closed, mesh_stats
from rayfarm_core.assembly.object_instances import ObjectInstances
from rayfarm_core.assembly.report import Bounds
from rayfarm_core.assembly.shaders import refracts
from rayfarm_core.assembly.shapes import SHAPE_TYPES
from rayfarm_core.assembly.world import Interior, World
from rayfarm_core.errors import Problem, SceneError
from rayfarm_core.geometry.transforms import to_unit_cube
from rayfarm_core.resources import Grid
from rayfarm_core.scene.materials import mixed_materials
from rayfarm_core.scene.numbered_files import is_sequence, name_at
from rayfarm_core.scene.root import animated_paths
from rayfarm_core.scene.values import JsonPath


def with_media(world: World, evaluated: EvaluatedScene, bounds: Bounds | None) -> World:
    """Add the atmosphere, which fills the objects' `bounds` and the camera's, and load grids."""
    _refuse_other_integrators(evaluated)
    if atmosphere := evaluated.scene.atmosphere:
        corners = np.array([*_camera_points(world), *([bounds.min, bounds.max] if bounds else [])])
        to_grid = to_unit_cube(corners.min(axis=0), corners.max(axis=0))
        world = replace(world, atmosphere=Interior(atmosphere, to_grid=to_grid))
    files = [each.density.file for each in world.media if isinstance(each.density, fmt.DensityGrid)]
    grids = {file: _load_grid(file, evaluated) for file in dict.fromkeys(files)}
    return replace(world, grids=grids, sources=frozenset(evaluated.assets.sources))


def _load_grid(file: str, evaluated: EvaluatedScene) -> Grid:
    """Load a sequence's grid by the name of the frame's own file, which an error then gives."""
    files = evaluated.assets.files
    own = name_at(file, int(evaluated.frame)) if is_sequence(file, ()) else file
    return evaluated.assets.grid(own if files.get(own) == files.get(file) else file)


def has_glowing_media(evaluated: EvaluatedScene) -> bool:
    """Test whether some medium is meant to glow, even if keyframed to be off."""
    media = [evaluated.scene.atmosphere, *(each.inherited.interior for each in evaluated.objects)]
    return any(any(each.emission) for each in media if each) or any(
        "emission" in path for path in _keyed_paths(evaluated)
    )


def _keyed_paths(evaluated: EvaluatedScene) -> list[JsonPath]:
    paths = animated_paths(evaluated.scene)
    return [path for path in paths if "atmosphere" in path or "interior" in path]


def _camera_points(world: World) -> list[Sequence[float]]:
    """List the camera's position or, if it is orthographic, the corners of its image."""
    camera, render = world.camera, world.render
    right, up, _, position = camera.to_world[:3].T
    if not camera.orthographic:
        return [position]
    return [
        position + right * ((x - camera.cx) / camera.fx) + up * ((camera.cy - y) / camera.fy)
        for x in (0, render.width)
        for y in (0, render.height)
    ]


def _refuse_other_integrators(evaluated: EvaluatedScene) -> None:
    method = evaluated.scene.render.integrator.type
    for each in evaluated.instance_sets if method != "path" else ():
        if any(side.type == "invisible" for side in mixed_materials(each.shader.material)):
            message = f"an `invisible` material needs the `path` integrator, not `{method}`"
            raise SceneError([Problem(fmt.format_path(each.source.path), message)])


def _lets_rays_in(material: fmt.Material) -> bool:
    fields = vars(material)
    transmits = fields.get("transmission") or fields.get("diffuse_transmission")
    return material.type in ("invisible", "glass") or refracts(material) or bool(np.any(transmits))


def _interior_problem(
    parts: Sequence[ObjectInstances], evaluated: EvaluatedScene, world: World
) -> str | None:
    first, item = parts[0], parts[0].source.item
    sides = [side for part in parts for side in mixed_materials(part.shader.material)]
    eye = world.camera.to_world[:3, 3]
    if not (any(map(_lets_rays_in, sides)) or encloses(first, eye, evaluated.assets).any()):
        return 'its material is opaque, so its `interior` is not seen; use {"type": "invisible"}'
    if not isinstance(item, fmt.Model) and SHAPE_TYPES[type(item)].is_planar:
        return "it is flat, so it has no inside for its `interior`; use a box"
    if len(parts) == 1 and (mesh := first.mesh) and first.authored:
        if not evaluated.assets.cache.get(
            ("is closed", mesh.key), lambda: is_closed(mesh), lambda _: 100
        ):
            return "its mesh is open, so its `interior` leaks out, as far as its bounding box"
        if mesh_stats(first, evaluated.assets).signed_volume < 0:
            return "its mesh's faces point inward, so its `interior` lies outside; flip them"
    visible = first.source.inherited.visible
    if visible and not visible.indirect and first.shader.visible.indirect:
        return "`visible.indirect` is ignored on a medium, whose own light must find the way out"
    return None


def media_warnings(evaluated: EvaluatedScene, world: World) -> Iterator[str]:
    method, by_source = world.render.integrator.type, dict[int, list[ObjectInstances]]()
    for each in evaluated.instance_sets:
        shader = each.shader
        if shader.interior:
            by_source.setdefault(id(each.source), []).append(each)
        elif shader.material.type == "invisible" and not shader.is_emissive:
            yield f"{each.label}: it is `invisible` and has no `interior`, so nothing shows"
        sides = mixed_materials(shader.material)
        if method != "path" and any(vars(side).get("subsurface") for side in sides):
            yield f"{each.label}: `{method}` renders `subsurface` as diffuse; `path` scatters it"
    for parts in by_source.values():
        if problem := _interior_problem(parts, evaluated, world):
            yield f"{parts[0].label}: {problem}"
    if world.atmosphere and not world.instance_sets:
        yield "atmosphere: it fills the box round the objects and the camera; there is no object"
    if _keyed_paths(evaluated):
        return
    # An empty medium has a use beside others, which it keeps out.
    has_use = not all(map(_is_empty, world.media))
    labelled = [(parts[0].label, parts[0].shader.interior) for parts in by_source.values()]
    for label, interior in [*labelled, ("atmosphere", world.atmosphere)]:
        medium = interior.medium if interior else None
        if medium and _is_empty(medium) and (medium.density != 1 or not has_use):
            yield f"{label}: its medium has no `scattering`, `absorption` or `emission` to show"


def _is_empty(medium: fmt.Medium) -> bool:
    return not any((*medium.scattering, *medium.absorption, *medium.emission))
