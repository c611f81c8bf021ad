"""Limits on the size of what a model or image file may declare."""

MAX_PIXELS = 16384 * 16384
MAX_ELEMENTS = 2**30  # In one array, so that int32 indices reach every element.
MAX_PARTS = 1_000_000
MAX_DEPTH = 200  # For nested COLLADA nodes and .scn includes.
