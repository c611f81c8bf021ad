"""Lists the files that uploaded models refer to: `find_files`, for assets in place of a disk."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.dependencies import references_in
from rayfarm_core.importers.isolation import parent
from rayfarm_core.importers.names import clean_name
from rayfarm_core.importers.references import NESTING_KINDS, AssetNames, with_tiles
from rayfarm_core.resources import Assets

MAX_REFERENCES = 20_000


class AssetReference(NamedTuple):
    referrer: str  # The asset that holds the reference.
    kind: str
    text: str  # As the referrer spells it.
    asset: str | None  # The asset that the reference resolves to, if there is one.


def list_references(models: Sequence[str], assets: Assets) -> list[AssetReference]:
    """List the references of these models and of their material files, in a subprocess."""
    paths = {name: str(asset.path.absolute()) for name, asset in assets.items()}
    rows, _ = parent.run(f"{__name__}:scan", {"models": list(models), "paths": paths})
    if len(rows) > MAX_REFERENCES:
        raise AssetError(f"the models refer to more files than the limit of {MAX_REFERENCES:,}")
    return TypeAdapter(list[AssetReference]).validate_python(rows)


def scan(models: Sequence[str], paths: Mapping[str, str]) -> list[list[str | None]]:
    """The subprocess's half of `list_references`."""
    names, queue, rows = AssetNames(paths), list(models), []
    seen = set(queue)
    for referrer in queue:
        references = references_in(referrer, Path(paths[referrer]))
        for reference in with_tiles(references, partial(names.resolve, referrer)):
            asset = names.resolve(referrer, reference.text)
            rows.append([referrer, reference.kind, clean_name(reference.text), asset])
            if asset and asset not in seen and reference.kind in NESTING_KINDS:
                seen.add(asset)
                queue.append(asset)
    return rows
