"""Who gets the next free core, and who is to blame for a failure. Plain code; time is handed in."""

from rayfarm_service.scheduling.blame import Blame
from rayfarm_service.scheduling.parts import Assignment, Frame, Job, Machine, Work
from rayfarm_service.scheduling.scheduler import Scheduler

__all__ = ["Assignment", "Blame", "Frame", "Job", "Machine", "Scheduler", "Work"]
