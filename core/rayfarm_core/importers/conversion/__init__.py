"""Converts the materials and lights of other programs to those of the scene format."""
