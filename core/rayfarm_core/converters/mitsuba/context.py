"""What the conversion of each plugin needs."""

from collections.abc import Callable
from typing import TypeVar

from rayfarm_core.converters.common.builder import SceneBuilder
from rayfarm_core.converters.common.memo import Memo
from rayfarm_core.converters.mitsuba.plugins import Plugin

T = TypeVar("T")


class Context:
    def __init__(self, builder: SceneBuilder, *, is_legacy: bool) -> None:
        self.builder, self.warn = builder, builder.warn
        self.is_legacy = is_legacy  # Whether the scene is for Mitsuba 0.6 or earlier.
        self.renders_media = True
        self.placed_media: set[Plugin] = set()  # Those inside a shape, or round the sensor.
        self.exterior_media: set[Plugin] = set()
        self._memo = Memo(builder)

    def once(self, function: Callable[..., T], plugin: Plugin, *arguments: object) -> T:
        """Return `function(self, plugin, *arguments)`, however often the plugin is used."""
        key = function, plugin, *arguments
        return self._memo.get(key, plugin, lambda: function(self, plugin, *arguments))

    def find(self, plugin: Plugin, extensions: tuple[str, ...] | None) -> str:
        """Find the file that a plugin names: an image, or one with one of `extensions`."""
        return self.builder.files.find(plugin.text("filename"), extensions, plugin.place.file)
