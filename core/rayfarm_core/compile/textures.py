"""The table of image textures, with the tiles of UDIM sets."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rayfarm_core.kernel.textures.image import (
    ALL_COLORS,
    AS_NORMAL,
    CLAMP,
    MIRROR,
    MISSING_TILE,
    REPEAT,
    TEXTURE,
)
from rayfarm_core.resources import Image
from rayfarm_core.scene import Texture
from rayfarm_core.scene.udim import FIRST_TILE, TILES_IN_ROW, is_udim, tiles_among

from .struct import Array, KernelStruct

RED, ALPHA = 0, 3
_WRAPS = {"repeat": REPEAT, "clamp": CLAMP, "mirror": MIRROR}
# What a UDIM set shows where it has no tile, by the TEXTURE's `channel`. A number is 0.
_MISSING_TEXELS = {ALL_COLORS: (1, 0, 1, 1), AS_NORMAL: (0.5, 0.5, 1, 1)}


class _TextureUse(NamedTuple):
    texture: Texture
    target_offset: int
    channel: int  # As in TEXTURE.
    max_value: float


def _uv_rotation(across: Array, up: Array) -> Array:
    """The transpose of a texture's matrix, less its scale, so that tiling leaves slopes alone."""
    lengths = np.maximum(np.sqrt(across * across + up * up), 1e-30)
    return np.column_stack([across / lengths, up / lengths])[:2].ravel()


def _pack_use(row: Any, use: _TextureUse) -> None:
    texture = use.texture
    across, up = np.array(texture.uv_matrix())
    row["matrix"], row["uv_rotation"] = [*across, *((0, 0, 1) - up)], _uv_rotation(across, up)
    row["wrap"], row["uv_set"] = [_WRAPS[wrap] for wrap in texture.wrap], texture.uv_set
    row["is_nearest"], row["channel"] = texture.filter == "nearest", use.channel
    row["target_offset"], row["max_value"] = use.target_offset, use.max_value
    space = texture.color_space or ("srgb" if use.channel == ALL_COLORS else "linear")
    row["is_srgb"] = space == "srgb" and use.channel != ALPHA


def _pack_texels(scene: KernelStruct, row: Any, texels: Array) -> None:
    row["texels"] = scene.keep(np.ascontiguousarray(texels))
    (row["height"], row["width"]), row["channel_bytes"] = texels.shape[:2], texels.itemsize
    row["is_srgb"] &= texels.itemsize < 4


class TextureTable:
    def __init__(self, images: Mapping[str, Image]) -> None:
        self._images = images
        self._uses: list[_TextureUse] = []

    def __len__(self) -> int:
        return len(self._uses)

    def add(self, texture: Texture, offset: int, channel: int, max_value: float) -> int:
        """Return the new row. For a number, `channel` is the one to read if it names none."""
        if channel >= 0 and texture.channel:
            channel = "rgba".index(texture.channel)
        self._uses.append(_TextureUse(texture, offset, channel, max_value))
        return len(self._uses) - 1

    def texels_per_uv(self, texture: Texture) -> float:
        """The most texels that a unit of uv spans."""
        file, rows = texture.file, np.array(texture.uv_matrix())[:, :2]
        names = tiles_among(file, self._images).values() if is_udim(file) else [file]
        sizes = np.max([self._images[name].texels.shape[1::-1] for name in names], axis=0)
        return float((np.sqrt((rows * rows).sum(axis=1)) * sizes).max())

    def store(self, scene: KernelStruct) -> None:
        tables = [np.zeros(len(self._uses), TEXTURE)]
        count = len(self._uses)
        for row, use in zip(tables[0], self._uses, strict=True):
            _pack_use(row, use)
            if is_udim(use.texture.file):
                tables.append(self._tiles(scene, row, use.texture.file))
                row["first_tile"], row["tile_count"] = count, len(tables[-1]) - 1
                count += len(tables[-1])
            else:
                _pack_texels(scene, row, self._images[use.texture.file].texels)
        scene.set(textures=np.concatenate(tables), has_udim=len(tables) > 1)

    def _tiles(self, scene: KernelStruct, row: Any, file: str) -> Array:
        """Make a row for each tile up to a set's last, and one more for everywhere else."""
        names = tiles_among(file, self._images)
        tiles, missing = np.zeros(max(names) - FIRST_TILE + 2, TEXTURE), row.copy()
        texel = _MISSING_TEXELS.get(int(row["channel"]), (0, 0, 0, 0))
        _pack_texels(scene, missing, np.array([[texel]], np.float32))
        missing["wrap"], missing["tile_count"] = CLAMP, MISSING_TILE
        tiles[:] = missing
        for number, name in names.items():
            tile, (up, across) = (
                tiles[number - FIRST_TILE],
                divmod(number - FIRST_TILE, TILES_IN_ROW),
            )
            tile["matrix"] += np.array([0, 0, -across, 0, 0, up], np.float32)
            tile["tile_count"], tile["is_srgb"] = 0, row["is_srgb"]
            _pack_texels(scene, tile, self._images[name].texels)
        return tiles
