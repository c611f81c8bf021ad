"""Layers, packages and variants, and that the library reaches only the job's files."""

import zipfile

import numpy as np
import pytest
from pxr import Sdf

from rayfarm_core.cache import LruCache
from rayfarm_core.errors import AssetError
from rayfarm_core.importers import find_files, load_model
from support.model_files import as_assets, image_bytes, load, write
from support.usd_files import (
    UVS,
    at,
    binding,
    bounds_of,
    layer,
    load_stage,
    material,
    material_of,
    ops,
    package,
    prim,
    shader,
    square,
)

pytestmark = pytest.mark.usefixtures("without_child")
PART = layer(prim("Xform", "Part", square()), 'defaultPrim = "Part"')
PNG = image_bytes([[[1, 2, 3]]])


def textured(file):
    texture = shader("Texture", "UsdUVTexture", f"asset inputs:file = @{file}@")
    color = "color3f inputs:diffuseColor.connect = </M/Texture.outputs:rgb>"
    return material("M", color, nodes=[texture]) + square("Square", UVS, binding("M"))


def names_of(model):
    return sorted("/".join(part.names) for part in model.parts)


def test_every_kind_of_arc_is_composed_and_its_files_are_found(tmp_path):
    files = {
        "layers/sub.usda": layer(textured("../maps/wood.png")),
        "layers/Part.USDA": PART,
        "maps/wood.png": PNG,
    }
    model = load_stage(
        tmp_path,
        prim("", "Referenced", meta=r"references = @layers\\part.usda@"),
        prim("", "Payload", meta="payload = @./layers/Part.USDA@</Part>"),
        prim("Xform", "Class", square(), specifier="class"),
        prim("", "Heir", meta="inherits = </Class>"),
        prim("Xform", "Over", square(), specifier="over"),
        prim("Xform", "Inactive", square(), meta="active = false"),
        header="subLayers = [@layers/sub.usda@]",
        files=files,
    )
    assert names_of(model) == ["Heir/Square", "Payload/Square", "Referenced/Square", "Square"]
    assert set(find_files(tmp_path / "a.usda").files) >= {"layers/sub.usda", "maps/wood.png"}
    assert len(model.images) == 1
    assert not (model.warnings or model.ignored)


def test_a_sublayer_keeps_its_time_offset(tmp_path):
    moving = layer(square("Square", ops(translateX="{0: 0, 10: 10}")))
    header = "metersPerUnit = 1\nendTimeCode = 40\nsubLayers = [@b.usda@ (offset = 4; scale = 2)]"
    model = load_stage(tmp_path, header=header, files={"b.usda": moving})
    assert at(model, 10).parts[0].to_model[0, 0, 3] == pytest.approx(3)


@pytest.mark.parametrize(
    "clips",
    [
        "asset[] assetPaths = [@c.01.usda@, @c.02.usda@]\ndouble2[] active = [(1, 0), (2, 1)]",
        'string templateAssetPath = "c.##.usda"\ndouble templateStartTime = 1\n'
        "double templateEndTime = 2\ndouble templateStride = 1",
    ],
)
def test_value_clips_give_time_samples(tmp_path, clips):
    meta = f'clips = {{\ndictionary default = {{\nstring primPath = "/C"\n{clips}\n}}\n}}'
    files = {
        f"c.0{n}.usda": layer(prim("", "C", ops(translateX=f"{{{n}: {10 * n}}}"))) for n in (1, 2)
    }
    order = 'double xformOp:translateX\nuniform token[] xformOpOrder = ["xformOp:translateX"]'
    model = load_stage(tmp_path, square("Square", order, meta=meta), files=files)
    assert [at(model, n).parts[0].to_model[0, 0, 3] for n in (1, 2)] == [10, 20]
    (tmp_path / "c.02.usda").unlink()
    with pytest.raises(AssetError, match=r'the layer "c\.02\.usda" is missing'):
        load(tmp_path / "a.usda")


def test_an_expression_names_a_layer(tmp_path):
    header = 'expressionVariables = {\nstring NAME = "part"\n}'
    user = prim("", "A", meta='references = @`"${NAME}.usda"`@')
    assert len(load_stage(tmp_path, user, header=header, files={"part.usda": PART}).parts) == 1


@pytest.mark.parametrize(
    ("header", "meta"),
    [
        ("subLayers = [@{path}@]", ""),
        ("", "references = @{path}@"),
        ("", "prepend payload = @{path}@"),
        ("", "references = @../{name}/secret.usda@"),
        ("", "references = @{path}:SDF_FORMAT_ARGS:a=b@"),
        ("", "references = @{folder}/secret.usdz[secret.usda]@"),
        ('expressionVariables = {{\nstring P = "{path}"\n}}', "references = @`${{P}}`@"),
        (
            "",
            "clips = {{\ndictionary default = {{\nasset[] assetPaths = [@{path}@]\n"
            'string primPath = "/Part"\ndouble2[] active = [(0, 0)]\n}}\n}}',
        ),
    ],
)
def test_a_layer_that_is_not_among_the_assets_is_never_opened(tmp_path, header, meta):
    secret = write(tmp_path, {"secret.usda": PART, "secret.usdz": package({"secret.usda": PART})})
    fields = {"path": secret, "folder": tmp_path, "name": tmp_path.name}
    text = layer(prim("Xform", "A", meta=meta.format(**fields)), header.format(**fields))
    assets = as_assets({"a.usda": write(tmp_path, {"a.usda": text})})
    with pytest.raises(AssetError, match=r"a\.usda: the layer .*secret.* is missing"):
        load_model("a.usda", assets, LruCache(0))
    model = load_model("a.usda", assets, LruCache(0), allow_missing=True)
    assert not model.parts
    assert "secret" in model.ignored[0]


def test_a_texture_that_is_not_among_the_assets_is_never_opened(tmp_path):
    path = write(tmp_path, {"a.usda": layer(textured(tmp_path / "b.png")), "b.png": PNG})
    with pytest.raises(AssetError, match=r"the texture .*b\.png.* is missing"):
        load_model("a.usda", as_assets({"a.usda": path}), LruCache(0))


def test_the_client_uploads_only_files_of_the_kind_referred_to(tmp_path):
    text = layer(textured("key.png") + prim("", "A", meta="references = @notes.txt@"))
    path = write(tmp_path, {"a.usda": text, "key.png": "a secret", "notes.txt": PART})
    assert list(find_files(path).files) == ["a.usda"]


VARIANTS = prim(
    "Xform",
    "Asset",
    'variantSet "shape" = {',
    f'"flat" {{\n{square()}}}',
    '"round" (variantSets = "size"\nvariants = {\nstring size = "small"\n}) {',
    'variantSet "size" = {',
    *(
        f'"{name}" {{\n{prim("Sphere", "Ball", f"double radius = {radius}")}}}'
        for name, radius in [("small", 1), ("large", 5)]
    ),
    "}\n}",
    '"broken" (references = @absent.usda@) {\n}',
    "}",
    meta='variants = {\nstring shape = "flat"\n}\nvariantSets = "shape"',
)


def test_variants_are_listed_and_chosen(tmp_path):
    model = load_stage(tmp_path, VARIANTS)
    assert names_of(model) == ["Asset/Square"]
    assert list(model.variants) == ["shape=broken", "shape=flat", "shape=round"]
    for variant, radius in [("shape=round", 1), ("size=large, /Asset{shape=round}", 5)]:
        model = load(tmp_path / "a.usda", variant=variant)
        assert variant in model.variants
        assert model.parts[0].to_model[0, 0, 0] == radius
    for unknown in "shape=cube", "round", "shape=round,size=huge", "/Other{shape=round}":
        assert unknown not in load(tmp_path / "a.usda", variant=unknown).variants
    with pytest.raises(AssetError, match=r'"absent\.usda" is missing'):
        load(tmp_path / "a.usda", variant="shape=broken")


def test_a_variant_is_chosen_inside_instances(tmp_path):
    files = {"b.usda": layer(prim("Xform", "B", VARIANTS), 'defaultPrim = "B"')}
    copies = [prim("", name, meta="references = @b.usda@\ninstanceable = 1") for name in "XY"]
    model = load_stage(tmp_path, *copies, files=files, variant="shape=round")
    assert names_of(model) == ["X/Asset/Ball", "Y/Asset/Ball"]


def test_variants_of_one_file_have_different_mesh_keys(tmp_path):
    choices = [f'"{n}" {{\n{prim("Capsule", "C", f"double height = {n}")}}}' for n in (1, 2)]
    asset = prim("Xform", "A", 'variantSet "h" = {', *choices, "}", meta='variantSets = "h"')
    cache = LruCache(1 << 30)
    one, two = (load_stage(tmp_path, asset, variant=f"h={n}", cache=cache) for n in (1, 2))
    assert one.parts[0].mesh.key != two.parts[0].mesh.key


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_package_holds_layers_textures_and_other_packages(tmp_path, compression):
    root = layer(textured("0/wood.png") + prim("", "Inner", meta="references = @inner.usdz@"))
    entries = {"root.usda": root, "0/wood.png": PNG, "inner.usdz": package({"part.usda": PART})}
    model = load(write(tmp_path, {"a.usdz": package(entries, compression)}))
    assert names_of(model) == ["Inner/Square", "Square"]
    assert model.images[material_of(model).base_color.file].texels.tolist() == [[[1, 2, 3, 255]]]


def test_a_path_may_lead_into_a_package(tmp_path):
    files = {"b.usdz": package({"part.usda": PART, "0/wood.png": PNG})}
    assert len(load_stage(tmp_path, textured("b.usdz[0/wood.png]"), files=files).images) == 1


def test_binary_and_text_layers_give_the_same_model_under_any_extension(tmp_path):
    text = layer(square("Square", ops(rotateY="30")))
    source = Sdf.Layer.CreateAnonymous()
    source.ImportFromString(text)
    source.Export(str(tmp_path / "binary.usdc"))
    binary = (tmp_path / "binary.usdc").read_bytes()
    files = {"a.usda": text, "b.USD": binary, "c.usda": binary}
    files["d.usd"] = "\ufeff" + text.replace("\n", "\r\n")
    write(tmp_path, files)
    first, *others = (bounds_of(load(tmp_path / name).parts[0]) for name in files)
    assert all(np.array_equal(first, other) for other in others)
    with pytest.raises(AssetError, match=r"b\.USD: is .*damaged"):
        load(write(tmp_path, {"b.USD": binary[:300]}))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.usda": "solid cube"}, r"a\.usda: is not USD"),
        ({"a.usda": PART.encode("utf-16")}, "UTF-16"),
        ({"a.usda": PART[:-30]}, r"a\.usda: is truncated or damaged \(line \d+"),
        (
            {"a.usda": layer("", "subLayers = [@b.usda@]"), "b.usda": PART[:-30]},
            r"b\.usda: is trunc",
        ),
        ({"a.usdz": package({"a.usda": PART})[:-40]}, r"a\.usdz: is a truncated or damaged USDZ"),
        ({"a.usdz": package({"a.png": PNG})}, "holds no USD layer"),
        ({"a.usda": layer(prim("", "A", meta="payload = @b.abc@"))}, r"b\.abc.* is of a format"),
    ],
)
def test_damage_is_refused_with_the_file_and_the_cause(tmp_path, files, message):
    with pytest.raises(AssetError, match=message):
        load(write(tmp_path, files))


def test_a_cycle_of_references_is_reported_by_the_files_names(tmp_path):
    model = load_stage(tmp_path, square("A", meta="references = @a.usda@</A>"))
    assert len(model.parts) == 1
    assert "a.usda" in model.warnings[0]
    assert "anon" not in model.warnings[0]


@pytest.mark.parametrize(
    ("meta", "message"),
    [
        ("references = </L{n}>", "prims once its references are expanded"),
        ("inherits = </L{n}>", "prims once its references are expanded"),
        ("references = </L{n}>\ninstanceable = 1", "10,000,000,000 separately placed shapes"),
    ],
)
def test_a_bomb_of_arcs_is_refused_before_it_is_expanded(tmp_path, meta, message):
    levels = [prim("Xform", "L0", square(), specifier="class")]
    for level in range(10):
        copies = [prim("", f"C{copy}", meta=meta.format(n=level)) for copy in range(10)]
        levels.append(
            prim("Xform", f"L{level + 1}", *copies, specifier="class" if level < 9 else "def")
        )
    with pytest.raises(AssetError, match=message):
        load_stage(tmp_path, *levels)


def test_a_bomb_of_instancers_is_refused_before_it_is_expanded(tmp_path):
    inner = square("P")
    for _ in range(5):
        points = f"int[] protoIndices = {[0] * 100}\npoint3f[] positions = {[(0, 0, 0)] * 100}"
        inner = prim("PointInstancer", "P", "rel prototypes = <P>", points, inner)
    with pytest.raises(AssetError, match="10,000,000,000 instances"):
        load_stage(tmp_path, inner)


def test_a_package_that_unpacks_to_a_huge_size_is_refused(tmp_path):
    bomb = package({"a.usda": PART + " " * (17 << 20)}, zipfile.ZIP_DEFLATED)
    with pytest.raises(AssetError, match="200 times its stored size"):
        load(write(tmp_path, {"a.usdz": bomb}))
