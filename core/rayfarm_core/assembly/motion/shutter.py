"""The scene's keyed values while the shutter is open, and the times at which to sample them."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError

from rayfarm_core.assembly.evaluate import EvaluatedScene
from rayfarm_core.assembly.flatten import multiply_chains
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import Problem, SceneError
from rayfarm_core.scene import Scene, Transform, format_path, problems_in
from rayfarm_core.scene.keyframes import Track, animated
from rayfarm_core.scene.root import tracks_of
from rayfarm_core.scene.values import JsonPath, SchemaModel

M = TypeVar("M", bound=SchemaModel)

MAX_STEPS = 256
# A motion that repeats within the shutter can look straight at every power of two, but not here.
_IRRATIONAL_SHARE = 0.3819660112501051
_VISIBLE_EXCESS = 10
_ROUNDING = 1e-12
_BLURRED_FIELDS = {
    "objects": {"center", "radius", "normal", "corner", "u", "v", "min", "max", "clip_start"},
    "lights": {"position", "direction", "up", "size"},
}


def offsets_of(steps: int) -> list[float]:
    return [key / steps - 0.5 for key in range(steps + 1)]


def _is_blurred(track: Track) -> bool:
    """Test whether a track moves something. Colours and materials are those of the frame."""
    root, *rest = track.owner
    if root == "camera" or rest[-1:] == ["transform"]:
        return root == "camera" or (root == "objects" and set(rest[1:-1:2]) <= {"objects"})
    return isinstance(track.owner[-1], int) and track.field[0] in _BLURRED_FIELDS.get(str(root), ())


class Shutter:
    def __init__(self, scene: Scene, evaluated: EvaluatedScene) -> None:
        self.evaluated = evaluated
        self.frames = scene.render.shutter  # For how long it is open.
        self._tracks: dict[JsonPath, list[Track]] = {}
        for track in tracks_of(scene):
            if _is_blurred(track) and track.changes_within(evaluated.frame, self.frames / 2):
                self._tracks.setdefault(track.owner, []).append(track)
        self._values: dict[tuple[JsonPath, float], Any] = {}

    def changes(self, path: JsonPath) -> bool:
        return path in self._tracks

    def value_at(self, model: M, path: JsonPath, offset: float) -> M:
        """Move the frame's own `model`, which lies at `path`, to another time."""
        if not (offset and self.changes(path)):
            return model
        if (path, offset) not in self._values:
            frame, tracks = self.evaluated.frame, self._tracks[path]
            try:
                self._values[path, offset] = animated(model, tracks, frame, offset * self.frames)
            except ValidationError as error:
                message = f"at frame {frame + offset * self.frames:g}, {problems_in(error)[0]}"
                raise SceneError([Problem(format_path(path), message)]) from None
        return self._values[path, offset]

    def moves(self, object_index: int) -> bool:
        """Test whether keyframes move or reshape one of the flat objects."""
        source = self.evaluated.objects[object_index]
        return source.inherited.keyframed and (
            self.changes(source.path) or any(self.changes(at) for at, _ in self._chain(source.path))
        )

    def _chain(self, path: JsonPath) -> list[tuple[JsonPath, Transform]]:
        """List the transforms of an object's groups and then its own, with their paths."""
        node: Any = self.evaluated.scene
        chain = []
        for depth in range(2, len(path) + 1, 2):
            node = node.objects[path[depth - 1]]
            if node.transform:
                chain.append(((*path[:depth], "transform"), node.transform))
        return chain

    def matrices(self, object_indices: Sequence[int], offset: float) -> Floats:
        """Return the whole transform of each of some flat objects."""
        transforms: list[Transform] = []
        chains = []
        for index in object_indices:
            first, chain = len(transforms), self._chain(self.evaluated.objects[index].path)
            transforms += [self.value_at(transform, path, offset) for path, transform in chain]
            chains.append(tuple(range(first, len(transforms))))
        matrices = multiply_chains(transforms, chains)
        if self.evaluated.lifts is not None:
            matrices[:, 1, 3] += self.evaluated.lifts[list(object_indices)]
        return matrices

    def count_steps(
        self,
        label: str,
        values_at: Callable[[float], Floats],
        tolerance: Callable[[Floats], Any],
        max_steps: int = MAX_STEPS,
    ) -> int:
        """Find how many even steps make the chords follow a motion. Return 0 if nothing moves.

        The count is a power of two from 2 on, so the frame's own time is one of the samples.
        `tolerance` takes how far each value strays from the frame's, and gives its allowed error.
        """
        own = values_at(0.0)
        reach = np.zeros(own.shape)
        for offset in -0.5, 0.5, _IRRATIONAL_SHARE / 2, -_IRRATIONAL_SHARE / 2:
            reach = np.fmax(reach, abs(values_at(offset) - own))
        rounding = _ROUNDING * abs(own).max() + 1e-300
        if (reach <= rounding).all():
            return 0
        allowed, steps = np.maximum(tolerance(reach), rounding), 2

        def excess(start: float, end: float, share: float) -> float:
            chord = values_at(start) + (values_at(end) - values_at(start)) * share
            return float((abs(values_at(start + (end - start) * share) - chord) / allowed).max())

        def is_within(limit: float) -> bool:
            spans = list(pairwise(offsets_of(steps)))
            if steps == 2:
                return all(excess(0.0, end, _IRRATIONAL_SHARE) <= limit for end in (-0.5, 0.5))
            probe = 0.0, 1 / steps, _IRRATIONAL_SHARE
            return all(excess(*span, 0.5) <= limit for span in spans) and excess(*probe) <= limit

        while not is_within(1):
            if 2 * steps > max_steps:
                if not is_within(_VISIBLE_EXCESS):
                    self.evaluated.assets.warnings.append(
                        f"{label}: its motion is too abrupt for the {steps} straight steps in which"
                        " it is blurred; shorten `render.shutter`"
                    )
                break
            steps *= 2
        return steps
