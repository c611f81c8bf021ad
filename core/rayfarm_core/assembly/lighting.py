"""The sky: the scene's own, a model's, or the studio for a model that nothing else lights."""

from collections.abc import Callable

from rayfarm_core import deterministic_math
from rayfarm_core import scene as fmt
from rayfarm_core.assembly.library import peak, suffix
from rayfarm_core.assembly.staging import Stage
from rayfarm_core.assembly.studio import BACKDROP, VIEWER_BACKDROP, studio_image
from rayfarm_core.assembly.world import EnvironmentLight

_BLACK = (0.0, 0.0, 0.0)
_ADD_STUDIO = 'for more, set `environment.preset` to "studio"'


def lights_of(stage: Stage) -> list[fmt.Light]:
    """With unit directions."""
    return [
        light
        if isinstance(light, fmt.PointLight)
        else light.model_copy(
            update={"direction": tuple(deterministic_math.unit(light.direction).tolist())}
        )
        for light in [*stage.scene.lights, *stage.lights]
    ]


def _is_bare_model(stage: Stage) -> bool:
    camera = stage.scene.camera
    return len(stage.leaves) == 1 and (camera is None or isinstance(camera, fmt.AutoCamera))


def _has_lamps(stage: Stage) -> bool:
    """Whether some surface is there to give light. One that keyframes switch off still counts."""
    if any(leaf.traits.emission is not None for leaf in stage.leaves):
        return True
    glowing = [piece.shader.emission for piece in stage.pieces if any(peak(piece.shader.emission))]
    if not _is_bare_model(stage):
        return bool(glowing)
    # In a viewer, a helmet's display or a glTF's glowing part lights nothing, so authors do not
    # rely on it. The panel in an OBJ or COLLADA room is another matter.
    return not _is_gltf(stage) and any(not isinstance(each, fmt.Texture) for each in glowing)


def _is_gltf(stage: Stage) -> bool:
    return any(suffix(file) in (".gltf", ".glb") for file in stage.library.models)


def is_lit_room(stage: Stage) -> bool:
    """Whether the scene is one model that has lamps of its own, as a Cornell box does."""
    return _is_bare_model(stage) and stage.leaves[0].traits.emission is None and _has_lamps(stage)


def _expects_a_viewer(stage: Stage) -> bool:
    """A glTF with no camera is a thing to look at, not a shot: its lights are only accents."""
    return _is_bare_model(stage) and _is_gltf(stage) and stage.camera is None


def choose_sky(stage: Stage, camera_azimuth: Callable[[], float]) -> tuple[EnvironmentLight, bool]:
    """The sky, and whether it is the studio, which is turned to face the camera."""
    environment, library = stage.scene.environment, stage.library
    if environment is None:
        models = library.models.values()
        ambient = next((m.ambient for m in models if m.ambient and any(m.ambient)), None)
        lights = stage.scene.lights or (stage.lights and not _expects_a_viewer(stage))
        if not models or ambient or lights or _has_lamps(stage):
            _warn_of_darkness(stage, lit=bool(ambient or stage.scene.lights))
            unseen = _BLACK if ambient else None  # Ambient light is never the background.
            backdrop = next((model.background for model in models if model.background), unseen)
            return EnvironmentLight(ambient or _BLACK, backdrop=backdrop), False
        neutral = "" if stage.scene.render.tone_mapping else ", with neutral tone mapping"
        reason = "viewers add light to a glTF's own" if stage.lights else "there is no light"
        library.warnings.append(
            f"{reason}, so the built-in studio light was added{neutral}; "
            "give `environment` or `lights` to use your own"
        )
        environment = fmt.Environment(preset="studio", backdrop=VIEWER_BACKDROP)
    r, g, b = (channel * environment.scale for channel in environment.color or (1.0, 1.0, 1.0))
    if environment.preset:
        rotation = environment.rotation + camera_azimuth()
        return EnvironmentLight(
            (r, g, b), studio_image(), rotation, environment.backdrop or BACKDROP
        ), True
    image = library.image(environment.file) if environment.file else None
    return EnvironmentLight((r, g, b), image, environment.rotation, environment.backdrop), False


def _warn_of_darkness(stage: Stage, *, lit: bool) -> None:
    if lit or any(leaf.traits.emission is not None for leaf in stage.leaves):
        return
    if _is_gltf(stage):
        stage.library.warnings.append(
            "only the model's own lights and glowing parts light it, whereas viewers add an "
            f"environment; {_ADD_STUDIO}"
        )
    elif not stage.library.models and not any(
        isinstance(piece.shader.material, fmt.Unlit) for piece in stage.pieces
    ):
        stage.library.warnings.append(
            "there is no light, so the picture is black; add `lights`, an `environment` "
            'such as {"preset": "studio"}, or an object with `emission`'
        )
