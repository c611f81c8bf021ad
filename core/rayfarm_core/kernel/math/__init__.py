"""Vectors, raw pointers and elementary functions for numba."""
