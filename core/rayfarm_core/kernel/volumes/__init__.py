"""Participating media: their layout, the phase function, and tracking along a ray."""
