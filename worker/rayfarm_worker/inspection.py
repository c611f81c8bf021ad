"""Opens a scene's files before any job is made of it, to learn its errors and its cost."""

import json
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from rayfarm_core.assembly.assemble_frame import assemble
from rayfarm_core.assembly.world import World
from rayfarm_core.cache import Cache
from rayfarm_core.converters.uploads import ConvertedUpload, convert_upload
from rayfarm_core.errors import InputError, Problem, SceneError
from rayfarm_core.estimation.scenes import estimate_variants
from rayfarm_core.estimation.totals import Cost
from rayfarm_core.importers.asset_references import AssetReference, list_references
from rayfarm_core.launch import CompiledScene
from rayfarm_core.resources import Asset, Assets
from rayfarm_core.scene import Scene, apply_overrides, named_files, parse
from rayfarm_worker.cluster.messages import (
    CheckReply,
    CheckRequest,
    ConvertRequest,
    EstimateRequest,
    ScanRequest,
)

_MAX_CHECK_SECONDS = 10.0  # After this, a batch's remaining variants are left unchecked.
_MAX_PROBLEMS = 20
_BYTES_PER_REFERENCE = 500

PathOf = Callable[[str], Path]


def scan(request: ScanRequest, path_of: PathOf, cache: Cache) -> list[AssetReference]:
    return cache.get(
        ("references", tuple(request.models), frozenset(request.assets.items())),
        lambda: list_references(request.models, _assets(request.assets, path_of)),
        lambda found: len(found) * _BYTES_PER_REFERENCE,
        request.sha256s,
    )


def check(request: CheckRequest, path_of: PathOf, cache: Cache, cores: int) -> CheckReply:
    """Assemble the first frame of each variant, as `rayfarm check` does."""
    base, deadline = parse(json.loads(request.scene_json)), time.monotonic() + _MAX_CHECK_SECONDS
    problems: list[tuple[int, Problem]] = []
    warnings: dict[str, None] = {}
    for index, overrides in enumerate(request.variants):
        scene = parse(apply_overrides(base, overrides))
        try:
            assets = _assets(scene.assets, path_of)
            world, report = assemble(scene, scene.frames[0], assets, cache, cores)
            check_triangles(world, request.max_triangles)
            warnings |= dict.fromkeys(report.warnings)
        except InputError as error:
            problems += [(index, problem) for problem in _problems(error, scene)]
        if time.monotonic() > deadline or len(problems) >= _MAX_PROBLEMS:
            break
    return CheckReply(problems, list(warnings), index + 1)


def convert(request: ConvertRequest, path_of: PathOf) -> ConvertedUpload:
    return convert_upload(request.file, _assets(request.assets, path_of))


def estimate(
    request: EstimateRequest,
    path_of: PathOf,
    cache: Cache,
    cores: int,
    load_kernels: Callable[[CompiledScene], None],
) -> list[Cost]:
    base = parse(json.loads(request.scene_json))
    check_world = partial(check_triangles, limit=request.max_triangles)
    scenes = (parse(apply_overrides(base, overrides)) for overrides in request.variants)
    chosen = ((scene, _assets(scene.assets, path_of)) for scene in scenes)
    total = request.variants_total
    return estimate_variants(chosen, total, cache, cores, check_world, load_kernels)


def _assets(sha256s: Mapping[str, str], path_of: PathOf) -> Assets:
    return {name: Asset(sha256, path_of(sha256)) for name, sha256 in sha256s.items()}


def _problems(error: InputError, scene: Scene) -> list[Problem]:
    """Give an error its JSON path. An error in a file begins with the file's name."""
    if isinstance(error, SceneError):
        return error.problems
    paths = (path for name, path in named_files(scene).items() if str(error).startswith(f"{name}:"))
    return [Problem(next(paths, ""), str(error))]


def check_triangles(world: World, limit: int) -> None:
    meshes = {part.mesh.key: len(part.mesh.faces) for part in world.instance_sets if part.mesh}
    if (total := sum(meshes.values())) > limit:
        raise InputError(
            f"The scene has {total:,} distinct triangles, past this farm's limit of {limit:,} "
            "(max_triangles)."
        )
