"""What the API shows of the engine: live jobs, and metrics."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from rayfarm_service.engine.dispatch import Assignment
from rayfarm_service.engine.frames import FrameRun
from rayfarm_service.engine.runs import Run
from rayfarm_service.farm import Live, TileInFlight
from rayfarm_service.scheduling import Scheduler

PAUSED = "Paused until it is resumed."


def publish(
    runs: Iterable[Run],
    assignments: Iterable[Assignment],
    scheduler: Scheduler[FrameRun],
    farm_reason: str | None,
) -> None:
    """Give each run a new snapshot, which any thread may read."""
    by_run = defaultdict(list)
    for assignment in assignments:
        by_run[assignment.frame.work.run].append(assignment)
    for run in runs:
        shown = run.shown_frame
        run.live = Live(
            progress=run.progress(),
            eta_seconds=run.eta_seconds(scheduler.cores_for(run.ticket)) if run.ticket else None,
            waiting=_waiting_reason(run, by_run[run], scheduler, farm_reason),
            frame=shown.number if shown else None,
            preview_version=run.preview_version if shown else 0,
            tiles=[tile for assignment in by_run[run] if (tile := _tile(assignment))],
            stats=run.stats(),
        )


def _tile(assignment: Assignment) -> TileInFlight | None:
    frame, task = assignment.frame.work, assignment.task
    if task is None or task.rect is None or not frame.loaded or not frame.run.ticket:
        return None
    x, y, width, height = task.rect
    if crop := frame.loaded.render.crop:
        x, y = x - crop.x, y - crop.y
    return TileInFlight(frame.number, x, y, width, height, assignment.machine.name)


def _waiting_reason(
    run: Run, own: list[Assignment], scheduler: Scheduler[FrameRun], farm_reason: str | None
) -> str | None:
    frames = run.frames.values()
    if trouble := next((frame.trouble for frame in frames if frame.trouble), None):
        return trouble
    if not run.ticket:
        return farm_reason if run.ending else PAUSED
    if run.is_rendering:
        return None
    if farm_reason:
        return farm_reason
    if own:
        return f"Loading the scene on {own[0].machine.name}."
    if any(frame.busy for frame in frames):
        return None
    return scheduler.waiting_reason(run.ticket)


def metric_families(
    tasks: Mapping[str, int], cpu_seconds: float, cores: int, wanted: int, held: bool
) -> list[Metric]:
    by_outcome = CounterMetricFamily("rayfarm_tasks", "Tasks, by outcome.", labels=["outcome"])
    for outcome in ("done", "failed", "lost"):
        by_outcome.add_metric([outcome], tasks.get(outcome, 0))
    return [
        by_outcome,
        CounterMetricFamily("rayfarm_render_cpu_seconds", "CPU time in kernels.", cpu_seconds),
        GaugeMetricFamily("rayfarm_cores_ready", "Cores that take work.", cores),
        GaugeMetricFamily("rayfarm_cores_wanted", "Cores that the queue could use.", wanted),
        GaugeMetricFamily("rayfarm_held", "1 while storage holds work up.", int(held)),
    ]
