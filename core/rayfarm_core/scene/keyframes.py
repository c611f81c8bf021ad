"""Sorts keyframes into one track for each animated value, and evaluates the tracks at a frame."""

import bisect
import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

from rayfarm_core.scene.animation import Keyframe
from rayfarm_core.scene.materials import Mix
from rayfarm_core.scene.objects import Object
from rayfarm_core.scene.paths import PathError, Resolver, child, format_path, opened, with_value
from rayfarm_core.scene.problems import problems_in
from rayfarm_core.scene.transforms import Transform
from rayfarm_core.scene.values import (
    HEX_COLOR,
    JsonPath,
    SchemaModel,
    linear_color,
    unknown,
    validation_error,
)

M = TypeVar("M", bound=SchemaModel)
_NAME_FIELDS = (
    "light_group",
    "name",
    "class",
    "material",
    "file",
    "instances",
    "ies",
    "camera",
    "variant",
    "clip",
)
_ANIMATED = ("camera", "objects", "materials", "lights", "environment", "atmosphere")


class Key(NamedTuple):
    frame: float
    value: Any
    interpolation: str
    source: JsonPath  # Where the scene gives it.


@dataclass(frozen=True)
class Track:
    """One animated value."""

    owner: JsonPath  # The path to the innermost model that holds it, which also validates it.
    field: JsonPath  # The rest of the path.
    keys: list[Key]

    def _passed(self, frame: float) -> int:
        return bisect.bisect_right(self.keys, frame, key=lambda key: key.frame)

    def value_at(self, frame: float, offset: float = 0.0) -> Any:
        """Return the value `offset` frames after `frame`, short of any step between the two.

        So a shutter never sees the other side of a cut.
        """
        own, time = self._passed(frame), frame + offset
        passed = self._passed(time) if offset else own
        for index in range(own, passed) if offset > 0 else range(own - 1, passed - 1, -1):
            if self._jumps_at(index):
                return self.keys[index - 1 if offset > 0 else index].value
        before = self.keys[max(passed - 1, 0)]
        if passed == len(self.keys) or time <= before.frame or before.interpolation == "step":
            return before.value
        after = self.keys[passed]
        t = (time - before.frame) / (after.frame - before.frame)
        if before.interpolation == "smooth":
            t = t * t * (3 - 2 * t)
        if _is_four_by_four(before.value) and _is_four_by_four(after.value):
            return _blend_matrices(before.value, after.value, t)
        return _blend(before.value, after.value, t)

    def _jumps_at(self, index: int) -> bool:
        before, key = self.keys[max(index - 1, 0)], self.keys[index]
        return before.interpolation == "step" and before.value != key.value

    def changes_within(self, frame: float, reach: float) -> bool:
        """Test whether the value may move within `reach` frames of `frame`."""
        keys = self.keys[max(self._passed(frame - reach) - 1, 0) : self._passed(frame + reach) + 1]
        return any(a.interpolation != "step" and a.value != b.value for a, b in pairwise(keys))


def _is_four_by_four(value: Any) -> bool:
    rows = value if isinstance(value, list | tuple) else ()
    return [isinstance(row, list | tuple) and len(row) for row in rows] == [4] * 4


def _blend_matrices(a: Any, b: Any, t: float) -> Any:
    # Here, so that importing the format does not load NumPy.
    from rayfarm_core.matrix_blending import blend_matrices

    return blend_matrices(a, b, t).tolist()


def _blend(a: Any, b: Any, t: float) -> Any:
    a, b = (linear_color(value) if isinstance(value, str) else value for value in (a, b))
    rows = [value for value in (a, b) if isinstance(value, list | tuple)]
    if not rows:
        return a + (b - a) * t
    a, b = (x if isinstance(x, list | tuple) else [x] * len(rows[0]) for x in (a, b))
    return [_blend(x, y, t) for x, y in zip(a, b, strict=True)]


def _is_numeric(value: Any, depth: int = 0) -> bool:
    if isinstance(value, list | tuple):
        return depth < 2 and bool(value) and all(_is_numeric(item, depth + 1) for item in value)
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < math.inf


def _is_hex_color(value: Any, steps: JsonPath) -> bool:
    """A field that takes a name would accept the same string, but names cannot be animated."""
    is_name = steps[-1] in _NAME_FIELDS or steps[-2:-1] in (("materials",), ("hide",))
    return isinstance(value, str) and bool(HEX_COLOR.fullmatch(value)) and not is_name


def _at(node: Any, steps: JsonPath) -> Any:
    for step in steps:
        parent, node = node, child(node, step)
        # With a default transform as the owner, a key does not revalidate the whole mesh or group.
        if node is None and step == "transform" and isinstance(parent, Object):
            node = Transform()
    return node


def _owner_depth(scene: SchemaModel, steps: JsonPath) -> int:
    if steps[0] not in _ANIMATED:
        raise PathError(f"cannot be animated; a path starts with one of {', '.join(_ANIMATED)}")
    if {"vertices", "faces", "normals", "uvs", "uv_set"} & set(steps[2:]):
        raise PathError("cannot be animated; move a mesh by its `transform`")
    if steps[-1] in ("a", "b") and isinstance(_at(scene, steps[:-1]), Mix):
        raise PathError("is a material; animate a value inside it, or the mix's `factor`")
    for depth in range(len(steps) - 1, 0, -1):
        if isinstance(_at(scene, steps[:depth]), SchemaModel):
            return depth
    if steps[0] == "materials" and len(steps) > 2:
        raise PathError(unknown("material", steps[1], child(scene, "materials")))
    raise PathError(f"should lead to a value inside the scene's own `{steps[0]}`")


def make_tracks(scene: SchemaModel, keyframes: Sequence[Keyframe]) -> list[Track]:
    """Build the tracks. Raises a ValidationError at the path of any keyframe that is invalid."""
    resolve = functools.cache(Resolver(scene).resolve)
    tracks: dict[JsonPath, Track] = {}
    for index, keyframe in enumerate(keyframes):
        for path, value in keyframe.set.items():
            source = ("animation", "keyframes", index, "set", path)
            try:
                steps = resolve(path)
                if steps not in tracks:
                    depth = _owner_depth(scene, steps)
                    tracks[steps] = Track(steps[:depth], steps[depth:], [])
            except PathError as error:
                raise validation_error(str(error), *source) from None
            is_flag = isinstance(value, bool) and (steps[-1] == "hidden" or "visible" in steps[-2:])
            if not (is_flag or _is_numeric(value) or _is_hex_color(value, steps)):
                raise validation_error(
                    'should be a finite number, a list of them, or "#RRGGBB"', *source
                )
            interpolation = "step" if is_flag else keyframe.interpolation
            tracks[steps].keys.append(Key(keyframe.frame, value, interpolation, source))
    for track in tracks.values():
        track.keys.sort(key=lambda key: key.frame)
        _check_adjacent_keys(track)
    for owner, owner_tracks in _by_owner(list(tracks.values())):
        _check_values(_at(scene, owner), owner_tracks)
    return list(tracks.values())


def _check_adjacent_keys(track: Track) -> None:
    for before, after in pairwise(track.keys):
        if before.frame == after.frame:
            raise validation_error(f"is set twice at frame {after.frame}", *after.source)
        lengths = {len(key.value) for key in (before, after) if isinstance(key.value, list | tuple)}
        if len(lengths) > 1:
            raise validation_error(
                f"differs in length from frame {before.frame}'s value", *after.source
            )


def _check_values(owner: SchemaModel, tracks: Sequence[Track]) -> None:
    keyed = {key.frame: key for track in tracks for key in track.keys}
    for frame, key in keyed.items():
        try:
            animated(owner, tracks, frame)
        except ValidationError as error:
            path, message = problems_in(error)[0]
            place = ".".join(filter(None, [format_path(tracks[0].owner), path]))
            raise validation_error(f"at frame {frame}, {place}: {message}", *key.source) from None


def _by_owner(tracks: Sequence[Track]) -> Iterator[tuple[JsonPath, list[Track]]]:
    groups: dict[JsonPath, list[Track]] = {}
    for track in tracks:
        groups.setdefault(track.owner, []).append(track)
    return iter(groups.items())


def animated(owner: M, tracks: Sequence[Track], frame: float, offset: float = 0.0) -> M:
    """Apply a model's own tracks. Raises a ValidationError if a blended value is invalid."""
    fields = opened(owner)
    for track in tracks:
        first = track.field[0]
        start = {first: child(owner, first)} | fields  # So a key can set one entry of a default.
        fields = with_value(start, track.field, track.value_at(frame, offset))
    return type(owner).model_validate(fields)


def _apply_below(node: Any, path: JsonPath, tracks: Sequence[Track], frame: float) -> Any:
    """Apply the tracks whose owners are at or below a node, copying each container only once."""
    own: list[Track] = []
    by_step: dict[Any, list[Track]] = {}
    for track in tracks:
        if len(track.owner) == len(path):
            own.append(track)
        else:
            by_step.setdefault(track.owner[len(path)], []).append(track)
    if own:
        try:
            node = animated(node, own, frame)
        except ValidationError as error:
            raise validation_error(f"at frame {frame}, {problems_in(error)[0]}", *path) from None
    changes = {
        step: _apply_below(_at(node, (step,)), (*path, step), below, frame)
        for step, below in by_step.items()
    }
    if not changes:
        return node
    if isinstance(node, SchemaModel):
        return node.model_copy(update=changes)
    if isinstance(node, tuple | list):
        return tuple(changes.get(index, item) for index, item in enumerate(node))
    return node | changes


def apply_tracks(scene: M, tracks: Sequence[Track], frame: float) -> M:
    """Return the scene at a frame. Raises a ValidationError if a blended value is invalid."""
    return _apply_below(scene, (), tracks, frame)
