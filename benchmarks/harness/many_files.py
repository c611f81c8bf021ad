"""Scenes of many separate files, and what they cost in a local render and on a farm."""

import json
import statistics
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from . import workloads
from .measures import Json, print_header, print_row
from .processes import run_rayfarm

COUNT = 200
ROUNDS = 3
MODELS, IMAGES = (".obj", ".ply", ".glb", ".stl"), (".png", ".jpg")


def write_scene(folder: Path, name: str, files: list[Path]) -> Path:
    """Place each model, and a textured sphere for each image."""

    def placed(path: Path) -> Json:
        if path.suffix in MODELS:
            return {"type": "model", "file": str(path.absolute()), "allow_missing": True}
        material = {"type": "diffuse", "color": {"file": str(path.absolute())}}
        return {"type": "sphere", "radius": 0.1, "material": material}

    scene = {"objects": [placed(path) for path in files], "environment": {"color": 1}}
    scene["render"] = {"width": 16, "height": 16, "samples": 1}
    (folder / f"{name}.json").write_text(json.dumps(scene))
    return folder / f"{name}.json"


def small_files(folder: Path, suffix: str, count: int) -> list[Path]:
    """Write different meshes of 200 triangles, or images of 32 x 32 pixels."""
    mesh, _ = workloads.knot(200)
    paths = [folder / f"{number}{suffix}" for number in range(count)]
    for number, path in enumerate(paths):
        if suffix in MODELS:
            mesh.apply_translation([0.1, 0, 0]).export(path)
        else:
            noise = np.random.default_rng(number).integers(256, size=(32, 32, 3), dtype=np.uint8)
            Image.fromarray(noise).save(path)
    return paths


def local_cpu_seconds(scene: Path) -> float:
    runs = (run_rayfarm("render", scene, "-o", scene.with_suffix(".exr")) for _ in range(ROUNDS))
    return statistics.median(run.cpu_seconds for run in runs)


def farm_cpu_seconds(scene: Path) -> tuple[float, float, float]:
    """Start a farm and submit one job. Return the CPU time of the worker and of the whole farm,
    both with their start-up, and of the worker for the job alone.
    """
    import rayfarm
    from support.farm import Farm

    def cpu_seconds(processes: list) -> float:
        return sum(sum(process.cpu_times()[:4]) for process in processes)

    with tempfile.TemporaryDirectory() as folder, Farm(Path(folder)) as farm:
        farm.wait_for_worker()
        actor = farm.find("ray::RayfarmActor")
        idle = cpu_seconds(actor)
        rayfarm.Client(farm.url).submit(scene).wait(progress=False)
        return cpu_seconds(actor), cpu_seconds(farm.process_tree()), cpu_seconds(actor) - idle


def measure(folder: Path, given: list[Path]) -> None:
    def row(title: str, one: float, many: float) -> None:
        print_row(title, f"{one:.2f}", f"{many:.2f}", f"{many / one:.2f}")

    print_header("CPU seconds, start-up included", "One file", "All files", "Ratio")
    groups = {f"{COUNT} small {s}": small_files(folder, s, COUNT) for s in (".obj", ".glb", ".png")}
    for path in given:
        files = sorted(each for each in path.rglob("*") if each.suffix in MODELS + IMAGES)
        groups[f"{len(files)} files of {path.name}"] = sorted(
            files, key=lambda f: f.suffix in IMAGES
        )
    for index, (title, files) in enumerate(groups.items()):
        scenes = write_scene(folder, "one", files[:1]), write_scene(folder, "all", files)
        row(f"`rayfarm render`, {title}", *map(local_cpu_seconds, scenes))
        if index == 0:
            parts = "A farm's worker", "The whole farm", "The worker, without its start-up"
            for part, *seconds in zip(parts, *map(farm_cpu_seconds, scenes), strict=True):
                row(f"{part}, {title}", *seconds)
