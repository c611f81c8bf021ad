"""Which files of a scene's numbered sequences each frame reads."""

from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

from rayfarm_core.scene.cameras import AutoCamera
from rayfarm_core.scene.documents import named_files
from rayfarm_core.scene.numbered_files import frames_among, is_sequence, name_at
from rayfarm_core.scene.objects import Model, walk
from rayfarm_core.scene.root import Scene, animated_paths
from rayfarm_core.scene.udim import files_among

T = TypeVar("T")
_MAX_FRAMING_FILES = 8


def framing_frames(scene: Scene) -> list[int]:
    """List the frames whose models stand for a whole sequence, if the bounds are needed."""
    animation = scene.animation
    is_framed = scene.camera is None or isinstance(scene.camera, AutoCamera)
    if not (animation and (is_framed or animation.turntable or scene.has_shadow_catcher)):
        return []
    count = min(animation.frames, _MAX_FRAMING_FILES)
    return [1 + n * (animation.frames - 1) // max(count - 1, 1) for n in range(count)]


def geometry_files(scene: Scene) -> set[str]:
    """List the names of the models and of their `instances`."""
    models = [item for _, item in walk(scene.objects) if isinstance(item, Model)]
    return {name for item in models for name in (item.file, item.instances) if name}


def frames_read(scene: Scene, frames: Iterable[int]) -> dict[str, set[int]]:
    """For each name with a `#`, list the numbers of the files that rendering these frames reads."""
    patterns = [file for file in named_files(scene) if is_sequence(file, ())]
    if not patterns:
        return {}
    own = set(frames)
    steps = (-1, 1) if scene.render.shutter else (1,) if scene.render.follows_motion else ()
    neighbors = {frame + step for frame in own for step in steps if scene.animation}
    of_geometry, geometry = own.union(neighbors, framing_frames(scene)), geometry_files(scene)
    return {file: of_geometry if file in geometry else own for file in patterns}


def assets_of_frames(
    scene: Scene, frames: Iterable[int], assets: Mapping[str, T]
) -> Mapping[str, T]:
    """Leave out the files of the sequences that only other frames read."""
    if not (read := frames_read(scene, frames)):
        return assets
    unused, used = set[str](), set(named_files(scene))
    for file in (file for file in read if is_sequence(file, assets)):
        for number, name in frames_among(file, assets).items():
            (used if number in read[file] else unused).add(name)
    return {name: asset for name, asset in assets.items() if name in used or name not in unused}


def missing_file(
    scene: Scene, file: str, names: Collection[str], frames: Iterable[int] | None = None
) -> str | None:
    """Name the first file that one of a scene's names needs and `names` lacks, if there is one.

    A sequence needs a file for each of `frames`, by default all that are rendered. But a hidden
    object needs none, so where `hidden` is keyed only assembling a frame can tell.
    """
    if not is_sequence(file, names):
        return None if files_among(file, names) else file
    if any(path[-1] == "hidden" for path in animated_paths(scene)):
        return None
    wanted = (name_at(file, frame) for frame in (scene.frames if frames is None else frames))
    return next((name for name in wanted if name not in names), None)
