"""Validates the scene of a request or a stored job. A large one goes to a subprocess."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

from rayfarm_core.errors import SceneError
from rayfarm_core.scene import Scene, apply_overrides, parse
from rayfarm_service.api.dependencies import AppState
from rayfarm_service.api.submission.scenes import new_job, not_uploaded, spec_of
from rayfarm_service.packed_specs import PackedSpec
from rayfarm_service.settings import Settings
from rayfarm_service.store import NewJob
from rayfarm_service.store.records import NewBatch
from rayfarm_service.subprocess_call import call_in_subprocess

T = TypeVar("T")


class ValidationContext(NamedTuple):
    """All that validating a scene needs from the server."""

    settings: Settings
    owner: str
    missing_assets: Callable[[set[str]], set[str]]

    @classmethod
    def of(cls, state: AppState, owner: str) -> "ValidationContext":
        return cls(state.settings, owner, partial(state.store.assets.missing, owner))


@dataclass(frozen=True)
class ValidatedSubmission:
    owner: str
    spec: PackedSpec
    jobs: list[NewJob]
    batch: NewBatch | None = None


class UnparsedDocument(Protocol):
    def is_large(self) -> bool: ...

    def document(self) -> dict[str, Any]: ...


DocumentReader = Callable[[ValidationContext, dict[str, Any]], T]


def read_with(
    reader: DocumentReader[T], source: UnparsedDocument, state: AppState, owner: str
) -> T:
    """Call this on a thread. The reader and its result must pickle."""
    if not source.is_large():
        return _read(reader, ValidationContext.of(state, owner), source)
    missing = partial(_not_among, state.store.assets.owned(owner))  # A subprocess has no database.
    context = ValidationContext(state.settings, owner, missing)
    return call_in_subprocess(_read, reader, context, source)


def validate_job(context: ValidationContext, document: dict[str, Any]) -> ValidatedSubmission:
    return validate_scene(context, parse(document))


def validate_changed_job(
    context: ValidationContext,
    document: dict[str, Any],
    *,
    options: dict[str, Any],
    overrides: dict[str, Any],
) -> tuple[ValidatedSubmission, set[int]]:
    """Validate an earlier job's scene with changes. Also returns the numbers of its frames."""
    scene = parse(apply_overrides(document | options, overrides))
    return validate_scene(context, scene), set(scene.frames)


def validate_scene(context: ValidationContext, scene: Scene) -> ValidatedSubmission:
    job = new_job(scene, context.settings)
    missing = context.missing_assets(set(scene.assets.values()))
    if problems := list(not_uploaded(scene.assets, missing)):
        raise SceneError(problems)
    return ValidatedSubmission(context.owner, spec_of(scene), [job])


def _read(reader: DocumentReader[T], context: ValidationContext, source: UnparsedDocument) -> T:
    return reader(context, source.document())


def _not_among(owned: set[str], sha256s: set[str]) -> set[str]:
    return sha256s - owned
