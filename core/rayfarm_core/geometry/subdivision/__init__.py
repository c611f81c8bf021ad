"""Subdivision surfaces: Catmull-Clark, Loop and bilinear, with OpenSubdiv's creases and borders."""

from rayfarm_core.geometry.subdivision.surface import SubdivisionSurface, loop_surface
from rayfarm_core.geometry.subdivision.topology import INFINITELY_SHARP, ControlMesh, Scheme

__all__ = ["INFINITELY_SHARP", "ControlMesh", "Scheme", "SubdivisionSurface", "loop_surface"]
