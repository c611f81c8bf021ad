"""Reads a scene or a batch into what a worker needs to check it, estimate it or list its files."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic_core import to_json

from rayfarm_core.errors import SceneError
from rayfarm_core.estimation.totals import MAX_SAMPLED_FRAMES, sampled_frames, sampled_variants
from rayfarm_core.scene import Scene, apply_overrides, named_files, parse
from rayfarm_core.scene.sequences import assets_of_frames
from rayfarm_service.api.submission.validation import (
    ValidatedSubmission,
    ValidationContext,
    validate_job,
)
from rayfarm_service.api.submission.variants import parse_batch, validate_batch
from rayfarm_service.settings import Settings


class WorkerRequest(NamedTuple):
    submission: ValidatedSubmission
    variants: dict[int, dict[str, Any]]  # The overrides of the chosen jobs, by their indices.
    sha256s: set[str]
    scene_json: bytes


class NamedFile(NamedTuple):
    path: str  # Of the key that names it.
    variant: str | None


def check_request(context: ValidationContext, document: dict[str, Any]) -> WorkerRequest:
    submission = _validate(context, document)
    return _request(submission, document, list(range(len(submission.jobs))), submission.spec.assets)


def estimate_request(context: ValidationContext, document: dict[str, Any]) -> WorkerRequest:
    """Choose a sample of the variants, and only the assets that the sampled frames need."""
    submission = _validate(context, document)
    assets: Mapping[str, str] = submission.spec.assets
    if not submission.batch and submission.jobs[0].frames_total > MAX_SAMPLED_FRAMES:
        scene = parse(document)
        assets = assets_of_frames(scene, sampled_frames(scene.frames), assets)
    chosen = sampled_variants(len(submission.jobs))
    return _request(submission, document, chosen, assets)


def files_and_assets(
    context: ValidationContext, document: dict[str, Any]
) -> tuple[dict[str, NamedFile], dict[str, str]]:
    """Return the files that the scenes name, each where it first appears, and all their assets."""
    files: dict[str, NamedFile] = {}
    assets: dict[str, str] = {}
    for variant, scene in _scenes(context.settings, document):
        assets |= scene.assets
        for name, path in named_files(scene).items():
            files.setdefault(name, NamedFile(path, variant))
    return files, assets


def _request(
    submission: ValidatedSubmission,
    document: dict[str, Any],
    chosen: list[int],
    assets: Mapping[str, str],
) -> WorkerRequest:
    variants = document.get("variants", [{}])
    overrides = {index: variants[index].get("set", {}) for index in chosen}
    sha256s = set(assets.values()).union(*(submission.jobs[i].other_assets for i in chosen))
    return WorkerRequest(submission, overrides, sha256s, to_json(document.get("base", document)))


def _validate(context: ValidationContext, document: dict[str, Any]) -> ValidatedSubmission:
    return (validate_batch if _is_batch(document) else validate_job)(context, document)


def _is_batch(document: dict[str, Any]) -> bool:
    return "base" in document or "variants" in document


def _scenes(settings: Settings, document: dict[str, Any]) -> Iterator[tuple[str | None, Scene]]:
    """Yield a job's scene, or a batch's base and its valid variants, each with its name."""
    if not _is_batch(document):
        yield None, parse(document)
        return
    request, base = parse_batch(settings, document)
    yield None, base
    for variant in request.variants:
        with suppress(SceneError):  # A check or a submission reports it.
            yield variant.name, parse(apply_overrides(base, variant.set))
