"""Incoherent closest-hit and shadow rays per CPU second, beside Embree 4's single-ray calls.

LD_LIBRARY_PATH=EMBREE/lib python benchmarks/rays.py [SCENE or FOLDER ...] [--rounds 7]

The rays leave the second diffuse bounce of random camera rays. Shadow rays go from there to random
points on the lamps. We take a stream of rays in each call, as the integrators do. Embree gets every
copy of a mesh as plain triangles. Scenes with spheres, or with no glowing mesh, are passed over.
"""

import argparse
import contextlib
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from trimesh.util import unitize

from harness import workloads
from harness.embree import Embree, Traced
from harness.measures import cpu_name, pin_to_one_core, print_header, print_row
from harness.ours import Ours, read_scene
from rayfarm_core.compile.struct import KernelStruct
from rayfarm_core.kernel.accel.layout import MISS, NO_PRIMITIVE, RAY, ROOM, STREAM_SIZE
from rayfarm_core.kernel.accel.trace import find_any, find_closest
from rayfarm_core.kernel.compiler.entry import kernel
from rayfarm_core.kernel.integrators.wave import WAVE
from rayfarm_core.kernel.math.memory import Ptr, aligned_zeros, pointer_to
from rayfarm_core.kernel.scene import SCENE
from rayfarm_core.launch import CompiledScene

TARGET = 1.5
CLEARANCE = 1e-5  # Between a ray and the surface that it leaves, as a share of the scene's radius.
ANSWER = np.dtype([("instance", "i4"), ("t", "f4")])
QUERY = np.dtype(
    [("rays", pointer_to(RAY)), ("answers", pointer_to(ANSWER)), ("count", "i4"), ("any_hit", "i4")]
)


@kernel(SCENE, WAVE, QUERY)
def probe(scene: Ptr, wave: Ptr, query: Ptr) -> None:
    for start in range(0, query.count, STREAM_SIZE):
        count = min(STREAM_SIZE, query.count - start)
        if query.any_hit:
            find_any(scene, wave.stream, query.rays + start, count, wave.hits)
        else:
            find_closest(scene, wave.stream, query.rays + start, count, wave.hits)
        for index in range(count):
            answer, hit = query.answers[start + index], wave.hits[index]
            answer.instance, answer.t = hit.instance, hit.t


class Prober:
    def __init__(self) -> None:
        self._code = probe.compile()  # The store of kernels would miss edits to this file.

    def trace(self, frame: CompiledScene, rays: np.ndarray, any_hit: bool) -> Traced:
        padded, answers = aligned_zeros(len(rays) + ROOM, RAY), np.ones(len(rays), ANSWER)
        padded[:] = np.resize(rays, len(padded))
        stacks = aligned_zeros(ROOM * int(frame.scene["geometry"]["stack_size"]), np.int32)
        wave = KernelStruct(WAVE, stream={"stacks": stacks})
        query = KernelStruct(QUERY, rays=padded, answers=answers, count=len(rays), any_hit=any_hit)
        started = time.process_time()
        self._code.entry_point(*(part.array.ctypes.data for part in (frame.scene, wave, query)))
        return Traced(time.process_time() - started, answers["instance"] != MISS, answers["t"])


class Soup(NamedTuple):
    """All of a frame's triangles, in the kernel's coordinates."""

    positions: np.ndarray
    faces: np.ndarray
    glows: np.ndarray


def flatten(frame: CompiledScene) -> Soup:
    positions, faces, glows = [], [], []
    for placement in frame.world.instance_sets:
        for matrix in frame.units.matrices(placement.to_world):
            faces.append(placement.mesh.faces + sum(map(len, positions)))
            positions.append(placement.mesh.positions @ matrix[:3, :3].T + matrix[:3, 3])
            glows.append(np.full(len(faces[-1]), placement.shader.emission != (0, 0, 0)))
    return Soup(*map(np.concatenate, (positions, faces, glows)))


def make_rays(origins: np.ndarray, directions: np.ndarray, t_max: float | np.ndarray) -> np.ndarray:
    rays = np.empty(len(directions), RAY)
    rays["origin"], rays["direction"] = origins, unitize(directions)
    rays["t_max"], rays["skip"] = t_max, NO_PRIMITIVE
    return rays


def bounce_rays(frame: CompiledScene, soup: Soup, embree: Embree, count: int) -> list[np.ndarray]:
    """Up to `count` closest-hit rays, and as many shadow rays."""
    random, camera = np.random.default_rng(0), frame.scene["camera"]
    x = (random.uniform(0, camera["width"], (2 * count, 1)) - camera["cx"]) / camera["fx"]
    y = (random.uniform(0, camera["height"], (2 * count, 1)) - camera["cy"]) / camera["fy"]
    directions = camera["forward"] + x * camera["right"] + y * camera["down"]
    rays = make_rays(camera["position"], directions, np.inf)
    for _ in range(2):
        triangles, t = embree.find_triangles(rays)
        rays, triangles, t = (values[triangles >= 0] for values in (rays, triangles, t))
        a, b, c = soup.positions[soup.faces[triangles].T]
        normals = unitize(np.cross(b - a, c - a))
        normals *= -np.sign((normals * rays["direction"]).sum(axis=1, keepdims=True))
        points = rays["origin"] + t[:, None] * rays["direction"]
        origins = points + normals * CLEARANCE * frame.units.radius
        rays = make_rays(origins, normals + unitize(random.normal(size=normals.shape)), np.inf)
    lamps = soup.positions[random.choice(soup.faces[soup.glows], len(rays))]
    to_lamps = (random.dirichlet([1, 1, 1], len(rays))[..., None] * lamps).sum(axis=1) - origins
    shadows = make_rays(origins, to_lamps, 0.999 * np.linalg.norm(to_lamps, axis=1))
    return [rays[:count], shadows[:count]]


def measure(path: Path, prober: Prober, options: argparse.Namespace) -> None:
    frame = Ours(read_scene(path, 1024), path.parent).build()
    if not all(placement.mesh for placement in frame.world.instance_sets):
        return
    if not (soup := flatten(frame)).glows.any():
        return
    with contextlib.closing(Embree(soup.positions, soup.faces)) as embree:
        all_rays = bounce_rays(frame, soup, embree, options.rays)
        for rays, any_hit in zip(all_rays, (False, True), strict=True):
            rates = []
            for _ in range(options.rounds):
                ours, theirs = prober.trace(frame, rays, any_hit), embree.trace(rays, any_hit)
                rates.append([len(rays) / traced.seconds / 1e6 for traced in (ours, theirs)])
            differs = ours.is_hit != theirs.is_hit
            if not any_hit:
                near = np.isclose(ours.t, theirs.t, 1e-3, CLEARANCE * frame.units.radius)
                differs |= ours.is_hit & ~near
            us, them = map(statistics.median, zip(*rates, strict=True))
            print_row(
                path.stem,
                f"{len(soup.faces):,}",
                "shadow" if any_hit else "closest hit",
                f"{us:.1f}",
                f"{them:.1f} ({embree.version})",
                f"**{us / them:.2f}**",
                f"{ours.is_hit.mean():.0%}",
                f"{differs.sum():,} of {len(rays):,}",
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path, nargs="*")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--rays", type=int, default=2**20)
    options = parser.parse_args()
    pin_to_one_core()
    prober = Prober()
    print(f"Millions of rays a second on one core of {cpu_name()}; medians of {options.rounds}.")
    ratio = f"Ratio (target {TARGET})"
    print_header(
        "Scene", "Triangles", "Rays", "rayfarm", "Embree", ratio, "Hit", "Hits that differ"
    )
    with tempfile.TemporaryDirectory() as folder:
        for path in workloads.scene_paths(options.scenes) or [
            workloads.SCENES / "cornell.json",
            *(workloads.knot_in_a_room(Path(folder), size) for size in (10_000, 1_000_000)),
        ]:
            measure(path, prober, options)


if __name__ == "__main__":
    main()
