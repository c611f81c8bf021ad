"""Where a prim is at a time: the product of the transforms, instancers and visibility above it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.geometry import transforms
from rayfarm_core.importers.animation.stage.tracks import Track


@dataclass(frozen=True, eq=False)
class TransformOp:
    kind: str  # As USD names it: "translate", "scaleX", "rotateZXY", "orient" or "transform".
    value: Track  # Of one row.
    is_inverse: bool = False

    @property
    def varies(self) -> bool:
        return self.value.varies

    def at(self, time: float) -> Floats:
        value, matrix = self.value.at(time)[0].astype(np.float64), np.eye(4)
        kind = self.kind.rstrip("XYZ")
        axes = ["XYZ".index(letter) for letter in self.kind[len(kind) :]] or [0, 1, 2]
        if kind == "translate":
            matrix[axes, 3] = value
        elif kind == "scale":
            matrix[axes, axes] = value
        elif kind == "rotate":  # The first axis that is named turns first.
            for axis in axes:
                if angle := value[axis if len(axes) > 1 else 0]:
                    matrix = deterministic_math.matmul(_rotation(axis, angle), matrix)
        elif kind == "orient":
            matrix = transforms.compose(rotation=value)
        else:
            matrix = from_row_major(value)[0]
        return (deterministic_math.inverse(matrix) if self.is_inverse else matrix)[None]


@dataclass(frozen=True, eq=False)
class Visibility:
    shown: Track  # Of one row, which is 0 or 1.

    @property
    def varies(self) -> bool:
        return self.shown.varies

    def at(self, time: float) -> Floats:
        return transforms.identities(int(self.shown.at(time).any()))


@dataclass(frozen=True, eq=False)
class Instances:
    """Those of an instancer's points that have one prototype."""

    chosen: Track  # Their indices.
    positions: Track
    orientations: Track | None
    scales: Track | None

    @property
    def varies(self) -> bool:
        tracks = self.chosen, self.positions, self.orientations, self.scales
        return any(track and track.varies for track in tracks)

    def at(self, time: float) -> Floats:
        chosen, values = self.chosen.at(time), {}
        given = {"translation": self.positions, "rotation": self.orientations, "scale": self.scales}
        for name, track in given.items():
            if track and len(rows := track.at(time)):
                if len(rows) > 1 and chosen.max(initial=0) >= len(rows):
                    raise AssetError(f"has only {len(rows):,} {name}s for its instances")
                values[name] = rows.take(chosen, axis=0, mode="clip").astype(np.float64)
        return transforms.compose(**values) if "translation" in values else transforms.identities(0)


# A step gives any number of matrices, and a prim is placed by every product of one from each step.
Step: TypeAlias = Floats | TransformOp | Visibility | Instances
Placement: TypeAlias = tuple[Step, ...]  # From the root down.


def from_row_major(values: np.ndarray) -> Floats:
    """Convert USD's matrices, which multiply row vectors, to a stack of ours."""
    matrices = np.swapaxes(values.reshape(-1, 4, 4), 1, 2).astype(np.float64)
    matrices[:, 3] = 0, 0, 0, 1
    return matrices


def extended(placement: Placement, steps: Sequence[Step]) -> Placement:
    """Append steps, multiplying out those that do not change."""
    for step in steps:
        if not isinstance(step, np.ndarray) and not step.varies:
            step = step.at(0)
        last = placement[-1] if placement else None
        if isinstance(step, np.ndarray) and isinstance(last, np.ndarray):
            placement, step = placement[:-1], _products(last, step)
        placement = (*placement, step)
    return placement


def varies(placement: Placement) -> bool:
    return not all(isinstance(step, np.ndarray) for step in placement)


class Placer:
    """Evaluates placements at one time. The steps that they share are evaluated once."""

    def __init__(self, time: float) -> None:
        self.time = time
        self._products: dict[tuple[int, int], tuple[Floats, Step]] = {}

    def matrices(self, placement: Placement) -> Floats:
        product = None
        for step in placement:
            key = id(product), id(step)  # The entry keeps its step alive, so no id is used twice.
            if key not in self._products:
                own = step if isinstance(step, np.ndarray) else step.at(self.time)
                self._products[key] = own if product is None else _products(product, own), step
            product = self._products[key][0]
        return transforms.identities(1) if product is None else product


def _products(outer: Floats, inner: Floats) -> Floats:
    return deterministic_math.matmul(outer[:, None], inner[None]).reshape(-1, 4, 4)


def _rotation(axis: int, degrees: float) -> Floats:
    sine, cosine = deterministic_math.sin_degrees([degrees, 90 - abs(degrees)])
    a, b, matrix = (axis + 1) % 3, (axis + 2) % 3, np.eye(4)
    matrix[a, a], matrix[a, b], matrix[b, a], matrix[b, b] = cosine, -sine, sine, cosine
    return matrix
