"""Cut-outs, decided while a ray is traced, so that passing through one is not a bounce."""

from ..compiler.jit import outline
from ..math.lanes import Vec3
from ..math.memory import Ptr
from ..math.simd import lane, spread_over
from ..math.vec import ONE, f32
from ..sampling.sobol import mix, to_unit
from ..surfaces.looks import CUT_OUT
from ..surfaces.painting import opacity_at


@outline
def is_hole(scene: Ptr, stream: Ptr, space: Ptr, triangle: int, weights: Vec3) -> bool:
    """The verdict depends on the ray and the triangle alone, not on the order of the tests."""
    instance = scene.geometry.instances[space.instance]
    face = instance.faces[triangle]
    look = scene.looks[instance.look + face.look]
    if not look.header.flags & CUT_OUT:
        return False
    scaled = weights * (ONE / (weights.x + weights.y + weights.z))
    opacity = opacity_at(scene, look, instance, face, scaled)
    if stream.half_is_solid:
        return opacity < f32(0.5)
    key = mix(spread_over(triangle + space.first_id, 1)) + space.seed
    return opacity <= lane(to_unit(mix(key)), 0)
