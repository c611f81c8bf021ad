"""Parsing for the text formats, vectorised: whole arrays of numbers, not line by line."""

import codecs
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rayfarm_core.errors import AssetError
from rayfarm_core.importers.errors import is_stray
from rayfarm_core.importers.references import escape_non_utf8

NOT_AN_INDEX = -(2**40)  # What a stray token gives in place of an integer.
_REAL = rb"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)"
_ODD_TOKEN = re.compile(rb"(?<!\S)(?!%b(?!\S))\S+" % _REAL, re.IGNORECASE)
# As C runtimes print NaN and infinity: -1.#IND00, 1.#INF, -nan(ind).
_NOT_FINITE = re.compile(rb"[-+]?(1[.,]#[a-z]+\d*(e[-+]?\d+)?|nan\(\w*\)|nan[qs]|[qs]nan)")
_THOUSANDS = re.compile(rb"[-+]?[1-9]\d{0,2}((,\d{3})+(\.\d*)?|(\.\d{3})+,\d+)")
_COMMENT = re.compile(rb"#(?<!1[.,]#).*|#(?![A-Z]).*")
_MIN_DECIMALS_BYTES = 4096
_POWERS_OF_TEN = np.array([float(10**n) for n in range(23)])
_LOOKALIKES = {"\N{NO-BREAK SPACE}": b" ", "\N{MINUS SIGN}": b"-"}


def read_text(path: Path) -> bytes:
    """Read a text file, dropping its byte order mark and ending every line with a line feed."""
    data = path.read_bytes()
    refuse_utf16(data)
    data = data.removeprefix(codecs.BOM_UTF8).rstrip(b"\0\x1a\r\n")
    if b"\0" in data:
        raise AssetError("holds binary data where text is expected")
    if not data.isascii():  # Files that were joined end to end each bring their mark.
        data = data.replace(b"\n" + codecs.BOM_UTF8, b"\n")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data if data.endswith(b"\n") else data + b"\n"


def refuse_utf16(data: bytes) -> None:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise AssetError("is saved as UTF-16; save it as UTF-8")


def decode(data: bytes) -> str:
    """Decode UTF-8. Other bytes become %XX: their code page is not guessed."""
    return escape_non_utf8(data.decode("utf-8-sig", "surrogateescape"))


def without_comments(data: bytes) -> bytes:
    """Remove each # and the rest of its line, but keep numbers such as -1.#IND00."""
    return _COMMENT.sub(b"", data) if b"#" in data else data


def quote(token: bytes | str) -> str:
    return repr((decode(token) if isinstance(token, bytes) else token)[:40])


def numbers(
    text: bytes, dtype: Any = np.float64, whole_file: bytes = b"", *, lenient: bool = False
) -> NDArray[Any]:
    """Parse numbers between white space, however they are spelt.

    If `lenient`, a few tokens that are no numbers give NaN or NOT_AN_INDEX, for the caller to
    report. With `whole_file`, an error gives the line.
    """
    values = _parse(text, dtype)
    if values is not None:
        return values
    is_integer = np.dtype(dtype).kind == "i"
    values = _parse(_respell(text, whole_file, lenient, is_integer), np.float64)
    assert values is not None
    if not is_integer:
        return values
    whole = (values == np.rint(values)) & (abs(values) < 2**53)
    if not whole.all() and not (lenient and is_stray(np.count_nonzero(~whole), len(values))):
        raise _token_error(b"%g" % values[whole.argmin()], "is not a whole number", whole_file)
    return np.where(whole, values, NOT_AN_INDEX).astype(dtype)


def number_rows(text: bytes, whole_file: bytes) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Parse lines of numbers leniently. Return the numbers, and how many each line has."""
    values, counts = _parse(text, np.float64), tokens_per_line(text)
    if values is None or len(values) != counts.sum():
        text = _respell(text, whole_file, lenient=True, is_integer=False)
        values, counts = numbers(text), tokens_per_line(text)
    return values, counts


def padded_rows(
    values: np.ndarray, counts: np.ndarray, width: int, filler: float = np.nan
) -> np.ndarray:
    """Cut `values` into rows of the given lengths, each cropped or padded to `width`."""
    if counts.min() == counts.max() >= width:
        return values.reshape(len(counts), -1)[:, :width]
    first, values = np.cumsum(counts) - counts, values if len(values) else np.zeros(1, values.dtype)
    columns = [
        np.where(counts > n, values.take(first + n, mode="clip"), filler) for n in range(width)
    ]
    return np.stack(columns, axis=1)


def _parse(text: bytes, dtype: Any) -> NDArray[Any] | None:
    """Parse numbers as C spells them. Return None if any is spelt otherwise."""
    if not text or text.isspace():
        return np.empty(0, dtype)
    is_long = len(text) > _MIN_DECIMALS_BYTES
    if is_long and dtype is np.float64 and (values := _parse_decimals(text)) is not None:
        return values
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # Before NumPy 2.3, stopping early is only a warning.
            return np.fromstring(text, dtype, sep=" ")
    except (ValueError, DeprecationWarning):
        return None


def _parse_decimals(text: bytes) -> NDArray[np.float64] | None:
    """Parse numbers that all look like -1.250, as integers, which NumPy reads five times faster.

    Both sides of the division are exact, so it rounds as `strtod` does (Clinger 1990).
    """
    if b"e" in text or not text[-1:].isspace():
        return None
    characters = np.frombuffer(text, np.uint8)
    edges = np.flatnonzero(np.diff(characters > 32, prepend=False))
    starts, ends, points = edges[::2], edges[1::2], np.flatnonzero(characters == ord("."))
    if len(points) != len(starts) or not len(points) or (points < starts).any():
        return None
    places = ends - points - 1
    if places.min() < 1 or places.max() > 22 or characters[points + 1].min() < ord("0"):
        return None
    digits = _parse(text.translate(None, b"."), np.int64)
    if digits is None or len(digits) != len(points) or abs(digits.astype(float)).max() >= 2**53:
        return None
    values = digits / _POWERS_OF_TEN[places]
    values[(digits == 0) & (characters[starts] == ord("-"))] = -0.0
    return values


def _respell(text: bytes, whole_file: bytes, lenient: bool, is_integer: bool) -> bytes:
    """Rewrite numbers as C spells them, keeping each on its line."""
    for character, plain in _LOOKALIKES.items():
        text = text.replace(character.encode(), plain)
    text = re.sub(rb"[\0-\x08\x0e-\x1f]|[,;](?!\S)", b" ", text)
    has_points = is_integer or b"." in text  # Then "1,234" may have a thousands separator.
    if not has_points and not re.search(rb",[^\s,]*,", text):
        text = text.replace(b",", b".")
    bad: list[bytes] = []

    def respell(match: re.Match[bytes]) -> bytes:
        token = match[0].lower()
        if _NOT_FINITE.fullmatch(token):
            return b"nan"
        if _THOUSANDS.fullmatch(token) and (has_points or token.count(b",") > 1):
            advice = "is ambiguous; write numbers with a decimal point and no thousands separator"
            raise _token_error(match[0], advice, whole_file)
        is_decimal_comma = token.count(b",") == 1 and b"." not in token
        token = token.replace(b",", b"." if is_decimal_comma else b" ")
        token = re.sub(rb"(?<=[\d.])d(?=[-+]?\d)", b"e", token)  # Fortran's 1.5D+00.
        token = re.sub(rb"(?<=[\d.])f$", b"", token)  # C's 1.5f.
        if _ODD_TOKEN.search(token):
            bad.append(match[0])
            return b"nan"
        return token

    text = _ODD_TOKEN.sub(respell, text)
    if bad and not (lenient and is_stray(len(bad), len(token_starts(text)))):
        raise _token_error(bad[0], "is not a number", whole_file)
    return text


def _token_error(token: bytes, problem: str, whole_file: bytes) -> AssetError:
    found = re.search(rb"(?<![^\s/])" + re.escape(token[:200]) + rb"(?![^\s/])", whole_file)
    line = f"line {line_at(whole_file, found.start())}: " if found and whole_file else ""
    return AssetError(f"{line}{quote(token)} {problem}")


def line_at(data: bytes, offset: int) -> int:
    return data.count(b"\n", 0, offset) + 1


def token_starts(text: bytes) -> NDArray[np.int64]:
    is_token = np.frombuffer(text, np.uint8) > 32
    is_token[1:] &= ~is_token[:-1]
    return np.flatnonzero(is_token)


def tokens_per_line(text: bytes) -> NDArray[np.int64]:
    line_ends = np.flatnonzero(np.frombuffer(text, np.uint8) == 10)
    return np.diff(np.searchsorted(token_starts(text), line_ends), prepend=0)
