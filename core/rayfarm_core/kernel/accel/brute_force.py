"""The accelerator `none`: each ray is tested against each primitive, one at a time."""

import numpy as np

from ..backend.jit import inline, noinline
from ..backend.lanes import WIDTH, Vec3
from ..backend.memory import Ptr, floats_at, load_n
from ..backend.simd import any_true, as_ints, broadcast, iota, lane
from ..math.vec import vec3_lane
from ..shapes.layout import SPHERE_ROOT
from ..shapes.triangle import intersect_sheared, sheared
from .hit_filter import Candidate, face_bits, rejects_hit
from .layout import BVH_WIDTH
from .traverse import commit_hit, commit_sphere_hit, enter_instances


@inline
def _corner(vertex: Ptr, precalc: Ptr) -> Vec3:
    position, rows = floats_at(vertex, 0), precalc.axis_rows
    x, y = load_n(position, rows[0] // BVH_WIDTH, 1), load_n(position, rows[1] // BVH_WIDTH, 1)
    permuted = Vec3(x, y, load_n(position, rows[2] // BVH_WIDTH, 1))
    return sheared(permuted, precalc.permuted_origin, precalc.shear)


@inline
def _test_faces(scene: Ptr, batch: Ptr, instance: Ptr, index: int) -> None:
    closest, precalc, vertices = batch.hits[index], batch.local[index], instance.vertices
    for triangle in range(instance.face_count):
        indices = instance.faces[triangle].indices
        a, b = _corner(vertices[indices[0]], precalc), _corner(vertices[indices[1]], precalc)
        c = _corner(vertices[indices[2]], precalc)
        hit, t, weights = intersect_sheared(a, b, c, precalc.shear)
        if not any_true(hit & (t <= closest.t)) or triangle == precalc.self_primitive:
            continue
        bit = lane(face_bits(precalc, weights), 0)
        candidate = Candidate(np.int32(triangle), bit, lane(t, 0), vec3_lane(weights, 0))
        if bit and rejects_hit(scene, batch, index, precalc, candidate):
            continue
        primitive = triangle + precalc.first_primitive
        commit_hit(closest, lane(as_ints(t), 0), primitive, precalc.instance)


@noinline
def brute_force(scene: Ptr, batch: Ptr, count: int) -> None:
    geometry = scene.geometry
    for number in range(geometry.instance_count):
        instance = geometry.instances[number]
        for first in range(0, count, WIDTH):
            t_bits = as_ints(enter_instances(geometry, batch, first + iota(), broadcast(number)))
            for index in range(first, min(first + WIDTH, count)):
                if instance.root == SPHERE_ROOT:
                    commit_sphere_hit(scene, batch, index, number, lane(t_bits, index - first))
                else:
                    _test_faces(scene, batch, instance, index)
