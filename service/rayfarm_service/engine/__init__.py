"""The loop that turns stored jobs into stored frames, by driving plans over the pool."""

from rayfarm_service.engine.loop import Engine
from rayfarm_service.engine.timing import Timing

__all__ = ["Engine", "Timing"]
