"""A job or a batch that is checked and ready to send."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rayfarm._errors import InvalidInput, InvalidScene, in_variant
from rayfarm._scenes import Finder, Json, Source, plain, read
from rayfarm_core.errors import SceneError
from rayfarm_core.resources import Asset
from rayfarm_core.scene import Scene, apply_overrides, format_path, normalize_file_name, parse

_BATCH_OPTIONS = frozenset({"name", "webhook"})


@dataclass(frozen=True)
class Order:
    body: Json
    base: Scene  # The job's scene, or the one that a batch's variants change.
    scenes: Sequence[Scene]  # One for each job.
    assets: Mapping[str, Asset]
    absent: Sequence[str]  # A sentence for each file that a model names in vain.

    @property
    def is_batch(self) -> bool:
        return "variants" in self.body


def job_order(
    source: Source, values: Mapping[str, Any] | None = None, *, for_farm: bool = True
) -> Order:
    if source.is_batch:
        raise InvalidInput("this is a batch file, which `rayfarm submit` takes, and not one scene")
    finder = Finder(source.folder, for_farm=for_farm)
    order = _order(source.with_values(values), finder)
    finder.require_needed_files(order.base)
    return order


def batch_order(
    source: Source, variants: Any, options: Mapping[str, Any], *, for_farm: bool = True
) -> Order:
    if not isinstance(variants, list) or not variants:
        raise InvalidScene([("variants", "should be a list of at least one variant")])
    finder = Finder(source.folder, for_farm=for_farm)
    with _within("base"):
        common = _order(source, finder)
    scenes, sent, names = [], [], set()
    for index, variant in enumerate(plain(variants)):
        name, values = _name_and_values(variant, f"variants[{index}]")
        if name in names:
            raise InvalidScene([(f"variants[{index}].name", in_variant("is given twice", name))])
        names.add(name)
        with _within(f"variants[{index}].set", name):
            scenes.append(parse(apply_overrides(common.base, values | {"name": name})))
            hashes = finder.hashes(scenes[-1])
            finder.require_needed_files(scenes[-1])
        # A worker fetches all of a job's files, so those of one variant stay out of the base.
        own = {
            format_path(("assets", file)): sha256
            for file, sha256 in hashes.items()
            if file not in common.body["assets"]
        }
        sent.append(variant | {"set": own | values})
    body = {**options, "base": common.body, "variants": sent}
    return Order(body, common.base, scenes, finder.assets, finder.absent)


def file_order(source: Source, values: Mapping[str, Any], *, for_farm: bool = True) -> Order:
    """A file from the command line. In a batch file, `base` may be the path of a scene or model."""
    if not source.is_batch:
        return job_order(source, values, for_farm=for_farm)
    options = dict(source.document)
    base, variants = options.pop("base", None), options.pop("variants", None)
    if not isinstance(base, str | dict):
        raise InvalidScene([("base", "should be a scene, or the path of a scene or a model")])
    if stray := options.keys() - _BATCH_OPTIONS:
        raise InvalidScene([(min(stray), "is no key of a batch; a scene's keys go in `base`")])
    if isinstance(base, str):
        scene = read(source.folder / normalize_file_name(base))
    else:
        scene = Source(base, source.folder)
    options |= {key: value for key, value in values.items() if key in _BATCH_OPTIONS}
    of_base = {path: value for path, value in values.items() if path not in _BATCH_OPTIONS}
    return batch_order(scene.with_values(of_base), variants, options, for_farm=for_farm)


def _order(source: Source, finder: Finder) -> Order:
    scene = parse(source.document)
    body = source.document | {"assets": scene.assets | finder.hashes(scene)}
    return Order(body, scene, [scene], finder.assets, finder.absent)


def _name_and_values(variant: Any, place: str) -> tuple[str, Json]:
    if isinstance(variant, dict) and variant.keys() <= {"name", "set"}:
        name, values = variant.get("name"), variant.get("set", {})
        if isinstance(name, str) and isinstance(values, dict):
            return name, values
    raise InvalidScene([(place, 'should be like {"name": "red", "set": {"PATH": VALUE}}')])


@contextmanager
def _within(place: str, variant: str | None = None) -> Iterator[None]:
    try:
        yield
    except SceneError as error:
        raise InvalidScene(
            (f"{place}.{path}".rstrip("."), in_variant(message, variant))
            for path, message in error.problems
        ) from None
