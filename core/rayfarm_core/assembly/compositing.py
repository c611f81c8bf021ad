"""Derives a frame's Compositing: its light groups, its backdrop, and the fade of its shadows."""

from dataclasses import replace

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.projection import project_nonlinear
from rayfarm_core.assembly.world import Camera, World
from rayfarm_core.compositing import DEFAULT_LIGHT_GROUP, Compositing, Ramp
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.scene import Ground, LookupTable, Scene

_BASE_HEIGHT = 0.25  # The share of the subject, from the ground up, under which no shadow fades.
# In image sizes. The clear border also spans a JPEG's outer blocks, unless the image is tiny.
_MIN_BORDER, _MAX_BORDER, _JPEG_BLOCK_PIXELS = 0.01, 0.05, 8
_MIN_FADE, _MAX_FADE = 0.04, 0.3


def scene_compositing(scene: Scene) -> Compositing:
    """Return the part that the document alone decides, which gives the size of a pixel's record."""
    render, backdrop = scene.render, scene.environment.backdrop if scene.environment else None
    # A lookup table is another program's view transform, which that program applies to everything.
    is_shown_as_given = backdrop and any(backdrop) and not render.transparent_background
    is_shown_as_given = is_shown_as_given and not isinstance(render.tone_mapping, LookupTable)
    return Compositing(
        light_groups=scene.light_groups,
        backdrop=backdrop if is_shown_as_given else None,
        is_opaque=not render.transparent_background,
        shadow_strength=scene.ground.strength if isinstance(scene.ground, Ground) else 1.0,
    )


def frame_compositing(scene: Scene, world: World, subject: Floats | None) -> Compositing:
    """`scene` has its keyframes applied. `subject` are the points that stand on its ground."""
    compositing, environment = scene_compositing(scene), world.environment
    compositing = replace(compositing, has_media=bool(world.media))
    if compositing.light_groups and environment.backdrop is None:
        index = compositing.light_groups.index(environment.light_group or DEFAULT_LIGHT_GROUP)
        compositing = replace(compositing, background_group=index)
    if subject is None or not (isinstance(scene.ground, Ground) and scene.ground.fade):
        return compositing
    across, down = _pixels_of(_footprint(subject), world.camera).T
    fade = _ramp(across, scene.render.width), _ramp(down, scene.render.height)
    return replace(compositing, shadow_fade=fade)


def _footprint(points: Floats) -> Floats:
    heights = points[:, 1]
    base = points[heights <= heights.min() + _BASE_HEIGHT * np.ptp(heights)]
    base[:, 1] = heights.min()
    return base


def _pixels_of(points: Floats, camera: Camera) -> Floats:
    """Project the points that lie before the camera."""
    local = deterministic_math.matmul(points - camera.to_world[:3, 3], camera.to_world[:3, :3])
    local *= (1, -1, -1)
    if not camera.is_linear:
        return project_nonlinear(camera, local)
    local = local[local[:, 2] > 0]
    slopes = local[:, :2] / (1 if camera.orthographic else local[:, 2:])
    return slopes * (camera.fx, camera.fy) + (camera.cx, camera.cy)


def _ramp(footprint: Floats, size: int) -> Ramp:
    """Fade over the room that lies between the footprint and each edge."""
    border = max(_MIN_BORDER * size, min(_JPEG_BLOCK_PIXELS, _MAX_BORDER * size), 1)
    room = np.array([footprint.min(initial=size), size - footprint.max(initial=0)]) - border
    before, after = room.clip(_MIN_FADE * size, _MAX_FADE * size).tolist()
    return border, border + before, size - border - after, size - border
