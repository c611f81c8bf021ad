"""The shadow catcher that `ground` adds."""

from rayfarm_core.assembly.defaults.bounds import AnimationBounds
from rayfarm_core.assembly.shapes import make_mesh
from rayfarm_core.assembly.world import InstanceSet, Shader
from rayfarm_core.geometry.shapes import quad
from rayfarm_core.geometry.transforms import identities
from rayfarm_core.scene import Diffuse

_HALF_SIZE = 12  # In sizes of the subject: past any shadow that can be seen.


def ground_plane(bounds: AnimationBounds) -> InstanceSet:
    low, high = bounds.points.min(axis=0), bounds.points.max(axis=0)
    (x, _, z), size = (low + high) / 2, float((high - low).max())
    half = _HALF_SIZE * size
    # Just below the lowest point, so that a flat base is not coplanar with the ground.
    corner = (x - half, low[1] - 2e-4 * size, z + half)
    mesh = make_mesh(quad(corner, (2 * half, 0, 0), (0, 0, -2 * half)))
    return InstanceSet(mesh, identities(1), Shader(Diffuse(), shadow_catcher=True))
