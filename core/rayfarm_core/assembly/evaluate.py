"""Evaluates a scene at one frame, and groups objects that can share a mesh into instances."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import deterministic_math, importers
from rayfarm_core import scene as fmt
from rayfarm_core.assembly.assets import FrameAssets
from rayfarm_core.assembly.flatten import FlatObject, flatten
from rayfarm_core.assembly.floor import floor_lifts
from rayfarm_core.assembly.interiors import with_interiors
from rayfarm_core.assembly.lights import transform_light
from rayfarm_core.assembly.models import (
    Copies,
    clip_time,
    late_clip_warnings,
    placements,
    refuse_unknown_names,
    texture_space,
)
from rayfarm_core.assembly.object_instances import ObjectInstances, PlacedModel
from rayfarm_core.assembly.prefetch import ModelFile, needed_files
from rayfarm_core.assembly.sequences import with_files_of
from rayfarm_core.assembly.shaders import model_shader, refracts, shape_shader
from rayfarm_core.assembly.shapes import SHAPE_TYPES, make_mesh
from rayfarm_core.assembly.twins import TwinMask, find_twins, split_twins
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import Problem, SceneError
from rayfarm_core.interpreter import gc_disabled
from rayfarm_core.resources import Mesh
from rayfarm_core.scene.limits import MAX_INSTANCES, MAX_LIGHTS, MAX_NUMBER
from rayfarm_core.scene.root import at_frame, tracks_of
from rayfarm_core.scene.sequences import framing_frames

_SHARED_FIELDS = "corner", "u", "v", "min", "max", "clip_start"  # By the instances of one mesh.
_MODEL_OPTIONS = sorted(
    fmt.Model.model_fields.keys()
    - fmt.Group.model_fields.keys()
    - {"materials", "node_ids", "node_classes"}
)


@dataclass(eq=False)
class EvaluatedScene:
    scene: fmt.Scene  # With its keyframes applied.
    frame: float
    assets: FrameAssets
    objects: list[FlatObject]
    matrices: Floats  # The whole transform of each of those.
    lifts: Floats | None = None  # How far `on_floor` has raised each, as `matrices` include.
    instance_sets: list[ObjectInstances] = field(default_factory=list)
    lights: list[fmt.Light] = field(default_factory=list)  # Those of the models.
    # A model's camera, and that model's matrix.
    camera: tuple[importers.ImportedCamera, Floats] | None = None
    camera_model: PlacedModel | None = None
    placed_models: list[PlacedModel] = field(default_factory=list)
    instance_count: int = 0


def evaluate_for_framing(scene: fmt.Scene, frame: float, assets: FrameAssets) -> EvaluatedScene:
    """Evaluate any frame from only those files of the sequences that every frame has."""
    nearest = min(framing_frames(scene), key=lambda each: abs(each - frame), default=None)
    return _evaluate(scene, frame, nearest, assets.for_other_frame(), optional_files=True)


def evaluate_scene(scene: fmt.Scene, frame: int, assets: FrameAssets) -> EvaluatedScene:
    return _evaluate(scene, frame, frame, assets, optional_files=False)


def evaluate_next_frame(scene: fmt.Scene, current: EvaluatedScene) -> EvaluatedScene:
    """A model whose sequence has no file for that frame is left out."""
    frame, assets = int(current.frame) + 1, current.assets.for_other_frame()
    evaluated = _evaluate(scene, frame, frame, assets, optional_files=True)
    current.assets.sources |= assets.sources
    return evaluated


def _evaluate(
    scene: fmt.Scene,
    frame: float,
    file_number: int | None,
    assets: FrameAssets,
    *,
    optional_files: bool,
) -> EvaluatedScene:
    with gc_disabled():  # These make several objects for each of the scene's, and no cycles.
        scene = at_frame(scene, frame)
        objects, matrices = flatten(scene)
        objects = [
            with_files_of(each, file_number, assets.files, optional=optional_files)
            for each in objects
        ]
    evaluated = _place_objects(EvaluatedScene(scene, frame, assets, objects, matrices))
    if (lifts := floor_lifts(scene, len(objects), evaluated.instance_sets, assets)) is None:
        return evaluated
    matrices[:, 1, 3] += lifts
    return _place_objects(EvaluatedScene(scene, frame, assets, objects, matrices, lifts))


def _place_objects(evaluated: EvaluatedScene) -> EvaluatedScene:
    scene, assets = evaluated.scene, evaluated.assets
    objects, matrices = evaluated.objects, evaluated.matrices
    groups: dict[Hashable, list[int]] = {}
    tracks = tracks_of(scene) if scene.render.follows_motion else []
    reshaped = {track.owner for track in tracks if track.field[0] in _SHARED_FIELDS}
    for index, source in enumerate(objects):
        if source.inherited.hidden:
            continue
        inherited = (
            source.inherited._replace(class_=None) if source.inherited.class_ else source.inherited
        )
        # Keys may take equal shapes apart at another time.
        own = index if source.path in reshaped else None
        groups.setdefault((_instance_key(source.item), inherited, own), []).append(index)
    assets.prefetch(needed_files(scene, (objects[indices[0]] for indices in groups.values())))
    with np.errstate(all="ignore"):
        for indices in groups.values():
            group = np.array(indices), matrices[indices]
            if isinstance(objects[indices[0]].item, fmt.Model):
                _add_model(evaluated, *group)
            else:
                evaluated.instance_sets.append(_shape_instances(evaluated, *group))
        _refuse_broken_matrices(evaluated)
        _cull_twins_of_shapes(evaluated)
    evaluated.instance_sets = with_interiors(evaluated.instance_sets, matrices)
    return evaluated


def _instance_key(item: fmt.Object) -> Hashable:
    """Return a key that is equal for objects that can be instances of the same meshes."""
    if isinstance(item, fmt.Model):
        options = [getattr(item, name) for name in _MODEL_OPTIONS]
        return tuple(item.materials.items()), *options, item.smooth is True  # True == 1.0
    return item.type, SHAPE_TYPES[type(item)].instance_key(item)


def _shape_instances(
    evaluated: EvaluatedScene, object_indices: NDArray[np.intp], matrices: Floats
) -> ObjectInstances:
    source = evaluated.objects[object_indices[0]]
    shape = SHAPE_TYPES[type(source.item)]
    mesh = make_mesh(shape.tessellate(source.item)) if shape.tessellate else None
    if shape.to_object:
        items = [evaluated.objects[index].item for index in object_indices]
        matrices = deterministic_math.matmul(matrices, shape.to_object(items))
    shader = shape_shader(source, evaluated.scene, evaluated.assets)
    instances = ObjectInstances(mesh, matrices, shader, object_indices, source, shape.authored)
    if shape.texture_space and shader in evaluated.assets.in_object_space:
        spaces = [shape.texture_space(evaluated.objects[index].item) for index in object_indices]
        return replace(instances, to_object=np.array(spaces))
    return instances


def load_model(source: FlatObject, file: str, assets: FrameAssets) -> importers.ImportedModel:
    """Load a file with the options of a model object."""
    item = source.item
    assert isinstance(item, fmt.Model)
    return assets.model(ModelFile.of(item, source.needs_model_textures)._replace(name=file))


def _copies(evaluated: EvaluatedScene, source: FlatObject, object_count: int) -> Copies | None:
    if not (file := getattr(source.item, "instances", None)):
        return None
    table = evaluated.assets.instances(file)
    _refuse_too_many(source, "placed shapes", object_count * table.matrices.shape[1], MAX_INSTANCES)
    return Copies(table, np.flatnonzero(deterministic_math.determinant(table.at(evaluated.frame))))


def _add_model(
    evaluated: EvaluatedScene, object_indices: NDArray[np.intp], matrices: Floats
) -> None:
    """Add the parts, lights and camera of a model, once for each of the objects that place it."""
    source, assets = evaluated.objects[object_indices[0]], evaluated.assets
    item = source.item
    assert isinstance(item, fmt.Model)
    model = load_model(source, item.file, assets)
    refuse_unknown_names(item, model, source.path)
    assets.warnings += late_clip_warnings(item, model, evaluated.scene.animation)
    time = clip_time(item, model, evaluated.scene.animation, evaluated.frame)
    at_rest, model = model, model.posed(time.clips, time.seconds)
    copies = _copies(evaluated, source, len(matrices))
    if copies and not len(copies.placed):
        return
    hidden = set(item.hide)
    shown = {
        index: part
        for index, part in enumerate(model.parts)
        if hidden.isdisjoint(part.names) and len(part.to_model)
    }
    light_indices = [n for n, names in enumerate(model.light_nodes) if hidden.isdisjoint(names)]
    parts, lights = list(shown.values()), [model.lights[index] for index in light_indices]
    placed = PlacedModel(object_indices, at_rest, time, model, copies, light_indices)
    evaluated.placed_models.append(placed)
    matrices = placements(item, model, matrices, copies, evaluated.frame)
    object_indices = object_indices.repeat(len(copies.placed) if copies else 1)
    evaluated.instance_count += len(object_indices) * sum(len(part.to_model) for part in parts)
    light_count = len(evaluated.lights) + len(object_indices) * len(lights)
    _refuse_too_many(source, "placed shapes", evaluated.instance_count, MAX_INSTANCES)
    _refuse_too_many(source, "lights", light_count, MAX_LIGHTS)

    twins = find_twins([(part.mesh, part.to_model) for part in parts], assets.cache, model.sources)
    for (index, part), mask in zip(shown.items(), twins, strict=True):
        name = part.variants.get(item.variant or "", part.material)
        instances = ObjectInstances(
            assets.with_smoothing(part.mesh, item.smooth, item.file),
            deterministic_math.matmul(matrices[:, None], part.to_model[None]).reshape(-1, 4, 4),
            model_shader(source, model, name, evaluated.scene, assets),
            object_indices.repeat(len(part.to_model)),
            source,
            part.authored,
            part.moves or bool(copies and len(copies.table.times) > 1),
            model=placed,
            part=index,
        )
        if instances.shader in assets.in_object_space:
            spaces = np.tile(texture_space(item, model, part), (len(matrices), 1, 1))
            instances = replace(instances, to_object=spaces)
        evaluated.instance_sets += _cull_twins(instances, mask, assets)
    if group := source.inherited.light_group:
        lights = [light.model_copy(update={"light_group": group}) for light in lights]
    evaluated.lights += [transform_light(light, matrix) for light in lights for matrix in matrices]
    cameras = [camera for camera in model.cameras if item.camera in (None, camera.name)]
    if cameras and (item.camera is not None or evaluated.camera is None):
        evaluated.camera, evaluated.camera_model = (cameras[0], matrices[0]), placed


def _cull_twins_of_shapes(evaluated: EvaluatedScene) -> None:
    """Do for the scene's own meshes and flat shapes what `_add_model` does within a model."""

    def open_mesh(instances: ObjectInstances) -> Mesh | None:
        shape = SHAPE_TYPES.get(type(instances.source.item))
        return instances.mesh if shape and (shape.authored or shape.is_planar) else None

    shapes = [(open_mesh(each), each.to_world) for each in evaluated.instance_sets]
    twins = zip(
        evaluated.instance_sets, find_twins(shapes, evaluated.assets.cache, ()), strict=True
    )
    evaluated.instance_sets = [
        each for instances, mask in twins for each in _cull_twins(instances, mask, evaluated.assets)
    ]


def _cull_twins(
    instances: ObjectInstances, mask: TwinMask | None, assets: FrameAssets
) -> list[ObjectInstances]:
    """Move the twin faces to an instance set whose back faces no ray meets."""
    if not (mask and instances.mesh):
        return [instances]
    if refracts(instances.shader.material):
        if mask.faces.mean() > 0.5:  # A few are where two solids touch.
            assets.warnings.append(
                f"{instances.label}: a refracting surface is stored twice, back to back, so it has"
                " no inside and looks wrong; export it single-sided, or make it `thin_walled`"
            )
        return [instances]
    single, twins = split_twins(instances.mesh, mask)
    culled = replace(instances, mesh=twins, shader=assets.with_culling(instances.shader, "all"))
    return [replace(instances, mesh=single), culled] if single else [culled]


def _object_error(source: FlatObject, message: str) -> SceneError:
    return SceneError([Problem(fmt.format_path(source.path), message)])


def _refuse_too_many(source: FlatObject, things: str, count: int, limit: int) -> None:
    if count > limit:
        raise _object_error(
            source, f"brings the scene to {count:,} {things}, past the limit of {limit:,}"
        )


def _refuse_broken_matrices(evaluated: EvaluatedScene) -> None:
    """Refuse a product of transforms that float32 cannot hold, though each factor is valid."""
    instance_sets: Sequence[ObjectInstances] = evaluated.instance_sets
    if not instance_sets:
        return
    matrices = np.concatenate([instances.to_world for instances in instance_sets])
    largest = np.maximum(abs(matrices), abs(deterministic_math.inverse(matrices))).max(axis=(1, 2))
    if not (good := largest <= MAX_NUMBER).all():
        indices = np.concatenate([instances.object_indices for instances in instance_sets])
        source = evaluated.objects[indices[good.argmin()]]
        raise _object_error(source, "is too large or too small, once it is transformed")
