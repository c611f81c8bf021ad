"""The one struct from which a kernel reaches everything about a frame."""

import numpy as np

from .accel.layout import GEOMETRY
from .camera import CAMERA
from .lights import GROUP
from .lights.interface import LIGHT
from .lights.sky import SKY
from .lights.tree import CLUSTER
from .materials.albedos import CELL
from .math.memory import VEC3, pointer_to
from .surfaces.looks import LOOK
from .surfaces.textures import TEXTURE

# The choices of the scene format, in the order of their numbers here.
ROULETTES = "throughput", "max_color", "mean_color", "constant"
BY_THROUGHPUT, BY_MAX_COLOR, BY_MEAN_COLOR, BY_COIN = range(4)
DIRECTION_SAMPLINGS = "brdf", "cos", "uniform", "uniform_rejection"
BY_BRDF, BY_COSINE, BY_CYLINDER, BY_REJECTION = range(4)
MIS_METHODS = "power", "balance", "none"
POWER_HEURISTIC, BALANCE_HEURISTIC, NO_MIS = range(3)

SETTINGS = np.dtype(
    [
        ("seed", "u4"),  # Of this frame.
        *((name, "i4") for name in ("min_bounces", "max_bounces", "direction_sampling", "mis")),
        ("roulette", "i4"),
        ("roulette_after", "i4"),  # Bounces of a camera path.
        ("most_survival", "f4"),
        ("dimming", "f4"),  # The share of the light that the camera does not record.
        ("clamp_indirect", "f4"),  # Or 0.
    ]
)
SCENE = np.dtype(
    [
        ("geometry", GEOMETRY),
        ("looks", pointer_to(LOOK)),
        ("textures", pointer_to(TEXTURE)),
        ("albedos", pointer_to(CELL)),
        ("lights", pointer_to(LIGHT)),
        ("light_of_face", pointer_to("i4")),  # Glowing faces come first in the flat geometry.
        ("groups", pointer_to(GROUP)),
        ("light_sums", pointer_to("f4")),
        ("power_sums", pointer_to("f4")),  # Over all the lights, for paths that start at them.
        ("clusters", pointer_to(CLUSTER)),
        ("sky", SKY),
        ("camera", CAMERA),
        ("settings", SETTINGS),
        ("center", VEC3),  # A sphere around the geometry.
        ("radius", "f4"),
        *((name, "i4") for name in ("light_count", "group_count", "has_absorption", "has_sky")),
        ("can_hit_lights", "i4"),
        ("is_all_diffuse", "i4"),
    ]
)
