"""Chooses the environment: the scene's own, a model's, or the studio if there is no light."""

from collections.abc import Callable

from rayfarm_core import scene as fmt
from rayfarm_core.assembly.assets import suffix
from rayfarm_core.assembly.defaults.studio import BACKDROP, VIEWER_BACKDROP, studio_image
from rayfarm_core.assembly.evaluate import EvaluatedScene
from rayfarm_core.assembly.media import has_glowing_media
from rayfarm_core.assembly.sky import sky_light
from rayfarm_core.assembly.world import EnvironmentLight, Sun
from rayfarm_core.deterministic_math import cos_degrees, sin_degrees, unit
from rayfarm_core.scene.materials import mixed_materials
from rayfarm_core.scene.textures import BaseTexture

_BLACK = (0.0, 0.0, 0.0)
NO_LIGHT = (
    "there is no light, so the picture is black; add `lights`, an `environment` "
    'such as {"preset": "studio"}, or an object with `emission`'
)
_ADD_STUDIO = 'for more, set `environment.preset` to "studio"'


def _is_bare_model(evaluated: EvaluatedScene) -> bool:
    camera = evaluated.scene.camera
    return len(evaluated.objects) == 1 and (camera is None or isinstance(camera, fmt.AutoCamera))


def _is_given_emission(evaluated: EvaluatedScene) -> bool:
    """Test whether the document itself makes an object or a medium glow."""
    is_given = any(source.inherited.emission is not None for source in evaluated.objects)
    return is_given or has_glowing_media(evaluated)


def _has_emitters(evaluated: EvaluatedScene) -> bool:
    """Test whether something is meant to light the scene, even if keyframed to be off."""
    if _is_given_emission(evaluated):
        return True
    emissions = [
        instances.shader.emission
        for instances in evaluated.instance_sets
        if instances.shader.is_emissive
    ]
    if not _is_bare_model(evaluated):
        return bool(emissions)
    # In a viewer, an emissive texture or an emissive part of a glTF or USD lights nothing, so
    # authors do not rely on them. They do rely on the ceiling panel of an OBJ or COLLADA room.
    is_for_viewers = _is_gltf(evaluated) or _is_usd(evaluated)
    return not is_for_viewers and any(not isinstance(each, BaseTexture) for each in emissions)


def _is_usd(evaluated: EvaluatedScene) -> bool:
    return any(suffix(file).startswith(".usd") for file in evaluated.assets.models)


def _is_gltf(evaluated: EvaluatedScene) -> bool:
    return any(suffix(file) in (".gltf", ".glb") for file in evaluated.assets.models)


def is_lit_room(evaluated: EvaluatedScene) -> bool:
    """Test whether the scene is one model with emitters of its own, such as a Cornell box."""
    return (
        _is_bare_model(evaluated) and not _is_given_emission(evaluated) and _has_emitters(evaluated)
    )


def _is_viewer_asset(evaluated: EvaluatedScene) -> bool:
    """Test for a lone glTF with no camera. Viewers light those, and its lights are accents."""
    return _is_bare_model(evaluated) and _is_gltf(evaluated) and evaluated.camera is None


def choose_environment(
    evaluated: EvaluatedScene, camera_azimuth: Callable[[], float]
) -> tuple[EnvironmentLight, bool]:
    """Return the environment, and whether it is the studio, which turns to face the camera."""
    environment, assets = evaluated.scene.environment, evaluated.assets
    if environment is None:
        models = assets.models.values()
        if owned := [(model.environment, model) for model in models if model.environment]:
            own, model = max(owned, key=lambda each: any(each[0].color))  # The first that shines.
            image = model.images[own.image] if own.image else None
            return EnvironmentLight(own.color, image, own.rotation), False
        ambient = next((m.ambient for m in models if m.ambient and any(m.ambient)), None)
        lights = evaluated.scene.lights or (evaluated.lights and not _is_viewer_asset(evaluated))
        if not models or ambient or lights or _has_emitters(evaluated):
            _warn_of_darkness(evaluated, lit=bool(ambient or evaluated.scene.lights))
            unseen = _BLACK if ambient else None  # Ambient light is never the background.
            backdrop = next((model.background for model in models if model.background), unseen)
            return EnvironmentLight(ambient or _BLACK, backdrop=backdrop), False
        neutral = "" if evaluated.scene.render.tone_mapping else ", with neutral tone mapping"
        reason = "viewers add light to a glTF's own" if evaluated.lights else "there is no light"
        assets.warnings.append(
            f"{reason}, so the built-in studio light was added{neutral}; "
            "give `environment` or `lights` to use your own"
        )
        environment = fmt.Environment(preset="studio", backdrop=VIEWER_BACKDROP)
    if environment.sky:
        return sky_light(environment, assets.cache), False
    r, g, b = (channel * environment.scale for channel in environment.color or (1.0, 1.0, 1.0))
    if environment.preset:
        rotation = environment.rotation + camera_azimuth()
        return EnvironmentLight(
            (r, g, b), studio_image(), rotation, environment.backdrop or BACKDROP
        ), True
    image = assets.image(environment.file) if environment.file else None
    rotation, backdrop = environment.rotation, environment.backdrop
    return EnvironmentLight((r, g, b), image, rotation, backdrop, _sun(environment)), False


def _sun(environment: fmt.Environment) -> Sun | None:
    if not (sun := environment.sun) or not any(sun.irradiance) or not environment.scale:
        return None
    x, y, z = unit(sun.direction).tolist()
    sine, cosine = sin_degrees(environment.rotation), cos_degrees(environment.rotation)
    r, g, b = (channel * environment.scale for channel in sun.irradiance)
    return Sun((x * cosine + z * sine, y, z * cosine - x * sine), (r, g, b), sun.angular_diameter)


def _warn_of_darkness(evaluated: EvaluatedScene, *, lit: bool) -> None:
    if lit or _is_given_emission(evaluated):
        return
    if _is_gltf(evaluated):
        evaluated.assets.warnings.append(
            "only the model's own lights and emissive parts light it, whereas viewers add an "
            f"environment; {_ADD_STUDIO}"
        )
    elif not evaluated.assets.models and not any(
        isinstance(material, fmt.Unlit)
        for instances in evaluated.instance_sets
        for material in mixed_materials(instances.shader.material)
    ):
        evaluated.assets.warnings.append(NO_LIGHT)
