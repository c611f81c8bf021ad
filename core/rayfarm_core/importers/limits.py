"""Limits on the size of what a model or image file may declare."""

from rayfarm_core.errors import AssetError

MAX_PIXELS = 16384 * 16384
MAX_ELEMENTS = 2**30  # In one array, so that int32 indices reach every element.
MAX_PARTS = 1_000_000
# The scene format's limits, which cannot be imported without pydantic. A test compares them.
MAX_INSTANCES = 5_000_000
MAX_TRIANGLES = 200_000_000
MAX_LIGHTS = 100_000
MAX_VOXELS = 2**29
MAX_GRID_SIDE = 2**14
MAX_DISPERSION = 20
MAX_VALUE = 1e30  # Of any number. Past it, products overflow the kernel's float32.
MAX_GLTF_DEPTH = 2_000  # Of nested nodes. The joints of a rope may be hundreds deep.
MAX_DEPTH = 200  # For nested COLLADA nodes and .scn includes.


def check_count(count: int, limit: int, things: str) -> None:
    """Refuse a file that would expand past a limit. Call this before expanding it."""
    if count > limit:
        shown = f"{count:,}" if count < 10**18 else "too many"
        raise AssetError(f"has {shown} {things}; the limit is {limit:,}")
