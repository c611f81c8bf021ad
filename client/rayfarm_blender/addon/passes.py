"""The farm's linear images as Blender's render passes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import bpy
import numpy as np
from numpy.typing import NDArray

from ..exporter.settings import compositor_tree

Pixels = NDArray[Any]

_MISS_DEPTH = 1e10  # What Cycles gives where nothing is hit.


class Pass(NamedTuple):
    aov: str  # The farm's name.
    name: str  # Blender's.
    channels: str
    convert: Callable[[Pixels], Pixels] = lambda pixels: pixels


_IS_BLENDER_5 = bpy.app.version >= (5, 0)
PASSES = (
    Pass("depth", "Depth", "Z", lambda depth: np.where(depth > 0, depth, _MISS_DEPTH)),
    Pass("normal", "Normal", "XYZ", lambda y_up: y_up[..., [0, 2, 1]] * [1, -1, 1]),
    Pass("albedo", "Diffuse Color" if _IS_BLENDER_5 else "DiffCol", "RGB"),
    Pass("object_id", "Object Index" if _IS_BLENDER_5 else "IndexOB", "X"),
)


def draw(engine: Any, layer: str, aovs: dict[str, Pixels], film_exposure: float) -> None:
    """Write a picture, or a smaller preview of it, into the engine's render result."""
    color = aovs["color"]
    alpha = aovs["alpha"] if "alpha" in aovs else np.ones_like(color[..., 0])
    images = {"Combined": np.dstack([color * np.float32(film_exposure), alpha])}
    for each in PASSES:
        if each.aov in aovs:
            engine.add_pass(each.name, len(each.channels), each.channels, layer=layer)
            images[each.name] = each.convert(aovs[each.aov])
    result = engine.begin_result(0, 0, engine.resolution_x, engine.resolution_y, layer=layer)
    width, height = result.resolution_x, result.resolution_y  # Less, with a render region.
    for name, pixels in images.items():
        bottom_up = np.ascontiguousarray(_resized(pixels, width, height)[::-1], np.float32)
        result.layers[0].passes[name].rect.foreach_set(bottom_up.reshape(-1))
    engine.end_result(result)


def compositor_losses(scene: Any) -> list[str]:
    """List the passes that the compositor reads, but that the farm does not render."""
    if not (tree := compositor_tree(scene)):
        return []
    used = {link.from_socket.name for link in tree.links if link.from_node.type == "R_LAYERS"}
    absent = used.difference(["Image", "Alpha"], (each.name for each in PASSES))
    return [f"compositor: these passes are empty: {', '.join(sorted(absent))}"] if absent else []


def _resized(pixels: Pixels, width: int, height: int) -> Pixels:
    """Enlarge a preview by repeating its pixels."""
    rows, columns = pixels.shape[:2]
    if (rows, columns) == (height, width):
        return pixels
    return pixels[np.ix_(np.arange(height) * rows // height, np.arange(width) * columns // width)]
