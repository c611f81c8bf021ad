"""Converts a valid scene to a job within this farm's limits, and a stored job back to a scene."""

from collections.abc import Iterator, Mapping
from typing import Any

from rayfarm_core.assembly.compositing import scene_compositing
from rayfarm_core.errors import InputError, Problem, SceneError
from rayfarm_core.film.channels import pixel_dtype
from rayfarm_core.film.color_spaces import ocio_is_installed
from rayfarm_core.plan import require_denoiser
from rayfarm_core.scene import JOB_OPTIONS, Mesh, Scene, dump, format_path, named_files, parse
from rayfarm_core.scene.objects import walk
from rayfarm_core.scene.sequences import missing_file
from rayfarm_core.scene.udim import is_udim
from rayfarm_service.packed_specs import PackedSpec, StoredRequest, pack
from rayfarm_service.settings import Settings
from rayfarm_service.store import Job, NewJob, Store
from rayfarm_service.webhooks import url_error

MAX_TILE_SIZE = 4096  # A tile is held in memory. No size changes the picture.


def new_job(scene: Scene, settings: Settings, **more: Any) -> NewJob:
    """Make a scene's job. Raises SceneError for what the format allows and this farm does not."""
    frames = len(scene.frames)
    if problems := list(_problems(scene, frames, settings)):
        raise SceneError(problems)
    image = scene.render.crop or scene.render
    pixel = pixel_dtype(
        scene.render, shadow_catcher=scene.has_shadow_catcher, compositing=scene_compositing(scene)
    )
    fields: dict[str, Any] = {
        "name": scene.name or "untitled",
        "width": image.width,
        "height": image.height,
        "samples": scene.render.samples,
        "frames_total": frames,
        "expected_bytes": image.width * image.height * frames * pixel.itemsize,
        "priority": scene.priority,
        "tile_size": scene.tile_size and min(scene.tile_size, MAX_TILE_SIZE),
        "time_limit": scene.time_limit,
        "webhook": scene.webhook,
        "after": scene.after,
    }
    return NewJob(**fields | more)


def spec_of(scene: Scene) -> PackedSpec:
    picture = {key: value for key, value in dump(scene).items() if key not in JOB_OPTIONS}
    return pack(picture, dict(scene.assets))


def stored_request(store: Store, job: Job) -> StoredRequest:
    """Return what submits the same job again, without its webhook or `after`."""
    options = {name: getattr(job, name) for name in ("name", "priority", "tile_size", "time_limit")}
    return StoredRequest(store.jobs.stored_spec(job.id), options)


def stored_timeline(store: Store, job: Job) -> Scene:
    """Return a scene with only the job's frame numbers and rate, which is quick to parse."""
    return parse({"animation": store.jobs.stored_spec(job.id).scene_text().timeline})


def not_uploaded(assets: Mapping[str, str], missing: set[str]) -> Iterator[Problem]:
    for name, sha256 in assets.items():
        if sha256 in missing:
            message = f"{name} has not been uploaded: PUT it to /v1/assets/{sha256}"
            yield Problem(format_path(("assets", name)), message)


def _problems(scene: Scene, frames: int, settings: Settings) -> Iterator[Problem]:
    render = scene.render
    meshes = (item for _, item in walk(scene.objects) if isinstance(item, Mesh))
    for path, what, amount in (
        ("render.width", "pixels", render.width * render.height),
        ("render.samples", "samples", render.samples),
        ("animation.frames", "frames", frames),
        ("objects", "triangles", sum(len(mesh.faces) for mesh in meshes)),
    ):
        if amount > (limit := getattr(settings, f"max_{what}")):
            variable = f"RAYFARM_MAX_{what.upper()}"
            yield Problem(path, f"{amount:,} {what} are past the limit of {limit:,} ({variable})")
    if render.tone_mapping == "aces" and not ocio_is_installed():
        yield Problem("render.tone_mapping", "aces needs rayfarm[ocio] on the farm's server")
    for file, path in named_files(scene).items():
        if name := missing_file(scene, file, scene.assets):
            what = f"no tile of {name} is" if is_udim(name) else f"{name} is not"
            yield Problem(path, f"{what} in `assets`: upload it, and give its SHA-256 there")
    if scene.webhook is not None and (issue := url_error(scene.webhook, settings.webhook_networks)):
        yield Problem("webhook", issue)
    if render.denoise:
        try:
            require_denoiser()
        except InputError as error:
            yield Problem("render.denoise", str(error))
