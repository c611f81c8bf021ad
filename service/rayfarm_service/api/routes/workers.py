"""The farm's machines."""

from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Depends, HTTPException

from rayfarm_service.api.dependencies import AppState, CallerDep, StateDep, administrator_only
from rayfarm_service.api.schemas import responses
from rayfarm_service.farm import Worker
from rayfarm_service.store import NotFound

router = APIRouter(prefix="/v1/workers", tags=["workers"])


@router.get("")
async def list_workers(state: StateDep, caller: CallerDep) -> responses.Workers:
    """List the workers. Only the administrator sees `last_failure`, which may name any file."""
    workers = state.farm.workers()
    return responses.Workers(
        items=[worker if caller.admin else replace(worker, last_failure=None) for worker in workers]
    )


@router.get("/join")
def join_farm(state: StateDep, node: str = "") -> dict[str, Any]:
    """Tell `rayfarm worker` how to join, and whether its `node` is still a `member`.

    This route takes the join token, and no API token.
    """
    if (info := state.farm.join_info()) is None:
        raise HTTPException(503, "the farm is starting")
    return {**info, "member": state.farm.has_node(node)}


@router.post("/{name:path}/drain", dependencies=[Depends(administrator_only)])
def drain_worker(state: StateDep, name: str) -> Worker:
    """Let it finish its tasks, and give it no more."""
    state.farm.drain(_named(state, name).name, True)
    return _named(state, name)


@router.post("/{name:path}/resume", dependencies=[Depends(administrator_only)])
def resume_worker(state: StateDep, name: str) -> Worker:
    """Give it tasks again, after a drain or after it was set aside."""
    state.farm.drain(_named(state, name).name, False)
    return _named(state, name)


def _named(state: AppState, name: str) -> Worker:
    for worker in state.farm.workers():
        if worker.name == name:
            return worker
    raise NotFound("there is no such worker")
