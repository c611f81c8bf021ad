"""Assembles one frame of a scene into a World and its Report."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import deterministic_math, importers
from rayfarm_core.assembly.assets import FrameAssets
from rayfarm_core.assembly.blank_frames import black_frame_cause, empty_frame_cause
from rayfarm_core.assembly.cameras import azimuth_of, choose_camera, describe_camera
from rayfarm_core.assembly.compositing import frame_compositing
from rayfarm_core.assembly.defaults.bounds import AnimationBounds, animation_bounds
from rayfarm_core.assembly.defaults.environment import NO_LIGHT, choose_environment
from rayfarm_core.assembly.defaults.ground import (
    ground_plane,
    see_through_from_behind,
    with_transparent_shadows,
)
from rayfarm_core.assembly.evaluate import EvaluatedScene, evaluate_for_framing, evaluate_scene
from rayfarm_core.assembly.hull import hull_points
from rayfarm_core.assembly.ids import IdTable
from rayfarm_core.assembly.lights import resolve_light
from rayfarm_core.assembly.mattes import MatteNames
from rayfarm_core.assembly.media import with_media
from rayfarm_core.assembly.memory import estimate_memory
from rayfarm_core.assembly.model_materials import describe_materials
from rayfarm_core.assembly.motion.frame import FrameMotion
from rayfarm_core.assembly.motion.next_frame import NextFrame
from rayfarm_core.assembly.object_instances import ObjectInstances
from rayfarm_core.assembly.poses import describe_poses
from rayfarm_core.assembly.projection import distortion_warnings
from rayfarm_core.assembly.report import Bounds, ModelReport, Report
from rayfarm_core.assembly.sequences import frame_files
from rayfarm_core.assembly.toon_outlines import unblock_toon_outlines
from rayfarm_core.assembly.warnings import gather_warnings
from rayfarm_core.assembly.world import InstanceSet, World
from rayfarm_core.cache import Cache
from rayfarm_core.cpus import usable_cpus
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import InputError, Problem, SceneError
from rayfarm_core.geometry.transforms import rotation_about_vertical
from rayfarm_core.resources import Assets
from rayfarm_core.scene import LookupTable, Scene, named_files
from rayfarm_core.scene.limits import MAX_NUMBER, MAX_TRIANGLES
from rayfarm_core.scene.sequences import missing_file


def assemble(
    scene: Scene, frame: int, files: Assets, cache: Cache, cores: int | None = None
) -> tuple[World, Report]:
    """Assemble a frame. Raises InputError. The result depends on no machine or cache state.

    Files are parsed on up to `cores` cores, by default all that this process may use.
    """
    _refuse_missing_files(scene, frame, files)
    assets = FrameAssets(frame_files(scene, frame, files), cache, cores or usable_cpus())
    evaluated = evaluate_scene(scene, frame, assets)
    _refuse_too_many_triangles(evaluated.instance_sets)
    evaluated.instance_sets = unblock_toon_outlines(evaluated.instance_sets, assets)
    overall_bounds = functools.cache(lambda: animation_bounds(scene, evaluated))
    motion = FrameMotion(scene, evaluated) if scene.animation and scene.render.shutter else None
    turn = _turntable(evaluated, overall_bounds)
    rotated = [_place(instances, turn, motion) for instances in evaluated.instance_sets]
    bounds = _bounds(rotated, assets)
    camera = choose_camera(evaluated, lambda: overall_bounds().points)

    def first_azimuth() -> float:  # Frame 1's, so that the studio does not follow the camera.
        first = evaluated if frame == 1 else evaluate_for_framing(scene, 1, assets)
        return azimuth_of(choose_camera(first, lambda: overall_bounds().points))

    environment, is_studio = choose_environment(evaluated, first_azimuth)
    if scene.environment and scene.environment.light_group:
        environment = dataclasses.replace(environment, light_group=scene.environment.light_group)
    is_built_in = is_studio or bool(scene.environment and scene.environment.sky)
    tone_mapping = scene.render.tone_mapping or ("pbr_neutral" if is_built_in else "srgb")
    lut = assets.lut(tone_mapping.file) if isinstance(tone_mapping, LookupTable) else None
    id_table, mattes = IdTable(evaluated), MatteNames(evaluated)
    following = (
        NextFrame(scene, evaluated) if scene.animation and "flow" in scene.render.passes else None
    )
    instance_sets: list[InstanceSet] = []
    for unturned, instances in zip(evaluated.instance_sets, rotated, strict=True):
        turns = (turn(0.0), turn(1.0)) if turn and instances.spins else None
        whole = InstanceSet(
            instances.mesh,
            instances.to_world,
            instances.shader,
            moves=instances.animated or instances.source.inherited.keyframed or bool(turns),
            to_object=instances.to_object,
            motion=instances.motion,
            next_pose=following.pose_of(unturned, turns) if following else None,
            matte_ids=mattes.ids_of(instances),
        )
        has_ids = id_table.objects or id_table.classes
        instance_sets += _split_by_ids(whole, id_table.of(instances)) if has_ids else [whole]
    if scene.ground:
        instance_sets.append(ground_plane(overall_bounds()))
    instance_sets = [
        see_through_from_behind(each, camera.to_world[:3, 3], overall_bounds())
        if each.shader.shadow_catcher
        else each
        for each in instance_sets
    ]
    if scene.render.transparent_glass and scene.has_shadow_catcher:
        instance_sets = with_transparent_shadows(instance_sets)
    render = scene.render.model_copy(update={"tone_mapping": tone_mapping})
    lights = [resolve_light(light) for light in [*evaluated.scene.lights, *evaluated.lights]]
    profile_files = dict.fromkeys(vars(light).get("ies") for light in lights)
    profiles = {file: assets.light_profile(file) for file in profile_files if file}
    sources = frozenset(assets.sources)
    world = World(
        camera, instance_sets, lights, environment, assets.images, render, frame, sources, profiles
    )
    world = with_media(world, evaluated, bounds)
    if motion:
        camera_keys = motion.camera_keys(lambda: overall_bounds().points)
        world = dataclasses.replace(world, camera_keys=camera_keys, light_keys=motion.light_keys())
    subject = overall_bounds().points if scene.ground else None
    world = dataclasses.replace(
        world, compositing=frame_compositing(evaluated.scene, world, subject)
    )
    if following:
        next_camera = choose_camera(following.evaluated, lambda: overall_bounds().points)
        world = dataclasses.replace(world, next_camera=next_camera)
    described = describe_camera(camera, render)
    poses = describe_poses(evaluated, id_table, turn(0.0) if turn else None, described)
    warnings = gather_warnings(evaluated, world)
    warnings += distortion_warnings(camera, render)
    if empty_cause := empty_frame_cause(rotated, world, assets):
        warnings.insert(0, f"a frame shows no object: {empty_cause}")
    is_explained = empty_cause or NO_LIGHT in warnings
    report = Report(
        frame=frame,
        triangles=sum(
            len(p.mesh.faces) * len(p.to_world) for p in rotated if p.mesh and p.authored
        ),
        bounds=bounds,
        memory_bytes=estimate_memory(world, assets),
        models=[_describe_model(file, model, assets) for file, model in assets.models.items()],
        warnings=warnings,
        black_cause=None if is_explained else black_frame_cause(rotated, world, assets),
        objects=id_table.objects,
        classes=id_table.classes,
        poses=poses,
        class_names=id_table.class_names,
        cryptomatte=mattes.by_layer(),
        camera=described,
        tone_mapping="lut" if isinstance(tone_mapping, LookupTable) else tone_mapping,
        lut=lut,
        compositing=world.compositing,
    )
    return world, report


def _refuse_missing_files(scene: Scene, frame: int, files: Assets) -> None:
    missing = [
        (name, path)
        for file, path in named_files(scene).items()
        if (name := missing_file(scene, file, files, [frame]))
    ]
    if missing:
        raise SceneError([Problem(at, f"{file} is not among the assets") for file, at in missing])


def _refuse_too_many_triangles(instance_sets: Sequence[ObjectInstances]) -> None:
    count = sum(
        {
            instances.mesh.key: len(instances.mesh.faces)
            for instances in instance_sets
            if instances.mesh
        }.values()
    )
    if count > MAX_TRIANGLES:
        raise InputError(f"{count:,} distinct triangles are past the limit of {MAX_TRIANGLES:,}")


def _turntable(
    evaluated: EvaluatedScene, overall_bounds: Callable[[], AnimationBounds]
) -> Callable[[float], Floats] | None:
    """Return the turntable's matrix as a function of the time from the frame, in frames."""
    animation = evaluated.scene.animation
    if not (animation and animation.turntable):
        return None
    pivot, elapsed = overall_bounds().pivot, evaluated.frame - 1

    @functools.cache
    def turn(frames: float) -> Floats:
        return rotation_about_vertical(pivot, 360 * (elapsed + frames) / animation.frames)

    return turn


def _place(
    instances: ObjectInstances, turn: Callable[[float], Floats] | None, motion: FrameMotion | None
) -> ObjectInstances:
    """Apply the turntable, and add the motion within the shutter."""
    turn = turn if turn and instances.spins else None
    if motion:
        instances = motion.moving(instances, turn)
    if not turn:
        return instances
    return dataclasses.replace(
        instances, to_world=deterministic_math.matmul(turn(0.0), instances.to_world)
    )


def _split_by_ids(whole: InstanceSet, ids: NDArray[np.int64]) -> Iterator[InstanceSet]:
    """Yield an instance set for each run of instances with the same object and class ids."""
    starts = [0, *np.flatnonzero((ids[1:] != ids[:-1]).any(axis=1)) + 1]
    for start, end in zip(starts, [*starts[1:], len(ids)], strict=True):
        object_id, class_id = ids[start].tolist()
        run = whole.of_instances(slice(start, end))
        yield dataclasses.replace(run, object_id=object_id, class_id=class_id)


def _bounds(instance_sets: Sequence[ObjectInstances], assets: FrameAssets) -> Bounds | None:
    points = hull_points(instance_sets, assets)
    if not len(points):
        return None
    low, high = points.min(axis=0), points.max(axis=0)
    if max(-low.min(), high.max()) > MAX_NUMBER:
        raise SceneError([Problem("objects", f"reach further than the limit of {MAX_NUMBER:g}")])
    return Bounds(min=low.tolist(), max=high.tolist(), size=(high - low).tolist())


def _describe_model(file: str, model: importers.ImportedModel, assets: FrameAssets) -> ModelReport:
    return ModelReport(
        file=file,
        triangles=model.triangles,
        materials=list(model.materials),
        material_definitions=describe_materials(file, model, assets),
        nodes=list(model.nodes),
        cameras=[camera.name for camera in model.cameras],
        variants=list(model.variants),
        clips=list(model.clips),
        ignored=list(model.ignored),
    )
