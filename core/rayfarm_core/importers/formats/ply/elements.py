"""Parses the header and the element tables of a PLY file, text or binary."""

import codecs
import math
import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry.polygons import ranks, starts_of
from rayfarm_core.importers.builder import ModelBuilder
from rayfarm_core.importers.formats import text

_TYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
    "float": "f4", "double": "f8", "int8": "i1", "uint8": "u1", "int16": "i2", "uint16": "u2",
    "int32": "i4", "uint32": "u4", "float32": "f4", "float64": "f8",
    "int64": "i8", "uint64": "u8", "half": "f2", "float16": "f2",
}  # fmt: skip
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_MAX_HEADER = 1 << 20


class Property(NamedTuple):
    name: str
    declared: np.dtype
    stored: np.dtype  # Text is parsed first, so there everything is a float64.
    length: np.dtype | None  # The stored type of a list's length; None for a scalar.


class Element(NamedTuple):
    name: str
    rows: int
    properties: list[Property]


class Header(NamedTuple):
    is_text: bool
    elements: list[Element]
    textures: list[str]
    size: int


class Column(NamedTuple):
    values: np.ndarray  # For a list: (rows, length) if the lengths are equal, else concatenated.
    declared: np.dtype
    sizes: np.ndarray | None = None


Table = dict[str, Column]


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        head = file.read(_MAX_HEADER)
    text.refuse_utf16(head)
    start = re.match(rb"\s*ply[ \t]*(\r\n|\n|\r)", head.removeprefix(codecs.BOM_UTF8), re.I)
    if not start:
        raise AssetError('is not a PLY file: it does not start with "ply"')
    # Binary data may start with a line feed, so it is not skipped if the header's lines end in CR.
    ending = rb"\r" if start[1] == b"\r" else rb"\r?\n"
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(" + ending + rb"|\Z)", head, re.I)
    if not end:
        raise AssetError("is truncated: its header has no end_header line")
    elements: list[Element] = []
    form, textures = "", []
    for line in text.decode(head[: end.start()]).splitlines():
        match line.lower().split():
            case ["format", given, *_]:
                if elements and given != form:
                    raise AssetError("has two format lines that differ")
                form = given
            case ["comment", "texturefile", _, *_]:
                textures.append(line.split(maxsplit=2)[2].strip())
            case ["element", name, rows] if rows.isdecimal() and form in _ORDERS:
                elements.append(Element(name, int(rows), []))
            case ["property", "list", length, kind, name] if elements:
                elements[-1].properties.append(_property(form, name, kind, length))
            case ["property", kind, name] if elements:
                elements[-1].properties.append(_property(form, name, kind))
            case ["element" | "property", *_]:
                raise AssetError(f"has the header line {text.quote(line)} under format {form!r}")
    return Header(form == "ascii", elements, textures, end.end())


def _property(form: str, name: str, kind: str, length: str | None = None) -> Property:
    def stored(word: str) -> np.dtype:
        if word not in _TYPES:
            raise AssetError(f"has a property of the unknown type {text.quote(word)}")
        return np.dtype(_ORDERS[form] + ("f8" if form == "ascii" else _TYPES[word]))

    values = stored(kind)
    return Property(name, np.dtype(_TYPES[kind]), values, stored(length) if length else None)


def read_tables(path: Path, header: Header, builder: ModelBuilder) -> dict[str, Table]:
    data = np.fromfile(path, np.uint8, offset=header.size)
    elements = [element for element in header.elements if element.rows and element.properties]
    if header.is_text:
        characters = np.append(np.where(data == 13, np.uint8(10), data), np.uint8(10))
        body = text.without_comments(characters.tobytes())
        values, counts = text.number_rows(body, whole_file=path.read_bytes())
        if np.count_nonzero(counts) == sum(element.rows for element in elements):
            return _tables_of_lines(values, counts[counts > 0], elements, builder)
        data = values.view(np.uint8)
    tables, at = {}, 0
    for element in elements:
        try:
            table, size = _fixed_size_rows(data[at:], element) or _variable_size_rows(
                data[at:], element
            )
        except (struct.error, IndexError, OverflowError):
            raise AssetError(
                f"is truncated: its header promises {element.rows:,} of {text.quote(element.name)}"
            ) from None
        tables[element.name] = table
        at += size
    if header.is_text and at < len(data):
        raise AssetError(f"has {(len(data) - at) // 8:,} more numbers than its header describes")
    return tables


def _tables_of_lines(
    values: np.ndarray, counts: np.ndarray, elements: Sequence[Element], builder: ModelBuilder
) -> dict[str, Table]:
    """Parse text that has one line for each row, which allows all rows to be read at once."""
    tables: dict[str, Table] = {}
    starts = starts_of(counts)
    for name, rows, properties in elements:
        at, ends = starts[:rows], starts[:rows] + counts[:rows]
        starts, counts = starts[rows:], counts[rows:]
        table = tables[name] = {}
        for each in properties:
            first = values.take(at, mode="clip")
            sizes = np.zeros(rows, np.int64) if each.length is None else first.astype(np.int64)
            if (short := (sizes < 0) | (sizes >= ends - at)).any():
                raise AssetError(f"is truncated: {name} {short.argmax()} lacks its {each.name}")
            if each.length is None:
                table[each.name] = Column(first, each.declared)
            else:
                items = values[np.repeat(at + 1, sizes) + ranks(sizes)]
                even = (sizes == sizes[0]).all()
                table[each.name] = Column(
                    items.reshape(rows, sizes[0]) if even else items, each.declared, sizes
                )
            at = at + 1 + sizes
        builder.ignore_count((ends - at).sum(), "numbers that the header does not describe")
    return tables


def _fixed_size_rows(data: np.ndarray, element: Element) -> tuple[Table, int] | None:
    """View the data in place if every row has the first row's layout. Otherwise return None."""
    offsets, lengths, stride = _row_layout(data, element.properties, 1)
    if stride * element.rows > len(data):
        return None
    table = {}
    for each, at, size in zip(element.properties, offsets[0], lengths[0], strict=True):
        shape, strides = (element.rows, size), (stride, each.stored.itemsize)
        values = np.ndarray(shape, each.stored, data, at, strides)
        if each.length is None:
            table[each.name] = Column(values[:, 0], each.declared)
            continue
        sizes = np.ndarray(element.rows, each.length, data, at - each.length.itemsize, (stride,))
        if not (sizes == size).all():
            return None
        table[each.name] = Column(values, each.declared, np.broadcast_to(size, element.rows))
    return table, stride * element.rows


def _variable_size_rows(data: np.ndarray, element: Element) -> tuple[Table, int]:
    if all(each.length is None for each in element.properties) or element.rows > len(data):
        raise IndexError
    offsets, lengths, size = _row_layout(data, element.properties, element.rows)
    table = {}
    for each, starts, sizes in zip(element.properties, offsets.T, lengths.T, strict=True):
        step = each.stored.itemsize
        at_every_byte = np.ndarray(max(len(data) - step + 1, 0), each.stored, data, 0, (1,))
        values = at_every_byte[np.repeat(starts, sizes) + ranks(sizes) * step]
        table[each.name] = Column(values, each.declared, None if each.length is None else sizes)
    return table, size


def _row_layout(
    data: np.ndarray, properties: Sequence[Property], rows: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the offset and length of each property of each row, and the total size."""
    steps = [(_length_reader(each.length), each.stored.itemsize) for each in properties]
    view, found, at = data.data, [], 0
    for _ in range(rows):
        for length, step in steps:
            size = 1
            if length:
                (size,) = length.unpack_from(view, at)
                if not 0 <= size < math.inf:
                    raise AssetError("has a list of negative length, or of no finite length")
                size, at = int(size), at + length.size
            found += [at, size]
            at += size * step
    if at > len(data):
        raise IndexError
    table = np.array(found, np.int64).reshape(rows, -1, 2)
    return table[..., 0], table[..., 1], at


def _length_reader(dtype: np.dtype | None) -> struct.Struct | None:
    if dtype is None:
        return None
    code = {"i8": "q", "u8": "Q"}.get(dtype.str[1:], dtype.char)
    return struct.Struct((">" if dtype.str[0] == ">" else "<") + code)
