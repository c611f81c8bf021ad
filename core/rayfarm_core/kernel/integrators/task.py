"""What one call of the kernel is to do, and where its results go."""

import numpy as np

from ..math.memory import VEC3, pointer_to
from .gathering import PHOTON, PHOTON_MAPS

CAMERA_PATHS, CENTRE_RAYS, LIGHT_PATHS, PHOTONS, CAUSTIC_PHOTONS, PHOTON_LEGS = range(6)

START = np.dtype([("x", "i4"), ("y", "i4"), ("sample", "i4"), ("record", "i4")])
ABSENT = -1
# Where the channels lie in a pixel's record, in bytes, or ABSENT.
CHANNELS = "radiance", "luminance_squared", "coverage", "catcher", "albedo", "normal"
FILM = np.dtype([("records", pointer_to("u1")), *((name, "i4") for name in ("stride", *CHANNELS))])
CENTRE_HIT = np.dtype(
    [("instance", "i4"), ("primitive", "i4"), ("depth", "f4"), ("distance", "f4")]
)
LEG = np.dtype(
    [("start", VEC3), ("end", VEC3), ("state", "i4"), ("bounces", "i4"), ("number", "i4")]
)

TASK = np.dtype(
    [
        ("mode", "i4"),
        ("count", "i4"),  # Of pixels, or of paths from the lights.
        ("stop", pointer_to("i4")),
        # From the camera:
        ("pixels", pointer_to(START)),  # Each with its first sample.
        ("samples", "i4"),  # Their samples end here.
        ("has_guides", "i4"),
        ("hides_sky", "i4"),
        ("discarded", "i4"),  # A result: samples that were not finite.
        ("film", FILM),
        ("maps", PHOTON_MAPS),
        ("centre_hits", pointer_to(CENTRE_HIT)),
        # From the lights:
        ("first", "i8"),
        ("splats", pointer_to("i8")),  # Red, green and blue of each pixel of the region.
        *((name, "i4") for name in ("x", "y", "width", "height")),
        ("splat_scale", "f4"),
        ("photons", pointer_to(PHOTON)),
        ("legs", pointer_to(LEG)),
        ("enough", "i4"),  # No more paths start once this many photons or legs are stored.
        ("stored", "i4"),  # Results.
        ("started", "i4"),
    ]
)
