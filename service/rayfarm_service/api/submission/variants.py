"""A batch's variants, each validated as a scene and kept as its difference from the base."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from rayfarm_core.errors import Problem, SceneError
from rayfarm_core.scene import JOB_OPTIONS, Mesh, Scene, apply_overrides, parse
from rayfarm_core.scene.objects import walk
from rayfarm_core.scene.values import JsonPath, SchemaModel, json_keys
from rayfarm_service.api.bodies import validated
from rayfarm_service.api.errors import InvalidRequest
from rayfarm_service.api.schemas import requests
from rayfarm_service.api.schemas.responses import ValidationIssue
from rayfarm_service.api.submission.scenes import new_job, not_uploaded, spec_of
from rayfarm_service.api.submission.validation import ValidatedSubmission, ValidationContext
from rayfarm_service.settings import Settings
from rayfarm_service.store import NewJob
from rayfarm_service.store.records import NewBatch
from rayfarm_service.webhooks import url_error

_MAX_ISSUES = 20
_FACES_PER_PART = 200  # Faces are validated as arrays, so many cost as much as one object.


def validate_batch(context: ValidationContext, document: dict[str, Any]) -> ValidatedSubmission:
    request, base = parse_batch(context.settings, document)
    missing = context.missing_assets(set(base.assets.values()))
    if problems := list(not_uploaded(base.assets, missing)):
        raise SceneError([_in_base(problem) for problem in problems])
    jobs: list[NewJob] = []
    issues: list[ValidationIssue] = []
    names: set[str] = set()
    for index, variant in enumerate(request.variants):
        try:
            if variant.name in names:
                raise SceneError([Problem(f"variants[{index}].name", "is given twice")])
            names.add(variant.name)
            scene = parse(apply_overrides(base, variant.set))
            jobs.append(_variant_job(context, base, scene, variant.name))
        except SceneError as error:
            issues += [ValidationIssue(**p._asdict(), variant=variant.name) for p in error.problems]
            if len(issues) >= _MAX_ISSUES:
                break
    if issues:
        raise InvalidRequest(*issues)
    batch = NewBatch(request.name or base.name or "untitled", request.webhook)
    return ValidatedSubmission(context.owner, spec_of(base), jobs, batch)


def difference(old: Any, new: Any, path: JsonPath) -> Iterator[list[Any]]:
    """Yield the patch from `old`'s JSON to `new`'s, skipping subtrees that both share."""
    if old is new:
        return
    if isinstance(new, SchemaModel) and type(old) is type(new):
        for name, key in json_keys(type(new)).items():
            yield from difference(getattr(old, name), getattr(new, name), (*path, key))
    elif isinstance(old, tuple) and isinstance(new, tuple) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            if pair[0] is not pair[1]:
                yield from difference(*pair, (*path, index))
    elif isinstance(old, dict) and isinstance(new, dict) and list(new)[: len(old)] == list(old):
        for key, value in new.items():
            if key in old:
                yield from difference(old[key], value, (*path, key))
            else:
                yield [[*path, key], to_jsonable_python(value)]
    elif isinstance(new, np.ndarray):
        if not np.array_equal(old, new):
            yield [list(path), new.tolist()]
    elif type(old) is not type(new) or isinstance(new, tuple | dict) or old != new:
        yield [list(path), to_jsonable_python(new)]


def _variant_job(context: ValidationContext, base: Scene, scene: Scene, name: str) -> NewJob:
    patch = [
        edit
        for field in Scene.model_fields.keys() - JOB_OPTIONS - {"schema_"}
        for edit in difference(getattr(base, field), getattr(scene, field), ("scene", field))
    ]
    others: set[str] = set()
    if scene.assets != base.assets:
        patch += difference(base.assets, scene.assets, ("assets",))
        others = set(scene.assets.values()) - set(base.assets.values())
        if missing := context.missing_assets(others):
            raise SceneError(list(not_uploaded(scene.assets, missing)))
    return new_job(scene, context.settings, name=name, patch=patch, other_assets=others)


def parse_batch(settings: Settings, document: dict[str, Any]) -> tuple[requests.NewBatch, Scene]:
    """Validate a batch's own keys and its base scene, but not yet its variants or its assets."""
    variants = document.get("variants")
    if isinstance(variants, list) and len(variants) > settings.max_variants:
        limit = f"the limit of {settings.max_variants:,} (RAYFARM_MAX_VARIANTS)"
        raise InvalidRequest.at("variants", f"{len(variants):,} variants are past {limit}")
    request = validated(requests.NewBatch, document)
    hook = request.webhook
    if hook is not None and (issue := url_error(hook, settings.webhook_networks)):
        raise InvalidRequest.at("webhook", issue)
    try:
        base = parse(request.base)
    except SceneError as error:
        raise SceneError([_in_base(problem) for problem in error.problems]) from None
    _check_size(base, len(request.variants), settings)
    return request, base


def _in_base(problem: Problem) -> Problem:
    return problem._replace(path=f"base.{problem.path}".rstrip("."))


def _check_size(base: Scene, variants: int, settings: Settings) -> None:
    """Limit variants times scene size, since every variant is validated as a whole scene."""
    keyframes = base.animation.keyframes if base.animation else ()
    parts = len(base.materials) + len(base.lights) + len(base.assets) + len(keyframes)
    for _, item in walk(base.objects):
        parts += 1 + (len(item.faces) // _FACES_PER_PART if isinstance(item, Mesh) else 0)
    if parts * variants > settings.max_batch_parts:
        raise InvalidRequest.at(
            "variants",
            f"{variants:,} variants of a scene with {parts:,} parts are past the limit of "
            f"{settings.max_batch_parts:,} (RAYFARM_MAX_BATCH_PARTS): send smaller batches",
        )
