"""Validates a job or a batch, and builds its request with the assets that it needs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from rayfarm._errors import InvalidInput, InvalidScene, in_variant
from rayfarm._scenes import AssetFinder, Json, SceneSource, read_source, to_json_types
from rayfarm_core.errors import SceneError
from rayfarm_core.resources import Asset
from rayfarm_core.scene import Scene, apply_overrides, format_path, normalize_file_name, parse

Variants = Mapping[str, Mapping[str, Any]]  # Each name's `set` overrides.

_BATCH_OPTIONS = frozenset({"name", "webhook"})


@dataclass(frozen=True)
class PreparedRequest:
    body: Json
    base: Scene  # The job's scene, or the one that a batch's variants change.
    scenes: Sequence[Scene]  # One for each job.
    assets: Mapping[str, Asset]
    missing_files: Sequence[str]  # A message for each file that a model refers to and lacks.
    source: SceneSource  # It keeps a conversion's temporary files.

    @property
    def is_batch(self) -> bool:
        return "variants" in self.body


def prepare_job(
    source: SceneSource,
    values: Mapping[str, Any] | None = None,
    *,
    up: str | None = None,
    frames: Sequence[int] | None = None,
    for_farm: bool = True,
) -> PreparedRequest:
    if source.is_batch:
        raise InvalidInput("this is a batch file, which `rayfarm submit` takes, and not one scene")
    finder = AssetFinder(source, for_farm=for_farm)
    prepared = _prepare_scene(source.with_overrides(values).with_up(up).with_frames(frames), finder)
    finder.require_needed_files(prepared.base)
    return prepared


def variant_list(variants: Variants) -> list[Json]:
    return [{"name": name, "set": values} for name, values in variants.items()]


def prepare_batch(
    source: SceneSource, variants: Any, options: Mapping[str, Any], *, for_farm: bool = True
) -> PreparedRequest:
    if not isinstance(variants, list) or not variants:
        raise InvalidScene([("variants", "should be a list of at least one variant")])
    finder = AssetFinder(source, for_farm=for_farm)
    with _error_context("base"):
        common = _prepare_scene(source, finder)
    scenes, sent, names = [], [], set()
    for index, variant in enumerate(to_json_types(variants)):
        name, values = _parse_variant(variant, f"variants[{index}]")
        if name in names:
            raise InvalidScene([(f"variants[{index}].name", in_variant("is given twice", name))])
        names.add(name)
        with _error_context(f"variants[{index}].set", name):
            scenes.append(parse(apply_overrides(common.base, values | {"name": name})))
            hashes = finder.hashes(scenes[-1])
            finder.require_needed_files(scenes[-1])
        # A worker fetches all of a job's files, so a variant's own files stay out of the base.
        own = {
            format_path(("assets", file)): sha256
            for file, sha256 in hashes.items()
            if file not in common.body["assets"]
        }
        sent.append(variant | {"set": own | values})
    body = {**options, "base": common.body, "variants": sent}
    return PreparedRequest(body, common.base, scenes, finder.assets, finder.missing_files, source)


def prepare_file(
    source: SceneSource,
    values: Mapping[str, Any],
    *,
    up: str | None = None,
    frames: Sequence[int] | None = None,
    for_farm: bool = True,
) -> PreparedRequest:
    """Prepare a command's FILE. In a batch file, `base` may be the path of a scene or a model."""
    if not source.is_batch:
        return prepare_job(source, values, up=up, frames=frames, for_farm=for_farm)
    options = dict(source.document)
    base, variants = options.pop("base", None), options.pop("variants", None)
    if not isinstance(base, str | dict):
        raise InvalidScene([("base", "should be a scene, or the path of a scene or a model")])
    if unexpected := options.keys() - _BATCH_OPTIONS:
        raise InvalidScene([(min(unexpected), "is no key of a batch; a scene's keys go in `base`")])
    if isinstance(base, str):
        scene = read_source(
            source.files.folder / normalize_file_name(base), frames, **source.options
        )
    else:
        scene = replace(source, document=base)
    options |= {key: value for key, value in values.items() if key in _BATCH_OPTIONS}
    of_base = {path: value for path, value in values.items() if path not in _BATCH_OPTIONS}
    return prepare_batch(
        scene.with_overrides(of_base).with_up(up).with_frames(frames),
        variants,
        options,
        for_farm=for_farm,
    )


def _prepare_scene(source: SceneSource, finder: AssetFinder) -> PreparedRequest:
    scene = parse(source.document)
    body = source.document | {"assets": scene.assets | finder.hashes(scene)}
    return PreparedRequest(body, scene, [scene], finder.assets, finder.missing_files, source)


def _parse_variant(variant: Any, json_path: str) -> tuple[str, Json]:
    if isinstance(variant, dict) and variant.keys() <= {"name", "set"}:
        name, values = variant.get("name"), variant.get("set", {})
        if isinstance(name, str) and isinstance(values, dict):
            return name, values
    raise InvalidScene([(json_path, 'should be like {"name": "red", "set": {"PATH": VALUE}}')])


@contextmanager
def _error_context(json_path: str, variant: str | None = None) -> Iterator[None]:
    try:
        yield
    except SceneError as error:
        raise InvalidScene(
            (f"{json_path}.{path}".rstrip("."), in_variant(message, variant))
            for path, message in error.problems
        ) from None
