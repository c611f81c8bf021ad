"""The accelerator `none`: each ray is tested against each primitive, one at a time."""

from ..compiler.jit import inline, outline
from ..math.lanes import WIDTH, Vec3
from ..math.memory import Ptr, floats_at, load_some
from ..math.simd import any_true, as_ints, lane, lane_numbers, spread
from .holes import is_hole
from .layout import BRANCHING, NOTHING
from .primitives import hit_triangle, sheared
from .walk import move_into, note_hit


@inline
def _corner(vertex: Ptr, space: Ptr) -> Vec3:
    position, rows = floats_at(vertex, 0), space.axis_rows
    x, y = (
        load_some(position, rows[0] // BRANCHING, 1),
        load_some(position, rows[1] // BRANCHING, 1),
    )
    turned = Vec3(x, y, load_some(position, rows[2] // BRANCHING, 1))
    return sheared(turned, space.turned_origin, space.shear)


@inline
def _test_faces(scene: Ptr, stream: Ptr, instance: Ptr, index: int) -> None:
    walker, space, vertices = stream.hits[index], stream.local[index], instance.vertices
    for triangle in range(instance.face_count):
        corners = instance.faces[triangle].corners
        first, second = _corner(vertices[corners[0]], space), _corner(vertices[corners[1]], space)
        hit, t, weights = hit_triangle(
            first, second, _corner(vertices[corners[2]], space), space.shear
        )
        if any_true(hit & (t <= walker.t)) and triangle != space.skip:
            one = Vec3(lane(weights.x, 0), lane(weights.y, 0), lane(weights.z, 0))
            if not (instance.has_holes and is_hole(scene, stream, space, triangle, one)):
                note_hit(walker, lane(as_ints(t), 0), triangle + space.first_id, space.instance)


@outline
def try_everything(scene: Ptr, stream: Ptr, count: int) -> None:
    geometry = scene.geometry
    for number in range(geometry.instance_count):
        instance = geometry.instances[number]
        for first in range(0, count, WIDTH):
            distances = as_ints(move_into(geometry, stream, first + lane_numbers(), spread(number)))
            for index in range(first, min(first + WIDTH, count)):
                if instance.root == NOTHING:
                    t_bits = lane(distances, index - first)
                    note_hit(stream.hits[index], t_bits, instance.first_id, number)
                else:
                    _test_faces(scene, stream, instance, index)
