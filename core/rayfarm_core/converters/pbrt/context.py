"""What the conversion of each item needs."""

from collections.abc import Callable
from typing import TypeVar

from rayfarm_core.converters.common.builder import SceneBuilder
from rayfarm_core.converters.common.memo import Memo
from rayfarm_core.converters.common.parameters import Parameters
from rayfarm_core.converters.common.textures import Json
from rayfarm_core.converters.pbrt.description import Description, Item

T = TypeVar("T")


class Context:
    def __init__(self, builder: SceneBuilder, scene: Description) -> None:
        self.builder, self.warn = builder, builder.warn
        self.scene, self.is_v3 = scene, scene.is_v3
        self.renders_media = True
        self.memo = Memo(builder)
        # By a material and an alpha: that material, which keeps its id unique, and the cut-out.
        self.cut_outs: dict[tuple[object, ...], tuple[Json, Json]] = {}

    def once(self, function: Callable[..., T], item: Item, *arguments: object) -> T:
        """Return `function(self, item, *arguments)`, however often the item is used."""
        key = function, item, *arguments
        return self.memo.get(key, item.parameters, lambda: function(self, item, *arguments))

    def find(self, given: Parameters, name: str, extensions: tuple[str, ...] | None) -> str:
        """Find the file that a parameter names: an image, or one with one of `extensions`."""
        return self.builder.files.find(given.text(name), extensions, given.place.file)
