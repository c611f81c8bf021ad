"""Puts the routers, the guards and the background work together."""

import asyncio
import functools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from anyio import CapacityLimiter
from fastapi import FastAPI
from fastapi.responses import JSONResponse

from rayfarm_core import __version__
from rayfarm_core.scene import json_schema
from rayfarm_service.api import (
    archives,
    assets,
    batches,
    control,
    health,
    jobs,
    results,
    submitting,
    tokens,
    workers,
)
from rayfarm_service.api.context import Server
from rayfarm_service.api.description import describe
from rayfarm_service.api.guard import SCHEMA_PATH, Guard
from rayfarm_service.api.lingering import Lingering
from rayfarm_service.api.metrics import Observer, farm_registry
from rayfarm_service.api.problems import answer_errors_as_problems
from rayfarm_service.farm import Farm
from rayfarm_service.retention import Retention
from rayfarm_service.settings import Settings
from rayfarm_service.store import Store
from rayfarm_service.web import mount
from rayfarm_service.webhooks import WebhookSender

# Routes are tried in this order, so polls come first.
_RESOURCES = (
    jobs,
    submitting,
    control,
    results,
    archives,
    batches,
    assets,
    workers,
    tokens,
    health,
)


def create_app(settings: Settings, store: Store, farm: Farm) -> FastAPI:
    """Setting `app.state.closing` ends event streams and held answers, ahead of a shutdown."""
    retention = Retention(settings, store, farm)
    server = Server(settings, store, farm, retention, CapacityLimiter(settings.download_threads))
    store.jobs.listeners.append(server.watchers.notify)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        duties = (retention, WebhookSender(store, settings.webhook_networks))
        tasks = [asyncio.create_task(duty.run()) for duty in duties]
        yield
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    app = FastAPI(
        title="rayfarm",
        summary="Send a scene, and get its picture.",
        version=__version__,
        lifespan=lifespan,
        openapi_url=None,  # Served below. This also drops the pages that load from a CDN.
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.server = server
    app.state.closing = server.closing
    app.state.metrics = farm_registry(server)
    answer_errors_as_problems(app)
    app.add_middleware(Guard, settings=settings, store=store)
    app.add_middleware(Observer, registry=app.state.metrics)
    app.add_middleware(Lingering)
    for resource in _RESOURCES:
        app.include_router(resource.router)

    # Each takes a moment to build, so it is built once, and on a thread.
    description, schema = functools.cache(lambda: describe(app)), functools.cache(json_schema)
    app.add_route("/openapi.json", lambda _: JSONResponse(description()), include_in_schema=False)
    app.add_route(SCHEMA_PATH, lambda _: JSONResponse(schema()), include_in_schema=False)
    mount(app)
    return app
