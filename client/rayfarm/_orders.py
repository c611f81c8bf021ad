"""A job or a batch that is checked and ready to send."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rayfarm._errors import InvalidInput, InvalidScene, in_variant
from rayfarm._scenes import Json, Source, find_assets, plain, read
from rayfarm_core.content import Asset
from rayfarm_core.errors import SceneError
from rayfarm_core.scene import Scene, apply_overrides, parse


@dataclass(frozen=True)
class Order:
    body: Json
    base: Scene  # The job's scene, or the one that a batch's variants change.
    scenes: Sequence[Scene]  # One for each job.
    assets: Mapping[str, Asset]

    @property
    def is_batch(self) -> bool:
        return "variants" in self.body


def job_order(
    source: Source, values: Mapping[str, Any] | None = None, *, for_farm: bool = True
) -> Order:
    """For a farm, a file that the scene's own `assets` lists may be there already instead."""
    if source.is_batch:
        raise InvalidInput("this is a batch file, which `rayfarm submit` takes, and not one scene")
    source = source.with_values(values)
    scene = parse(source.document)
    assets = find_assets([scene], source.folder, elsewhere=scene.assets if for_farm else ())
    return Order(_with_assets(source.document, scene, assets), scene, [scene], assets)


def batch_order(
    source: Source, variants: Any, options: Mapping[str, Any], *, for_farm: bool = True
) -> Order:
    base = parse(source.document)
    variants = plain(variants)
    scenes = list(_variant_scenes(base, variants))
    assets = find_assets(scenes, source.folder, elsewhere=base.assets if for_farm else ())
    body = {**options, "base": _with_assets(source.document, base, assets), "variants": variants}
    return Order(body, base, scenes, assets)


def file_order(source: Source, values: Mapping[str, Any], *, for_farm: bool = True) -> Order:
    """A file from the command line. In a batch file, `base` may be the path of a scene or model."""
    if not source.is_batch:
        return job_order(source, values, for_farm=for_farm)
    options = dict(source.document)
    base, variants = options.pop("base", None), options.pop("variants", None)
    if not isinstance(base, str | dict):
        raise InvalidScene([("base", "should be a scene, or the path of a scene or a model")])
    scene = read(source.folder / base) if isinstance(base, str) else Source(base, source.folder)
    options |= {key: values[key] for key in ("name", "webhook") if key in values}
    of_base = {path: value for path, value in values.items() if path != "webhook"}
    return batch_order(scene.with_values(of_base), variants, options, for_farm=for_farm)


def _with_assets(document: Json, scene: Scene, assets: Mapping[str, Asset]) -> Json:
    hashes = {name: asset.sha256 for name, asset in assets.items()}
    return document | {"assets": scene.assets | hashes}


def _variant_scenes(base: Scene, variants: Iterable[Any]) -> Iterator[Scene]:
    if not isinstance(variants, list) or not variants:
        raise InvalidScene([("variants", "should be a list of at least one variant")])
    for index, variant in enumerate(variants):
        place = f"variants[{index}]"
        name, values = (
            (variant.get("name"), variant.get("set", {})) if isinstance(variant, dict) else ((), ())
        )
        if not isinstance(name, str) or not isinstance(values, dict):
            raise InvalidScene([(place, 'should be like {"name": "red", "set": {"PATH": VALUE}}')])
        try:
            yield parse(apply_overrides(base, values | {"name": name}))
        except SceneError as error:
            raise InvalidScene(
                (f"{place}.set.{path}".rstrip("."), in_variant(message, name))
                for path, message in error.problems
            ) from None
