"""Parses the text of a pbrt file into statements, and expands its includes."""

import codecs
import functools
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken

from rayfarm_core.converters.common.files import ConversionFiles, read_gzip
from rayfarm_core.converters.common.includes import IncludeStack
from rayfarm_core.converters.common.parameters import (
    Parameter,
    Parameters,
    Place,
    PlacedError,
    at,
    finite_numbers,
)
from rayfarm_core.errors import AssetError
from rayfarm_core.importers.formats import text

# A list of numbers is one token, which NumPy converts. A token for each would be 100 times slower.
_GRAMMAR = r"""
start: statement*
statement: DIRECTIVE (STRING | WORD | NUMBER | NUMBERS | words)*
words: "[" (STRING | WORD)+ "]"

WORD.2: /(true|false|All|StartTime|EndTime)\b/
DIRECTIVE: /[A-Za-z]\w*/
STRING: /"[^"\n]*"/
NUMBER: /[-+.0-9][^\s"\[\]#]*/
NUMBERS.2: /\[(?!(?:\s|#[^\n]*+)*+(?:true|false))(?:[^"\[\]#]++|#[^\n]*+)*+\]/
%ignore /(?:\s++|#[^\n]*+)++/
"""
_COMMENT = re.compile(rb"#[^\n]*")
_INCLUDE_EXTENSIONS = ".pbrt", ".gz", ".inc", ".txt"
_TYPE_NAMES = {"color": "rgb", "point3": "point", "vector3": "vector", "normal3": "normal"}
_TYPES = {
    "integer", "float", "point", "point2", "vector", "vector2", "normal", "rgb", "xyz", "spectrum",
    "blackbody", "string", "texture", "bool",
}  # fmt: skip


class Statement(NamedTuple):
    directive: str
    arguments: list[Any]  # Tokens, and lists of them.
    place: Place

    def numbers(self, count: int) -> np.ndarray:
        """Return the arguments of a statement that takes only numbers."""
        if all(map(_is_numeric, self.arguments)):
            values = finite_numbers(b" ".join(map(_digits, self.arguments)))
            if len(values) == count:
                return values
        raise AssetError(f"{self.directive} takes {count} numbers")

    def names(self, *counts: int) -> list[str]:
        """Return the arguments of a statement that takes only names."""
        tokens = [token for each in self.arguments for token in _as_list(each)]
        if len(tokens) not in counts or any(map(_is_numeric, tokens)):
            raise AssetError(f"{self.directive} takes {' or '.join(map(str, counts))} quoted names")
        return list(map(_word, tokens))

    def item(self, kind: str, name_count: int = 1) -> tuple[list[str], Parameters]:
        """Return the names that start the statement, and the parameters that follow them."""
        names = self._replace(arguments=self.arguments[:name_count]).names(name_count)
        item, rest = Parameters(kind, names[-1], self.place), self.arguments[name_count:]
        for index in range(0, len(rest), 2):
            declaration, values = rest[index], rest[index + 1 : index + 2]
            place = Place(self.place.file, _as_list(declaration)[0].line)
            with at(place):
                name, parameter = _parameter(declaration, values, place)
            item.values[name] = parameter
        return names, item


def _as_list(argument: Any) -> list[Any]:
    return argument if isinstance(argument, list) else [argument]


def _is_numeric(argument: Any) -> bool:
    return isinstance(argument, Token) and argument.type.startswith("NUMBER")


def _digits(token: Any) -> bytes:
    data = token.value.strip(b"[]")
    return _COMMENT.sub(b"", data) if b"#" in data else data


def _word(token: Any) -> str:
    return text.decode(token.value.strip(b'"'))


def _parameter(declaration: Any, values: list[Any], place: Place) -> tuple[str, Parameter]:
    shown = _word(_as_list(declaration)[0])
    kind, *names = shown.split() or [""]
    if (kind := _TYPE_NAMES.get(kind, kind)) not in _TYPES or len(names) != 1:
        raise AssetError(f'{text.quote(shown)} is not a type and a name, such as "float radius"')
    if not values:
        raise AssetError(f"{text.quote(shown)} has no value")
    if _is_numeric(values[0]):
        return names[0], Parameter(kind, finite_numbers(_digits(values[0])), place)
    return names[0], Parameter(kind, list(map(_word, _as_list(values[0]))), place)


class _ToLists(Transformer[Any, Any]):
    def start(self, children: list[Any]) -> list[Any]:
        return children

    statement = words = start


@functools.cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_ToLists(), use_bytes=True)


def _parse(data: bytes, file: str) -> list[Statement]:
    with at(Place(file, 1)):
        text.refuse_utf16(data)
    data = data.removeprefix(codecs.BOM_UTF8).rstrip(b"\0\x1a")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        rows: Any = _parser().parse(data)
    except UnexpectedCharacters as error:
        start = error.pos_in_stream or 0
        rest = data[start : start + 40].partition(b"\n")[0]
        problem = "opens a string that it does not close" if rest.startswith(b'"') else ""
        raise PlacedError(
            f"{Place(file, error.line)}: {text.quote(rest)} {problem or 'is not pbrt syntax'}"
        ) from None
    except UnexpectedToken as error:
        is_open = bool({"RSQB", "WORD"} >= error.expected - {"STRING"})
        problem = "has a list that is not closed, or that mixes numbers and text"
        if not is_open:
            problem = f"has {text.quote(error.token.value)} where a directive or a value should be"
        raise PlacedError(f"{Place(file, error.line)}: {problem}") from None
    return [Statement(name.value.decode(), rest, Place(file, name.line)) for name, *rest in rows]


class _Expander:
    def __init__(self, files: ConversionFiles) -> None:
        self._files, self._includes = files, IncludeStack(files.scene_file)
        self._parsed: dict[str, list[Statement]] = {}
        self.statements: list[Statement] = []

    def add(self, statements: list[Statement]) -> None:
        for statement in statements:
            if statement.directive == "Include":
                self._include(statement)
            elif statement.directive == "Import":  # Its changes to the state do not outlast it.
                self.statements.append(Statement("AttributeBegin", [], statement.place))
                self._include(statement)
                self.statements.append(Statement("AttributeEnd", [], statement.place))
            else:
                self.statements.append(statement)

    def _include(self, statement: Statement) -> None:
        with at(statement.place):
            name = self._files.find(
                statement.names(1)[0], _INCLUDE_EXTENSIONS, statement.place.file
            )
            if name not in self._parsed:
                with self._files.reading(name) as path:
                    data = _read(path)
                self._parsed[name] = _parse(data, name)
            with self._includes.inside(self._files.path(name), len(self._parsed[name])):
                self.add(self._parsed[name])


def _read(path: Path) -> bytes:
    return read_gzip(path) if path.suffix.lower() == ".gz" else path.read_bytes()


def read_statements(files: ConversionFiles) -> list[Statement]:
    expander = _Expander(files)
    expander.add(_parse(_read(files.scene_file), ""))
    return expander.statements
