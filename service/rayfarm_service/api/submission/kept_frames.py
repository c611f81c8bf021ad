"""The frames that an extension or a rerun takes over from the earlier job."""

from collections.abc import Sequence
from dataclasses import replace

from rayfarm_service.api.errors import InvalidRequest
from rayfarm_service.api.schemas import requests
from rayfarm_service.store import Conflict, Frame, Job, NewJob, Store
from rayfarm_service.store.records import BUILD_KEY, TAKEN_FROM_KEY


def kept_by_extension(frames: list[Frame], extension: requests.Extension) -> list[Frame]:
    has = {frame.number: frame.samples for frame in frames}
    for index, number in enumerate(extension.frames or ()):
        if number not in has:
            raise InvalidRequest.at(f"frames[{index}]", f"the job has no frame {number}")
    chosen = extension.frames or has
    most_sampled = max(chosen, key=has.__getitem__)
    growing = {number for number in chosen if has[number] < extension.samples}
    if not growing or has[most_sampled] > extension.samples:
        reason = f"frame {most_sampled} has {has[most_sampled]:,} already"
        raise InvalidRequest.at("samples", f"is the new total, so it should be larger: {reason}")
    for frame in frames:
        if frame.number in growing and (source := frame.report.get(TAKEN_FROM_KEY)):
            raise Conflict(
                f"frame {frame.number} comes from job {source}, whose scene may differ: extend "
                "only the frames that were rerun, or extend that job and rerun them again"
            )
    return [frame for frame in frames if frame.number not in growing]


def kept_by_rerun(
    store: Store, job: Job, new: NewJob, numbers: set[int], chosen: Sequence[int]
) -> list[Frame]:
    """Return the job's finished frames among the new job's `numbers`, but for the chosen ones."""
    if not job.status.ended:
        raise Conflict(f"the job is {job.status}: wait for it or cancel it, to rerun some frames")
    for index, number in enumerate(chosen):
        if number not in numbers:
            raise InvalidRequest.at(f"frames[{index}]", f"the job has no frame {number}")
    others = numbers - set(chosen)
    kept = [frame for frame in store.frames.of(job.id) if frame.number in others]
    if kept and (new.width, new.height) != (job.width, job.height):
        message = f"the other frames are {job.width} x {job.height}, so these must be too"
        raise InvalidRequest.at("set", message)
    origin = {TAKEN_FROM_KEY: job.id, "renderer_version": job.renderer_version}
    # Their builds are of the earlier scene, with which the new scene's would conflict.
    return [
        replace(frame, report=origin | {k: v for k, v in frame.report.items() if k != BUILD_KEY})
        for frame in kept
    ]
