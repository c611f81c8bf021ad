"""The commands in a .scn file: each is a keyword and a fixed number of values."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.formats import text

_NUMBERS = {
    "tri": 10, "box": 7, "sphere": 5, "cylinder": 6, "cone": 6, "mesh": 1, "line": 7, "circle": 8,
    "begin": 17, "end": 0, "include": 0, "material": 17,
    "point_light": 9, "dir_light": 6, "spot_light": 14, "area_light": 13, "rect_light": 17,
    "camera": 12, "background": 3, "ambient": 3,
}  # fmt: skip
_NAME_A_FILE = "mesh", "include", "material"
_KEYWORD = re.compile(rb"(?:\s+|#.*)*+(\S*)")


class Command(NamedTuple):
    keyword: str
    values: np.ndarray
    file: str
    line: int


def read_commands(path: Path) -> Iterator[Command]:
    data = text.read_text(path)
    at = counted = 0
    line = 1
    while (found := _KEYWORD.match(data, at)) and found[1]:
        keyword = text.decode(found[1]).lower()
        line += data.count(b"\n", counted, found.end())
        counted = found.end()
        if keyword not in _NUMBERS:
            raise AssetError(f"line {line}: {text.quote(keyword)} is not a command")
        pattern = rb"((?:\s+\S+){%d})((?:\s+\S+){%d})" % (
            _NUMBERS[keyword],
            keyword in _NAME_A_FILE,
        )
        arguments = re.compile(pattern).match(data, found.end())
        try:
            if not arguments:
                raise AssetError("the file ends")
            values = text.numbers(arguments[1])
            if len(values) != _NUMBERS[keyword]:
                raise AssetError(f"has {len(values)}")
        except AssetError as error:
            needs = f"line {line}: {keyword} needs {_NUMBERS[keyword]} numbers"
            raise AssetError(f"{needs}, but {error}") from None
        at = arguments.end()
        yield Command(keyword, values, text.decode(arguments[2]).strip(), line)
