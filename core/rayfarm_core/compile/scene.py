"""Put together everything that the kernel knows of a frame."""

import hashlib
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.world import World
from rayfarm_core.cache import Cache
from rayfarm_core.kernel import camera
from rayfarm_core.kernel import scene as kernel_scene
from rayfarm_core.kernel.surfaces.looks import GLOWS

from .emitters import list_emitters, power
from .geometry import Geometry, build_geometry, drawable
from .light_groups import group_lights
from .looks import LookTable
from .sky import build_sky
from .struct import KernelStruct
from .units import Units, choose_units

_FILTERS = {"box": camera.BOX, "tent": camera.TENT, "gaussian": camera.GAUSSIAN}
_ROULETTE_AFTER = 3  # Bounces. Ending paths sooner adds more noise than it saves time.
_SPLAT_BITS = 22  # Of a typical light path's gift to its pixel, in fixed point.


@dataclass(frozen=True, eq=False)
class CompiledScene:
    world: World
    scene: KernelStruct
    geometry: Geometry
    units: Units
    power: float  # Of all its lights.
    splat_unit: float  # The radiance of 1 in the sums of light paths.
    warnings: list[str] = field(default_factory=list)

    @property
    def nbytes(self) -> int:
        return self.scene.nbytes


def compile_scene(world: World, cache: Cache) -> CompiledScene:
    """Unchanged meshes, trees and skies come from the cache."""
    scene, looks = KernelStruct(kernel_scene.SCENE), LookTable(world)
    instance_sets = drawable(world, looks)
    units = choose_units(instance_sets, cache)
    scene.set(center=units.center, radius=units.radius, camera=_camera(world, units))
    geometry = build_geometry(scene, world, instance_sets, looks, units, cache)
    looks.finish(scene, units.scale)

    integrator: Any = world.render.integrator
    mis = getattr(integrator, "mis", "power")
    scene.set(settings=_settings(world, mis))
    has_catcher = any(placement.shader.shadow_catcher for placement in instance_sets)
    # Under MIS, sampled directions find a plain sky, and the dim parts of any, at no extra cost.
    relies_on_lights = mis == "none" or has_catcher
    compensated = integrator.type == "path" and not relies_on_lights
    sky = build_sky(scene, world, compensated=compensated, cache=cache)
    emitters = list_emitters(scene, world, geometry, looks, units, sky)
    group_lights(
        scene,
        emitters,
        getattr(integrator, "light_selection", "tree"),
        next_event=getattr(integrator, "next_event", True) or has_catcher,
        samples_sky=relies_on_lights or world.environment.image is not None,
    )
    scene.set(sky={"is_plain": not (world.environment.image or scene["sky"]["chance"])})
    scene.set(can_hit_lights=sky > 0 or (looks.table["header"]["flags"] & GLOWS).any())
    flux = math.fsum(power(emitters, units.radius))
    return CompiledScene(world, scene, geometry, units, flux, _splat_unit(world, units, flux))


def _settings(world: World, mis: str) -> dict[str, Any]:
    integrator: Any = world.render.integrator
    seed = hashlib.sha256(f"{world.render.seed} {world.frame}".encode()).digest()[:4]
    sampling = getattr(integrator, "direction_sampling", "brdf")
    return {
        "seed": int.from_bytes(seed),
        "min_bounces": getattr(integrator, "min_bounces", 0),
        "max_bounces": integrator.max_bounces,
        "direction_sampling": kernel_scene.DIRECTION_SAMPLINGS.index(sampling),
        "mis": kernel_scene.MIS_METHODS.index(mis),
        "roulette": kernel_scene.ROULETTES.index(integrator.roulette.type),
        "roulette_after": _ROULETTE_AFTER if integrator.roulette.type == "throughput" else 1,
        "most_survival": 1 - integrator.roulette.min_absorption,
        "clamp_indirect": world.render.clamp_indirect or 0,
    }


def _camera(world: World, units: Units) -> dict[str, Any]:
    view, render = world.camera, world.render
    right, up, back, position = view.to_world[:3].T
    per_length = 1 / units.scale if view.orthographic else 1
    lengths = "aperture_radius", "focus_distance", "near", "far"
    return {name: min(getattr(view, name) * units.scale, 1e30) for name in lengths} | {
        **{"position": units.point(position), "right": right, "down": -up, "forward": -back},
        **{"fx": view.fx * per_length, "fy": view.fy * per_length, "cx": view.cx, "cy": view.cy},
        **{"orthographic": view.orthographic, "filter": _FILTERS[render.filter]},
        **{"width": render.width, "height": render.height},
    }


def _splat_unit(world: World, units: Units, flux: float) -> float:
    """A power of two, a fixed number of bits below what a path gives from amid the scene."""
    view, render = world.camera, world.render
    distance = max(
        deterministic_math.length(units.point(view.to_world[:3, 3])), units.radius * 1e-3
    )
    distance = (
        units.scale if view.orthographic else max(distance, view.focus_distance * units.scale)
    )
    typical = flux * view.fx * view.fy / (render.width * render.height * distance * distance)
    return math.ldexp(1, int(np.clip(math.frexp(typical)[1] - _SPLAT_BITS, -100, 100)))
