"""Finds the files behind Blender's images, and tells which of them can travel unchanged."""

import hashlib
import re
from pathlib import Path
from typing import Any, NamedTuple

import bpy
import numpy as np

from ..context import Array, Export

_READABLE = {"PNG", "JPEG", "WEBP", "TARGA", "TARGA_RAW", "BMP", "TIFF", "OPEN_EXR", "HDR"}
_SUFFIXES = {"JPEG": ".jpg", "TARGA": ".tga", "TARGA_RAW": ".tga", "OPEN_EXR": ".exr"}
_LINEAR = {"Non-Color", "Linear Rec.709", "Linear", "Raw", "scene_linear"}
_FRAME_NUMBER = re.compile(r"\d+(?=\D*$)")


class ImageSource(NamedTuple):
    """An image at one frame. Equal sources have equal pixels, in any export."""

    paths: tuple[tuple[int, str], ...]  # By tile number, or 0. A packed tile's path is "".
    version: Any
    size: tuple[int, int]
    color_space: str | None  # "srgb" or "linear", or None if only Blender can read the image.


class Content(NamedTuple):
    is_gray: bool
    is_opaque: bool


def source_of(export: Export, owner: Any, image: Any, user: dict[str, Any]) -> ImageSource | None:
    """Return None, and record the loss, if the image is missing or damaged."""
    frame = _frame(export.frame, user) if image.source in ("SEQUENCE", "MOVIE") else None
    if (key := ("image source", image, frame)) not in export.memo:
        export.memo[key] = _find(image, frame)
    source, missing = export.memo[key]
    for path in missing:
        export.warn(owner, f'the image "{image.name}" is missing or damaged, so magenta: {path}')
    return source


def _frame(scene_frame: int, user: dict[str, Any]) -> int:
    duration, frame = user["frame_duration"], scene_frame - user["frame_start"] + 1
    if duration and user["use_cyclic"]:
        frame = (frame - 1) % duration + 1
    return min(max(frame, 0), duration) + user["frame_offset"]


def _find(image: Any, frame: int | None) -> tuple[ImageSource | None, list[str]]:
    settings = image.colorspace_settings.name, image.alpha_mode, frame
    if image.source == "GENERATED" and not image.packed_files:
        version = image.generated_type, tuple(image.generated_color), image.is_float, settings
        return ImageSource((), version, tuple(image.size), None), []
    path = bpy.path.abspath(image.filepath, library=image.library).replace("\\", "/")
    if image.packed_files:
        packed = _packed(image)
        paths, missing = dict.fromkeys(packed, ""), []
        versions: list[Any] = [hashlib.sha256(data).hexdigest() for data in packed.values()]
    else:
        wanted = _paths(image, Path(path), frame)
        paths = {tile: str(each) for tile, each in wanted.items() if each.is_file()}
        missing = [str(each) for tile, each in wanted.items() if tile not in paths]
        versions = [(s.st_size, s.st_mtime_ns) for s in (Path(p).stat() for p in paths.values())]
    if not paths:
        return None, missing
    still = _still(image, paths)
    if not all(size := tuple(still.size)):
        return None, [path]
    space = image.colorspace_settings.name
    is_srgb = space == "sRGB" and still.file_format not in ("OPEN_EXR", "HDR")
    color_space = "linear" if space in _LINEAR else "srgb" if is_srgb else None
    if still.file_format not in _READABLE or image.source == "MOVIE" or still.type != "IMAGE":
        color_space = None
    still.buffers_free()
    return ImageSource(tuple(paths.items()), (versions, settings), size, color_space), missing


def _packed(image: Any) -> dict[int, bytes]:
    is_tiled = image.source == "TILED"
    return {each.tile_number * is_tiled: each.packed_file.data for each in image.packed_files}


def _paths(image: Any, path: Path, frame: int | None) -> dict[int, Path]:
    if image.source == "TILED":
        return {tile.number: _tile_path(path, tile.number) for tile in image.tiles}
    if image.source == "SEQUENCE":
        stem = _FRAME_NUMBER.sub(lambda digits: f"{frame:0{len(digits[0])}}", path.stem)
        return {0: path.with_stem(stem)}
    return {0: path}


def _tile_path(pattern: Path, number: int) -> Path:
    v, u = divmod(number - 1001, 10)
    name = pattern.name.replace("<UDIM>", str(number)).replace("<UVTILE>", f"u{u + 1}_v{v + 1}")
    return pattern.with_name(name)


def _still(image: Any, paths: dict[int, str]) -> Any:
    """Return an image whose pixels are those of a sequence's frame, or of a set's first tile."""
    path = next(iter(paths.values()))
    if not path or image.source not in ("SEQUENCE", "TILED"):
        return image
    return bpy.data.images.load(path)


def add_file(export: Export, image: Any, source: ImageSource) -> str:
    """Add an image's own file to the export, and return its name."""
    if (key := ("image file", repr(source))) not in export.memo:
        if image.packed_files:
            suffix = _SUFFIXES.get(image.file_format, f".{image.file_format.lower()}")
            names = {n: export.files.add_bytes(suffix, data) for n, data in _packed(image).items()}
        else:
            names = {n: export.files.add_file(Path(path)) for n, path in source.paths}
        export.memo[key] = names[0] if 0 in names else export.files.add_tiles(names)
    return export.memo[key]


def content_of(export: Export, image: Any, source: ImageSource) -> Content:
    if (key := ("image content", repr(source))) not in export.memo:
        values = pixels(_still(image, dict(source.paths)))
        is_gray = abs(values[::4, ::4, :3] - values[::4, ::4, :1]).max() < 0.01
        export.memo[key] = Content(bool(is_gray), bool(values[..., 3:].min(initial=1) >= 1))
    return export.memo[key]


def pixels(image: Any) -> Array:
    """Return an image's values, from the bottom row up, and free Blender's copy."""
    values = np.empty((image.size[1], image.size[0], image.channels), np.float32)
    image.pixels.foreach_get(values.ravel())
    image.buffers_free()
    return values


def read(path: Path) -> Array:
    """Return a file's values as they are stored, from the bottom row up."""
    image = bpy.data.images.load(str(path))
    try:
        image.colorspace_settings.is_data = True
        return pixels(image)
    finally:
        bpy.data.images.remove(image)


def write_png(path: Path, colors: Array, *, is_deep: bool) -> None:
    """Write RGB from 0 to 1 unchanged, in 16 bits or 8."""
    height, width = colors.shape[:2]
    image = bpy.data.images.new("rayfarm", width, height, float_buffer=is_deep, is_data=True)
    try:
        rgba = np.ones((height, width, 4), np.float32)
        rgba[..., :3] = colors
        image.pixels.foreach_set(rgba.ravel())
        image.file_format = "PNG"
        image.save(filepath=str(path))
    finally:
        bpy.data.images.remove(image)
