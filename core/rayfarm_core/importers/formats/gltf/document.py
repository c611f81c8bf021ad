"""A glTF file's JSON, buffers and accessors."""

import base64
import json
import re
import struct
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.builder import Json
from rayfarm_core.importers.errors import check_indices, error_context, import_decoder
from rayfarm_core.importers.files import SourceFile, SourceFiles
from rayfarm_core.importers.formats import text
from rayfarm_core.importers.formats.gltf.schema import typed_root
from rayfarm_core.importers.limits import MAX_ELEMENTS, check_count

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_INDEX_COMPONENTS = {code: name for code, name in _COMPONENTS.items() if name != "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
# C's printf writes nan and inf, which are not JSON.
_STRING_OR_NOT_FINITE = re.compile(
    r'("(?:[^"\\]|\\.)*+")|-?(?:nan(?:\(\w*\))?|inf\b|1\.#[A-Z]+\d*)'
)
_MAX_MESHOPT_RATIO = 1024  # The codec stores at least one byte for so many that it decodes.
_MIN_UNSTORED_LIMIT = 1 << 20
MESHOPT = "EXT_meshopt_compression", "KHR_meshopt_compression"


def read_json(path: Path) -> tuple[Json, slice | None]:
    """Return the JSON document, and the byte range of a GLB's binary chunk if it has one."""
    with path.open("rb") as file:
        head = file.read(20)
        if not head.startswith(b"glTF"):
            return _parse(head + file.read()), None
        size = path.stat().st_size
        version, length, json_length, kind = struct.unpack("<3I4s", head[4:].ljust(16, b"\xff"))
        if max(length, 20 + json_length) > size:
            raise AssetError(f"is truncated: it has {size:,} bytes, fewer than its header says")
        if version != 2 or kind != b"JSON":
            raise AssetError(f"is a GLB of version {version}; only version 2 can be read")
        root = _parse(file.read(json_length).rstrip(b"\0"))
        chunk, start = file.read(8), file.tell()
    has_binary = chunk[4:] == b"BIN\0"
    return root, slice(start, start + int.from_bytes(chunk[:4], "little")) if has_binary else None


def _number(spelling: str) -> float:
    """glTF allows an integer to be written as 1.0 or 1e2."""
    value = float(spelling)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _parse(data: bytes) -> Json:
    try:
        encoding = json.detect_encoding(data)
        source = text.decode(data) if encoding.startswith("utf-8") else data.decode(encoding)
        try:
            root = json.loads(source, parse_float=_number)
        except json.JSONDecodeError:
            source = _STRING_OR_NOT_FINITE.sub(lambda found: found[1] or "NaN", source)
            root = json.loads(source.rstrip("\0\x1a\r\n"), parse_float=_number)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise AssetError(f"is not valid JSON: {error.msg} ({place})") from None
    except UnicodeDecodeError:
        raise AssetError("is neither a GLB nor JSON in UTF-8") from None
    except (RecursionError, ValueError):
        raise AssetError("has JSON that nests too deeply, or a number that is too long") from None
    root = typed_root(root)
    version = str(root.get("asset", {}).get("version")) if isinstance(root, dict) else None
    if not version or not version.startswith("2"):
        raise AssetError(f"is not glTF 2: its asset.version is {version}")
    return root


def data_of(uri: str) -> bytes | None:
    """Decode a data: URI. Return None for any other URI."""
    if uri[:5].lower() != "data:":
        return None
    kind, _, payload = uri.partition(",")
    try:
        data = unquote_to_bytes(payload)
        return base64.b64decode(data + b"==") if kind.endswith(";base64") else data
    except ValueError:
        raise AssetError("has a data: URI that is truncated or damaged") from None


def _look_up(table: dict[Any, Any], key: Any, what: str) -> Any:
    if key not in table:
        raise AssetError(f"has the unsupported {what} {text.quote(str(key))}")
    return table[key]


def extension(item: Json, *names: str) -> Any:
    """Return the first of the named extensions that an item has, or None."""
    extensions = item.get("extensions") or {}
    return next((extensions[name] for name in names if name in extensions), None)


def item_at(items: list[Any], index: Any, kind: str) -> Any:
    if not (type(index) is int and 0 <= index < len(items)):
        raise AssetError(f"refers to {kind}[{index!r}], but there are {len(items)}")
    return items[index]


class GltfDocument:
    def __init__(self, file: SourceFile, files: SourceFiles) -> None:
        self.file = file
        self.root, self._binary = read_json(file.path)
        self._files = files
        self._buffers: dict[int, np.ndarray] = {}
        self._views: dict[int, np.ndarray] = {}

    @cached_property
    def _max_unstored(self) -> int:
        """The limit on an accessor of zeros. A real one is as long as a stored accessor."""
        buffers = (index for index, buffer in enumerate(self.all("buffers")) if "uri" in buffer)
        stored = self.file.path.stat().st_size + sum(len(self._buffer(index)) for index in buffers)
        return max(stored, _MIN_UNSTORED_LIMIT)

    def all(self, kind: str) -> list[Json]:
        return self.root.get(kind) or []

    def item(self, kind: str, index: Any) -> Json:
        return item_at(self.all(kind), index, kind)

    def view(self, index: int) -> np.ndarray:
        view = self.item("bufferViews", index)
        if index not in self._views:
            with error_context(f"bufferViews[{index}]"):
                packed = extension(view, *MESHOPT)
                self._views[index] = self._unpack(packed) if packed else self._slice(view)
        return self._views[index]

    def floats(self, index: int, *widths: int, decoded: np.ndarray | None = None) -> np.ndarray:
        """Read an accessor as (count, width) float32. `decoded` replaces its buffer view."""
        values = self._accessor(index, widths, decoded)
        if values.dtype.kind != "f" and self.item("accessors", index).get("normalized"):
            return np.maximum(values.astype(np.float32) / np.iinfo(values.dtype).max, -1)
        return values.astype(np.float32, copy=False)

    def integers(self, index: int, width: int, decoded: np.ndarray | None = None) -> np.ndarray:
        values = self._accessor(index, (width,), decoded)
        if values.dtype.kind == "f":
            raise AssetError(f"accessors[{index}] holds floats where indices are needed")
        return values

    def _accessor(self, index: int, widths: tuple[int, ...], decoded: Any) -> np.ndarray:
        accessor = self.item("accessors", index)
        with error_context(f"accessors[{index}]"):
            count = accessor["count"]
            width = _look_up(_WIDTHS, str(accessor["type"]).upper(), "type")
            if width not in widths:
                raise AssetError(f"is a {accessor['type']}, where {widths[0]} numbers are needed")
            if decoded is not None:
                if decoded.size != len(decoded) * width:
                    raise AssetError(f"is a {accessor['type']}, unlike its Draco data")
                return decoded.reshape(len(decoded), width)
            if not 0 <= count <= MAX_ELEMENTS:
                raise AssetError(f"has a count of {count:,}; the limit is {MAX_ELEMENTS:,}")
            component = _look_up(_COMPONENTS, accessor["componentType"], "componentType")
            if "bufferView" in accessor:
                values = self._strided(accessor, component, count, width)
            else:
                check_count(count, self._max_unstored, "elements that the file does not store")
                values = np.broadcast_to(np.zeros(1, component), (count, width))
            if sparse := accessor.get("sparse"):
                where = sparse["indices"]
                kind = _look_up(_INDEX_COMPONENTS, where["componentType"], "type of sparse index")
                rows = self._strided(where, kind, sparse["count"], 1)[:, 0]
                check_indices(rows, count, "element")
                values = values.copy()
                values[rows] = self._strided(sparse["values"], component, sparse["count"], width)
            return values

    def _strided(self, item: Json, component: str, count: int, width: int) -> np.ndarray:
        data, dtype = self.view(item["bufferView"]), np.dtype(component)
        row, offset = width * dtype.itemsize, item.get("byteOffset", 0)
        stride = self.item("bufferViews", item["bufferView"]).get("byteStride") or row
        end = offset + (stride * (count - 1) + row if count else 0)
        if stride < row or min(count, offset) < 0 or end > len(data):
            raise AssetError(f"does not fit in the {len(data):,} bytes of its buffer view")
        return np.ndarray((count, width), dtype, data, offset, (stride, dtype.itemsize))

    def _slice(self, view: Json) -> np.ndarray:
        data = self._buffer(view["buffer"])
        start, length = view.get("byteOffset", 0), view["byteLength"]
        if not 0 <= start <= start + length <= len(data):
            raise AssetError(f"does not fit in the {len(data):,} bytes of its buffer")
        return data[start : start + length]

    def _unpack(self, packed: Json) -> np.ndarray:
        count, stride, mode = packed["count"], packed["byteStride"], packed["mode"]
        if not 0 <= count <= MAX_ELEMENTS or stride not in (2, *range(4, 257, 4)):
            raise AssetError(f"has {count} meshopt elements of {stride} bytes")
        data = self._slice(packed)
        if count * stride > _MAX_MESHOPT_RATIO * len(data):
            raise AssetError(f"has {len(data):,} meshopt bytes, too few for {count:,} elements")
        decode = import_decoder("meshopt", "meshopt compression").decode_gltf_buffer
        try:
            rows = decode(data.tobytes(), count, stride, mode, packed.get("filter", "NONE"))
        except (RuntimeError, ValueError) as error:
            raise AssetError(f"has damaged meshopt data ({error})") from None
        return np.ascontiguousarray(rows).reshape(-1).view(np.uint8)

    def _buffer(self, index: int) -> np.ndarray:
        buffer = self.item("buffers", index)
        if index not in self._buffers:
            name, uri = f"buffers[{index}]", buffer.get("uri")
            if uri is None:
                if index or not self._binary:
                    raise AssetError(f"{name} has no data")
                data = np.memmap(self.file.path, np.uint8, "r").view(np.ndarray)[self._binary]
            elif (embedded := data_of(uri)) is not None:
                data = np.frombuffer(embedded, np.uint8)
            else:
                file = self._files.geometry(self.file, uri)
                name, data = file.name, np.fromfile(file.path, np.uint8)
            if len(data) < buffer["byteLength"]:
                raise AssetError(
                    f"{name} is truncated: it has {len(data):,} of {buffer['byteLength']:,} bytes"
                )
            self._buffers[index] = data
        return self._buffers[index]
