"""Builds the FastAPI app from the routers, the middleware and the background services."""

import asyncio
import functools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Depends, FastAPI, Request
from fastapi.responses import JSONResponse
from prometheus_client import CollectorRegistry, ProcessCollector

from rayfarm_core import __version__
from rayfarm_core.scene import json_schema
from rayfarm_service.api.dependencies import AppState
from rayfarm_service.api.download_queue import FairThreads
from rayfarm_service.api.errors import install_error_handlers
from rayfarm_service.api.middleware.auth import SCHEMA_PATH, AuthMiddleware
from rayfarm_service.api.middleware.lingering_close import LingeringCloseMiddleware
from rayfarm_service.api.middleware.metrics import MetricsMiddleware
from rayfarm_service.api.middleware.proxy_prefix import ProxyPrefixMiddleware, forwarded_prefix
from rayfarm_service.api.openapi import openapi_document
from rayfarm_service.api.query_parameters import refuse_unknown_parameters
from rayfarm_service.api.routes import (
    annotations,
    archives,
    assets,
    batches,
    blender,
    checks,
    control,
    conversions,
    health,
    jobs,
    results,
    submit,
    tidying,
    tokens,
    usage,
    workers,
)
from rayfarm_service.farm import Farm
from rayfarm_service.retention import Retention
from rayfarm_service.settings import Settings
from rayfarm_service.store import Store
from rayfarm_service.web import mount
from rayfarm_service.webhooks import WebhookSender

# Routes are tried in this order, so polls come first.
_RESOURCES = (
    jobs,
    submit,
    control,
    results,
    archives,
    annotations,
    batches,
    checks,
    conversions,
    assets,
    tidying,
    usage,
    workers,
    tokens,
    health,
    blender,
)


def create_app(settings: Settings, store: Store, farm: Farm) -> FastAPI:
    """Build the app. Setting `app.state.closing` ends event streams and long polls."""
    retention = Retention(settings, store, farm)
    threads = settings.download_threads
    state = AppState(settings, store, farm, retention, FairThreads(threads), FairThreads(threads))
    store.jobs.listeners.append(state.notifier.notify)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        services = (retention, WebhookSender(store, settings.webhook_networks))
        tasks = [asyncio.create_task(service.run()) for service in services]
        yield
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    app = FastAPI(
        title="rayfarm",
        summary="Send a scene, and get its picture.",
        version=__version__,
        lifespan=lifespan,
        dependencies=[Depends(refuse_unknown_parameters)],
        openapi_url=None,  # Served below. This also drops the pages that load from a CDN.
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.rayfarm = state
    app.state.closing = state.closing
    app.state.metrics = CollectorRegistry()
    ProcessCollector(registry=app.state.metrics)
    install_error_handlers(app)
    app.add_middleware(ProxyPrefixMiddleware)
    app.add_middleware(AuthMiddleware, settings=settings, store=store)
    app.add_middleware(MetricsMiddleware, registry=app.state.metrics)
    app.add_middleware(LingeringCloseMiddleware)
    for resource in _RESOURCES:
        app.include_router(resource.router)

    # Both documents are slow to build, so each is built once, off the event loop.
    openapi = functools.cache(lambda: openapi_document(app))
    schema = functools.cache(json_schema)

    def get_openapi(request: Request) -> JSONResponse:
        prefix = forwarded_prefix(request.scope)
        return JSONResponse(openapi() | ({"servers": [{"url": prefix}]} if prefix else {}))

    app.add_route("/openapi.json", get_openapi, include_in_schema=False)
    app.add_route(SCHEMA_PATH, lambda _: JSONResponse(schema()), include_in_schema=False)
    mount(app)
    return app
