"""What Prometheus is told, and the log line of each request."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping

import structlog
from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rayfarm_service.api.context import Server

log = structlog.get_logger()
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}


def farm_registry(server: Server) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_FarmCollector(server))
    return registry


class _FarmCollector(Collector):
    def __init__(self, server: Server) -> None:
        self._server = server

    def collect(self) -> Iterator[Metric]:
        workers = self._server.farm.workers()
        counts = self._server.store.ledger.counts(None)
        yield _gauge("jobs", "Stored jobs.", "status", {str(s): n for s, n in counts.items()})
        yield _gauge("workers", "Machines.", "status", Counter(w.status for w in workers))
        yield _gauge("worker_cores", "Cores offered.", "worker", {w.name: w.cpus for w in workers})
        yield _gauge(
            "worker_busy_cores", "Cores with a task.", "worker", {w.name: w.busy for w in workers}
        )
        rates = {w.name: w.paths_per_second for w in workers}
        yield _gauge("worker_paths_per_second", "Recent throughput.", "worker", rates)
        failures = CounterMetricFamily(
            "rayfarm_worker_failures", "Failed tasks.", labels=["worker"]
        )
        for worker in workers:
            failures.add_metric([worker.name], worker.failures)
        yield failures
        yield from self._server.farm.metrics()


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"rayfarm_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


class Observer:
    """Times every request, and logs those that change something: never a header or a query."""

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
