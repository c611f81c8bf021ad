"""How the farm is: for probes, for Prometheus and for people."""

from importlib.util import find_spec

import structlog
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from rayfarm_core import __version__
from rayfarm_core.plan import denoiser_is_installed, renderer_version
from rayfarm_service.api import models
from rayfarm_service.api.context import TheCaller, TheServer
from rayfarm_service.api.guard import needs_token
from rayfarm_service.settings import Limits
from rayfarm_service.store import StoreError

log = structlog.get_logger()

router = APIRouter(tags=["farm"])


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", openapi_extra={"security": []})
async def check_health() -> models.Health:
    """The server is alive."""
    return models.Health()


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz", openapi_extra={"security": []})
def check_readiness(server: TheServer) -> models.Health:
    """Jobs can be accepted, even if no worker has joined yet. Otherwise 503."""
    if server.closing.is_set():
        raise HTTPException(503, "the server is stopping")
    try:
        server.store.database.check()
        server.store.blobs.check()
    except StoreError as error:  # Anyone may ask, and the reason names hosts.
        log.error("not ready", reason=str(error))
        raise HTTPException(503, "the database or the blob store cannot be used") from error
    return models.Health()


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/v1/farm")
def get_farm(server: TheServer, caller: TheCaller) -> models.Overview:
    """Who you are here, what you have stored, and what this farm can do."""
    extras = {"denoise": denoiser_is_installed(), "video": find_spec("av")}
    return models.Overview(
        version=__version__,
        renderer_version=renderer_version(),
        owner=caller.owner,
        admin=caller.admin,
        needs_token=needs_token(server.settings, server.store),
        extras=[name for name, installed in extras.items() if installed],
        jobs=models.Counts.model_validate(server.store.ledger.counts(caller.scope)),
        stored_bytes=server.store.ledger.stored_bytes(caller.owner),
        limits={name: getattr(server.settings, name) for name in Limits.model_fields},
    )
