"""FBX's textures: embedded in the file, or found among the job's files."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import ufbx

from rayfarm_core.geometry import transforms
from rayfarm_core.importers.builder import Json, ModelBuilder
from rayfarm_core.importers.errors import resource_context
from rayfarm_core.importers.files import SourceFile
from rayfarm_core.importers.formats import text
from rayfarm_core.importers.names import clean_name
from rayfarm_core.resources import Image


def external_names(scene: Any) -> Iterator[str]:
    """Yield the paths of the textures that are not embedded."""
    for texture in scene.textures:
        if texture.type == ufbx.TextureType.FILE and not _content(texture, scene):
            yield from filter(None, [_path(texture)])


def _path(texture: Any) -> str:
    return text.decode(texture.raw_relative_filename or texture.raw_absolute_filename)


def _content(texture: Any, scene: Any) -> bytes:
    """Return an embedded image. Of several textures with one path, only one may hold the bytes."""
    shared = scene.texture_files[texture.file_index].content if texture.has_file else b""
    return texture.content or shared


class TextureReader:
    def __init__(self, scene: Any, file: SourceFile, builder: ModelBuilder) -> None:
        self._scene, self._file, self._builder = scene, file, builder
        self._images: dict[int, Image | None] = {}

    def texture(self, slot: Any, uv_sets: tuple[str, ...]) -> Json | None:
        """Return the texture of a material's slot, for a mesh with these sets of coordinates."""
        if not (self._builder.wants_textures and slot.texture and slot.texture_enabled):
            return None
        layers = [each for each in slot.texture.file_textures if _path(each) or each.content]
        self._builder.ignore_count(len(layers[1:]), "layers of textures beyond the first")
        if not layers:
            self._builder.ignore(f'the texture "{slot.texture.name}", which is not an image')
            return None
        source = layers[0]
        if source.typed_id not in self._images:
            self._images[source.typed_id] = self._read_image(source)
        if not (image := self._images[source.typed_id]):
            return None
        uv_set = uv_sets.index(source.uv_set) if source.uv_set in uv_sets else 0
        if uv_set > 1:
            self._builder.warn(f'a texture uses the first uv set in place of "{source.uv_set}"')
        wraps = source.wrap_u, source.wrap_v
        texture: Json = {
            "file": image.key,
            "wrap": ["clamp" if each == ufbx.WrapMode.CLAMP else "repeat" for each in wraps],
            "uv_set": int(uv_set == 1),
        }
        if source.has_uv_transform:
            texture["transform"] = {"matrix": self._uv_matrix(source.uv_transform)}
        return texture

    def _uv_matrix(self, transform: Any) -> list[list[float]]:
        translation, (*axis, w), scale = transform
        if self._scene.metadata.exporter == ufbx.Exporter.BLENDER_BINARY:  # It writes the inverses.
            w, scale = -w, [1 / (each or 1) for each in scale]
        return transforms.compose(translation, [*axis, w], scale)[:2, [0, 1, 3]].tolist()

    def _read_image(self, source: Any) -> Image | None:
        path = _path(source)
        if content := _content(source, self._scene):
            with resource_context(f'the embedded texture "{clean_name(path)}"'):
                return self._builder.embedded_image(content)
        if self._came_without_textures:
            self._builder.ignore(f'the texture "{path}", which is missing')
            return None
        return self._builder.image(self._file, path)

    @cached_property
    def _came_without_textures(self) -> bool:
        """An FBX keeps the paths of its author's images even if it is handed out without them."""
        files = self._builder.files
        return not any(files.find(self._file, name) for name in external_names(self._scene))
