"""Users' names as file names. The command line imports this too, so it stays light."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path

_RESERVED_ON_WINDOWS = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")
_JOINERS = "\u200c\u200d"  # Part of the spelling in Persian and in Indic scripts.


def safe_name(name: str) -> str:
    """Make a file name for every system: letters with their marks, digits, and `.`, `-`, `_`."""
    safe = re.sub(r"(\w?)([^\w.-]+)", _keep_marks, unicodedata.normalize("NFC", name))
    safe = safe.encode()[:150].decode(errors="ignore").strip("._-") or "unnamed"
    return f"_{safe}" if _RESERVED_ON_WINDOWS.match(safe) else safe


def distinct_names(names: Iterable[str]) -> Iterator[str]:
    """Safe names that also differ where the file system ignores case."""
    seen = {"manifest.json": 1}
    for name in map(safe_name, names):
        folded = unicodedata.normalize("NFKD", name).casefold()
        seen[folded] = seen.get(folded, 0) + 1
        yield name if seen[folded] == 1 else f"{name}~{seen[folded]}"  # No safe name has a ~.


def has_frame_number(pattern: str | os.PathLike[str]) -> bool:
    """Tell whether the pattern gives each frame of an animation its own name."""
    return bool(_frame_placeholder(Path(pattern).name, in_animation=True))


def frame_path(pattern: str | os.PathLike[str], frame: int, *, in_animation: bool = True) -> Path:
    """Replace the placeholders in the file's name with the frame number, padded with zeros."""
    path = Path(pattern)
    if not (placeholder := _frame_placeholder(path.name, in_animation=in_animation)):
        return path
    sign = "-" if frame < 0 else ""
    name = re.sub(placeholder, lambda run: sign + str(abs(frame)).zfill(len(run[0])), path.name)
    return path.with_name(name)


def _frame_placeholder(name: str, *, in_animation: bool) -> str | None:
    """Choose the regular expression for the `#`s that mean the frame. The others are text.

    A run always means the frame. Without one, so does a single `#` that ends a part of the name,
    as in "f#.png". Only an animation with neither takes one as in "C# logo.png" or "#left.png".
    A single `#` before a digit, as in "chair #2.png", is always text.
    """
    expressions = ["##+", r"#(?=[._-])", *([r"#(?!\d)"] if in_animation else [])]
    return next((each for each in expressions if re.search(each, name)), None)


def _keep_marks(match: re.Match[str]) -> str:
    """Keep the combining marks that follow a letter, and replace the other characters with `_`."""
    letter, rest = match.groups()
    marks = "".join(takewhile(_is_mark, rest)) if letter.isalnum() else ""
    return letter + marks + ("_" if len(marks) < len(rest) else "")


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M") or character in _JOINERS


def frame_stem(number: int) -> str:
    """Name a frame in an archive or in annotations."""
    return f"frame_{number:04}"
