"""How fast models are imported, beside trimesh, and what instances and many files cost.

python benchmarks/importing.py [MODEL...] [--triangles 1000000]
python benchmarks/importing.py --many [FOLDER...]

Without models, it writes a terrain in each format, and one ten times as large as GLB and PLY.
"Parse" includes starting the child; "parse + build" goes on to the BVH, ready to render.
`--many` compares scenes of one small file and of 200, and of every model and image in a folder.
"""

import argparse
import gc
import hashlib
import math
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from harness import many_files
from rayfarm_core import launch, scene
from rayfarm_core.assembly.assemble_frame import assemble
from rayfarm_core.cache import Cache, LruCache
from rayfarm_core.importers import find_files, load_model
from rayfarm_core.resources import Asset

COPIES = 10_000
CACHE_BYTES = 2**34
FORMS = {
    "terrain.glb": {},
    "terrain.ply": {},
    "terrain.stl": {},
    "terrain.obj": {},
    "text.ply": {"encoding": "ascii"},
}
ROW = "{:28}{:>12}{:>8}{:>9}{:>15}"
ALSO_TEN_TIMES_LARGER = "terrain.glb", "terrain.ply"


def write_terrain(path: Path, triangles: int) -> Path:
    side = math.isqrt(triangles // 2) + 1
    x, z = np.divmod(np.arange(side * side), side)
    positions = np.column_stack([x, 9 * np.sin(x / 17) * np.cos(z / 23), z]) / side
    corners = np.flatnonzero((x < side - 1) & (z < side - 1))[:, None]
    faces = (corners + np.array([0, 1, side, 1, side + 1, side])).reshape(-1, 3)
    trimesh.Trimesh(positions, faces, process=False).export(path, **FORMS[path.name])
    return path


def assets_of(path: Path) -> dict[str, Asset]:
    files = find_files(path).files
    return {n: Asset(hashlib.sha256(p.read_bytes()).hexdigest(), p) for n, p in files.items()}


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def build(name: str, assets: dict[str, Asset], cache: Cache, copies: int = 1) -> object:
    objects = [
        {"type": "model", "file": name, "transform": {"translate": [2 * (n % 100), 0, n // 50]}}
        for n in range(copies)
    ]
    world, _ = assemble(scene.parse({"objects": objects}), 1, assets, cache)
    return launch.compile_scene(world, cache)


def measure(path: Path) -> float:
    assets = assets_of(path)
    parse, model = timed(lambda: load_model(path.name, assets, LruCache(0)))
    whole, _ = timed(lambda: build(path.name, assets, LruCache(CACHE_BYTES)))
    peer = math.nan
    with suppress(Exception):  # It cannot read every file that we can.
        peer, _ = timed(partial(trimesh.load, path, process=False))
    print(
        ROW.format(path.name, f"{model.triangles:,}", *(f"{s:.2f}" for s in (parse, peer, whole)))
    )
    return whole


def bytes_held(path: Path, copies: int) -> int:
    """By the built frame and the caches."""
    assets, cache = assets_of(path), LruCache(CACHE_BYTES)
    tracemalloc.start()
    frame = build(path.name, assets, cache, copies)
    gc.collect()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del frame
    return held


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--triangles", type=int, default=1_000_000)
    parser.add_argument("--many", nargs="*", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.many is not None:
            many_files.measure(folder, options.many)
            return
        small = write_terrain(folder / "terrain.ply", 20_000)
        for copies in (1, 2):  # Compiles the kernels.
            build(small.name, assets_of(small), LruCache(0), copies)
        copied = options.models[0] if options.models else small
        added = (bytes_held(copied, COPIES) - bytes_held(copied, 1)) / 1e6
        print(f"{COPIES:,} copies of {copied.name} add {added:.1f} MB\n")
        print(ROW.format("seconds", "triangles", "parse", "trimesh", "parse + build"))
        for path in options.models:
            measure(path)
        for form in () if options.models else FORMS:
            seconds = measure(write_terrain(folder / form, options.triangles))
            if form in ALSO_TEN_TIMES_LARGER:
                growth = measure(write_terrain(folder / form, 10 * options.triangles)) / seconds
                print(f"  ten times as many take {growth:.1f} times as long")


if __name__ == "__main__":
    main()
