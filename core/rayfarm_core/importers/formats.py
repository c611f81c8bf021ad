"""The table of model formats."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.importers import collada, gltf, obj, off, ply, scn, stl
from rayfarm_core.importers.draft import Draft, Json
from rayfarm_core.importers.faults import within
from rayfarm_core.importers.files import File, Files
from rayfarm_core.importers.references import Reference, suffix_of
from rayfarm_core.resources import Asset


class Format(NamedTuple):
    read: Callable[[File, Draft], None]
    references: Callable[[Path], Iterable[Reference]] = lambda path: ()


FORMATS = {
    ".gltf": Format(gltf.read, gltf.references),
    ".glb": Format(gltf.read, gltf.references),
    ".obj": Format(obj.read, obj.references),
    ".ply": Format(ply.read, ply.references),
    ".stl": Format(stl.read),
    ".dae": Format(collada.read, collada.references),
    ".scn": Format(scn.read, scn.references),
    ".off": Format(off.read),
}


def is_model(name: str) -> bool:
    return suffix_of(name) in FORMATS


def read(name: str, assets: dict[str, list[str]], allow_missing: bool, textures: bool) -> Json:
    """What the child runs."""
    files = Files(name, {key: Asset(sha256, Path(path)) for key, (sha256, path) in assets.items()})
    if not files.main.path.stat().st_size:
        raise AssetError("is empty")
    draft = Draft(files, allow_missing, textures)
    with within(), np.errstate(all="ignore"):  # What overflows is refused as not finite.
        FORMATS[suffix_of(name)].read(files.main, draft)
    return draft.result()
