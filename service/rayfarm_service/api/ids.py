"""Finds a job or a batch by the start of its id, among those that the caller may see."""

import re
from datetime import UTC, datetime

from rayfarm_service.api.middleware.auth import Caller
from rayfarm_service.store import Conflict, NotFound, Store
from rayfarm_service.store.errors import Deleted

MIN_PREFIX_LENGTH = 4
_MAX_LISTED = 5


def batch_filter(store: Store, caller: Caller, text: str | None) -> str | None:
    """Complete the id that a list is filtered by. An unknown one stays, and matches nothing."""
    try:
        return text and full_id(store, caller, "batch", text)
    except NotFound:
        return text


def full_id(store: Store, caller: Caller, kind: str, text: str) -> str:
    """Return the id of a "job" or a "batch". Raises NotFound, or Conflict if several ids match.

    Jobs and batches are told apart together, since the command line takes either.
    """
    prefix = text.strip().lower()
    if not re.fullmatch("[0-9a-f]+", prefix):
        raise NotFound(f"there is no such {kind}")
    if len(prefix) < MIN_PREFIX_LENGTH:
        raise NotFound(f"there is no such {kind}: give {MIN_PREFIX_LENGTH} digits of an id or more")
    found = store.job_repository.with_prefix(caller.scope, prefix, _MAX_LISTED)
    if len(found) > 1:
        listed = ", ".join(id for _, id in found[:_MAX_LISTED])
        raise Conflict(f"several ids start with {prefix}, such as {listed}: give more digits")
    if found and found[0][0] == kind:
        return found[0][1]
    if found:
        raise NotFound(f"there is no such {kind}: that is the id of a {found[0][0]}")
    # Only its owner learns that it was deleted.
    tombstones = store.tombstones.with_prefix(kind, caller.scope, prefix)
    if len(tombstones) != 1:
        raise NotFound(f"there is no such {kind}")
    when = f"{datetime.fromtimestamp(tombstones[0].deleted_at, UTC):%Y-%m-%d at %H:%M} UTC"
    cause = " because it expired (RAYFARM_RETENTION_DAYS)" if tombstones[0].expired else ""
    raise Deleted(f"the {kind} was deleted with its images on {when}{cause}")
