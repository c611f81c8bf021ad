"""The Prometheus metrics of jobs and workers, collected at each scrape."""

from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from rayfarm_service.api.dependencies import AppState


def farm_registry(state: AppState) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_FarmCollector(state))
    return registry


class _FarmCollector(Collector):
    def __init__(self, state: AppState) -> None:
        self._state = state

    def collect(self) -> Iterator[Metric]:
        workers = self._state.farm.workers()
        counts = self._state.store.job_repository.counts(None)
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
        yield from self._state.farm.metrics()


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"rayfarm_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
