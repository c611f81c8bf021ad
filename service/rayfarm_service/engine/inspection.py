"""Requests that a worker open files which no job has yet. They bypass the scheduler."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

from rayfarm_core.errors import InputError
from rayfarm_service.store import Conflict
from rayfarm_service.store.records import new_id
from rayfarm_worker.cluster.client import WorkerClient
from rayfarm_worker.cluster.messages import (
    CheckRequest,
    ConvertRequest,
    EstimateRequest,
    Failure,
    FailureKind,
    InspectionRequest,
    ScanRequest,
)


def list_references(
    client: WorkerClient, assets: Mapping[str, str], models: Sequence[str]
) -> Future[Any]:
    return _send(client, ScanRequest(new_id(), set(assets.values()), assets, models))


def check(
    client: WorkerClient,
    sha256s: Collection[str],
    scene_json: bytes,
    variants: Sequence[Mapping[str, Any]],
    max_triangles: int,
) -> Future[Any]:
    return _send(client, CheckRequest(new_id(), sha256s, scene_json, variants, max_triangles))


def convert(client: WorkerClient, file: str, assets: Mapping[str, str]) -> Future[Any]:
    return _send(client, ConvertRequest(new_id(), set(assets.values()), assets, file))


def estimate(
    client: WorkerClient,
    sha256s: Collection[str],
    scene_json: bytes,
    variants: Sequence[Mapping[str, Any]],
    max_triangles: int,
    total: int,
) -> Future[Any]:
    request = EstimateRequest(new_id(), sha256s, scene_json, variants, max_triangles, total)
    return _send(client, request)


def _send(client: WorkerClient, request: InspectionRequest) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()  # The worker replies even if the caller has given up.

    def on_reply(reply: Any) -> None:
        if not isinstance(reply, Failure):
            future.set_result(reply)
        elif reply.kind is FailureKind.INPUT:
            future.set_exception(InputError(reply.message))
        else:
            reason = reply.message or "it was stopped"
            future.set_exception(Conflict(f"a worker could not open the files: {reason}"))

    client.inspect(request, on_reply)
    return future
