"""Assets, and the meshes and images decoded from them. Each has a key made from its content."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Asset(NamedTuple):
    sha256: str
    path: Path  # On this machine. Its name says nothing about the format.


Assets = Mapping[str, Asset]  # By the name that a scene or model uses, relative to the scene.


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles, counter-clockwise from the front. Indices are in range and numbers finite."""

    key: str  # Equal keys mean equal arrays.
    positions: NDArray[np.float32] | NDArray[np.float64]  # (n, 3)
    faces: NDArray[np.int32]  # (m, 3)
    normals: NDArray[np.float32] | None = None  # (n, 3), of any length; None shades flat.
    uvs: tuple[NDArray[np.float32], ...] = ()  # Up to two (n, 2); v = 0 is an image's bottom.
    colors: NDArray[np.float32] | None = None  # (n, 4), linear, with alpha.
    # (n, 4): the way that u grows, and the sign s for which s * cross(normal, tangent) is the
    # way that a normal map's green points. Without them, they follow from each face's uvs.
    tangents: NDArray[np.float32] | None = None


@dataclass(frozen=True, eq=False)
class Image:
    """Texels as the file held them. Integers are sRGB where they are used as colour."""

    key: str  # Equal keys mean equal texels.
    # (height, width, 4), straight alpha, top row first, all finite. Grey is spread over RGB.
    texels: NDArray[np.uint8] | NDArray[np.uint16] | NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Grid:
    """Densities at the centers of a box's cells: finite, and not negative."""

    key: str  # Equal keys mean equal values.
    values: NDArray[np.float32]  # [z, y, x]
    peak: float
