"""Finds the tiles of a UDIM set that a shape's uvs reach, and warns of those that are missing."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from rayfarm_core import deterministic_math
from rayfarm_core.assembly.evaluate import EvaluatedScene
from rayfarm_core.resources import Mesh
from rayfarm_core.scene import Texture
from rayfarm_core.scene.textures import images_in
from rayfarm_core.scene.udim import FIRST_TILE, LAST_TILE, TILES_IN_ROW, is_udim, tiles_among

_ROWS = (LAST_TILE - FIRST_TILE + 1) // TILES_IN_ROW
_MARGIN = 1 / 128  # Within the kernel's own, in which a lookup falls back to the tile next to it.
_OUTSIDE = 0  # Stands for uvs that no tile can have.
_MAX_LISTED = 8


def _reached_tiles(mesh: Mesh | None, texture: Texture) -> frozenset[int]:
    """Find the tiles that the bounding boxes of the faces' uvs overlap."""
    if mesh is None:
        uvs, faces = np.array([(0, 0), (1, 0), (0, 1), (1, 1)]), np.array([(0, 1, 2, 3)])
    elif mesh.uvs and len(mesh.faces):
        uvs, faces = mesh.uvs[-texture.uv_set], mesh.faces
    else:
        return frozenset()
    matrix = np.array(texture.uv_matrix())
    moved = deterministic_math.matmul(uvs.astype(float), matrix[:, :2].T) + matrix[:, 2]
    low, high = (
        np.floor(np.clip(moved + shift, -1, (TILES_IN_ROW, _ROWS))).astype(np.int8)[faces]
        for shift in (_MARGIN, -_MARGIN)
    )
    boxes = np.concatenate([low.min(axis=1), high.max(axis=1)], axis=1)
    reached = np.zeros((_ROWS + 2, TILES_IN_ROW + 2), bool)  # With a border for the outside.
    for left, bottom, right, top in np.unique(boxes.view("i4")).view("i1").reshape(-1, 4) + 1:
        reached[bottom : top + 1, left : right + 1] = True
    inside = reached[1:-1, 1:-1]
    outside = [_OUTSIDE] * bool(reached.sum() > inside.sum())
    return frozenset([*(FIRST_TILE + np.flatnonzero(inside)).tolist(), *outside])


def missing_tile_warnings(evaluated: EvaluatedScene) -> Iterator[str]:
    assets, reached = evaluated.assets, dict[tuple[str, str], set[int]]()
    for instances in evaluated.instance_sets if assets.has_udim else ():
        mesh, shader = instances.mesh, instances.shader
        for _, texture in [*images_in(shader.material), *images_in(shader.emission)]:
            if is_udim(texture.file):
                key = "udim tiles", mesh and mesh.key, texture.uv_set, texture.uv_matrix()
                find = partial(_reached_tiles, mesh, texture)
                tiles = assets.cache.get(key, find, lambda t: 200 + 60 * len(t), assets.sources)
                reached.setdefault((instances.label, texture.file), set()).update(tiles)
    present = {file: tiles_among(file, assets.images) for file in {file for _, file in reached}}
    for (label, file), used in reached.items():
        effect = "there its colour is magenta, and its number 0"
        if missing := sorted(used - present[file].keys() - {_OUTSIDE}):
            more = len(missing) - _MAX_LISTED
            listed = ", ".join(map(str, missing[:_MAX_LISTED])) + f" (and {more} more)" * (more > 0)
            yield f'{label}: its uvs reach UDIM tile {listed}, which "{file}" lacks; {effect}'
        if _OUTSIDE in used:
            span = f"u from 0 to {TILES_IN_ROW} and v from 0 to {_ROWS}"
            yield f'{label}: its uvs leave the UDIM tiles of "{file}", which span {span}; {effect}'
