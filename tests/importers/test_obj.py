import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rayfarm_core.errors import AssetError
from support.model_files import (
    OBJ_TRIANGLE,
    TRIANGLE,
    area_vectors,
    image_bytes,
    load,
    placed_triangles,
    write,
)

pytestmark = pytest.mark.usefixtures("without_child")
POINTS = "v 0 0 0\nv 1 0 0\nv 0 1 0\n"
PNG = image_bytes([[[200, 100, 50]]])


def obj(folder, text):
    return load(write(folder, {"a.obj": text}))


def with_mtl(folder, keys, files=None, **options):
    files = {
        "a.obj": f"mtllib a.mtl\nusemtl m\n{OBJ_TRIANGLE}",
        "a.mtl": f"newmtl m\n{keys}",
        **(files or {}),
    }
    return load(write(folder, files), **options)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffv 0 0 0\r\nv 1 0 0\r\nv 0 1 0\r\nf 1 2 3",
        "v 0 0 0\rv 1 0 0\rv 0 1 0\rf 1 2 3\r",
        "  v\t0 0 0 # origin\n\n\tv 1e0 +0 -0.\nv 0 1 0 1\nf -3 -2 -1 # last\nv 5 5 5\n",
        "# from C:\\models\\\n" + POINTS + "f 1 \\\n2 3\n",
        POINTS + "vt 0\nvn 0 0 1\nf 1/1/1 2//1 3/1\n",
        POINTS + "f 1/1/1 2/2/2 3/3/3\n",
        POINTS + "f 1// 2// 3//\n",
    ],
)
def test_a_triangle_reads_the_same_however_it_is_saved(tmp_path, text):
    assert_array_equal(placed_triangles(obj(tmp_path, text)), [TRIANGLE])


@pytest.mark.parametrize("start", range(4))
@pytest.mark.parametrize(
    ("outline", "area"),
    [
        ([(0, 0), (2, 1), (4, 0), (2, 3)], 4),
        ([(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)], 7),
        ([(0, 0), (3, 0), (3, 3), (0, 3), (0, 0), (1, 1), (1, 2), (2, 2), (2, 1), (1, 1)], 8),
    ],
    ids=["dart", "u", "ring"],
)
def test_a_concave_polygon_covers_its_own_area_once(tmp_path, outline, area, start):
    corners = " ".join(str(n) for n in np.roll(np.arange(len(outline)) + 1, start))
    model = obj(tmp_path, "".join(f"v {x} 0 {y}\n" for x, y in outline) + f"f {corners}\n")
    areas = -area_vectors(placed_triangles(model))[:, 1]
    assert (len(areas), areas.sum()) == (len(outline) - 2, area)
    assert areas.min() >= 0


@pytest.mark.parametrize(
    ("first", "second", "distinct"),
    [("off", "0", 0), ("1", "1", 3), ("1", "2", 2), ("1", "off", 2)],
)
def test_normals_are_shared_only_within_a_smoothing_group(tmp_path, first, second, distinct):
    [part] = obj(tmp_path, f"{POINTS}v 0 0 1\ns {first}\nf 1 2 3\ns {second}\nf 1 3 4\n").parts
    normals = part.mesh.normals
    assert (0 if normals is None else len(np.unique(normals, axis=0))) == distinct


def test_each_corner_keeps_its_own_uv_and_normal(tmp_path):
    text = (
        POINTS + "vt 0 0\nvt .5 1\nvn 0 0 1\nvn 0 0 -1\nf 1/1/1 2/1/1 3/2/1\nf 1/2/2 3/2/2 2/1/2\n"
    )
    mesh = obj(tmp_path, text).parts[0].mesh
    assert_array_equal(mesh.uvs[0][mesh.faces][..., 1], [[0, 0, 1], [1, 1, 0]])
    assert_array_equal(mesh.normals[mesh.faces][..., 2], [[1] * 3, [-1] * 3])


def test_objects_groups_and_materials_make_named_parts(tmp_path):
    model = obj(
        tmp_path, POINTS + "o stůl\ng leg\nusemtl Material #25\nf 1 2 3\ng top\nf 1 2 3\nl 1 2\n"
    )
    assert [part.names for part in model.parts] == [("stůl", "leg"), ("stůl", "top")]
    assert list(model.materials) == ["Material #25"]
    assert model.ignored == ["lines, which have no surface (1)"]


def test_vertex_colors_are_srgb(tmp_path):
    model = obj(tmp_path, "v 0 0 0 1 .5 0\nv 1 0 0 1 .5 0\nv 0 1 0\nf 1 2 3\n")
    assert_allclose(model.parts[0].mesh.colors[[0, 2]], [[1, 0.214, 0, 1], [1, 1, 1, 1]], atol=1e-3)
    assert model.materials["default"].vertex_colors


def test_a_mesh_far_from_the_origin_keeps_its_detail(tmp_path):
    model = obj(tmp_path, "v 5000000 0 0\nv 5000000.01 0 0\nv 5000000 .01 0\nf 1 2 3\n")
    assert_allclose(area_vectors(placed_triangles(model)), [[0, 0, 5e-5]], rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (POINTS + "f 1 2 4\n", "line 4: a face refers to v 4, but the file has 3"),
        (POINTS + "f 0 1 2\n", "refers to v 0"),
        (POINTS + "f -4 1 2\n", "refers to v -4"),
        ("v 0 0 0\nv x y z\n", "line 2: 'x' is not a number"),
        ("v 0.5 0 0\nv 1,500 0 0\n", "line 2: '1,500' is ambiguous"),
        ("v 0 0 0\nv 1 0\n", "line 2: v needs 3 numbers"),
        ("v nan 0 0\n" + POINTS + "f 1 2 3\n", "not a finite number"),
        ("<html>Not found</html>", "not an OBJ"),
        (POINTS.encode("utf-16"), "UTF-16"),
        ("", "is empty"),
    ],
)
def test_an_error_names_its_cause(tmp_path, text, cause):
    with pytest.raises(AssetError, match=rf"^a\.obj: .*{cause}"):
        obj(tmp_path, text)


def test_a_missing_material_file_gives_grey_and_a_warning(tmp_path):
    model = obj(tmp_path, f"mtllib gone.mtl\nusemtl m\n{OBJ_TRIANGLE}")
    assert model.materials["m"].material.color == (0.5, 0.5, 0.5)
    assert "gone.mtl" in model.warnings[0]


def test_a_missing_texture_is_refused_by_name_unless_allowed(tmp_path):
    keys = "Kd 1 0 0\nmap_Kd gone.png"
    with pytest.raises(AssetError, match=r"a\.obj: a\.mtl: .*gone\.png.* is missing"):
        with_mtl(tmp_path, keys)
    model = with_mtl(tmp_path, keys, allow_missing=True)
    assert model.materials["m"].material.color == (1, 0, 0)
    assert "gone.png" in model.ignored[0]
    assert not with_mtl(tmp_path, keys, textures=False).ignored


@pytest.mark.parametrize(
    "line", ["-s 2 3 1 -o 0.5 -clamp on old oak.png", "old oak.png -s 2 3 -o 0.5 -clamp on"]
)
def test_map_options_are_not_the_file_name(tmp_path, line):
    texture = (
        with_mtl(tmp_path, f"Ka 1\nmap_Kd {line}", {"old oak.png": PNG})
        .materials["m"]
        .material.color
    )
    assert (texture.uv_matrix(), texture.wrap) == (((2, 0, 0.5), (0, 3, 0)), ("clamp", "clamp"))


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("Kd 0.25", {"type": "diffuse", "color": (0.25,) * 3}),
        ("Kd 2 0 0\nTr 1\nKs 1 1 1\nillum 1", {"type": "diffuse", "color": (1, 0, 0)}),
        ("Kd 1 0 0\nKs .5 .5 .5\nNs 30", {"type": "principled", "roughness": 0.5, "specular": 1}),
        ("Tr 0.25", {"opacity": 0.75}),
        ("d 0.25\nTr 0.25", {"opacity": 0.25}),
        ("Kd 0 0 0\nKs .9 .9 .9\nillum 5", {"type": "mirror", "color": (0.9,) * 3}),
        ("Kd 0 0 0\nNi 1.3\nTf .5 .25 .5\nillum 7", {"ior": 1.3, "transmittance": (1, 0.5, 1)}),
        ("Kd .02\nKs .9\nNs 10\nillum 3", {"type": "principled", "base_color": (0.02,) * 3}),
        ("Kd .02\nKs .5\nNs 1000\nillum 3", {"type": "principled", "base_color": (0.02,) * 3}),
        ("Kd 0\nKs .9\nNs 1000\nillum 3", {"type": "mirror"}),
        ("Kd 1 0 0\nd 0\nTr 1", {"type": "diffuse"}),
        ("Kd 1 0 0\nTf .25 .25 .25\nillum 4", {"opacity": 0.25}),
        ("Kd .5 .5 .5\nTf 1 1 1\nNi 1\nillum 4", {"type": "diffuse"}),
        ("Pr 0.2\nPm 1\nPc 0.5\nPcr 0.1", {"roughness": 0.2, "metallic": 1, "clearcoat": 0.5}),
    ],
)
def test_materials_map_to_what_viewers_show(tmp_path, keys, expected):
    material = with_mtl(tmp_path, keys).materials["m"].material
    assert {name: getattr(material, name) for name in expected} == expected


def test_emission_is_kept_and_unknown_keys_are_reported(tmp_path):
    model = with_mtl(tmp_path, "Ke 17 12 4\ndisp bumps.png")
    assert model.materials["m"].emission == (17, 12, 4)
    assert model.ignored == ["the material key 'disp'"]


def test_a_height_map_tilts_normals_downhill_and_a_normal_map_is_kept(tmp_path):
    rising_up_and_right = np.add.outer(np.arange(8)[::-1], np.arange(8)) * 18
    files = {"h.png": image_bytes(rising_up_and_right), "n.png": image_bytes([[[128, 128, 255]]])}
    model = with_mtl(tmp_path, "bump -bm 100 h.png", files)
    red, green, _, _ = model.images[model.materials["m"].material.normal.file].texels[4, 4]
    assert red == green < 120
    model = with_mtl(tmp_path, "map_Bump -bm 0.5 n.png", files)
    assert (len(model.images), model.materials["m"].material.normal.scale[0]) == (1, 0.5)


def test_d_0_beside_an_opaque_material_is_transparent_with_a_warning(tmp_path):
    files = {
        "a.obj": f"mtllib a.mtl\n{POINTS}usemtl m\nf 1 2 3\nusemtl collider\nf 1 2 3\n",
        "a.mtl": "newmtl m\nd 1\nnewmtl collider\nd 0\n",
    }
    model = load(write(tmp_path, files))
    assert model.materials["collider"].material.opacity == 0
    assert '"collider": d 0 makes it fully transparent' in model.warnings[0]


def test_blenders_illum_3_is_a_metal_with_its_own_color_and_roughness(tmp_path):
    keys = "# Blender 4.2 MTL File\nnewmtl m\nNs 250\nKa 1 1 1\nKd 1 .7 .3\nKs .5 .5 .5\nillum 3"
    gold = with_mtl(tmp_path, "", {"a.mtl": keys}).materials["m"].material
    assert (gold.base_color, gold.metallic, gold.roughness) == ((1, 0.7, 0.3), 1, 0.5)


def test_a_color_map_without_alpha_is_no_opacity_map(tmp_path):
    model = with_mtl(tmp_path, "map_Kd a.png\nmap_d a.png", {"a.png": PNG})
    assert model.materials["m"].material.type == "diffuse"


@pytest.mark.parametrize("key", ["norm", "bump"])
def test_a_normal_maps_strength_keeps_its_sign(tmp_path, key):
    model = with_mtl(tmp_path, f"{key} -bm -2 n.png", {"n.png": image_bytes([[[200, 128, 0]]])})
    assert (len(model.images), model.materials["m"].material.normal.scale[0]) == (1, -2)


def test_zbrush_colors_span_lines_and_a_wrong_count_is_reported(tmp_path):
    text = POINTS + "#MRGB ffff0000ff00ff00\n#MRGB 000000ff\nf 1 2 3\n"
    assert_array_equal(obj(tmp_path, text).parts[0].mesh.colors[:, :3], np.eye(3))
    assert "#MRGB" in obj(tmp_path, text + "v 5 5 5\n").ignored[0]
