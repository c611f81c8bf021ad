"""The path tracer's caustics: photons through glass and mirrors, merged with camera paths."""
