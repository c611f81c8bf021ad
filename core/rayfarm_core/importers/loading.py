"""Models and images from a job's assets, read once for each content."""

import dataclasses
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from rayfarm_core.cache import Cache
from rayfarm_core.errors import AssetError
from rayfarm_core.importers import accepting, sandbox
from rayfarm_core.importers.files import Files, Lookup
from rayfarm_core.importers.formats import FORMATS, is_model
from rayfarm_core.importers.model import Model
from rayfarm_core.importers.references import suffix_of
from rayfarm_core.resources import Assets, Image


class _Reading(NamedTuple):
    model: Model
    lookups: Sequence[Lookup]


def load_model(
    name: str, assets: Assets, cache: Cache, *, allow_missing: bool = False, textures: bool = True
) -> Model:
    """Raises AssetError.

    `allow_missing` makes a missing texture or an unsupported required extension an entry of
    `Model.ignored`. Without `textures`, no image is looked for or decoded.
    """
    with _blaming(name, assets):
        if not is_model(name):
            raise AssetError(f"is not a kind of model that can be read ({', '.join(FORMATS)})")
        options = {"allow_missing": allow_missing, "textures": textures}
        sources = {assets[name].sha256}

        def read() -> _Reading:
            reading = _read(name, assets, options)
            sources.update(reading.model.sources)  # The cache looks at them after this.
            return reading

        # Only a reading tells which other files matter. One made with other textures or buffers
        # points the way to a longer key.
        key: Hashable = ("model", assets[name].sha256, suffix_of(name), *options.values())
        while True:
            model, lookups = cache.get(key, read, lambda kept: kept.model.nbytes, sources)
            answers = Files(name, assets).replay(lookups) if lookups else ()
            if answers == tuple(lookup.sha256 for lookup in lookups):
                return model
            key = (key, answers)


def load_image(name: str, assets: Assets, cache: Cache) -> Image:
    """Raises AssetError."""
    with _blaming(name, assets):
        sha256, path = assets[name]

        def read() -> Image:
            function = "rayfarm_core.importers.images:decode_file"
            texels, _ = sandbox.run(function, {"path": str(path.absolute())})
            return accepting.checked_image(Image(sha256, texels))

        return cache.get(("image", sha256), read, lambda image: image.texels.nbytes, [sha256])


def _read(name: str, assets: Assets, options: dict[str, bool]) -> _Reading:
    paths = {key: [asset.sha256, str(asset.path.absolute())] for key, asset in assets.items()}
    arguments = {"name": name, "assets": paths, **options}
    result, size = sandbox.run("rayfarm_core.importers.formats:read", arguments, accepting.CLASSES)
    lookups = [Lookup(*lookup) for lookup in result.pop("lookups")]
    sources = frozenset(filter(None, [assets[name].sha256, *(each.sha256 for each in lookups)]))
    model = dataclasses.replace(accepting.checked_model(result), sources=sources, nbytes=size)
    return _Reading(model, lookups)


@contextmanager
def _blaming(name: str, assets: Assets) -> Iterator[None]:
    if name not in assets:
        raise AssetError(f"{name}: is not among the job's files")
    try:
        yield
    except AssetError as error:
        raise AssetError(f"{name}: {error}") from None
