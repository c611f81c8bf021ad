"""The Prometheus metrics of jobs and workers, collected at each scrape."""

from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from rayfarm_service.api.dependencies import AppState
from rayfarm_service.api.middleware.auth import Caller

# The engine's metrics that every owner sees. The others measure other owners' work.
_SHARED_METRICS = {"rayfarm_cores_ready", "rayfarm_held"}


def metrics_text(state: AppState, caller: Caller, process: CollectorRegistry) -> bytes:
    """Render what `caller` may see. `process` has the request and process metrics."""
    farm = generate_latest(_FarmCollector(state, caller))
    return farm + generate_latest(process) if caller.admin else farm


class _FarmCollector(Collector):
    def __init__(self, state: AppState, caller: Caller) -> None:
        self._state = state
        self._caller = caller

    def collect(self) -> Iterator[Metric]:
        workers = self._state.farm.workers()
        counts = self._state.store.job_repository.counts(self._caller.scope)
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
        for metric in self._state.farm.metrics():
            if self._caller.admin or metric.name in _SHARED_METRICS:
                yield metric


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"rayfarm_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
