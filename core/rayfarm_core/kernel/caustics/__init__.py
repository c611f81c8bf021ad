"""The path tracer's caustic photons: where they are aimed, and the grid that holds them."""
