"""Photon mapping (Jensen 1996)."""
