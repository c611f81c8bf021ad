"""The shadows on catchers: the share of the light that is left, after strength and fade."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.compositing import Compositing, Ramp
from rayfarm_core.film.buffers import Rect


def visibility(lit: NDArray[Any], unshadowed: NDArray[Any]) -> NDArray[Any]:
    return np.divide(lit, unshadowed, out=np.ones_like(lit), where=unshadowed > 0).clip(0, 1)


def shadow_strength(compositing: Compositing, rect: Rect, stride: int) -> NDArray[Any] | float:
    """The factor on the shadow at every `stride`th pixel of a rectangle of the frame."""
    if not compositing.shadow_fade:
        return compositing.shadow_strength
    across, down = compositing.shadow_fade
    columns = _fade(across, np.arange(rect.x, rect.x + rect.width, stride) + 0.5)
    rows = _fade(down, np.arange(rect.y, rect.y + rect.height, stride) + 0.5)
    return compositing.shadow_strength * rows[:, None] * columns


def _fade(ramp: Ramp, positions: NDArray[Any]) -> NDArray[Any]:
    start, full, falling, end = ramp
    rise, fall = (positions - start) / (full - start), (end - positions) / (end - falling)
    share = np.minimum(rise, fall).clip(0, 1)
    return share * share * (3 - 2 * share)
