"""What the API shows of the engine: live jobs, the backlog, and metrics."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from rayfarm_service.engine.active_frame import ActiveFrame
from rayfarm_service.engine.active_job import ActiveJob
from rayfarm_service.engine.dispatch import Assignment, Attempt
from rayfarm_service.farm import Backlog, LiveStatus, TileInFlight
from rayfarm_service.scheduling import Scheduler

PAUSED = "Paused until it is resumed."
_MIN_TIMED_SECONDS = 0.5  # Less CPU time than this is mostly the tasks' own overhead.


def publish(
    jobs: Iterable[ActiveJob],
    attempts: Mapping[Assignment, Attempt],
    scheduler: Scheduler[ActiveFrame],
    farm_reason: str | None,
) -> None:
    """Give each job a new snapshot, which any thread may read."""
    by_job = defaultdict(list)
    for assignment in attempts:
        by_job[assignment.frame.work.job_id].append(assignment)
    for job in jobs:
        shown = job.preview_frame
        own_attempts = [attempts[assignment] for assignment in by_job[job.id]]
        job.live = LiveStatus(
            progress=job.progress(),
            eta_seconds=job.eta_seconds(scheduler.cores_for(job.entry)) if job.entry else None,
            waiting=_waiting_reason(job, own_attempts, scheduler, farm_reason),
            frame=shown.number if shown else None,
            preview_version=job.preview_version if shown else 0,
            tiles=[tile for sent in by_job[job.id] if job.entry and (tile := _tile(sent))],
            stats=job.stats(),
        )


def backlog(jobs: Iterable[ActiveJob], cores: int) -> Backlog:
    """Sum the work that is left. An untimed job's paths cost what its owner's timed ones do."""
    seconds: defaultdict[tuple[str, int], float] = defaultdict(float)
    scheduled = [job for job in jobs if job.entry]
    corrections = {
        job.row.owner: job.frame_seconds / job.guessed_frame_seconds
        for job in scheduled
        if job.is_timed
    }
    for job in scheduled:
        row, left = job.row, job.remaining_seconds
        if not job.is_timed:
            frames = row.frames_total * (1 - job.progress())
            left = frames * job.frame_seconds * corrections.get(row.owner, 1)
        if row.time_limit is not None:
            left = min(left, max(row.time_limit - job.render_seconds, 0) * cores)
        seconds[row.owner, row.priority] += left
    running = [frame for job in scheduled for frame in job.frames.values()]
    cpu_seconds = sum(frame.stats["cpu_seconds"] for frame in running)
    if cpu_seconds < _MIN_TIMED_SECONDS:
        return Backlog(cores, dict(seconds))
    slowdown = sum(frame.spent_seconds for frame in running) / cpu_seconds
    return Backlog(cores, dict(seconds), max(slowdown, 1.0))


def _tile(assignment: Assignment) -> TileInFlight | None:
    frame, task = assignment.frame.work, assignment.task
    if task is None or task.rect is None or not frame.loaded:
        return None
    x, y, width, height = task.rect
    if crop := frame.loaded.render.crop:
        x, y = x - crop.x, y - crop.y
    return TileInFlight(frame.number, x, y, width, height, assignment.machine.name)


def _waiting_reason(
    job: ActiveJob,
    own: list[Attempt],
    scheduler: Scheduler[ActiveFrame],
    farm_reason: str | None,
) -> str | None:
    frames = job.frames.values()
    if error := next((frame.error for frame in frames if frame.error), None):
        return error
    if not job.entry:
        return farm_reason if job.ending else PAUSED
    if job.is_rendering:
        return None
    if farm_reason:
        return farm_reason
    if loading := next((attempt for attempt in own if not attempt.is_compiling), None):
        return f"Loading the scene on {loading.worker.name}."
    if own:
        return (
            f"Compiling the kernels for this scene's features on {own[0].worker.name}, which "
            "takes about a minute, once."
        )
    if any(frame.pending_io for frame in frames):
        return None
    return scheduler.waiting_reason(job.entry)


def metric_families(
    tasks: Mapping[str, int], cpu_seconds: float, cores: int, wanted: int, blocked: bool
) -> list[Metric]:
    by_outcome = CounterMetricFamily("rayfarm_tasks", "Tasks, by outcome.", labels=["outcome"])
    for outcome in ("done", "failed", "lost"):
        by_outcome.add_metric([outcome], tasks.get(outcome, 0))
    return [
        by_outcome,
        CounterMetricFamily("rayfarm_render_cpu_seconds", "CPU time in kernels.", cpu_seconds),
        GaugeMetricFamily("rayfarm_cores_ready", "Cores that take work.", cores),
        GaugeMetricFamily("rayfarm_cores_wanted", "Cores that the queue could use.", wanted),
        GaugeMetricFamily("rayfarm_held", "1 while storage holds work up.", int(blocked)),
    ]
