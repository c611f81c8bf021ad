"""A tone mapping given as a 3D lookup table, which travels from a job's file to its films."""

from __future__ import annotations

import base64
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from rayfarm_core.errors import AssetError

if TYPE_CHECKING:  # A frame's report holds a table, and must load without NumPy.
    from numpy.typing import NDArray

MAX_NODES = 129


@dataclass(frozen=True)
class Lut:
    nodes: int  # Along each axis.
    data: bytes = field(repr=False)  # Little-endian uint16 RGB, by [red, green, blue].

    @classmethod
    def from_image(cls, texels: NDArray[Any]) -> Self:
        """Read an image with a row for each red, and a run of blues for each green along it."""
        nodes, width = texels.shape[:2]
        if width != nodes * nodes or not 2 <= nodes <= MAX_NODES:
            raise AssetError(
                f"is {width} x {nodes} pixels, but a lookup table is n² wide and n high, "
                f"with n from 2 to {MAX_NODES}"
            )
        white = 1 if texels.dtype.kind == "f" else 256**texels.itemsize - 1
        table = ((texels[..., :3] / white).clip(0, 1) * 65535).round().astype("<u2")
        return cls(nodes, table.tobytes())

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(fields["nodes"], base64.b64decode(fields["data"]))

    def as_json(self) -> dict[str, Any]:
        return {"nodes": self.nodes, "data": base64.b64encode(self.data).decode()}
