"""Puts a frame's objects on the stage, with all copies of the same thing handled together."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rayfarm_core import deterministic_math, importers
from rayfarm_core import scene as fmt
from rayfarm_core.assembly import meshes
from rayfarm_core.assembly.leaves import Leaf, Traits, flatten
from rayfarm_core.assembly.library import Library, peak
from rayfarm_core.assembly.matrices import scaled_and_moved
from rayfarm_core.assembly.models import placed_light, posed, refuse_unknown_names
from rayfarm_core.assembly.world import Shader
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import Problem, SceneError
from rayfarm_core.resources import Mesh
from rayfarm_core.scene.limits import MAX_COPIES, MAX_LIGHTS, MAX_NUMBER
from rayfarm_core.scene.root import at_frame
from rayfarm_core.scene.values import JsonPath

_GREY = fmt.Diffuse()
_NO_EMISSION = (0.0, 0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Piece:
    """Copies of one shape with one look, before a turntable turns them."""

    mesh: Mesh | None
    to_world: Floats
    shader: Shader
    owners: NDArray[np.intp]  # For each copy, its index in `Stage.leaves`.
    leaf: Leaf  # The first owner. They all have its traits, but for the class.
    counted: bool = False
    animated: bool = False  # By a clip.

    @property
    def spins(self) -> bool:
        traits = self.leaf.traits
        if traits.spin is not None:
            return traits.spin
        return not (traits.shadow_catcher or (traits.emission and any(peak(traits.emission))))


@dataclass(eq=False)
class Stage:
    scene: fmt.Scene  # With its keyframes applied.
    frame: int
    library: Library
    leaves: list[Leaf]
    pieces: list[Piece] = field(default_factory=list)
    lights: list[fmt.Light] = field(default_factory=list)  # The models'.
    camera: tuple[importers.Camera, Floats] | None = None  # A model's, and where that model is.
    copies: int = 0


def set_stage(scene: fmt.Scene, frame: int, library: Library) -> Stage:
    scene = at_frame(scene, frame)
    leaves, matrices = flatten(scene)
    stage = Stage(scene, frame, library, leaves)
    alike: dict[Hashable, list[int]] = {}
    for index, leaf in enumerate(leaves):
        traits = leaf.traits._replace(class_=None) if leaf.traits.class_ else leaf.traits
        alike.setdefault((_shape_key(leaf.item), traits), []).append(index)
    with np.errstate(all="ignore"):
        for indices in alike.values():
            is_model = isinstance(leaves[indices[0]].item, fmt.Model)
            (_add_models if is_model else _add_shapes)(stage, np.array(indices), matrices[indices])
        _refuse_broken_matrices(stage)
    return stage


def _shape_key(item: fmt.Object) -> Hashable:
    match item:
        case fmt.Model():
            choices = (item.smooth, item.hide, item.camera, item.variant, item.clip, item.loop)
            return item.file, item.allow_missing, tuple(item.materials.items()), choices
        case fmt.Quad():
            return item.corner, item.u, item.v
        case fmt.Box():
            return item.min, item.max
        case fmt.Mesh():
            return id(item)  # Equal meshes still get one key, from their content.
    return item.type


def _own_look(
    stage: Stage, traits: Traits, material: str | fmt.Material | None, at: JsonPath
) -> Shader:
    if isinstance(material, str):
        at = ("materials", material)
        material = stage.scene.materials[material]
    emission = traits.emission or _NO_EMISSION
    shader = Shader(material or _GREY, emission, shadow_catcher=bool(traits.shadow_catcher))
    return stage.library.shader(shader, fmt.format_path(at), {})


def _add_shapes(stage: Stage, owners: NDArray[np.intp], matrices: Floats) -> None:
    leaf = stage.leaves[owners[0]]
    item, mesh = leaf.item, None
    if isinstance(item, fmt.Quad):
        mesh = meshes.quad_mesh(item.corner, item.u, item.v)
    elif isinstance(item, fmt.Box):
        mesh = meshes.box_mesh(item)
    elif isinstance(item, fmt.Mesh):
        mesh = meshes.inline_mesh(item)
    else:
        items = (stage.leaves[owner].item for owner in owners)
        spheres = np.array([(s.radius, *s.center) for s in items if isinstance(s, fmt.Sphere)])
        matrices = deterministic_math.matmul(
            matrices, scaled_and_moved(spheres[:, 0], spheres[:, 1:])
        )
    shader = _own_look(stage, leaf.traits, leaf.traits.material, (*leaf.steps, "material"))
    stage.pieces.append(Piece(mesh, matrices, shader, owners, leaf, isinstance(item, fmt.Mesh)))


def _model_look(stage: Stage, leaf: Leaf, model: importers.Model, name: str) -> Shader:
    item, traits = leaf.item, leaf.traits
    assert isinstance(item, fmt.Model)
    if name in item.materials:
        return _own_look(stage, traits, item.materials[name], (*leaf.steps, "materials", name))
    if traits.material is not None:
        return _own_look(stage, traits, traits.material, (*leaf.steps, "material"))
    surface = model.materials[name]
    shader = Shader(
        surface.material,
        traits.emission or surface.emission,
        emits_both_sides=surface.double_sided and traits.emission is None,
        vertex_colors=surface.vertex_colors,
        shadow_catcher=bool(traits.shadow_catcher),
    )
    return stage.library.shader(shader, f"{item.file}: material {name!r}", model.images)


def _add_models(stage: Stage, owners: NDArray[np.intp], matrices: Floats) -> None:
    leaf = stage.leaves[owners[0]]
    item = leaf.item
    assert isinstance(item, fmt.Model)
    textures = leaf.traits.material is None
    model = stage.library.model(item.file, allow_missing=item.allow_missing, textures=textures)
    refuse_unknown_names(item, model, leaf.steps)
    model = posed(item, model, stage.scene.animation, stage.frame)
    hidden = set(item.hide)
    parts = [part for part in model.parts if hidden.isdisjoint(part.names) and len(part.to_model)]
    lights = [light for light in model.lights if light.name not in hidden]
    stage.copies += len(owners) * sum(len(part.to_model) for part in parts)
    _refuse_too_many(leaf, "placed shapes", stage.copies, MAX_COPIES)
    _refuse_too_many(leaf, "lights", len(stage.lights) + len(owners) * len(lights), MAX_LIGHTS)

    for part in parts:
        shader = _model_look(
            stage, leaf, model, part.variants.get(item.variant or "", part.material)
        )
        mesh = stage.library.shaded(part.mesh, item.smooth, item.file)
        to_world = deterministic_math.matmul(matrices[:, None], part.to_model[None]).reshape(
            -1, 4, 4
        )
        each = owners.repeat(len(part.to_model))
        stage.pieces.append(Piece(mesh, to_world, shader, each, leaf, part.counted, part.moves))
    stage.lights += [placed_light(light, matrix) for light in lights for matrix in matrices]
    cameras = [camera for camera in model.cameras if item.camera in (None, camera.name)]
    if cameras and (item.camera is not None or stage.camera is None):
        stage.camera = cameras[0], matrices[0]


def fault(leaf: Leaf, message: str) -> SceneError:
    return SceneError([Problem(fmt.format_path(leaf.steps), message)])


def _refuse_too_many(leaf: Leaf, things: str, count: int, most: int) -> None:
    if count > most:
        raise fault(leaf, f"brings the scene to {count:,} {things}, past the limit of {most:,}")


def _refuse_broken_matrices(stage: Stage) -> None:
    """Transforms that are each fine can still multiply to one that float32 cannot hold."""
    pieces: Sequence[Piece] = stage.pieces
    if not pieces:
        return
    matrices = np.concatenate([piece.to_world for piece in pieces])
    largest = np.maximum(abs(matrices), abs(deterministic_math.inverse(matrices))).max(axis=(1, 2))
    if not (good := largest <= MAX_NUMBER).all():
        owner = np.concatenate([piece.owners for piece in pieces])[good.argmin()]
        raise fault(stage.leaves[owner], "is too large or too small, once it is transformed")
