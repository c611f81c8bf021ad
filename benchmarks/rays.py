"""Incoherent closest-hit and shadow rays per CPU second, beside Embree 4's single-ray calls.

LD_LIBRARY_PATH=EMBREE/lib python benchmarks/rays.py [SCENE or FOLDER ...] [--rounds 7]

The rays leave the second diffuse bounce of random camera rays. Shadow rays go from there to random
points on the lamps. We take a batch of rays in each call, as the integrators do. Embree gets every
copy of a mesh as plain triangles. Scenes with spheres, or with no emissive mesh, are passed over.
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
from rayfarm_core.kernel.accel.layout import BATCH_SIZE, QUEUE_CAPACITY
from rayfarm_core.kernel.accel.queries import intersect, occluded
from rayfarm_core.kernel.backend.entry import kernel
from rayfarm_core.kernel.backend.memory import Ptr, aligned_zeros, pointer_to
from rayfarm_core.kernel.integrators.state import WAVEFRONT
from rayfarm_core.kernel.scene import SCENE
from rayfarm_core.kernel.shapes.layout import MISS
from rayfarm_core.kernel.shapes.ray import NO_PRIMITIVE, RAY, SHADOW_RAY
from rayfarm_core.launch import CompiledScene

RAY_OFFSET = 1e-5  # Between a ray and the surface that it leaves, as a share of the scene's radius.
ANSWER = np.dtype([("instance", "i4"), ("t", "f4")])
QUERY = np.dtype(
    [("rays", pointer_to(RAY)), ("answers", pointer_to(ANSWER)), ("count", "i4"), ("any_hit", "i4")]
)


@kernel(SCENE, WAVEFRONT, QUERY)
def probe(scene: Ptr, wave: Ptr, query: Ptr) -> None:
    for start in range(0, query.count, BATCH_SIZE):
        count = min(BATCH_SIZE, query.count - start)
        if query.any_hit:
            occluded(scene, wave.ray_batch, query.rays + start, count, wave.hits, SHADOW_RAY)
        else:
            intersect(scene, wave.ray_batch, query.rays + start, count, wave.hits)
        for index in range(count):
            answer, hit = query.answers[start + index], wave.hits[index]
            answer.instance, answer.t = hit.instance, hit.t


class Prober:
    def __init__(self) -> None:
        self._code = probe.compile()  # The kernel cache would miss edits to this file.

    def trace(self, frame: CompiledScene, rays: np.ndarray, any_hit: bool) -> Traced:
        padded, answers = aligned_zeros(len(rays) + QUEUE_CAPACITY, RAY), np.ones(len(rays), ANSWER)
        padded[:] = np.resize(rays, len(padded))
        stacks = aligned_zeros(
            QUEUE_CAPACITY * int(frame.struct["geometry"]["stack_size"]), np.int32
        )
        wave = KernelStruct(WAVEFRONT, ray_batch={"stacks": stacks})
        query = KernelStruct(QUERY, rays=padded, answers=answers, count=len(rays), any_hit=any_hit)
        started = time.process_time()
        self._code.entry_point(*(part.array.ctypes.data for part in (frame.struct, wave, query)))
        return Traced(time.process_time() - started, answers["instance"] != MISS, answers["t"])


class Triangles(NamedTuple):
    """All of a frame's triangles, in render space."""

    positions: np.ndarray
    faces: np.ndarray
    emissive: np.ndarray


def flatten(frame: CompiledScene) -> Triangles:
    positions, faces, emissive = [], [], []
    for each in frame.world.instance_sets:
        for matrix in frame.space.matrices(each.to_world):
            faces.append(each.mesh.faces + sum(map(len, positions)))
            positions.append(each.mesh.positions @ matrix[:3, :3].T + matrix[:3, 3])
            emissive.append(np.full(len(faces[-1]), each.shader.emission != (0, 0, 0)))
    return Triangles(*map(np.concatenate, (positions, faces, emissive)))


def make_rays(origins: np.ndarray, directions: np.ndarray, t_max: float | np.ndarray) -> np.ndarray:
    rays = np.empty(len(directions), RAY)
    rays["origin"], rays["direction"] = origins, unitize(directions)
    rays["t_max"], rays["self_primitive"] = t_max, NO_PRIMITIVE
    return rays


def bounce_rays(
    frame: CompiledScene, merged: Triangles, embree: Embree, count: int
) -> list[np.ndarray]:
    """Up to `count` closest-hit rays, and as many shadow rays."""
    random, camera = np.random.default_rng(0), frame.struct["camera"]
    x = (random.uniform(0, camera["width"], (2 * count, 1)) - camera["cx"]) / camera["fx"]
    y = (random.uniform(0, camera["height"], (2 * count, 1)) - camera["cy"]) / camera["fy"]
    directions = camera["forward"] + x * camera["right"] + y * camera["down"]
    rays = make_rays(camera["position"], directions, np.inf)
    for _ in range(2):
        triangles, t = embree.find_triangles(rays)
        rays, triangles, t = (values[triangles >= 0] for values in (rays, triangles, t))
        a, b, c = merged.positions[merged.faces[triangles].T]
        normals = unitize(np.cross(b - a, c - a))
        normals *= -np.sign((normals * rays["direction"]).sum(axis=1, keepdims=True))
        points = rays["origin"] + t[:, None] * rays["direction"]
        origins = points + normals * RAY_OFFSET * frame.space.radius
        rays = make_rays(origins, normals + unitize(random.normal(size=normals.shape)), np.inf)
    lamps = merged.positions[random.choice(merged.faces[merged.emissive], len(rays))]
    to_lamps = (random.dirichlet([1, 1, 1], len(rays))[..., None] * lamps).sum(axis=1) - origins
    shadows = make_rays(origins, to_lamps, 0.999 * np.linalg.norm(to_lamps, axis=1))
    return [rays[:count], shadows[:count]]


def measure(path: Path, prober: Prober, options: argparse.Namespace) -> None:
    frame = Ours(read_scene(path, 1024), path.parent).build()
    if not all(each.mesh for each in frame.world.instance_sets):
        return
    if not (merged := flatten(frame)).emissive.any():
        return
    with contextlib.closing(Embree(merged.positions, merged.faces)) as embree:
        all_rays = bounce_rays(frame, merged, embree, options.rays)
        for rays, any_hit in zip(all_rays, (False, True), strict=True):
            rates = []
            for _ in range(options.rounds):
                ours, theirs = prober.trace(frame, rays, any_hit), embree.trace(rays, any_hit)
                rates.append([len(rays) / traced.seconds / 1e6 for traced in (ours, theirs)])
            differs = ours.is_hit != theirs.is_hit
            if not any_hit:
                near = np.isclose(ours.t, theirs.t, 1e-3, RAY_OFFSET * frame.space.radius)
                differs |= ours.is_hit & ~near
            us, them = map(statistics.median, zip(*rates, strict=True))
            print_row(
                path.stem,
                f"{len(merged.faces):,}",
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
    print_header(
        "Scene", "Triangles", "Rays", "rayfarm", "Embree", "Ratio", "Hit", "Hits that differ"
    )
    with tempfile.TemporaryDirectory() as folder:
        for path in workloads.scene_paths(options.scenes) or [
            workloads.SCENES / "cornell.json",
            *(workloads.knot_in_a_room(Path(folder), size) for size in (10_000, 1_000_000)),
        ]:
            measure(path, prober, options)


if __name__ == "__main__":
    main()
