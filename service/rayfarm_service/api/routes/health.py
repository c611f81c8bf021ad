"""Liveness and readiness probes, Prometheus metrics, and the farm's overview."""

from importlib.util import find_spec

import structlog
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from rayfarm_core import __version__
from rayfarm_core.film.color_spaces import ocio_is_installed
from rayfarm_core.importers.file_types import FILE_TYPES, MODEL_EXTENSIONS
from rayfarm_core.plan import denoiser_is_installed, renderer_version
from rayfarm_service.api.dependencies import CallerDep, StateDep
from rayfarm_service.api.farm_metrics import metrics_text
from rayfarm_service.api.middleware.auth import needs_token
from rayfarm_service.api.schemas import responses
from rayfarm_service.settings import FarmLimits
from rayfarm_service.store import DiskFull, StoreError

log = structlog.get_logger()

router = APIRouter(tags=["farm"])


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", openapi_extra={"security": []})
async def check_health() -> responses.Health:
    """The server is alive."""
    return responses.Health()


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz", openapi_extra={"security": []})
def check_readiness(state: StateDep) -> responses.Health:
    """Jobs can be accepted, even if no worker has joined yet. Otherwise 503."""
    if state.closing.is_set():
        raise HTTPException(503, "the server is stopping")
    try:
        state.store.database.check()
        state.store.blobs.check()
        state.store.blobs.require_space()
        state.store.disk.require(state.settings.data_dir)
    except DiskFull as error:
        raise HTTPException(503, str(error)) from error
    except StoreError as error:  # The route is public, so the reason, which names hosts, is logged.
        log.error("not ready", reason=str(error))
        raise HTTPException(503, "the database or the blob store cannot be used") from error
    return responses.Health()


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request, state: StateDep, caller: CallerDep) -> Response:
    """Get Prometheus metrics of your jobs and the workers. The administrator gets all jobs'."""
    text = metrics_text(state, caller, request.app.state.metrics)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/v1/farm")
def get_farm(state: StateDep, caller: CallerDep) -> responses.Overview:
    """Who you are here, what you have stored, and what this farm can do."""
    extras = {
        "denoise": denoiser_is_installed(),
        "video": find_spec("av"),
        "ocio": ocio_is_installed(),
    }
    return responses.Overview(
        version=__version__,
        renderer_version=renderer_version(),
        owner=caller.owner,
        admin=caller.admin,
        needs_token=needs_token(state.settings, state.store),
        extras=[name for name, installed in extras.items() if installed],
        jobs=responses.Counts.model_validate(state.store.job_repository.counts(caller.scope)),
        stored_bytes=state.store.job_repository.stored_bytes(caller.owner),
        limits={name: getattr(state.settings, name) for name in FarmLimits.model_fields},
        model_extensions=list(MODEL_EXTENSIONS),
        file_types=[
            responses.FileType(
                name=each.name,
                extensions=list(each.extensions),
                kind="archive" if each.is_archive else "model" if each.reader else "scene",
                marker=each.marker,
                refusal=each.farm_refusal,
            )
            for each in FILE_TYPES
        ],
    )
