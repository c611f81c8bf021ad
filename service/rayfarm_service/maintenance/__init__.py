"""Backing up, restoring and verifying a farm's stores, with no server needed."""

from rayfarm_service.maintenance.backup import back_up, restore
from rayfarm_service.maintenance.inventory import Findings
from rayfarm_service.maintenance.verification import verify

__all__ = ["Findings", "back_up", "restore", "verify"]
