"""The things that a model places in space: its shapes, its cameras and its environment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.resources import Mesh


@dataclass(frozen=True, eq=False)
class ModelPart:
    """Instances of one shape with one material."""

    mesh: Mesh | None  # None is the exact sphere of radius 1 about the origin.
    to_model: NDArray[np.float64]  # (instances, 4, 4), affine and invertible.
    material: str  # A key of `ImportedModel.materials`.
    names: Sequence[str] = ()  # The path of node names from the root to its own node.
    variants: Mapping[str, str] = field(default_factory=dict)  # Its material by variant name.
    authored: bool = True  # False if the importer tessellated it, as it does a cylinder.
    moves: bool = False  # In a posed model: whether the clip moves or deforms it.
    rest_to_model: NDArray[np.float64] | None = None  # `to_model` before a clip moved it.


@dataclass(frozen=True, eq=False)
class ImportedCamera:
    """A model's camera. It looks down its own -Z, with +Y up.

    `half_height` and `half_width` measure the view at distance 1, or at any distance if it is
    orthographic. If `half_width` is given, the image shows at least that much along both axes.
    """

    name: str
    to_model: NDArray[np.float64]  # 4 x 4, with orthonormal axes.
    half_height: float
    half_width: float | None = None
    orthographic: bool = False
    near: float = 0.0
    far: float | None = None
    aspect: float | None = None  # Width over height of the picture that it was set up for.
    shift: tuple[float, float] = (0.0, 0.0)  # Of the view, right and up, measured as its halves.
    aperture_radius: float = 0.0
    focus_distance: float = 1.0


@dataclass(frozen=True, eq=False)
class ImportedEnvironment:
    """The light from all round a model."""

    color: tuple[float, float, float]  # Multiplies the image, if there is one.
    image: str | None = None  # A key of `ImportedModel.images`. It is equirectangular.
    rotation: float = 0.0  # Degrees about +Y.
