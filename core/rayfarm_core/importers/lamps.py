"""Files' lights, as physical ones that give the brightness that was meant."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.importers.draft import Draft, Json
from rayfarm_core.importers.shading import color
from rayfarm_core.resources import Mesh

BLACK = {"type": "diffuse", "color": 0}
_LUMENS_PER_WATT = 683
_MOST_IRRADIANCE = 30  # Ten times what makes a white surface white.


def inverse_square_factor(draft: Draft, position: Floats, falloff: Sequence[float]) -> float:
    """Makes a light that is divided by c + l d + q d^2 as bright as before, mid-scene."""
    constant, linear, quadratic = falloff
    if not (constant or linear) and quadratic > 0:
        return 1 / quadratic
    distance = _reach(draft, position)
    draft.warn(
        "lights that do not fall off with the square of the distance now do, and are as bright as"
        " before at the middle of the scene"
    )
    divisor = constant + (linear + quadratic * distance) * distance
    return distance * distance / (divisor if divisor > 0 else 1)


def spot_cone(cutoff: float, exponent: float) -> Json:
    """Our angles for a cone, of `cutoff` radians, that dims by a power of the cosine.

    The flux stays the same: over 2 pi, ours is (1 - inner) + (inner - outer) / 3 in cosines.
    """
    outer = float(deterministic_math.cos(min(max(cutoff, 1e-3), math.pi)))
    power = max(exponent, 0) + 1
    flux = (
        (1 - deterministic_math.power(max(outer, 0), power)) / power if exponent > 0 else 1 - outer
    )
    inner = min(1.5 * (1 - outer / 3 - flux), 1)
    outer = max(outer, 1 - 3 * flux)
    inner_angle, outer_angle = np.minimum(
        np.degrees(deterministic_math.acos([inner, outer])), 180
    ).tolist()
    return {"inner_angle": min(inner_angle, outer_angle), "outer_angle": max(outer_angle, 1e-3)}


def add_area_light(
    draft: Draft, shape: Mesh, to_model: Floats, radiance: Floats, name: str
) -> None:
    """`shape` lies about the origin and shines along -Z.

    The formats' own lights are invisible, so scenes put a glowing mesh in the same place. That
    mesh then becomes the lamp, with the light's power and direction.
    """
    area = float(deterministic_math.length(_area_vectors(shape, to_model)).sum())
    for index, part in enumerate(draft.parts):
        emission = draft.materials[part.material].get("emission", 0)
        if not (part.mesh and part.counted and len(part.to_model) == 1 and np.any(emission)):
            continue
        vectors = _area_vectors(part.mesh, part.to_model[0])
        points = deterministic_math.transform_points(part.to_model[0], part.mesh.positions)
        offset = deterministic_math.length(
            (points.min(axis=0) + points.max(axis=0)) / 2 - to_model[:3, 3]
        )
        twin_area = float(deterministic_math.length(vectors).sum())
        if offset > math.sqrt(area) / 4 or not area / 4 < twin_area < area * 4:
            continue
        backward = deterministic_math.dot(vectors, to_model[:3, 2]) > 0
        faces = np.where(backward[:, None], part.mesh.faces[:, ::-1], part.mesh.faces)
        surface = {"emission": color(radiance * area / twin_area), "double_sided": False}
        material = part.material
        if sum(other.material == material for other in draft.parts) > 1:
            material = draft.add_material(material, draft.materials[material]["material"])
        draft.materials[material] |= surface
        mesh = draft.mesh(part.mesh.positions, faces)
        draft.parts[index] = replace(part, mesh=mesh, material=material)
        draft.warn("an area light and a glowing mesh describe the same lamp, which lights once")
        return
    draft.warn("its area lights can be seen, unlike in the program that it was made for")
    material = draft.add_material(name, BLACK, emission=color(radiance))
    draft.place(shape, material, to_model, [name], counted=False)


def _area_vectors(mesh: Mesh, matrix: Floats) -> Floats:
    """Each face's area, times the normal of its front."""
    a, b, c = np.swapaxes(
        deterministic_math.transform_points(matrix, mesh.positions)[mesh.faces], 0, 1
    )
    return deterministic_math.cross(b - a, c - a) * (
        0.5 if deterministic_math.determinant(matrix) >= 0 else -0.5
    )


def irradiance_mid_scene(draft: Draft) -> float:
    """From the brightest light. Pi makes a white surface white."""
    brightest = 0.0
    for light in draft.lights:
        distance = _reach(draft, np.array(light["position"])) if "position" in light else 1
        brightest = max(brightest, max(light[strength_key(light)]) / (distance * distance))
    return brightest


def scale_lights(draft: Draft, factor: float) -> None:
    for light in draft.lights:
        light[strength_key(light)] = [value * factor for value in light[strength_key(light)]]
    outcome = "white" if factor < 1 else "black"
    draft.warn(f"its lights would leave the picture {outcome}, so they were scaled by {factor:.3g}")


def expose_lights(draft: Draft) -> None:
    """Some files are tuned for viewers, where 3 lux is bright, and others use lux or watts."""
    irradiance = irradiance_mid_scene(draft)
    if irradiance > _MOST_IRRADIANCE:
        is_photometric = 0.5 <= irradiance / _LUMENS_PER_WATT <= _MOST_IRRADIANCE
        scale_lights(draft, 1 / _LUMENS_PER_WATT if is_photometric else math.pi / irradiance)


def _reach(draft: Draft, position: Floats) -> float:
    """How far a light typically is from what it shines on."""
    center, radius = draft.settled_bounds
    return max(float(deterministic_math.length(position - center)), radius / 2)


def strength_key(light: Json) -> str:
    return "irradiance" if light["type"] == "directional" else "intensity"
