"""A scene and a frame number in; a World and its Report out."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from rayfarm_core import deterministic_math, importers
from rayfarm_core.assembly.advice import gather_warnings
from rayfarm_core.assembly.extent import Extent, measure_extent
from rayfarm_core.assembly.labels import Labels, assign_labels
from rayfarm_core.assembly.library import Library
from rayfarm_core.assembly.lighting import choose_sky, lights_of
from rayfarm_core.assembly.matrices import identities, turn_about
from rayfarm_core.assembly.meshes import quad_mesh
from rayfarm_core.assembly.outlines import outline
from rayfarm_core.assembly.report import Bounds, ModelReport, Report
from rayfarm_core.assembly.staging import Piece, Stage, set_stage
from rayfarm_core.assembly.views import azimuth_of, choose_view, describe_view
from rayfarm_core.assembly.world import InstanceSet, Shader, World
from rayfarm_core.cache import Cache
from rayfarm_core.errors import InputError, Problem, SceneError
from rayfarm_core.resources import Assets
from rayfarm_core.scene import Diffuse, Scene, named_files
from rayfarm_core.scene.limits import MAX_NUMBER, MAX_TRIANGLES

# For the estimate in the report: a triangle with its share of the tree, and a placed copy.
_TRIANGLE_BYTES, _COPY_BYTES = 160, 300
_GROUND_REACH = 12  # In sizes of the subject: past any shadow that can be seen.


def assemble(scene: Scene, frame: int, assets: Assets, cache: Cache) -> tuple[World, Report]:
    """Raises InputError. The result depends on neither the machine nor what the cache holds."""
    _refuse_missing_files(scene, assets)
    library = Library(assets, cache)
    stage = set_stage(scene, frame, library)
    stored_triangles = _count_stored_triangles(stage.pieces)
    extent = functools.cache(lambda: measure_extent(scene, stage))
    pieces = _turned(stage, extent)
    bounds = _bounds(pieces, library)
    view = choose_view(stage, lambda: extent().points)

    def first_azimuth() -> float:  # The first frame's, so that the studio does not follow a move.
        first = stage if frame == 1 else set_stage(scene, 1, library)
        return azimuth_of(choose_view(first, lambda: extent().points))

    sky, is_studio = choose_sky(stage, first_azimuth)
    tone_mapping = scene.render.tone_mapping or ("pbr_neutral" if is_studio else "srgb")
    labels = assign_labels(stage)
    turntable = bool(scene.animation and scene.animation.turntable)
    instance_sets = [each for piece in pieces for each in _placements(piece, labels, turntable)]
    if scene.ground:
        instance_sets.append(_ground(extent()))
    render = scene.render.model_copy(update={"tone_mapping": tone_mapping})
    lights, sources = lights_of(stage), frozenset(library.sources)
    world = World(view, instance_sets, lights, sky, library.images, render, frame, sources)
    report = Report(
        frame=frame,
        triangles=sum(len(p.mesh.faces) * len(p.to_world) for p in pieces if p.mesh and p.counted),
        bounds=bounds,
        memory_bytes=stored_triangles * _TRIANGLE_BYTES + _other_bytes(world),
        models=[_describe_model(file, model) for file, model in library.models.items()],
        warnings=gather_warnings(stage),
        objects=labels.objects,
        classes=labels.classes,
        camera=describe_view(view, render),
        tone_mapping=tone_mapping,
    )
    return world, report


def _refuse_missing_files(scene: Scene, assets: Assets) -> None:
    missing = [(file, path) for file, path in named_files(scene).items() if file not in assets]
    if missing:
        raise SceneError([Problem(at, f"{file} is not among the assets") for file, at in missing])


def _count_stored_triangles(pieces: Sequence[Piece]) -> int:
    count = sum({piece.mesh.key: len(piece.mesh.faces) for piece in pieces if piece.mesh}.values())
    if count > MAX_TRIANGLES:
        raise InputError(f"{count:,} distinct triangles are past the limit of {MAX_TRIANGLES:,}")
    return count


def _turned(stage: Stage, extent: Callable[[], Extent]) -> list[Piece]:
    animation = stage.scene.animation
    if not (animation and animation.turntable):
        return stage.pieces
    turn = turn_about(extent().pivot, 360 * (stage.frame - 1) / animation.frames)
    return [
        dataclasses.replace(p, to_world=deterministic_math.matmul(turn, p.to_world))
        if p.spins
        else p
        for p in stage.pieces
    ]


def _placements(piece: Piece, labels: Labels, turntable: bool) -> Iterator[InstanceSet]:
    """One for each run of copies with the same ids."""
    moves = piece.animated or piece.leaf.traits.keyed or (turntable and piece.spins)
    if not labels.objects and not labels.classes:
        yield InstanceSet(piece.mesh, piece.to_world, piece.shader, moves=moves)
        return
    ids = labels.ids[piece.owners]
    starts = [0, *np.flatnonzero((ids[1:] != ids[:-1]).any(axis=1)) + 1]
    for start, end in zip(starts, [*starts[1:], len(ids)], strict=True):
        object_id, class_id = ids[start].tolist()
        to_world = piece.to_world[start:end]
        yield InstanceSet(piece.mesh, to_world, piece.shader, object_id, class_id, moves)


def _ground(extent: Extent) -> InstanceSet:
    low, high = extent.points.min(axis=0), extent.points.max(axis=0)
    (x, _, z), size = (low + high) / 2, float((high - low).max())
    reach = _GROUND_REACH * size
    # A hair below the lowest point, so that a flat base does not lie in the ground's own plane.
    corner = (x - reach, low[1] - 2e-4 * size, z + reach)
    mesh = quad_mesh(corner, (2 * reach, 0, 0), (0, 0, -2 * reach))
    return InstanceSet(mesh, identities(1), Shader(Diffuse(), shadow_catcher=True))


def _bounds(pieces: Sequence[Piece], library: Library) -> Bounds | None:
    points = outline(pieces, library)
    if not len(points):
        return None
    low, high = points.min(axis=0), points.max(axis=0)
    if max(-low.min(), high.max()) > MAX_NUMBER:
        raise SceneError([Problem("objects", f"reach further than the limit of {MAX_NUMBER:g}")])
    return Bounds(min=low.tolist(), max=high.tolist(), size=(high - low).tolist())


def _other_bytes(world: World) -> int:
    images = filter(None, [*world.images.values(), world.environment.image])
    texels = sum({image.key: image.texels.nbytes for image in images}.values())
    return texels + _COPY_BYTES * sum(len(each.to_world) for each in world.instance_sets)


def _describe_model(file: str, model: importers.Model) -> ModelReport:
    return ModelReport(
        file=file,
        triangles=model.triangles,
        materials=list(model.materials),
        nodes=list(model.nodes),
        cameras=[camera.name for camera in model.cameras],
        variants=list(model.variants),
        clips=list(model.clips),
        ignored=list(model.ignored),
    )
