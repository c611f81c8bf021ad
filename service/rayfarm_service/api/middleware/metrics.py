"""The Prometheus histogram of requests, and the request log."""

import time

import structlog
from prometheus_client import CollectorRegistry, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

log = structlog.get_logger()
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}


class MetricsMiddleware:
    """Times every request, and logs those that change something, without headers or query."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._seconds = Histogram(
            "rayfarm_http_request_seconds",
            "Time until the answer starts.",
            ["method", "route", "status"],
            buckets=(0.005, 0.025, 0.1, 0.5, 2, 10, 60),
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def observe(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._record(scope, message["status"], time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, observe)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = getattr(scope.get("route"), "path", "other")
        self._seconds.labels(method, route, status).observe(seconds)
        if method not in ("GET", "HEAD"):
            owner = getattr(scope.get("caller"), "owner", None)
            about = {"method": method, "path": scope["path"], "status": status, "owner": owner}
            log.info("request", **about, ms=round(seconds * 1000))
