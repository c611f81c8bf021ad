"""The volumes that a path or a shadow ray is in. The one of the highest rank fills the space."""

from typing import Any

from ..backend.jit import inline
from ..backend.memory import Ptr
from ..backend.simd import where
from ..bsdfs.interaction import SurfaceInteraction
from ..shapes.instance import object_of
from ..volumes.layout import VOLUME_INDEX_MASK
from .ranked_list import find_entry, with_entry, without_entry


@inline
def stack_beyond(scene: Ptr, stack: Any, hit: Any, surface: SurfaceInteraction) -> Any:
    """The stack on a surface's other side."""
    entry = object_of(scene.geometry, hit).volume
    found = find_entry(stack, entry, VOLUME_INDEX_MASK)
    left = where(found > 0, without_entry(stack, found), stack)
    return where(surface.cos_ng > 0, with_entry(stack, entry), left)
