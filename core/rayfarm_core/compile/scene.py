"""Put together everything that the kernel knows of a frame."""

import hashlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.projection import max_radius
from rayfarm_core.assembly.world import Camera, World
from rayfarm_core.cache import Cache
from rayfarm_core.kernel.camera import BOX_FILTER, GAUSSIAN_FILTER, TENT_FILTER, VIEW
from rayfarm_core.kernel.scene import DIRECTION_SAMPLINGS, MIS_METHODS, ROULETTES, SCENE
from rayfarm_core.kernel.textures.shader import EMISSIVE, MISMATCHED
from rayfarm_core.scene import PathIntegrator

from .caustics import CausticSources, build_caustics
from .environment import build_environment
from .geometry import build_geometry, tessellate_spheres
from .light_bvh import build_light_bvh
from .light_sampling import build_light_sets
from .lights import list_lights
from .placements import Placements
from .render_space import RenderSpace, choose_render_space
from .shaders import ShaderTable
from .solids import lay_out_solids, number_solids, store_solids
from .struct import KernelStruct
from .touching_solids import overlap_touching_solids
from .volumes import lay_out_volumes, store_subsurface, store_volumes

_FILTERS = {"box": BOX_FILTER, "tent": TENT_FILTER, "gaussian": GAUSSIAN_FILTER}
_ROULETTE_AFTER = 3  # Bounces. Ending paths sooner adds more noise than it saves time.
_SPLAT_BITS = 22  # Of a typical light path's contribution to its pixel, in fixed point.


@dataclass(frozen=True, eq=False)
class CompiledScene:
    world: World
    struct: KernelStruct  # A SCENE.
    space: RenderSpace
    power: float  # Of all its lights.
    splat_unit: float  # The radiance of 1 in the sums of light paths.
    placements: Placements
    caustics: CausticSources | None  # If the path tracer gets photons.

    @property
    def nbytes(self) -> int:
        return self.struct.nbytes


def compile_scene(world: World, cache: Cache) -> CompiledScene:
    """Unchanged meshes, BVHs and environment maps come from the cache."""
    scene, shaders = KernelStruct(SCENE), ShaderTable(world)
    instance_sets = overlap_touching_solids(tessellate_spheres(world, shaders), shaders, cache)
    space = choose_render_space(instance_sets, cache)
    scene.set(center=space.center, radius=space.radius, unit_length=1 / space.scale)
    solids = number_solids(instance_sets, shaders, space.scale)
    layout = lay_out_solids(world, instance_sets, shaders, cache)
    volumes = lay_out_volumes(world, instance_sets, shaders, cache)
    by_set = {"rank": layout.ranks, "volume": volumes.entries}
    geometry = build_geometry(scene, world, instance_sets, shaders, space, by_set, cache)
    shaders.store(scene, space.scale)
    store_solids(scene, solids, layout)
    has_glowing_volume = store_volumes(scene, world, volumes, shaders, space, cache)
    if world.render.integrator.type == "path":
        store_subsurface(scene, instance_sets, shaders, space, cache)
    if any(shaders.is_light(s.shader) and not s.shader.visible.indirect for s in instance_sets):
        scene.set(has_transparent_shadows=True)  # Its code keeps them out of sharp reflections.

    options = _path_options(world)
    scene.set(camera=_camera(world, space), settings=_settings(world, options))
    scene.set(has_nonlinear_camera=not world.camera.is_linear)
    scene.set(has_bounce_limits=bool(options.max_diffuse_bounces or options.max_volume_bounces))
    scene.set(has_hemisphere_sampling=options.direction_sampling != "brdf")
    # Only shadow rays find a hidden emitter, or the shadow on a catcher or of a mismatched surface.
    needs_nee = any(s.shader.shadow_catcher or not s.shader.visible.indirect for s in instance_sets)
    needs_nee |= bool((shaders.table["crossing"] & MISMATCHED).any())
    # Under MIS, BSDF samples find a constant environment, and the dim parts of any, at no cost.
    relies_on_nee = options.mis == "none" or needs_nee
    compensated = world.render.integrator.type == "path" and not relies_on_nee
    mean_radiance = build_environment(scene, world, compensated=compensated, cache=cache)
    lights = list_lights(scene, world, geometry, shaders, space, mean_radiance)
    build_light_sets(
        scene,
        lights,
        options.light_selection,
        next_event=options.next_event or needs_nee,
        samples_environment=relies_on_nee or world.environment.image is not None,
    )
    is_constant = not (world.environment.image or scene["environment"]["pmf"])
    is_emissive = shaders.any_has(EMISSIVE) or has_glowing_volume
    scene.set(environment={"is_constant": is_constant})
    light_bvh = build_light_bvh(lights)
    scene.set(light_bvh=light_bvh, has_light_bvh=len(light_bvh) > 0)
    scene.set(can_hit_lights=mean_radiance > 0 or is_emissive or len(light_bvh) > 0)
    groups = len(world.compositing.light_groups)
    scene.set(has_light_groups=groups > 0, light_group_count=groups)
    if world.render.transparent_glass:  # Its paths must reach even a black background.
        scene.set(has_transparent_glass=True, has_environment=True, can_hit_lights=True)
    power = math.fsum(lights.power(space.radius))
    placements = Placements([*geometry.baked_sets, *geometry.instanced_sets])
    caustics = build_caustics(
        scene, world, instance_sets, shaders, lights, space, cache, compensated=compensated
    )
    splat_unit = _splat_unit(world, space, power)
    return CompiledScene(world, scene, space, power, splat_unit, placements, caustics)


def _path_options(world: World) -> PathIntegrator:
    """The settings of camera paths. Other integrators use the defaults."""
    integrator = world.render.integrator
    return integrator if isinstance(integrator, PathIntegrator) else PathIntegrator()


def _settings(world: World, options: PathIntegrator) -> dict[str, Any]:
    integrator = world.render.integrator
    seed = hashlib.sha256(f"{world.render.seed} {world.frame}".encode()).digest()[:4]
    return {
        "seed": int.from_bytes(seed),
        "min_bounces": options.min_bounces,
        "max_bounces": integrator.max_bounces,
        "max_diffuse_bounces": options.max_diffuse_bounces or integrator.max_bounces,
        "max_volume_bounces": options.max_volume_bounces or integrator.max_bounces,
        "direction_sampling": DIRECTION_SAMPLINGS.index(options.direction_sampling),
        "mis": MIS_METHODS.index(options.mis),
        "roulette": ROULETTES.index(integrator.roulette.type),
        "roulette_after": _ROULETTE_AFTER if integrator.roulette.type == "throughput" else 1,
        "max_survival_probability": 1 - integrator.roulette.min_absorption,
        "exposure": 1,
        "clamp_indirect": world.render.clamp_indirect or 0,
    }


def _view(camera: Camera, space: RenderSpace) -> dict[str, Any]:
    right, up, back, position = camera.to_world[:3].T
    per_length = 1 / space.scale if camera.orthographic else 1
    lengths = "aperture_radius", "focus_distance"
    return {name: min(getattr(camera, name) * space.scale, 1e30) for name in lengths} | {
        **{"position": space.point(position), "right": right, "down": -up, "forward": -back},
        **{"fx": camera.fx * per_length, "fy": camera.fy * per_length},
        **{"cx": camera.cx, "cy": camera.cy},
    }


def _camera(world: World, space: RenderSpace) -> dict[str, Any]:
    camera, render = world.camera, world.render
    keys = np.zeros(len(world.camera_keys), VIEW)
    for index, key in enumerate(world.camera_keys):
        for name, value in _view(key, space).items():
            keys[name][index] = value
    return _view(camera, space) | {
        **{name: min(getattr(camera, name) * space.scale, 1e30) for name in ("near", "far")},
        **{"keys": keys, "steps": max(len(keys) - 1, 0), "orthographic": camera.orthographic},
        **dict(zip(("k1", "k2", "p1", "p2", "k3"), camera.distortion, strict=True)),
        **{"max_radius": max_radius(camera), "panorama": camera.panorama},
        **{"width": render.width, "height": render.height, "filter": _FILTERS[render.filter]},
    }


def _splat_unit(world: World, space: RenderSpace, power: float) -> float:
    """A power of two, _SPLAT_BITS below what a light path contributes from amid the scene."""
    camera, render = world.camera, world.render
    distance = deterministic_math.length(space.point(camera.to_world[:3, 3]))
    distance = max(distance, space.radius * 1e-3, camera.focus_distance * space.scale)
    if camera.orthographic:
        distance = space.scale
    typical = power * camera.fx * camera.fy / (render.width * render.height * distance * distance)
    return math.ldexp(1, int(np.clip(math.frexp(typical)[1] - _SPLAT_BITS, -100, 100)))
