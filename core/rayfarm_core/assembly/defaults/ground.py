"""The shadow catcher that `ground` adds, and what any catcher changes in its scene."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.defaults.bounds import AnimationBounds
from rayfarm_core.assembly.shaders import refracts
from rayfarm_core.assembly.shapes import make_mesh
from rayfarm_core.assembly.world import InstanceSet, Shader
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.geometry.normals import area_vectors
from rayfarm_core.geometry.shapes import quad
from rayfarm_core.geometry.transforms import identities, transform_points
from rayfarm_core.scene import Diffuse, Material, Mix

_HALF_SIZE = 12  # In sizes of the subject: past any shadow that can be seen.


def ground_plane(bounds: AnimationBounds) -> InstanceSet:
    low, high = bounds.points.min(axis=0), bounds.points.max(axis=0)
    (x, _, z), size = (low + high) / 2, float((high - low).max())
    half = _HALF_SIZE * size
    # Just below the lowest point, so that a flat base is not coplanar with the ground.
    corner = (x - half, low[1] - 2e-4 * size, z + half)
    mesh = make_mesh(quad(corner, (2 * half, 0, 0), (0, 0, -2 * half)))
    return InstanceSet(mesh, identities(1), Shader(Diffuse(), shadow_catcher=True))


def with_transparent_shadows(instance_sets: Sequence[InstanceSet]) -> list[InstanceSet]:
    """Let shadow rays through glass, whose shadow is black on a catcher, which has no caustics."""

    def changed(material: Material) -> Material:
        if isinstance(material, Mix):
            return material.model_copy(
                update=dict(zip("ab", map(changed, material.sides), strict=True))
            )
        return material.model_copy(
            update={"transparent_shadows": True} if refracts(material) else {}
        )

    shaders = {each.shader for each in instance_sets if refracts(each.shader.material)}
    lightened = {each: replace(each, material=changed(each.material)) for each in shaders}
    return [replace(each, shader=lightened.get(each.shader, each.shader)) for each in instance_sets]


def see_through_from_behind(
    catcher: InstanceSet, eye: Floats, bounds: AnimationBounds
) -> InstanceSet:
    """Hide a flat shadow catcher from a camera on its far side, where it would hide the objects."""
    mesh = catcher.mesh
    if not mesh or len(catcher.to_world) > 1:
        return catcher
    points = transform_points(catcher.to_world[0], mesh.positions)
    normal = deterministic_math.unit(area_vectors(points, mesh.faces[:1])[0])
    heights = deterministic_math.dot(points - points[0], normal)
    if abs(heights).max() > 1e-6 * np.ptp(points, axis=0).max():
        return catcher
    center = (bounds.points.min(axis=0) + bounds.points.max(axis=0)) / 2
    eye_height, subject_height = deterministic_math.dot(np.array([eye, center]) - points[0], normal)
    if eye_height * subject_height >= 0:
        return catcher
    if (eye_height > 0) == (deterministic_math.determinant(catcher.to_world[0]) > 0):
        # The camera faces its front, and only backs can be culled.
        faces = np.ascontiguousarray(mesh.faces[:, ::-1])
        mesh = replace(mesh, key=f"{mesh.key}:reversed", faces=faces, normals=None)
    return replace(catcher, mesh=mesh, shader=replace(catcher.shader, culling="camera"))
