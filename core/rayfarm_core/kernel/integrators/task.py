"""What one call of a kernel is to do, and where its results go. Each entry point adds fields."""

from typing import Any

import numpy as np

from ..backend.memory import pointer_to
from .state import PIXEL_SAMPLE

ABSENT = -1
# One number of a FIRST_HIT, by its word, and the sum in a pixel's record that takes it, in bytes.
AOV_SUM = np.dtype([("word", "i4"), ("offset", "i4")])
FILM = np.dtype(
    [
        ("pixels", pointer_to("u1")),
        ("stride", "i4"),  # In bytes, as are the offsets.
        ("radiance", "i4"),
        ("luminance_squared", "i4"),  # Or ABSENT.
        ("light_groups", "i4"),  # Or ABSENT.
        ("group_catchers", "i4"),  # Or ABSENT.
        ("float32_sums", "i4"),  # `aov_sums` lists so many of these,
        ("aov_sum_count", "i4"),  # and then float64s, up to this count.
        ("aov_sums", pointer_to(AOV_SUM)),
    ]
)

TASK_FIELDS: list[tuple[Any, ...]] = [
    ("mode", "i4"),
    ("count", "i4"),  # Of pixels, or of light paths.
    ("stop", pointer_to("i4")),
]
CAMERA_PATH_FIELDS: list[tuple[Any, ...]] = [
    ("pixels", pointer_to(PIXEL_SAMPLE)),  # Each with its first sample.
    ("samples", "i4"),  # Their samples end here.
    ("transparent_background", "i4"),
    ("discarded", "i4"),  # A result: samples that were not finite.
    ("film", FILM),
]
LIGHT_PATH_FIELDS: list[tuple[Any, ...]] = [
    ("first_path", "i8"),
    ("sequence", "i4"),  # Light paths of different sequences are independent.
    ("max_stored", "i4"),  # No more paths start once they have stored so many records.
    ("stored", "i4"),  # Results.
    ("started", "i4"),
]
