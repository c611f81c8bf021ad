"""The convergence test of adaptive sampling. It reads the pixel's own sums and nothing else."""

import numpy as np

from rayfarm_core.compile.struct import Array
from rayfarm_core.film.channels import LUMINANCE
from rayfarm_core.scene import Render

_Z_95 = 1.96
_DARK_BELOW = 0.05  # Luminance.


def converged(render: Render, pixels: Array) -> Array:
    """Whether each pixel needs no more samples. The test is made only after a whole batch."""
    if not (rule := render.adaptive):
        return np.zeros(pixels.shape, bool)
    count = pixels["count"].astype(float)
    total = sum(pixels["radiance"][..., channel] * LUMINANCE[channel] for channel in range(3))
    n = np.maximum(count, 2)
    mean = total / n
    variance = np.maximum(pixels["luminance_squared"] - total * mean, 0) / (n - 1)
    is_precise = _Z_95 * np.sqrt(variance / n) <= rule.tolerance * mean
    # Dark samples may all agree, yet rarer light may be most of what the pixel has.
    is_reliable = (mean >= _DARK_BELOW) | (count >= 1 / (rule.tolerance * rule.tolerance))
    is_due = (count >= max(rule.min_samples, 2)) & (pixels["count"] % rule.batch_size == 0)
    return is_precise & is_reliable & is_due
