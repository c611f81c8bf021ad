"""Waiting for a job or a batch and saving it, as `submit`, `extend` and `download` do."""

from pathlib import Path

from rayfarm._batch import Batch
from rayfarm._cli.printing import fail, print_json, tell, tell_saved, warn
from rayfarm._destination import NAME, Destination, SaveOptions
from rayfarm._errors import JobFailed, Unreachable
from rayfarm._job import Job
from rayfarm._progress import Bar
from rayfarm_core.file_names import safe_name


def default_destination(work: Job | Batch, options: SaveOptions) -> Destination:
    """In the current folder. The id in the name keeps it from replacing another file."""
    stem = f"{safe_name(work.name)}-{work.id[:8]}"
    jobs = work.jobs() if isinstance(work, Batch) else [work]
    number = "_####" if any(job.info["frames_total"] > 1 for job in jobs) else ""
    if isinstance(work, Batch):
        return Destination(Path(stem, f"{NAME}{number}.png"), options)
    return Destination(f"{stem}{number}.png", options)


def follow(
    work: Job | Batch,
    destination: Destination | None,
    options: SaveOptions,
    *,
    detach: bool,
    as_json: bool,
) -> None:
    """See a new job or batch through, or with `detach` only say what it is."""
    if not detach:
        collect(work, destination or default_destination(work, options), as_json, is_new=True)
        return
    warn(work.info.get("warnings", ()))
    if destination:
        tell(f"--detach saves nothing: later, `rayfarm download {work.id} -o {destination.path}`.")
    if as_json:
        print_json(work.info)
    else:
        print(work.id)


def collect(
    work: Job | Batch, destination: Destination, as_json: bool, *, is_new: bool = False
) -> None:
    later = f"`rayfarm download {work.id}` fetches it"
    try:
        if is_new:
            tell(f"Submitted {work._kind} {work.id}")
        with Bar(True) as bar:
            paths = work._save(destination, bar)
    except KeyboardInterrupt:
        tell(f"It stays on the farm: {later}, and `rayfarm cancel {work.id}` stops it.")
        raise
    except JobFailed as error:
        warn(_warnings(work))
        if isinstance(work, Batch) and work.status == "failed":
            tell(f"Any that succeeded are saved. `rayfarm retry {work.id}` queues the rest again.")
        fail(str(error), work.info if as_json else None)
    except (OSError, Unreachable) as error:
        fail(f"{error}. Later, {later}", work.info if as_json else None)
    warn(_warnings(work))
    tell_saved(paths, work.info.get("stats"))
    if as_json:
        print_json(work.info)


def _warnings(work: Job | Batch) -> list[str]:
    jobs = work.jobs() if isinstance(work, Batch) else [work]
    return [warning for job in jobs for warning in job.warnings]
