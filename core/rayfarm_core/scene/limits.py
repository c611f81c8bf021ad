"""The most that a scene may ask for. Each is above real use; docs/scene-format.md lists them."""

MAX_SIDE = 65_536
MAX_PIXELS = 2**28  # 16384 x 16384.
MAX_LIGHT_TRACING_PIXELS = 2**25  # Each of its tasks holds sums for the whole frame.
MAX_TILES = 2**22  # Enough for 1080p with a `tile_size` of 1.
MAX_SAMPLES = 2**20
MAX_PHOTONS = 100_000_000
MAX_NEIGHBORS = 2_000
MAX_BOUNCES = 1_000
MAX_LEAF_SIZE = 64
MAX_FRAMES = 100_000
MAX_KEYED_VALUES = 20_000
MAX_NESTING = 32  # Of groups.
MAX_OBJECTS = 200_000
MAX_LIGHTS = 100_000
MAX_INLINE_ROWS = 20_000_000  # Vertices, or faces, of one `mesh`.
MAX_TRIANGLES = 200_000_000  # Stored ones: further copies of a mesh do not count.
MAX_COPIES = 5_000_000  # Placed shapes, with every part of every copy of a model.
MAX_NUMBER = 3.4e38  # The kernel computes in float32.
