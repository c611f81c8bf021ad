"""Lists the files that a frame will load, so that they can be parsed ahead and in parallel."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rayfarm_core.assembly.flatten import FlatObject
from rayfarm_core.importers.file_types import file_type
from rayfarm_core.scene import Mix, Model, Scene
from rayfarm_core.scene.mixes import resolved
from rayfarm_core.scene.textures import images_in
from rayfarm_core.scene.values import SchemaModel


class ModelFile(NamedTuple):
    name: str
    allow_missing: bool
    textures: bool
    variant: str | None  # Only if the format must read the file again for it.

    @classmethod
    def of(cls, item: Model, textures: bool) -> "ModelFile":
        found = file_type(item.file)
        variant = item.variant if found and found.composes_variants else None
        return cls(item.file, item.allow_missing, textures, variant)


def needed_files(scene: Scene, objects: Iterable[FlatObject]) -> Iterator[ModelFile | str]:
    """Yield the models, and the names of the images, in the order of their use."""
    for source in objects:
        item, _, inherited = source
        materials: list[str | SchemaModel | None] = [inherited.material]
        if isinstance(item, Model):
            yield ModelFile.of(item, source.needs_model_textures)
            materials += item.materials.values()
        for given in filter(None, materials):
            material = resolved(given, scene.materials) if isinstance(given, str | Mix) else given
            yield from (texture.file for _, texture in images_in(material))
        yield from (texture.file for _, texture in images_in(inherited.emission))
    if scene.environment and scene.environment.file:
        yield scene.environment.file
