"""Scheduling and failure attribution. No I/O and no threads: callers pass the time in."""

from rayfarm_service.scheduling.failures import FailureTracker
from rayfarm_service.scheduling.scheduler import Scheduler
from rayfarm_service.scheduling.types import Assignment, Machine, QueueEntry

__all__ = ["Assignment", "FailureTracker", "Machine", "QueueEntry", "Scheduler"]
