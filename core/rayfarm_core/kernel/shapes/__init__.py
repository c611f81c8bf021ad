"""Rays, triangles, spheres and instances: their layouts, intersection tests and hit geometry."""
