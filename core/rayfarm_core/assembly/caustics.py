"""Whether the path tracer may add caustic photons to a frame."""

from rayfarm_core.assembly.world import World
from rayfarm_core.scene import PathIntegrator


def caustics_obstacle(world: World) -> str | None:
    """Say why the frame gets no caustic photons whatever its lights and materials, if so."""
    options = world.render.integrator
    if not isinstance(options, PathIntegrator):
        return "the integrator is not `path`"
    if options.caustics is False:
        return "`render.integrator.caustics` is false"
    if world.media:
        return "caustics are not traced in a frame with media"
    if world.light_keys or any(each.motion for each in world.instance_sets):
        return "caustics are not traced while objects or lights move within the shutter"
    return None
