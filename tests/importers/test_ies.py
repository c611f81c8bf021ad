import numpy as np
import pytest

from rayfarm_core.errors import AssetError
from rayfarm_core.importers import ies
from support.ies_files import WALL_WASHER, ies_text


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "lamp.ies"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return ies.read_profile(path)

    return read


def at(table, polar, azimuths):
    return table[round(polar * 4), np.multiply(azimuths, table.shape[1] - 1) // 360]


HEAD, _, BODY = WALL_WASHER.partition("TILT=NONE\n")
SPELLINGS = {
    "BOM and CRLF": WALL_WASHER.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR and Latin-1": WALL_WASHER.replace("\n", "\r").encode("latin-1"),
    "UTF-16": WALL_WASHER.encode("utf-16"),
    "no header": "TILT=NONE\n" + BODY,
    "commas": HEAD + " tilt = none \n" + BODY.replace(" ", ","),
    "a number a line": HEAD + "TILT=NONE\n" + BODY.replace(" ", "\n\n"),
    "DOS's end of file": WALL_WASHER + "\x1a",
    "a footer": WALL_WASHER + "\nEND\n",
    "a tilt table": HEAD + "TILT=INCLUDE\n1\n3\n0 45 90\n1 .9 .8\n" + BODY,
    "a tilt file": HEAD + "TILT=my lamp.tlt\n" + BODY,
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_one_table(read, name):
    np.testing.assert_array_equal(read(SPELLINGS[name]), read(WALL_WASHER))


@pytest.mark.parametrize(
    ("horizontal", "values", "expected"),
    [
        ([0], [4], [4] * 8),
        ([0, 90], [4, 2], [4, 3, 2, 3, 4, 3, 2, 3]),
        ([0, 180], [4, 0], [4, 3, 2, 1, 0, 1, 2, 3]),
        ([90, 270], [4, 0], [2, 3, 4, 3, 2, 1, 0, 1]),
        ([0, 90, 180, 270], [4, 2, 2, 0], [4, 3, 2, 2, 2, 1, 0, 2]),
        ([-180, -90, 0, 90, 180], [2, 0, 4, 2, 2], [4, 3, 2, 2, 2, 1, 0, 2]),
    ],
)
def test_the_horizontal_angles_tell_the_symmetry(read, horizontal, values, expected):
    table = read(ies_text([0, 90], horizontal, np.repeat(values, 2)))
    np.testing.assert_allclose(4 * at(table, 45, np.arange(0, 360, 45)), expected, atol=1e-12)
    assert not table[361:].any()


def test_an_uplight_is_dark_below(read):
    table = read(ies_text([90, 180], [0], [10, 20]))
    assert [at(table, polar, 0) for polar in (89, 90, 135, 180)] == [0, 0.5, 0.75, 1]


@pytest.mark.parametrize("kind", [2, 3])
def test_a_floodlights_angles_start_from_its_beam(read, kind):
    table = read(ies_text([-40, 0, 40], [0, 80], [[0, 8, 4], [0, 0, 0]], kind))
    np.testing.assert_allclose(at(table, 20, [0, 90, 180, 270]), [0.75, 0.75, 0.75, 0.5])
    x = y = 0.5  # At 45 degrees from the beam, and from the horizontal.
    z = 0.5**0.5
    up, right = (np.arctan(y / z), np.arcsin(x)) if kind == 2 else (np.arcsin(y), np.arctan(x / z))
    expected = (1 - np.degrees(up) / 80) * (1 - np.degrees(right) / 80)
    assert at(table, 45, 45) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no line that starts with TILT="),
        (b"\x89PNG\0\xff", "is not an IES"),
        (WALL_WASHER[:-12], "cut short in its intensities: 17 of 20"),
        (WALL_WASHER.replace(" 750 ", " 7S0 "), "in its intensities: .*7S0"),
        (WALL_WASHER.replace(" 750 ", " nan "), "not finite"),
        (WALL_WASHER.replace("1.5 4 5", "1.5 4e20 5"), "cut short in its vertical angles"),
        (WALL_WASHER.replace("1.5 4 5", "1.5 4 -5"), "number of horizontal angles is -5"),
        (ies_text([0, 90], [0], [1, 1], kind=7), "photometric type is 7"),
        (ies_text([90, 0], [0], [1, 1]), "vertical angles should rise"),
        (ies_text([0, 90], [0], [0, 0]), "gives no light"),
        (" " * (ies.MAX_BYTES + 1), "limit of 16 MB"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_bad_file_says_what_is_wrong(read, content, message):
    with pytest.raises(AssetError, match=message):
        read(content)
