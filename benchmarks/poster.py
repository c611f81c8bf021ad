"""The most memory that any process needs for a poster, and what checkpoints cost it. Linux only.

Usage: python benchmarks/poster.py [--width 16384] [--height 11585] [--folder DIR] [PART ...]

The parts are `render`, `farm` and `checkpoints`; all run by default. At full size the folder
needs about 15 GB.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import OpenImageIO as oiio
import psutil

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.farm import RAYFARM, Farm  # noqa: E402

CHECKPOINT_SECONDS = 5
DOWNLOADS = [{"format": "exr"}, {"format": "tiff", "bit_depth": 16}, {"format": "png"}]


@contextmanager
def watching_memory(what: str) -> Iterator[None]:
    """Print the highest resident size that a child process reached, as Linux records it."""
    peaks: dict[str, float] = {}
    stop = threading.Event()

    def watch() -> None:
        while not stop.wait(0.1):
            for child in psutil.Process().children(recursive=True):
                with suppress(OSError, psutil.Error):
                    status = Path(f"/proc/{child.pid}/status").read_text()
                    if mark := re.search(r"VmHWM:\s*(\d+) kB", status):
                        peaks[f"{child.name()} {child.pid}"] = int(mark[1]) * 1024 / 1e9

    watcher, start = threading.Thread(target=watch), time.monotonic()
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()
    name = max(peaks, key=peaks.__getitem__)
    seconds = time.monotonic() - start
    print(f"{what}: {seconds:.0f} s; {peaks[name]:.2f} GB in {name}")


def check_and_delete(path: Path, scene: dict[str, Any]) -> None:
    reader = oiio.ImageInput.open(str(path))
    size = reader.spec().width, reader.spec().height
    assert size == (scene["render"]["width"], scene["render"]["height"])
    assert reader.read_scanline(size[1] - 1, 0) is not None
    reader.close()
    print(f"  {path.name}: {size[0]} x {size[1]}, {path.stat().st_size / 1e6:,.0f} MB")
    path.unlink()


def render(scene: dict[str, Any], folder: Path) -> None:
    (folder / "poster.json").write_text(json.dumps(scene))
    with watching_memory("rayfarm render"):
        command = [*RAYFARM, "render", "poster.json", "-o", "poster.png", "--json"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    check_and_delete(folder / "poster.png", scene)


def farm(scene: dict[str, Any], folder: Path) -> None:
    with watching_memory("The farm, with three downloads"), Farm(folder / "farm") as server:
        job = server.submit(scene)
        while server.get(f"/v1/jobs/{job}", wait=5)["status"] in ("queued", "running"):
            server.http.get(f"/v1/jobs/{job}/preview")
        server.finish(job)
        for choices in DOWNLOADS:
            path, route = folder / f"poster.{choices['format']}", f"/v1/jobs/{job}/image"
            with server.http.stream("GET", route, params=choices, timeout=None) as answer:
                with path.open("wb") as file:
                    file.writelines(answer.raise_for_status().iter_bytes())
                check_and_delete(path, scene)


def checkpoints(scene: dict[str, Any], folder: Path) -> None:
    from rayfarm_core import launch
    from rayfarm_core.assembly import assemble
    from rayfarm_core.cache import LruCache
    from rayfarm_core.plan import FramePlan
    from rayfarm_core.plan.execution.run import run_task
    from rayfarm_core.plan.execution.thread_driver import ThreadDriver
    from rayfarm_core.scene import parse

    cache, stop = LruCache(1 << 30), launch.StopFlag()
    world, _ = assemble(parse(scene), 1, {}, cache)
    launch.warm_up()
    built = launch.compile_scene(world, cache)
    costs: list[tuple[float, float]] = []
    last = 0.0

    def save_if_due() -> None:
        nonlocal last
        if time.monotonic() - last >= CHECKPOINT_SECONDS:
            last, cpu = time.monotonic(), time.thread_time()
            plan.checkpoint()
            costs.append((time.thread_time() - cpu, time.monotonic() - last))

    with closing(FramePlan(world.render, folder / "frame")) as plan:
        driver = ThreadDriver(plan, lambda task, shared: run_task(built, task, shared, stop), 2)
        driver.run(save_if_due, stop.set)
    share = sum(cpu for cpu, _ in costs) / plan.stats.cpu_seconds
    print(
        f"{len(costs)} checkpoints: {share:.2%} of the kernel's CPU time; "
        f"the slowest took {max(s for _, s in costs):.2f} s"
    )


PARTS: dict[str, Callable[[dict[str, Any], Path], None]] = {
    part.__name__: part for part in (render, farm, checkpoints)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=16384)
    parser.add_argument("--height", type=int, default=11585)
    parser.add_argument("--folder", type=Path, help="On a disk, not in memory.")
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    scene = json.loads((ROOT / "scenes/cornell.json").read_text())
    scene["render"] = {"width": arguments.width, "height": arguments.height, "samples": 1}
    for name in arguments.parts:
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            PARTS[name](scene, Path(folder).absolute())


if __name__ == "__main__":
    main()
