"""Vectors and elementary functions."""
