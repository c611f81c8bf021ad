"""UDIM sets: one image for each unit square of uv, numbered 1001 + u + 10 * v."""

import re
from collections.abc import Collection, Container

from rayfarm_core.scene.numbered_files import frames_among, is_sequence

FIRST_TILE, LAST_TILE, TILES_IN_ROW = 1001, 2000, 10
_TOKEN = re.compile("<UDIM>", re.IGNORECASE)


def is_udim(file: str) -> bool:
    return bool(_TOKEN.search(file))


def tile_names(file: str) -> dict[int, str]:
    """Name every tile that a set may have, by its number."""
    pieces = _TOKEN.split(file)
    return {tile: str(tile).join(pieces) for tile in range(FIRST_TILE, LAST_TILE + 1)}


def tiles_among(file: str, names: Container[str]) -> dict[int, str]:
    return {tile: name for tile, name in tile_names(file).items() if name in names}


def files_among(file: str, names: Collection[str]) -> list[str]:
    """List the names that a scene's `file` stands for: tiles, a sequence's files, or itself."""
    if is_udim(file):
        return list(tiles_among(file, names).values())
    if is_sequence(file, names):
        return list(frames_among(file, names).values())
    return [file] if file in names else []
