"""A job's scene and assets as they are stored: zlib of {"scene": ..., "assets": ...}.

This imports little, since a large scene is unpacked in a subprocess.
"""

import functools
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from rayfarm_service.patches import patched
from rayfarm_service.subprocess_call import LARGE_JSON_BYTES, call_in_subprocess

_MAX_SHARED_BYTES = 2**20  # Of a document whose parse is kept for a batch's other variants.


class PackedSpec(NamedTuple):
    document: bytes
    assets: dict[str, str]


class SceneText(NamedTuple):
    """A scene for the workers, with the little of it that the server reads."""

    json: bytes
    assets: dict[str, str]
    timeline: dict[str, Any] | None  # Its `animation`, without the keyframes.


class StoredSpec(NamedTuple):
    document: bytes  # A batch's variants share it.
    patch: Sequence[Any]

    def is_large(self) -> bool:
        return (
            len(zlib.decompressobj().decompress(self.document, LARGE_JSON_BYTES))
            == LARGE_JSON_BYTES
        )

    def unpack(self) -> dict[str, Any]:
        """Treat the result as read-only: variants share their parts."""
        parse = _parse_shared if len(self.document) < _MAX_SHARED_BYTES else _parse
        return dict(patched(parse(self.document), self.patch))

    def scene_text(self) -> SceneText:
        """This takes seconds if the spec `is_large`, but other threads run meanwhile."""
        return call_in_subprocess(_scene_text, self) if self.is_large() else _scene_text(self)


class StoredRequest(NamedTuple):
    """A stored job, as the body of a request for a new one."""

    spec: StoredSpec
    options: dict[str, Any]

    def is_large(self) -> bool:
        return self.spec.is_large()

    def document(self) -> dict[str, Any]:
        spec = self.spec.unpack()
        return dict(spec["scene"]) | self.options | {"assets": spec["assets"]}

    def json(self) -> bytes:
        return call_in_subprocess(_request_json, self) if self.is_large() else _request_json(self)


def pack(scene: dict[str, Any], assets: dict[str, str]) -> PackedSpec:
    return PackedSpec(zlib.compress(to_json({"scene": scene, "assets": assets}), 1), assets)


def _scene_text(stored: StoredSpec) -> SceneText:
    spec = stored.unpack()
    animation = spec["scene"].get("animation")
    timeline = animation and animation | {"keyframes": []}
    return SceneText(to_json(spec["scene"]), spec["assets"], timeline)


def _request_json(request: StoredRequest) -> bytes:
    return to_json(request.document())


def _parse(document: bytes) -> Any:
    return from_json(zlib.decompress(document))


_parse_shared = functools.lru_cache(maxsize=2)(_parse)
