"""The scene as a whole, and the rules that span its parts."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import Field, PrivateAttr, ValidationError, field_validator, model_validator

from rayfarm_core.aovs import LIGHT_GROUPS
from rayfarm_core.compositing import DEFAULT_LIGHT_GROUP
from rayfarm_core.errors import SceneError
from rayfarm_core.scene.animation import Animation
from rayfarm_core.scene.cameras import Camera
from rayfarm_core.scene.ground import GroundOrFlag
from rayfarm_core.scene.keyframes import Track, apply_tracks, make_tracks
from rayfarm_core.scene.lights import Environment, Light
from rayfarm_core.scene.limits import (
    MAX_LIGHT_GROUPS,
    MAX_LIGHTS,
    MAX_NESTING,
    MAX_OBJECTS,
    MAX_SIDE,
    MAX_TILES,
)
from rayfarm_core.scene.material_overrides import MaterialOverride
from rayfarm_core.scene.materials import InlineMaterial, Material, Mix
from rayfarm_core.scene.media import Medium
from rayfarm_core.scene.mixes import mix_errors
from rayfarm_core.scene.objects import Group, InlineObject, Model, Object, walk
from rayfarm_core.scene.problems import problems_in
from rayfarm_core.scene.render import Render
from rayfarm_core.scene.values import (
    WHOLE,
    FileName,
    JsonPath,
    Many,
    Name,
    Positive,
    SchemaModel,
    by_type,
    unknown,
    validation_error,
    validation_errors,
    whole_number,
)

# The keys that say how a farm runs the job. They are no part of the picture.
JOB_OPTIONS = frozenset(
    {"name", "priority", "tile_size", "assets", "time_limit", "webhook", "after"}
)

Sha256 = Annotated[str, Field(strict=True, pattern="^[0-9a-f]{64}$")]


class Scene(SchemaModel):
    """What to render. It is also the body of `POST /v1/jobs`."""

    schema_: Name | None = Field(
        default=None, validation_alias="$schema", serialization_alias="$schema", exclude=True
    )
    version: Annotated[int, whole_number(1, 1), WHOLE] = 1
    name: Name | None = None
    camera: Annotated[Camera, by_type(Camera, "perspective")] | None = Field(
        default=None,
        description="By default a model's camera, or else one that frames the objects.",
    )
    # fail_fast: a long list is rejected at its first bad item.
    materials: dict[Name, InlineMaterial] = Field(default_factory=dict, fail_fast=True)
    objects: Many[InlineObject] = Field(default=(), fail_fast=True)
    lights: Many[Annotated[Light, by_type(Light)]] = Field(
        default=(), max_length=MAX_LIGHTS, fail_fast=True
    )
    environment: Environment | None = None
    atmosphere: Medium | None = Field(
        default=None, description="Fills the bounding box of the objects and the camera."
    )
    ground: GroundOrFlag = Field(
        default=False, description="Adds a shadow catcher under the objects."
    )
    classes: Many[Name] | None = Field(
        default=None, description="Fixes the class ids across scenes: the first name is 1."
    )
    animation: Animation | None = None
    render: Render = Field(default_factory=Render)

    priority: Annotated[int, whole_number(0, 100), WHOLE] = Field(
        default=50, description="Higher first."
    )
    tile_size: Annotated[int, whole_number(1, MAX_SIDE), WHOLE] | None = None
    assets: dict[FileName, Sha256] = Field(
        default_factory=dict, description="The SHA-256 of each uploaded file, by its name."
    )
    time_limit: Positive | None = Field(
        default=None, description="Seconds of rendering, for all frames."
    )
    webhook: Annotated[str, Field(strict=True, max_length=2000)] | None = Field(
        default=None, description="A URL to be told when the job ends."
    )
    after: Many[Annotated[str, Field(strict=True, max_length=100)]] = Field(
        default=(), max_length=1000, description="The ids of jobs that must succeed first."
    )

    _tracks: list[Track] = PrivateAttr(default_factory=list)

    @property
    def frames(self) -> list[int]:
        """The numbers of the frames to render."""
        if not (animation := self.animation):
            return [1]
        if animation.only:
            return sorted(set(animation.only))
        return list(
            range(animation.first, (animation.last or animation.frames) + 1, animation.step)
        )

    @property
    def has_shadow_catcher(self) -> bool:
        return bool(self.ground) or any(item.shadow_catcher for _, item in walk(self.objects))

    @property
    def light_groups(self) -> tuple[str, ...]:
        """The layers of the `light_groups` pass, if it is asked for. The default one is first."""
        if LIGHT_GROUPS not in self.render.passes:
            return ()
        owners = [self.environment, *self.lights, *(item for _, item in walk(self.objects))]
        names = {each.light_group for each in owners if each and each.light_group}
        return DEFAULT_LIGHT_GROUP, *sorted(names - {DEFAULT_LIGHT_GROUP})

    @field_validator("objects", mode="before")
    @classmethod
    def _check_size(cls, objects: Any) -> Any:
        """Count objects level by level, before validation recurses and can exhaust the stack."""
        level, count = objects if isinstance(objects, list | tuple) else (), 0
        for _ in range(MAX_NESTING + 1):
            count += len(level)
            if count > MAX_OBJECTS:
                raise validation_error(f"there are more objects than the limit of {MAX_OBJECTS:,}")
            level = [member for item in level for member in _members(item)]
            if not level:
                return objects
        raise validation_error(f"groups are nested deeper than the limit of {MAX_NESTING}")

    @model_validator(mode="after")
    def _check(self) -> Self:
        errors = [
            problem for _, problem in zip(range(20), self._cross_field_errors(), strict=False)
        ]
        if errors:
            raise validation_errors(errors)
        if self.animation:
            self._tracks = make_tracks(self, self.animation.keyframes)
        return self

    def _cross_field_errors(self) -> Iterator[tuple[JsonPath, str]]:
        method = self.render.integrator.type
        needs_path = f"catching shadows needs the `path` integrator, not `{method}`"
        if self.ground and method != "path":
            yield ("ground",), needs_path
        if (count := len(self.light_groups)) > MAX_LIGHT_GROUPS:
            yield (
                ("render", "passes"),
                f"{count} light groups are past the limit of {MAX_LIGHT_GROUPS}",
            )
        no_media = f"media need the `path` integrator, not `{method}`"
        if self.atmosphere and method != "path":
            yield ("atmosphere",), no_media
        image, size = self.render.crop or self.render, self.tile_size
        if size and -(-image.width // size) * -(-image.height // size) > MAX_TILES:
            yield ("tile_size",), f"makes more tiles than the limit of {MAX_TILES:,}; leave it out"
        classes = set(self.classes or ())
        if len(classes) < len(self.classes or ()):
            yield ("classes",), "should name each class once"
        has_camera = self.camera is not None
        for name, named in self.materials.items():
            for side, message in mix_errors(named, self.materials):
                yield ("materials", name, *side), message
        for steps, item in walk(self.objects):
            for place, material in materials_of(item):
                if isinstance(material, str) and material not in self.materials:
                    yield (*steps, *place), unknown("material", material, self.materials)
                elif isinstance(material, Mix):
                    for side, message in mix_errors(material, self.materials):
                        yield (*steps, *place, *side), message
            if item.shadow_catcher and method != "path":
                yield (*steps, "shadow_catcher"), needs_path
            if item.interior and method != "path":
                yield (*steps, "interior"), no_media
            if item.holdout and method != "path":
                yield (*steps, "holdout"), f"needs the `path` integrator, not `{method}`"
            if self.classes is not None and item.class_ is not None and item.class_ not in classes:
                yield (*steps, "class"), unknown("class", item.class_, self.classes)
            for node, name in item.node_classes.items() if isinstance(item, Model) else ():
                if self.classes is not None and name not in classes:
                    yield (*steps, "node_classes", node), unknown("class", name, self.classes)
            if isinstance(item, Model) and item.camera is not None:
                if has_camera:
                    yield (*steps, "camera"), "the scene has a camera already; give only one"
                has_camera = True


def _members(item: Any) -> Any:
    if isinstance(item, Group):
        return item.objects
    members = item.get("objects") if isinstance(item, dict) else None
    return members if isinstance(members, list | tuple) else ()


def materials_of(item: Object) -> Iterator[tuple[JsonPath, str | Material | MaterialOverride]]:
    """Yield the materials that an object names or holds, with their paths inside the object."""
    if item.material is not None:
        yield ("material",), item.material
    if isinstance(item, Model):
        for name, material in item.materials.items():
            yield ("materials", name), material


def at_frame(scene: Scene, frame: float) -> Scene:
    """Return the scene with its keyframes applied."""
    try:
        return apply_tracks(scene, scene._tracks, frame)
    except ValidationError as error:
        raise SceneError(problems_in(error)) from None


def tracks_of(scene: Scene) -> list[Track]:
    return scene._tracks


def animated_paths(scene: Scene) -> list[JsonPath]:
    return [track.owner + track.field for track in scene._tracks]
