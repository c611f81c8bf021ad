"""The path tracer's caustics, as two kinds of prepass: one learns where to aim, one has photons."""

from .aim import AIM_KIND
from .photons import PHOTON_KIND

__all__ = ["AIM_KIND", "PHOTON_KIND"]
