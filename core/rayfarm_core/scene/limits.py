"""Limits on what a scene may ask for. Each is above real use; docs/scene-format.md lists them."""

MAX_SIDE = 65_536
MAX_PIXELS = 2**28  # 16384 x 16384.
MAX_LIGHT_TRACING_PIXELS = 2**25  # Its tasks trace every path once for each strip of the frame.
MAX_TILES = 2**22  # Enough for 1080p with a `tile_size` of 1.
MAX_SAMPLES = 2**20
MAX_PHOTONS = 100_000_000
MAX_NEIGHBORS = 2_000
MAX_BOUNCES = 1_000
MAX_LEAF_SIZE = 64
MAX_FRAMES = 100_000
MAX_KEYED_VALUES = 250_000
MAX_NESTING = 32  # Groups within groups.
MAX_OBJECTS = 200_000
MAX_LIGHT_GROUPS = 32
MAX_LIGHTS = 100_000
MAX_INLINE_ROWS = 20_000_000  # Vertices, or faces, of one `mesh`.
MAX_TRIANGLES = 200_000_000  # Further instances of a mesh do not count.
MAX_INSTANCES = 5_000_000  # Counting every part of every instance of a model.
MAX_NUMBER = 3.4e38  # The kernel computes in float32.
MAX_TEXTURE_DEPTH = 16  # Textures within textures.
MAX_TEXTURE_NODES = 64  # Textures in one expression.
MAX_RAMP_STOPS = 256
MAX_OCTAVES = 16
MAX_MIXED_MATERIALS = 16  # In one mix and those within it, counting each use of a name.
