"""The BVH, and the ray queries `intersect` and `occluded`."""
