"""Merges the values that a part of the scene has in each frame into one value and its keyframes."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from .files import Files
from .options import Json
from .shutter import Shutter

# By frame: one value, or one for each of the shutter's times.
Samples = Mapping[int, Sequence[Any]]


def structure_of(value: Any, key: str = "") -> Hashable:
    """Return all of a value that neither keyframes nor a file sequence can change."""
    if isinstance(value, dict):
        return tuple((name, structure_of(item, name)) for name, item in sorted(value.items()))
    if _is_numeric(value):
        return value if key == "uv_set" else "number"
    if isinstance(value, list | tuple):
        return tuple(map(structure_of, value))
    if key in ("file", "ies") and value and "<UDIM>" not in value:
        return value.rpartition(".")[2]
    return value


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(map(_is_numeric, value))
    return isinstance(value, int | float) and not isinstance(value, bool)


class Tracks:
    def __init__(self, files: Files, frames: Sequence[int], shutter: Shutter) -> None:
        self._files, self._frames, self._shutter = files, frames, shutter
        self._keys: dict[tuple[float, str], Json] = defaultdict(dict)  # By time and interpolation.

    def merge(self, path: str, samples: Samples) -> Any:
        """Return the value for the scene, and key what changes. All must have one structure."""
        first = next(iter(samples.values()))[0]
        if all(each is first or each == first for values in samples.values() for each in values):
            return first

        def merged(step: Any, step_path: str) -> Any:
            inner = {frame: [each[step] for each in values] for frame, values in samples.items()}
            return self.merge(step_path, inner)

        if isinstance(first, dict):
            return {name: merged(name, f"{path}.{name}") for name in first}
        if isinstance(first, str):
            names = {frame: samples.get(frame, [first])[0] for frame in self._frames}
            return self._files.add_sequence(names)
        if isinstance(first, list | tuple) and not _is_numeric(first):
            return [merged(index, f"{path}[{index}]") for index in range(len(first))]
        self._add_keys(path, samples)
        return first

    def keyframes(self) -> list[Json]:
        return [
            {"frame": int(time) if time % 1 == 0 else time, "interpolation": kind, "set": values}
            for (time, kind), values in sorted(self._keys.items())
        ]

    def _add_keys(self, path: str, samples: Samples) -> None:
        """Key a value within each shutter, and hold it between them, so that a cut stays sharp."""
        held = None
        for frame, values in samples.items():
            times = self._shutter.times(frame)
            if any(value != values[0] for value in values):
                for time, value in zip(times, values, strict=True):
                    self._keys[time, "step" if time == times[-1] else "linear"][path] = value
            elif values[0] != held:
                self._keys[times[0], "step"][path] = values[0]
            held = values[-1]
