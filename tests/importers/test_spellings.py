"""Harmless differences in how a file is written give the same model."""

import os
import re
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rayfarm_core.errors import AssetError
from rayfarm_core.importers import find_files
from rayfarm_core.importers.formats import text
from support.model_files import (
    OBJ_TRIANGLE,
    Gltf,
    collada_text,
    image_bytes,
    load,
    placed_triangles,
    write,
)

pytestmark = pytest.mark.usefixtures("without_child")
CORNERS = "0.0 0.0 0.0", "1.5 0.0 0.0", "0.0 -2.25 0.0"
FILES = {
    "a.obj": "".join(f"v {each}\n" for each in CORNERS) + "f 1 2 3\n",
    "a.off": "OFF\n3 1 0\n" + "\n".join(CORNERS) + "\n3 0 1 2\n",
    "a.ply": "ply\nformat ascii 1\nelement vertex 3\nproperty float x\nproperty float y\n"
    "property float z\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n"
    + "\n".join(CORNERS)
    + "\n3 0 1 2\n",
    "a.stl": "solid a\nfacet\n"
    + "".join(f"vertex {c}\n" for c in CORNERS)
    + "endfacet\nendsolid\n",
    "a.scn": f"tri -1 {' '.join(CORNERS)}\n",
}


def numbers_as(spell):
    return lambda source: re.sub(r"-?\d+\.\d+", lambda found: spell(float(found[0])), source)


CHANGES = {
    "decimal commas": lambda source: source.replace(".", ","),
    "upper case": str.upper,
    "windows": lambda source: "\ufeff" + source.replace("\n", "\r\n") + "\x1a",
    "old mac": lambda source: source.replace("\n", "\r"),
    "tabs and indents": lambda source: source.replace(" ", "\t ").replace("\n", " \n  "),
    "blank lines": lambda source: source.replace("\n", "\n\n").rstrip(),
    "exponents": numbers_as(lambda x: f"{x:+.4E}".replace("E+", "E+0")),
    "comma exponents": numbers_as(lambda x: f"{x:.4e}".replace(".", ",")),
    "fortran": numbers_as(lambda x: f"{x:.4E}".replace("E", "D")),
    "c floats": numbers_as(lambda x: f"{x}f"),
    "commas between": lambda source: re.sub(r"(\.\d+) ", r"\1, ", source),
    "minus sign": lambda source: source.replace("-2", "\N{MINUS SIGN}2"),
    "indices as floats": lambda source: re.sub(
        r"1 2( 3)?\n", lambda m: m[0].replace("2", "2.0"), source
    ),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", FILES)
def test_a_text_format_reads_the_same_however_it_is_spelt(tmp_path, name, change):
    clean = load(write(tmp_path, {name: FILES[name]}))
    model = load(write(tmp_path, {name: CHANGES[change](FILES[name])}))
    assert placed_triangles(model).tolist() == [[[0, 0, 0], [1.5, 0, 0], [0, -2.25, 0]]]
    assert (model.warnings, model.ignored) == (clean.warnings, clean.ignored)


@pytest.mark.parametrize("written", [b"0.5 1,234", b"1,234.5", b"1.234,5", b"1,234,567"])
def test_a_thousands_separator_is_refused_as_ambiguous(written):
    with pytest.raises(AssetError, match="is ambiguous"):
        text.numbers(written, lenient=True)


def test_mtl_keywords_options_and_names_may_be_in_any_case(tmp_path):
    files = {
        "a.obj": f'MTLLIB a.mtl\nUSEMTL "old  OAK"\n{OBJ_TRIANGLE}',
        "a.mtl": "NewMtl Old Oak\nKD 0,5 0,25 1\nMAP_KD -S 2,5 3 -CLAMP ON a.png",
        "a.png": image_bytes([[9]]),
    }
    [material] = load(write(tmp_path, files)).materials.values()
    texture = material.material.color
    assert (texture.scale, texture.transform.scale) == ((0.5, 0.25, 1), (2.5, 3))
    assert texture.wrap == ("clamp", "clamp")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_gltf_integers_may_be_written_as_floats_and_keywords_in_any_case(tmp_path, encoding):
    gltf = Gltf()
    gltf.square(
        {
            "name": "?",
            "alphaMode": "blend",
            "pbrMetallicRoughness": {"baseColorFactor": [1, 0, 0, 0.5]},
        }
    )
    source = re.sub(r'(": \d+)([,}])', r"\1.0\2", gltf.json()).replace('"?"', '"tür"')
    model = load(write(tmp_path, {"a.gltf": source.encode(encoding)}))
    name = "t%FCr" if encoding == "latin-1" else "tür"
    assert (model.triangles, model.materials[name].material.opacity) == (2, 0.5)


@pytest.mark.parametrize(
    ("declared", "encoding", "name"),
    [
        ("utf-16", "utf-16", "木.png"),
        ("utf-16", "utf-16-be", "木.png"),
        ("utf-8", "utf-16", "木.png"),
        ("utf-16", "utf-8", "木.png"),
        ("utf-8", "utf-8-sig", "木.png"),
        ("Shift_JIS", "shift_jis", "木.png"),
        ("ISO-8859-1", "latin-1", "tür.png"),
        ("windows-1251", "cp1251", "дуб.png"),
    ],
)
def test_collada_and_its_texture_names_are_decoded_as_declared(tmp_path, declared, encoding, name):
    libraries = f"""<image id="i"><init_from>{name}</init_from></image>
      <effect id="e"><profile_COMMON><technique><lambert><diffuse><texture texture="i"/></diffuse>
      </lambert></technique></profile_COMMON></effect>
      <material id="m"><instance_effect url="#e"/></material>"""
    source = collada_text('<node><instance_geometry url="#square"/></node>', libraries)
    data = source.replace("utf-8", declared).encode(encoding)
    [image] = load(write(tmp_path, {"a.dae": data, name: image_bytes([[9]])})).images.values()
    assert image.texels[0, 0, 0] == 9


@pytest.mark.parametrize(
    ("declared", "cause"), [("utf-8", r"line \d+ is not UTF-8"), ("x-odd", "is not in x-odd")]
)
def test_collada_that_is_not_as_it_declares_names_the_encoding(tmp_path, declared, cause):
    data = collada_text('<node name="tür"/>').replace("utf-8", declared).encode("latin-1")
    with pytest.raises(AssetError, match=cause):
        load(write(tmp_path, {"a.dae": data}))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has such file names")
def test_a_file_whose_name_has_the_same_legacy_bytes_is_found(tmp_path):
    files = {
        "a.obj": f"mtllib a.mtl\nusemtl m\n{OBJ_TRIANGLE}",
        "a.mtl": b"newmtl m\nmap_Kd t\xfcr.png",
        os.fsdecode(b"t\xfcr.png"): image_bytes([[9]]),
        os.fsdecode(b"t\xe4r.png"): image_bytes([[7]]),
    }
    path = write(tmp_path, files)
    assert list(find_files(path).files) == ["a.obj", "a.mtl", "t%FCr.png"]
    assert [image.texels[0, 0, 0] for image in load(path).images.values()] == [9]


def test_a_shift_jis_name_that_ends_in_a_backslash_continues_no_line(tmp_path):
    source = "o 表\n".encode("shift_jis") + OBJ_TRIANGLE.encode()
    assert load(write(tmp_path, {"a.obj": source})).triangles == 1


def test_colors_from_0_to_255_keep_their_hue_in_every_format(tmp_path):
    gltf = Gltf()
    gltf.square({"pbrMetallicRoughness": {"baseColorFactor": [204, 51, 0, 255]}})
    effect = """<effect id="e"><profile_COMMON><technique><lambert>
      <diffuse><color>204 51 0 255</color></diffuse></lambert></technique></profile_COMMON></effect>
      <material id="m"><instance_effect url="#e"/></material>"""
    files = {
        "a.glb": gltf.glb(),
        "a.dae": collada_text('<node><instance_geometry url="#square"/></node>', effect),
        "a.obj": f"mtllib a.mtl\nusemtl m\n{OBJ_TRIANGLE}",
        "a.scn": "material 0 0 0  204 51 0  0 0 0  0 0 0  0 0 0  1 1 0 sphere 0 0 0 0 1",
    }
    write(tmp_path, files | {"a.mtl": "newmtl m\nKd 204 51 0"})
    for name in files:
        model = load(tmp_path / name)
        fields = vars(model.materials[model.parts[0].material].material)
        assert_allclose(fields.get("color") or fields["base_color"], [0.8, 0.2, 0])
        assert any("0 to 255" in warning for warning in model.warnings)


def test_vertex_colors_in_bytes_that_are_not_marked_as_normalized(tmp_path):
    gltf = Gltf()
    gltf.square(COLOR_0=gltf.accessor([[204, 51, 0]] * 4, "u1"))
    assert_allclose(
        load(gltf.save(tmp_path)).parts[0].mesh.colors, np.tile([0.8, 0.2, 0, 1], (4, 1))
    )
