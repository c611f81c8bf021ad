"""The scene format, as frozen pydantic models. docs/scene-format.md is its manual."""

from rayfarm_core.scene import limits
from rayfarm_core.scene.animation import Animation, Keyframe
from rayfarm_core.scene.cameras import (
    AutoCamera,
    Camera,
    OpenCVCamera,
    OrthographicCamera,
    PanoramaCamera,
    PerspectiveCamera,
)
from rayfarm_core.scene.documents import (
    dump,
    json_schema,
    model_document,
    named_files,
    parse,
    read_document,
)
from rayfarm_core.scene.integrators import (
    Integrator,
    LightTracing,
    PathIntegrator,
    PhotonMapping,
    Roulette,
)
from rayfarm_core.scene.lights import (
    AreaLight,
    DirectionalLight,
    Environment,
    Light,
    PointLight,
    Sky,
    SpotLight,
)
from rayfarm_core.scene.material_overrides import MaterialOverride
from rayfarm_core.scene.materials import (
    Diffuse,
    Glass,
    Material,
    Metal,
    Mirror,
    Mix,
    Phong,
    Principled,
    Unlit,
    Ward,
)
from rayfarm_core.scene.objects import Box, Disk, Group, Mesh, Model, Object, Quad, Sphere
from rayfarm_core.scene.paths import apply_overrides, format_path, parse_override
from rayfarm_core.scene.problems import problems_in
from rayfarm_core.scene.render import Accelerator, Adaptive, Crop, Render
from rayfarm_core.scene.root import JOB_OPTIONS, Scene
from rayfarm_core.scene.textures import (
    CheckerTexture,
    MixTexture,
    MultiplyTexture,
    NoiseTexture,
    RampStop,
    RampTexture,
    Texture,
    textures_of,
)
from rayfarm_core.scene.transforms import Transform, UvTransform
from rayfarm_core.scene.values import normalize_file_name

__all__ = [
    "JOB_OPTIONS",
    "Accelerator",
    "Adaptive",
    "Animation",
    "AreaLight",
    "AutoCamera",
    "Box",
    "Camera",
    "CheckerTexture",
    "Crop",
    "Diffuse",
    "DirectionalLight",
    "Disk",
    "Environment",
    "Glass",
    "Group",
    "Integrator",
    "Keyframe",
    "Light",
    "LightTracing",
    "Material",
    "MaterialOverride",
    "Mesh",
    "Metal",
    "Mirror",
    "Mix",
    "MixTexture",
    "Model",
    "MultiplyTexture",
    "NoiseTexture",
    "Object",
    "OpenCVCamera",
    "OrthographicCamera",
    "PanoramaCamera",
    "PathIntegrator",
    "PerspectiveCamera",
    "Phong",
    "PhotonMapping",
    "PointLight",
    "Principled",
    "Quad",
    "RampStop",
    "RampTexture",
    "Render",
    "Roulette",
    "Scene",
    "Sky",
    "Sphere",
    "SpotLight",
    "Texture",
    "Transform",
    "Unlit",
    "UvTransform",
    "Ward",
    "apply_overrides",
    "dump",
    "format_path",
    "json_schema",
    "limits",
    "model_document",
    "named_files",
    "normalize_file_name",
    "parse",
    "parse_override",
    "problems_in",
    "read_document",
    "textures_of",
]
