"""Loads models and images from a job's assets, cached by their content."""

import dataclasses
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from rayfarm_core.cache import Cache
from rayfarm_core.deterministic_math import Floats
from rayfarm_core.errors import AssetError
from rayfarm_core.importers.errors import ImporterBugError
from rayfarm_core.importers.file_types import model_type
from rayfarm_core.importers.files import AssetIndex, Lookup, SourceFiles
from rayfarm_core.importers.grids import read_grid
from rayfarm_core.importers.ies import read_profile
from rayfarm_core.importers.instances import InstanceTable, read_instances
from rayfarm_core.importers.isolation import parent, validation
from rayfarm_core.importers.model import ImportedModel
from rayfarm_core.importers.references import suffix_of
from rayfarm_core.resources import Assets, Grid, Image


class _ParsedModel(NamedTuple):
    model: ImportedModel
    lookups: Sequence[Lookup]


def load_model(
    name: str,
    assets: Assets,
    cache: Cache,
    *,
    allow_missing: bool = False,
    textures: bool = True,
    variant: str | None = None,
) -> ImportedModel:
    """Load a model. Raises AssetError.

    `allow_missing` makes a missing texture or an unsupported required extension an entry of
    `ImportedModel.ignored`. Without `textures`, no image is looked for or decoded. `variant`
    matters only to a format that composes its variants.
    """
    with _file_context(name, assets):
        options: dict[str, object] = {"allow_missing": allow_missing, "textures": textures}
        if model_type(name).composes_variants:
            options["variant"] = variant
        sources = {assets[name].sha256}

        def read() -> _ParsedModel:
            parsed = _read(name, assets, options)
            sources.update(parsed.model.sources)  # The cache reads `sources` after this returns.
            return parsed

        # A model's dependencies are known only after parsing. If the cached model was made from
        # other textures or buffers, extend the cache key with this job's hashes and try again.
        key: Hashable = ("model", assets[name].sha256, suffix_of(name), *options.values())
        while True:
            model, lookups = cache.get(key, read, lambda kept: kept.model.nbytes, sources)
            hashes = SourceFiles(name, assets).replay(lookups) if lookups else ()
            if hashes == tuple(lookup.sha256 for lookup in lookups):
                return model
            key = (key, hashes)


def load_image(name: str, assets: Assets, cache: Cache) -> Image:
    """Load an image. Raises AssetError."""
    with _file_context(name, assets):
        sha256, path = assets[name]

        def read() -> Image:
            function = "rayfarm_core.importers.images:decode_file"
            texels, _ = parent.run(function, {"path": str(path.absolute())})
            return validation.validate_image(Image(sha256, texels))

        return cache.get(("image", sha256), read, lambda image: image.texels.nbytes, [sha256])


def load_light_profile(name: str, assets: Assets, cache: Cache) -> Floats:
    """Load an IES file. Raises AssetError."""
    with _file_context(name, assets):
        sha256, path = assets[name]
        return cache.get(("ies", sha256), lambda: read_profile(path), lambda t: t.nbytes, [sha256])


def load_instances(name: str, assets: Assets, cache: Cache) -> InstanceTable:
    """Load a model's `instances`. Raises AssetError."""
    with _file_context(name, assets):
        sha256, path = assets[name]
        return cache.get(
            ("instances", sha256, suffix_of(name)),
            lambda: read_instances(path, suffix_of(name)),
            lambda table: 2 * table.matrices.nbytes + 500,
            [sha256],
        )


def load_grid(name: str, assets: Assets, cache: Cache) -> Grid:
    """Load a grid of densities. Raises AssetError."""
    with _file_context(name, assets):
        sha256, path = assets[name]

        def read() -> Grid:
            values = read_grid(path)
            return Grid(sha256, values, float(values.max()))

        return cache.get(("grid", sha256), read, lambda grid: grid.values.nbytes, [sha256])


def _read(name: str, assets: Assets, options: dict[str, object]) -> _ParsedModel:
    arguments = {"name": name, "assets": AssetIndex.of(assets).as_json, **options}
    result, size = parent.run("rayfarm_core.importers.registry:read", arguments, validation.CLASSES)
    lookups = [Lookup(*lookup) for lookup in result.pop("lookups")]
    sources = frozenset(filter(None, [assets[name].sha256, *(each.sha256 for each in lookups)]))
    model = dataclasses.replace(validation.validate_model(result), sources=sources, nbytes=size)
    return _ParsedModel(model, lookups)


@contextmanager
def _file_context(name: str, assets: Assets) -> Iterator[None]:
    if name not in assets:
        raise AssetError(f"{name}: is not among the job's files")
    try:
        yield
    except (AssetError, ImporterBugError) as error:
        raise type(error)(f"{name}: {error}") from None
