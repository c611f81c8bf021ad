"""The field's structs, and those of the samples from which it is learnt."""

import numpy as np

from ..backend.memory import VEC3, pointer_to

LOBES = 8  # Of a mixture. One path evaluates them all at once, a lobe in each lane.
LIGHT_BINS = 16  # Into which the number that selects a light is cut.
GUIDED_LIGHT_SETS = 2
# A region's CDFs: of its lobes, and then of each light set's bins.
FIRST_LIGHT_CDF = LOBES + 1
CDF_WORDS = FIRST_LIGHT_CDF + GUIDED_LIGHT_SETS * (LIGHT_BINS + 1)

# Of a k-d tree over position and normal. Siblings follow one another.
REGION_NODE = np.dtype(
    [
        ("split", "f4"),
        ("axis", "i4"),  # 0 to 2 are the position's, and 3 to 5 the normal's.
        ("child", "i4"),  # The first of its children. A leaf is its own, and splits at infinity.
        ("region", "i4"),  # Of a leaf.
    ]
)
REGION = np.dtype(
    [
        ("center", VEC3),
        ("radius", "f4"),  # The root mean square distance of its samples from the center.
        ("probability", "f4"),  # That a diffuse bounce is drawn from the mixture.
        # What a path gains here for each unit of its throughput.
        ("radiance", "f4"),  # The mean of all of it,
        ("indirect", "f4"),  # the mean of the part that comes by the bounce,
        ("direct", "f4"),  # and the root mean square of the part that comes by shadow rays.
    ]
)
LOBE = np.dtype(  # See `lobes`.
    [
        *((name, VEC3) for name in ("tangent", "bitangent", "axis")),
        *((name, "f4") for name in ("tangent_sharpness", "bitangent_sharpness")),
        ("inverse_distance", "f4"),
        ("weight", "f4"),
        ("padding", "i4", 3),
    ]
)
LOBE_WORDS = 13  # Without the padding.
MIXTURE = np.dtype([("words", "f4", (LOBE_WORDS, LOBES))])  # Its lobes, transposed.

GUIDING = np.dtype(
    [
        ("nodes", pointer_to(REGION_NODE)),
        ("regions", pointer_to(REGION)),
        ("mixtures", pointer_to(MIXTURE)),
        ("lobes", pointer_to(LOBE)),  # LOBES for each region.
        ("cdfs", pointer_to("f4")),  # CDF_WORDS for each region.
        # A bounce or a shadow ray is sure to be traced if it should bring 1 / this of the pixel.
        ("bounce_gain", "f4"),
        ("shadow_gain", "f4"),
        ("min_survival", "f4"),
        ("is_training", "i4"),
    ]
)

GUIDING_SAMPLE = np.dtype(  # One vertex of a training path. Light is the mean of the channels.
    [
        ("position", VEC3),
        ("normal", VEC3),
        ("direction", VEC3),
        ("bsdf_pdf", "f4"),  # Among the lobes that are not delta. 0 if it was drawn from one.
        ("breadth", "f4"),  # See `Guide`.
        ("throughput", "f4"),  # With which the path arrived.
        ("direct", "f4"),  # What the path gained by shadow rays from here,
        ("indirect", "f4"),  # and by the bounce.
        ("pixel_estimate", "f4"),
        ("light_bins", "i4"),  # For each light set, from the lowest digit up.
    ]
)
