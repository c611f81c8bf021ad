import numpy as np
import pytest

from rayfarm_core.errors import AssetError
from rayfarm_core.importers import find_files
from support.fbx_files import Fbx, rich_fbx
from support.model_files import image_bytes, load, placed_triangles, write

pytestmark = pytest.mark.usefixtures("without_child")
RED = image_bytes([[[255, 0, 0]]])


@pytest.fixture
def read(tmp_path):
    return lambda fbx, files=None: load(write(tmp_path, {"a.FBX": fbx.text(), **(files or {})}))


def corners(model):
    return sorted({*map(tuple, placed_triangles(model).reshape(-1, 3).round(5).tolist())})


def painted(**properties):
    fbx = Fbx()
    node = fbx.node("square")
    fbx.square(node)
    return fbx, fbx.material(node, **properties)


def test_inches_with_z_up_become_metres_with_y_up(read):
    fbx = Fbx(UpAxis=2, FrontAxis=1, FrontAxisSign=-1, UnitScaleFactor=2.54)
    fbx.square(fbx.node("square", Lcl_Translation=(0, 0, 100)))
    model = read(fbx)
    assert corners(model) == [(x, 2.54, z) for x in (0, 2.54) for z in (-2.54, 0)]
    assert model.up_axis == "z"


def test_a_node_turns_about_its_pivot_and_its_geometric_offset_spares_its_children(read):
    fbx = Fbx()
    turned = {"Lcl_Rotation": (0, 0, 180), "RotationPivot": (100, 0, 0)}
    parent = fbx.node("parent", GeometricTranslation=(0, 0, 300), **turned)
    fbx.connect(fbx.square(parent), fbx.node("child", parent))
    model = read(fbx)
    assert corners(model) == [(x, y, z) for x in (1, 2) for y in (-1, 0) for z in (0, 3)]
    assert model.parts[0].mesh is model.parts[1].mesh


def test_a_clip_moves_a_skin_and_a_blend_shape(tmp_path):
    model = load(write(tmp_path, {"a.fbx": rich_fbx(RED), "a.png": RED}))
    assert model.clips == {"wave": 1}
    assert corners(model.posed(["wave"], 0.5)) == [(0, 0, 0.5), (1, 0, 0), (1, 1, 0), (2, 1, 0)]
    assert (len(model.cameras), [light.type for light in model.lights]) == (1, ["spot"])


@pytest.mark.parametrize(
    ("properties", "opacity"),
    [
        ({"TransparencyFactor": 1, "TransparentColor": (0.25,) * 3}, 0.75),  # Maya's way.
        ({"TransparencyFactor": 0.25, "TransparentColor": (1,) * 3}, 0.75),  # 3ds Max's way.
        ({"TransparencyFactor": 1, "TransparentColor": (1,) * 3, "Opacity": 1}, 1),
    ],
)
def test_a_phong_material(read, properties, opacity):
    colors = {"DiffuseColor": (1, 0.5, 0), "DiffuseFactor": 0.5, "SpecularColor": (0.5,) * 3}
    fbx, _ = painted(ShininessExponent=30, **colors, **properties)
    material = read(fbx).materials["paint"].material
    assert (material.base_color, material.opacity) == ((0.5, 0.25, 0), opacity)
    assert material.roughness == pytest.approx((2 / 32) ** 0.25)


def test_a_pbr_material_of_3ds_max(read):
    values = {"ClassIDa": 0xD00F1E00 - 2**32, "ClassIDb": 0xBE77E500 - 2**32}
    values |= {"main|basecolor": (1, 0.5, 0, 1), "main|metalness": 1, "main|roughness": 0.25}
    fbx, _ = painted(**{f"3dsMax|{name}": value for name, value in values.items()})
    text = fbx.text().replace('"phong"', '"unknown"')
    fbx.text = lambda: text
    material = read(fbx).materials["paint"].material
    assert (material.base_color, material.metallic, material.roughness) == ((1, 0.5, 0), 1, 0.25)


def test_an_embedded_texture_needs_no_file(read, tmp_path):
    fbx, material = painted()
    fbx.texture(material, "DiffuseColor", "C:\\art\\red.png", RED, Scaling=(2, 3, 1))
    model = read(fbx)
    texture = model.materials["paint"].material.color
    assert model.images[texture.file].texels.tolist() == [[[255, 0, 0, 255]]]
    assert np.array_equal(texture.uv_matrix(), [[2, 0, 0], [0, 3, 0]])
    assert not find_files(tmp_path / "a.FBX").missing


def test_textures_are_found_where_shops_put_them_and_never_by_an_absolute_path(tmp_path):
    fbx, material = painted()
    fbx.texture(material, "DiffuseColor", tmp_path / "private/far/away/red.png")
    path = write(tmp_path, {"pack/source/a.fbx": fbx.text(), "private/far/away/red.png": RED})
    model = load(path)
    assert not model.images
    assert "red.png" in model.ignored[0]
    write(tmp_path, {"pack/textures/Red.png": RED})
    assert load(path).images


def test_one_missing_texture_among_others_is_an_error(read):
    fbx, material = painted()
    fbx.texture(material, "DiffuseColor", "red.png")
    fbx.texture(material, "Bump", "gone.png")
    with pytest.raises(AssetError, match=r'a\.FBX: .*"gone\.png" is missing'):
        read(fbx, {"red.png": RED})


def test_what_a_game_would_not_show_is_left_out_and_reported(read):
    fbx = Fbx()
    for name in "a_LOD0", "a_LOD1", "UCX_a", "b_LOD1":
        fbx.square(fbx.node(name))
    fbx.square(fbx.node("hidden", Visibility=0))
    model = read(fbx)
    assert sorted(model.nodes) == ["a_LOD0", "b_LOD1"]
    assert len(model.ignored) == 3


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = painted()[0].text()
    saved = b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()
    clean, other = (load(write(tmp_path, {"a.fbx": data})) for data in (text, saved))
    assert corners(clean) == corners(other)


@pytest.mark.parametrize("keep", [0.5, 0.9, 0.98])
def test_a_truncated_file_is_refused(tmp_path, keep):
    text = rich_fbx(RED)
    with pytest.raises(AssetError, match=r"a\.fbx: is (truncated|damaged)"):
        load(write(tmp_path, {"a.fbx": text[: int(keep * len(text))], "a.png": RED}))
