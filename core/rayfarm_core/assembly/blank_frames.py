"""Finds the likely cause of a frame that is empty or black."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rayfarm_core import scene as fmt
from rayfarm_core.assembly.assets import FrameAssets
from rayfarm_core.assembly.coverage import Frustum
from rayfarm_core.assembly.hull import encloses, mesh_stats
from rayfarm_core.assembly.lights import STRENGTH_FIELDS
from rayfarm_core.assembly.object_instances import ObjectInstances
from rayfarm_core.assembly.visibility import is_transparent
from rayfarm_core.assembly.world import World

_MAX_ENCLOSURES = 50  # Instance sets that are tested for holding the camera or a light.


def empty_frame_cause(
    instance_sets: Sequence[ObjectInstances], world: World, assets: FrameAssets
) -> str | None:
    """Say why no object is in the picture. Return None if one may be, or the scene has none."""
    shapes = [each for each in instance_sets if not each.shader.shadow_catcher]
    if not shapes:
        return None
    if not (shapes := [each for each in shapes if each.shader.visible.camera]):
        return "`visible.camera` is false on every object"
    opaque = [each for each in shapes if not is_transparent(each, assets)]
    if not opaque:
        return "every surface is fully transparent; check the materials' `opacity`"
    if not world.camera.is_linear:  # No frustum bounds its view.
        return None

    def covers(
        sets: Sequence[ObjectInstances], cull: bool = True, clip: bool = True, share: float = 1
    ) -> bool:
        frustum = Frustum(world.camera, world.render, clip_depth=clip)
        with np.errstate(all="ignore"):
            return frustum.covers(sets, share * min(1, frustum.pixels / 1000), cull)

    if covers(opaque):
        return None
    if covers(opaque, cull=False):
        return (
            "the camera sees only the backs of single-sided glTF faces; look from the other side,"
            ' or set "double_sided": true on the model'
        )
    if covers(opaque, clip=False):
        return "the objects in view are nearer than the camera's `near` or beyond its `far`"
    if covers(shapes):
        return "the surfaces in view are fully transparent; check their `opacity`"
    if not any(mesh_stats(each, assets).area for each in opaque):
        return "no face has any area"
    if covers(opaque, share=1e-30):
        return (
            "the objects in view are smaller than a pixel or seen edge-on; check their size, and"
            " look for a stray part far from the rest"
        )
    where = "`render.crop`" if world.render.crop else "the camera's view"
    return f'the objects are outside {where}; "camera": {{"type": "auto"}} frames them'


def black_frame_cause(
    instance_sets: Sequence[ObjectInstances], world: World, assets: FrameAssets
) -> str:
    """Guess why the frame is black, for use if it turns out to be."""
    emitters = [each for each in instance_sets if each.shader.is_emissive]
    lights = [light for light in world.lights if _shines(light)]
    integrator = world.render.integrator
    if not (emitters or lights or any(world.environment.color) or world.environment.sun):
        if any(any(medium.emission) for medium in world.media):
            return "only media give light, and those in view have no `density`, or are hidden"
        return "nothing gives any light; add `lights`, an `environment` or `emission` above 0"
    if not instance_sets:
        return "the scene has no object for its light to fall on"
    if integrator.max_bounces == 0:
        return "`max_bounces` is 0, which shows only emitters"
    if bounces := getattr(integrator, "min_bounces", 0):
        return f"no light reaches the camera after `min_bounces`, {bounces}"
    if cause := _dark_media_cause(world):
        return cause
    eye = world.camera.to_world[:3, 3]
    positions = [position for light in lights[:8] if (position := vars(light).get("position"))]
    walls = [each for each in instance_sets if each.shader.material.type != "invisible"]
    for instances in walls[:_MAX_ENCLOSURES]:
        first = replace(instances, to_world=instances.to_world[:1])
        holds_eye, *holds_lights = (encloses(first, each, assets)[0] for each in (eye, *positions))
        if holds_eye and not any(holds_lights):
            return f"the camera is inside {instances.label}, where no light may reach"
        if holds_lights and all(holds_lights) and not holds_eye:
            return f"the lights are inside {instances.label}, which may shut them in"
    if emitters and not lights:
        return (
            f"emitters such as {emitters[0].label} shine from their front only, and may face away"
        )
    if world.media:
        return (
            "no light reaches what is in view, or the media swallow it; check where the lights"
            " stand and point, and that `absorption`, `scattering` and `density` are not too high"
        )
    return (
        "no light reaches the surfaces in view, or they reflect none of it to the camera; check"
        " where the lights stand and point, and the materials' colours"
    )


def _dark_media_cause(world: World) -> str | None:
    """Say why a scene of media alone shows nothing."""
    if any(each.shader.material.type != "invisible" for each in world.instance_sets):
        return None
    if world.media and not any(any(medium.scattering) for medium in world.media):
        return "no medium has `scattering`, without which light does not show it"
    peaks = [
        world.grids[density.file].peak if isinstance(density, fmt.DensityGrid) else density
        for density in (medium.density for medium in world.media)
    ]
    return "every medium's `density` is 0" if peaks and not any(peaks) else None


def _shines(light: fmt.Light) -> bool:
    return any(np.any(vars(light).get(name, 0)) for name in STRENGTH_FIELDS)
