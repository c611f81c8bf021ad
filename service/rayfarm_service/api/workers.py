"""The farm's machines."""

from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Depends, HTTPException

from rayfarm_service.api import models
from rayfarm_service.api.context import Server, TheCaller, TheServer, administrator_only
from rayfarm_service.farm import Worker
from rayfarm_service.store import NotFound

router = APIRouter(prefix="/v1/workers", tags=["workers"])


@router.get("")
async def list_workers(server: TheServer, caller: TheCaller) -> models.Workers:
    """Only the administrator sees `last_failure`, which may name someone else's file."""
    workers = server.farm.workers()
    return models.Workers(
        items=[worker if caller.admin else replace(worker, last_failure=None) for worker in workers]
    )


@router.get("/join")
def join_farm(server: TheServer) -> dict[str, Any]:
    """What `rayfarm worker` needs. It takes the join token, and no API token."""
    if (info := server.farm.join_info()) is None:
        raise HTTPException(503, "the farm is starting")
    return dict(info)


@router.post("/{name:path}/drain", dependencies=[Depends(administrator_only)])
def drain_worker(server: TheServer, name: str) -> Worker:
    """Let it finish its tasks, and give it no more."""
    server.farm.drain(_named(server, name).name, True)
    return _named(server, name)


@router.post("/{name:path}/resume", dependencies=[Depends(administrator_only)])
def resume_worker(server: TheServer, name: str) -> Worker:
    """Give it tasks again, after a drain or after it was set aside."""
    server.farm.drain(_named(server, name).name, False)
    return _named(server, name)


def _named(server: Server, name: str) -> Worker:
    for worker in server.farm.workers():
        if worker.name == name:
            return worker
    raise NotFound("there is no such worker")
