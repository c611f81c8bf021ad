"""A light group as the kernel has it."""

from rayfarm_core.assembly.world import World
from rayfarm_core.kernel.integrators.light_groups import LIGHT_GROUP_SHIFT


def light_group_flags(world: World, name: str | None) -> int:
    """The bits of the named group: none for the default one, or if the film has no such pass."""
    groups = world.compositing.light_groups
    return groups.index(name) << LIGHT_GROUP_SHIFT if name and groups else 0
