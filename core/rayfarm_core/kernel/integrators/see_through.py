"""Transparent glass: a path that has only gone through smooth glass sees what a camera ray does.

That is the backdrop, a shadow catcher, or nothing. Alpha is grey, so it takes the path's weakest
channel. The rest is the glass's tint, which stays in the color, as the background that it tints.
"""

from typing import Any

from ..backend.jit import inline, noinline
from ..backend.lanes import Ints, Mask, Vec3
from ..backend.memory import Ptr
from ..backend.simd import broadcast, where
from ..backend.structs import gather, replace, scatter
from ..bsdfs.interaction import SurfaceInteraction, has_flag
from ..bsdfs.interface import BSDFSample
from ..math.vec import broadcast3, max_component, mean
from ..textures.shader import POLISHED
from .film import add_radiance
from .light_groups import group_of_background
from .state import SEES_THROUGH, reorder_slots

MAX_POLISHED_ROUGHNESS = 0.1
_MIN_PDF = 1000.0  # Per steradian: about the peak of such a pane's lobe. It serves for textures.


@inline
def sees_through(path: Any) -> Mask:
    return (path.flags & SEES_THROUGH) != 0


@inline
def see_through_flag(path: Any, surface: SurfaceInteraction, bsdf: BSDFSample) -> Ints:
    """A path's SEES_THROUGH after one more bounce."""
    is_polished = has_flag(surface, POLISHED) & (2 * mean(bsdf.diffuse) < mean(bsdf.weight))
    is_clear = (bsdf.wi.z < 0) & (is_polished | (bsdf.pdf == 0) | (bsdf.pdf > _MIN_PDF))
    return where(is_clear & ((path.bounces == 0) | sees_through(path)), SEES_THROUGH, 0)


@noinline
def show_background(
    scene: Ptr, wave: Ptr, task: Ptr, path: Any, environment: Vec3, on_catcher: bool, wanted: Mask
) -> None:
    """End paths on the background. `environment` is its radiance along their rays."""
    transmittance, background = path.throughput * path.rr_scale, environment
    if scene.environment.has_background:
        background = broadcast(scene.environment.background)
    clear, slots = -max_component(-transmittance), reorder_slots(path.id, wanted)
    radiance, shown = background * (transmittance - clear), background * clear
    if task.transparent_background:
        shown = broadcast3(0.0)
    first_hit = replace(gather(wave.first_hits, slots), "see_through", clear)
    if on_catcher:
        catcher = replace(replace(first_hit.catcher, "coverage", clear), "background", shown)
        first_hit = replace(first_hit, "catcher", catcher)
    else:
        radiance += shown
    scatter(wave.first_hits, slots, first_hit)
    add_radiance(scene, wave, wanted, path.id, radiance, group_of_background(scene, wanted))
