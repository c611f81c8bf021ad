"""The one struct from which a kernel reaches everything about a frame."""

import numpy as np

from .accel.layout import GEOMETRY
from .backend.memory import VEC3, pointer_to
from .bsdfs.energy_tables import ENERGY_CELL
from .camera import CAMERA
from .caustics.layout import CAUSTICS
from .guiding.layout import GUIDING
from .lights import LIGHT_BVH_NODE, LIGHT_SET
from .lights.environment import ENVIRONMENT
from .lights.interface import LIGHT
from .lights.motion import LIGHT_MOTION
from .lights.tree import LIGHT_TREE_NODE
from .textures.image import TEXTURE
from .textures.patterns import RAMP_STOP
from .textures.program import PROGRAM, SHADER_PROGRAMS, TEXTURE_NODE
from .textures.shader import MAX_NESTED_SOLIDS, SHADER, SOLID
from .volumes.layout import VOLUMES

# The choices of the scene format, in the order of their numbers here.
ROULETTES = "throughput", "max_color", "mean_color", "constant"
RR_THROUGHPUT, RR_MAX_COLOR, RR_MEAN_COLOR, RR_CONSTANT = range(4)
DIRECTION_SAMPLINGS = "brdf", "cos", "uniform", "uniform_rejection"
SAMPLE_BSDF, SAMPLE_COSINE, SAMPLE_UNIFORM, SAMPLE_BY_REJECTION = range(4)
MIS_METHODS = "power", "balance", "none"
POWER_HEURISTIC, BALANCE_HEURISTIC, NO_MIS = range(3)

# Flags of the scene whose code the basic variant of the path tracer leaves out. Guard such code
# with `if scene.FLAG`, where `scene` is the function's own argument.
OPTIONAL_FEATURES = (
    "has_optional_lights",
    "has_light_bvh",
    "has_texture_programs",
    "has_udim",
    "has_nonlinear_camera",
    "has_optional_lobes",
    "has_brute_force",
    "has_hemisphere_sampling",
    "has_nested_solids",
    "has_transparent_shadows",
    "has_holdouts",
    "has_bounce_limits",
    "has_light_groups",
    "has_transparent_glass",
)
# Groups of flags whose code is only in the variants for the scenes that set one of the group.
FEATURE_GROUPS = ("has_volumes", "has_subsurface"), ("has_motion",), ("has_caustics",)
GROUPED_FEATURES = tuple(name for group in FEATURE_GROUPS for name in group)

SETTINGS = np.dtype(
    [
        ("seed", "u4"),  # Of this frame.
        *((name, "i4") for name in ("min_bounces", "max_bounces", "direction_sampling", "mis")),
        *((name, "i4") for name in ("max_diffuse_bounces", "max_volume_bounces")),
        ("roulette", "i4"),
        ("roulette_after", "i4"),  # Bounces of a camera path.
        ("max_survival_probability", "f4"),
        ("exposure", "f4"),  # The throughput with which a camera path starts.
        ("clamp_indirect", "f4"),  # Or 0.
    ]
)
SCENE = np.dtype(
    [
        ("geometry", GEOMETRY),
        ("shaders", pointer_to(SHADER)),
        ("textures", pointer_to(TEXTURE)),
        ("shader_programs", pointer_to(SHADER_PROGRAMS)),
        ("input_programs", pointer_to(PROGRAM)),
        ("texture_nodes", pointer_to(TEXTURE_NODE)),
        ("ramp_stops", pointer_to(RAMP_STOP)),
        # Three runs of SHADER_PROGRAMS: with inputs or a bump, with neither, and those of mixes.
        ("first_opacity_programs", "i4"),
        ("first_mix_programs", "i4"),
        ("energy_tables", pointer_to(ENERGY_CELL)),
        ("solids", pointer_to(SOLID)),
        ("camera_solids", "i4", MAX_NESTED_SOLIDS),  # As a path's MEDIUM lists them.
        ("volumes", VOLUMES),
        ("caustics", CAUSTICS),
        ("camera_volumes", "i4", MAX_NESTED_SOLIDS),
        ("has_segment_light_tree", "i4"),  # Volumes select the first light set's lights by it.
        ("subsurface_reach_squared", "f4"),
        ("white_parameters", pointer_to("f4")),  # Of the diffuse BSDF by which a walk leaves.
        ("lights", pointer_to(LIGHT)),
        ("light_of_face", pointer_to("i4")),  # Emissive faces come first in the baked geometry.
        ("light_sets", pointer_to(LIGHT_SET)),
        ("light_cdfs", pointer_to("f4")),
        ("power_cdf", pointer_to("f4")),  # Over all the lights, for paths that start at them.
        ("light_tree", pointer_to(LIGHT_TREE_NODE)),
        ("light_bvh", pointer_to(LIGHT_BVH_NODE)),
        ("light_motions", pointer_to(LIGHT_MOTION)),  # In step with `lights`, if any moves.
        ("light_keys", pointer_to(LIGHT)),
        ("light_profiles", pointer_to("f4")),
        ("environment", ENVIRONMENT),
        ("camera", CAMERA),
        ("settings", SETTINGS),
        ("guiding", GUIDING),
        ("has_guiding", "i4"),  # Every variant of the path tracer has its code.
        ("center", VEC3),  # The geometry's bounding sphere.
        ("radius", "f4"),
        ("last_energy_slice", "i4"),  # The cell at which it starts.
        ("unit_length", "f4"),  # Of render space, in the scene's units.
        *((name, "i4") for name in ("light_count", "light_set_count", "can_hit_lights")),
        ("light_group_count", "i4"),
        *((name, "i4") for name in ("has_media", "has_environment", "is_all_diffuse")),
        *((name, "i4") for name in (*OPTIONAL_FEATURES, *GROUPED_FEATURES)),
    ]
)
