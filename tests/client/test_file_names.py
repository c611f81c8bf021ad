"""Output names: which `#` is the frame number, and what is kept of a job's name."""

import tarfile
from pathlib import Path
from urllib.parse import unquote

import pytest

from rayfarm_core.file_names import frame_path, safe_name
from support.small_scenes import ball, spinning, write


def test_every_frame_has_a_file_of_its_own():
    frames = [-10000, -1, 0, 1, 9999, 10000, 100000]
    names = [frame_path("take#2/f_####.png", frame).as_posix() for frame in frames]
    numbers = ["-10000", "-0001", "0000", "0001", "9999", "10000", "100000"]
    assert names == [f"take#2/f_{number}.png" for number in numbers]


@pytest.mark.parametrize(
    ("pattern", "still", "animation"),
    [
        ("#.png", "7.png", "7.png"),
        ("f#.png", "f7.png", "f7.png"),
        ("#_left.png", "7_left.png", "7_left.png"),
        ("##-####v2.png", "07-0007v2.png", "07-0007v2.png"),
        ("####0.png", "00070.png", "00070.png"),
        ("chair #2.png", "chair #2.png", "chair #2.png"),
        ("chair #2_#.png", "chair #2_7.png", "chair #2_7.png"),
        ("chair #2_####.png", "chair #2_0007.png", "chair #2_0007.png"),
        ("C#_####.png", "C#_0007.png", "C#_0007.png"),
        ("#ff8800 #.png", "#ff8800 7.png", "#ff8800 7.png"),
        ("C# logo.png", "C# logo.png", "C7 logo.png"),
        ("shot#left.png", "shot#left.png", "shot7left.png"),
    ],
)
def test_only_a_placeholder_becomes_the_frame_number(pattern, still, animation):
    assert frame_path(pattern, 7, in_animation=False).name == still
    assert frame_path(pattern, 7, in_animation=True).name == animation


@pytest.mark.parametrize("name", ["लाल", "लीला", "น้ำเงิน", "சிவப்பு", "אָדֹם", "ශ්\u200dරී", "x\u0302"])
def test_combining_marks_are_kept(name):
    assert safe_name(f"{name} / {name}") == f"{name}_{name}"


def test_a_mark_goes_with_the_symbol_that_it_modifies():
    assert safe_name("a\u2764\ufe0fb \u0301c\u202e") == "a_b_c"


@pytest.mark.parametrize("command", ["render", "submit"])
def test_a_number_sign_in_the_output_s_name_is_kept(farm_cli, command):
    farm_cli(command, write(Path("in/ball.json"), ball()), "-o", "chair #2.png")
    farm_cli(command, "in/ball.json", "-o", "C# logo.png")
    spin = write(Path("in/spin.json"), spinning(2))
    assert "chair #2_####.png" in farm_cli(command, spin, "-o", "chair #2.png", status=1).err
    farm_cli(command, spin, "-o", "chair #2_##.png")
    names = {"chair #2.png", "C# logo.png", "chair #2_01.png", "chair #2_02.png"}
    assert {path.name for path in Path().glob("*.png")} == names


def test_variants_keep_their_marks_in_files_archives_and_headers(client, farm, tmp_path):
    batch = client.submit_batch(ball(), {"लाल": {}, "लीला": {}}, name="रंग")
    names = ["लाल.png", "लीला.png"]
    assert [path.name for path in batch.save(tmp_path / "{name}.png")] == names
    with tarfile.open(batch.save(tmp_path / "all.tar")[0]) as archive:
        assert archive.getnames()[:2] == names
    image = f"jobs/{batch.jobs()[0].id}/image"
    for route, name in {image: names[0], f"batches/{batch.id}/archive": "रंग.tar"}.items():
        assert unquote(farm.http.get(f"/v1/{route}").headers["content-disposition"]).endswith(name)
