"""Evaluates a scene at one frame, and groups objects that can share a mesh into instances."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import deterministic_math, importers
from rayfarm_core import scene as fmt
from rayfarm_core.assembly.assets import FrameAssets, max_color
from rayfarm_core.assembly.flatten import FlatObject, Inherited, flatten
from rayfarm_core.assembly.lights import transform_light
from rayfarm_core.assembly.models import posed, refuse_unknown_names
from rayfarm_core.assembly.prefetch import needed_files
from rayfarm_core.assembly.shapes import SHAPE_TYPES, make_mesh
from rayfarm_core.assembly.world import Shader
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import Problem, SceneError
from rayfarm_core.interpreter import gc_disabled
from rayfarm_core.resources import Mesh
from rayfarm_core.scene.limits import MAX_INSTANCES, MAX_LIGHTS, MAX_NUMBER
from rayfarm_core.scene.root import at_frame
from rayfarm_core.scene.values import JsonPath

_GREY = fmt.Diffuse()
_NO_EMISSION = (0.0, 0.0, 0.0)


@dataclass(frozen=True, eq=False)
class ObjectInstances:
    """Instances of one shape with one shader, before any turntable rotation."""

    mesh: Mesh | None
    to_world: Floats
    shader: Shader
    object_indices: NDArray[np.intp]  # Into `EvaluatedScene.objects`, for each instance.
    source: (
        FlatObject  # The first of those objects. The others inherit the same, but for the class.
    )
    authored: bool = False
    animated: bool = False  # Whether a model's clip moves or deforms it.

    @property
    def spins(self) -> bool:
        inherited = self.source.inherited
        if inherited.spin is not None:
            return inherited.spin
        return not (
            inherited.shadow_catcher or (inherited.emission and any(max_color(inherited.emission)))
        )


@dataclass(eq=False)
class EvaluatedScene:
    scene: fmt.Scene  # With its keyframes applied.
    frame: int
    assets: FrameAssets
    objects: list[FlatObject]
    instance_sets: list[ObjectInstances] = field(default_factory=list)
    lights: list[fmt.Light] = field(default_factory=list)  # Those of the models.
    camera: tuple[importers.ImportedCamera, Floats] | None = (
        None  # A model's, and that model's matrix.
    )
    instance_count: int = 0


def evaluate_scene(scene: fmt.Scene, frame: int, assets: FrameAssets) -> EvaluatedScene:
    with gc_disabled():  # These make several objects for each of the scene's, and no cycles.
        scene = at_frame(scene, frame)
        objects, matrices = flatten(scene)
    evaluated = EvaluatedScene(scene, frame, assets, objects)
    groups: dict[Hashable, list[int]] = {}
    for index, source in enumerate(objects):
        inherited = (
            source.inherited._replace(class_=None) if source.inherited.class_ else source.inherited
        )
        groups.setdefault((_instance_key(source.item), inherited), []).append(index)
    assets.prefetch(needed_files(scene, (objects[indices[0]] for indices in groups.values())))
    with np.errstate(all="ignore"):
        for indices in groups.values():
            is_model = isinstance(objects[indices[0]].item, fmt.Model)
            (_add_models if is_model else _add_shapes)(
                evaluated, np.array(indices), matrices[indices]
            )
        _refuse_broken_matrices(evaluated)
    return evaluated


def _instance_key(item: fmt.Object) -> Hashable:
    """Return a key that is equal for objects that can be instances of the same meshes."""
    if isinstance(item, fmt.Model):
        options = (item.smooth, item.hide, item.camera, item.variant, item.clip, item.loop)
        return item.file, item.allow_missing, tuple(item.materials.items()), options
    return item.type, SHAPE_TYPES[type(item)].instance_key(item)


def _scene_shader(
    evaluated: EvaluatedScene,
    inherited: Inherited,
    material: str | fmt.Material | None,
    at: JsonPath,
) -> Shader:
    if isinstance(material, str):
        at = ("materials", material)
        material = evaluated.scene.materials[material]
    emission = inherited.emission or _NO_EMISSION
    shader = Shader(material or _GREY, emission, shadow_catcher=bool(inherited.shadow_catcher))
    return evaluated.assets.shader(shader, fmt.format_path(at), {})


def _add_shapes(
    evaluated: EvaluatedScene, object_indices: NDArray[np.intp], matrices: Floats
) -> None:
    source = evaluated.objects[object_indices[0]]
    shape = SHAPE_TYPES[type(source.item)]
    mesh = make_mesh(shape.tessellate(source.item)) if shape.tessellate else None
    if shape.to_object:
        items = [evaluated.objects[index].item for index in object_indices]
        matrices = deterministic_math.matmul(matrices, shape.to_object(items))
    shader = _scene_shader(
        evaluated, source.inherited, source.inherited.material, (*source.path, "material")
    )
    evaluated.instance_sets.append(
        ObjectInstances(mesh, matrices, shader, object_indices, source, shape.authored)
    )


def _model_shader(
    evaluated: EvaluatedScene, source: FlatObject, model: importers.ImportedModel, name: str
) -> Shader:
    item, inherited = source.item, source.inherited
    assert isinstance(item, fmt.Model)
    if name in item.materials:
        return _scene_shader(
            evaluated, inherited, item.materials[name], (*source.path, "materials", name)
        )
    if inherited.material is not None:
        return _scene_shader(evaluated, inherited, inherited.material, (*source.path, "material"))
    surface = model.materials[name]
    shader = Shader(
        surface.material,
        inherited.emission or surface.emission,
        emits_both_sides=surface.double_sided and inherited.emission is None,
        vertex_colors=surface.vertex_colors,
        shadow_catcher=bool(inherited.shadow_catcher),
    )
    return evaluated.assets.shader(shader, f"{item.file}: material {name!r}", model.images)


def _add_models(
    evaluated: EvaluatedScene, object_indices: NDArray[np.intp], matrices: Floats
) -> None:
    source = evaluated.objects[object_indices[0]]
    item = source.item
    assert isinstance(item, fmt.Model)
    textures = source.inherited.material is None
    model = evaluated.assets.model(item.file, allow_missing=item.allow_missing, textures=textures)
    refuse_unknown_names(item, model, source.path)
    model = posed(item, model, evaluated.scene.animation, evaluated.frame)
    hidden = set(item.hide)
    parts = [part for part in model.parts if hidden.isdisjoint(part.names) and len(part.to_model)]
    lights = [light for light in model.lights if light.name not in hidden]
    evaluated.instance_count += len(object_indices) * sum(len(part.to_model) for part in parts)
    _refuse_too_many(source, "placed shapes", evaluated.instance_count, MAX_INSTANCES)
    _refuse_too_many(
        source, "lights", len(evaluated.lights) + len(object_indices) * len(lights), MAX_LIGHTS
    )

    for part in parts:
        shader = _model_shader(
            evaluated, source, model, part.variants.get(item.variant or "", part.material)
        )
        mesh = evaluated.assets.with_smoothing(part.mesh, item.smooth, item.file)
        to_world = deterministic_math.matmul(matrices[:, None], part.to_model[None]).reshape(
            -1, 4, 4
        )
        each = object_indices.repeat(len(part.to_model))
        evaluated.instance_sets.append(
            ObjectInstances(mesh, to_world, shader, each, source, part.authored, part.moves)
        )
    evaluated.lights += [transform_light(light, matrix) for light in lights for matrix in matrices]
    cameras = [camera for camera in model.cameras if item.camera in (None, camera.name)]
    if cameras and (item.camera is not None or evaluated.camera is None):
        evaluated.camera = cameras[0], matrices[0]


def object_error(source: FlatObject, message: str) -> SceneError:
    return SceneError([Problem(fmt.format_path(source.path), message)])


def _refuse_too_many(source: FlatObject, things: str, count: int, limit: int) -> None:
    if count > limit:
        raise object_error(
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
        index = np.concatenate([instances.object_indices for instances in instance_sets])[
            good.argmin()
        ]
        raise object_error(
            evaluated.objects[index], "is too large or too small, once it is transformed"
        )
