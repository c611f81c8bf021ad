"""Waiting for a job or a batch and saving it, as `submit`, `extend` and `download` do."""

import shlex
import subprocess
import sys
from pathlib import Path

from rayfarm._batch import Batch
from rayfarm._cli.printing import (
    fail,
    format_samples,
    in_terms_of,
    print_json,
    print_saved,
    print_status,
    warn,
)
from rayfarm._destination import NAME_PLACEHOLDER, Destination, SaveOptions
from rayfarm._errors import JobFailed, Unreachable
from rayfarm._job import Job
from rayfarm._progress import ProgressDisplay
from rayfarm_core.file_names import safe_name


def default_destination(resource: Job | Batch, options: SaveOptions) -> Destination:
    """Name an output in the current folder, with the id so that it replaces no other file."""
    stem = f"{safe_name(resource.name)}-{resource.id[:8]}"
    jobs = resource.jobs() if isinstance(resource, Batch) else [resource]
    number = "_####" if any(job.info["frames_total"] > 1 for job in jobs) else ""
    if isinstance(resource, Batch):
        return Destination(Path(stem, f"{NAME_PLACEHOLDER}{number}.png"), options)
    return Destination(f"{stem}{number}.png", options)


def follow(
    resource: Job | Batch,
    destination: Destination | None,
    options: SaveOptions,
    *,
    detach: bool,
    as_json: bool,
    file: Path | None = None,
) -> None:
    """Wait for a new job or batch and save it, or with `detach` only print its id."""
    if not detach:
        destination = destination or default_destination(resource, options)
        wait_and_save(resource, destination, as_json, is_new=True, file=file)
        return
    warn(resource.info.get("warnings", ()))
    if destination:
        join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
        command = join(["rayfarm", "download", resource.id, "-o", str(destination.path)])
        print_status(f"--detach saves nothing: later, `{command}`.")
    if as_json:
        print_json(resource.info)
    else:
        print(resource.id)


def wait_and_save(
    resource: Job | Batch,
    destination: Destination,
    as_json: bool,
    *,
    is_new: bool = False,
    file: Path | None = None,
) -> None:
    if resource.status == "paused":
        remedy = "`rayfarm resume` continues it"
        if isinstance(resource, Job):
            remedy += ", and `rayfarm finish` ends it with the samples that it has"
        print_status(f"The {resource._kind} is paused: {remedy}.")
    if resource.info.get("after") and resource.info["waiting"]:
        print_status(resource.info["waiting"])
    later = f"`rayfarm download {resource.id}` fetches it"
    try:
        if is_new:
            print_status(f"Submitted {resource._kind} {resource.id}")
        with ProgressDisplay(True) as bar:
            paths = resource._save(destination, bar)
    except KeyboardInterrupt:
        print_status(f"It stays on the farm: {later}, and `rayfarm cancel {resource.id}` stops it.")
        raise
    except JobFailed as error:
        warn(in_terms_of(file, _warnings(resource)))
        if isinstance(resource, Batch) and resource.status == "failed":
            command = f"rayfarm retry {resource.id}"
            print_status(f"Any that succeeded are saved. `{command}` queues the rest again.")
        fail(str(error), resource.info if as_json else None)
    except (OSError, Unreachable) as error:
        fail(f"{error}. Later, {later}", resource.info if as_json else None)
    warn(in_terms_of(file, _warnings(resource)))
    print_saved(paths, resource.info.get("stats"))
    if as_json:
        print_json(resource.info)


def _warnings(resource: Job | Batch) -> list[str]:
    jobs = resource.jobs() if isinstance(resource, Batch) else [resource]
    warnings = [warning for job in jobs for warning in job.warnings]
    short = [job for job in jobs if _has_fewer_samples_than_asked(job)]
    if short:
        others = f", and {len(short) - 1:,} more jobs are short too" if short[1:] else ""
        samples = format_samples(short[0].info["samples"], short[0].info["samples_rendered"])
        warnings.append(f"{short[0].name} has {samples}{others}")
    return warnings


def _has_fewer_samples_than_asked(job: Job) -> bool:
    # `extend --frames` and `rerun --frames` keep other frames at fewer samples on purpose.
    could_end_early = job.info["time_limit"] or job.info.get("finish_requested")
    rendered = job.info.get("samples_rendered")
    return bool(could_end_early and rendered and rendered["min"] < job.info["samples"])
