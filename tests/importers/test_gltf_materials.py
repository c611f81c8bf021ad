import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support.model_files import Gltf, image_bytes, ktx2_bytes, load

pytestmark = pytest.mark.usefixtures("without_child")
GREY_PNG = image_bytes([[[128, 128, 128, 64]]])


def material_of(gltf, folder, **fields):
    gltf.square({"name": "m", **fields})
    return load(gltf.save(folder)).materials["m"].material


def test_one_image_in_a_color_slot_and_a_data_slot_keeps_its_texels(tmp_path):
    gltf = Gltf()
    use = {"index": gltf.texture(GREY_PNG)}
    pbr = {"baseColorTexture": use, "metallicRoughnessTexture": use, "roughnessFactor": 0.5}
    gltf.square({"name": "m", "pbrMetallicRoughness": pbr, "normalTexture": use | {"scale": 2}})
    model = load(gltf.save(tmp_path))
    material, [image] = model.materials["m"].material, model.images.values()
    assert_array_equal(image.texels, [[[128, 128, 128, 64]]])
    assert material.base_color.file == material.normal.file == image.key
    assert (material.metallic.channel, material.roughness.channel) == ("b", "g")
    assert (material.roughness.scale[0], material.normal.scale[0], material.opacity) == (0.5, 2, 1)


@pytest.mark.parametrize(("mode", "cutoff"), [("MASK", 0.5), ("BLEND", None)])
def test_alpha_comes_from_the_base_color(tmp_path, mode, cutoff):
    gltf = Gltf()
    pbr = {"baseColorTexture": {"index": gltf.texture(GREY_PNG)}, "baseColorFactor": [1, 1, 1, 0.8]}
    material = material_of(gltf, tmp_path, pbrMetallicRoughness=pbr, alphaMode=mode)
    assert (material.opacity.channel, material.opacity.scale[0]) == ("a", 0.8)
    assert material.alpha_cutoff == cutoff


def test_a_transformed_texture_shows_the_texel_that_gltf_names(tmp_path):
    gltf = Gltf()
    transform = {"offset": [0.1, 0.2], "rotation": math.pi / 2, "scale": [2, 3], "texCoord": 1}
    index = gltf.texture(GREY_PNG, wrapS=33071, wrapT=33648, magFilter=9728)
    use = {"index": index, "extensions": {"KHR_texture_transform": transform}}
    texture = material_of(gltf, tmp_path, pbrMetallicRoughness={"baseColorTexture": use}).base_color
    assert (texture.wrap, texture.filter, texture.uv_set) == (("clamp", "mirror"), "nearest", 1)
    # In glTF, (0.3, 0.1) scales to (0.6, 0.3), turns to (0.3, -0.6) and moves to (0.4, -0.4).
    assert_allclose(np.array(texture.uv_matrix()) @ [0.3, 1 - 0.1, 1], [0.4, 1 + 0.4])


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("EXT_texture_webp", image_bytes([[[10, 200, 30, 255]]], "webp", lossless=True)),
        ("KHR_texture_basisu", ktx2_bytes([10, 200, 30, 255])),
    ],
    ids=["webp", "ktx2"],
)
def test_compressed_textures_are_decoded(tmp_path, name, data):
    pytest.importorskip("opengl_basisu")
    gltf = Gltf()
    source = gltf.add("images", bufferView=gltf.view(data))
    use = {"index": gltf.add("textures", extensions={name: {"source": source}})}
    gltf.square({"pbrMetallicRoughness": {"baseColorTexture": use}})
    [image] = load(gltf.save(tmp_path)).images.values()
    assert_array_equal(image.texels[0, 0], [10, 200, 30, 255])


def test_material_extensions_reach_the_principled_material(tmp_path):
    extensions = {
        "KHR_materials_transmission": {"transmissionFactor": 0.9},
        "KHR_materials_volume": {
            "thicknessFactor": 1,
            "attenuationDistance": 2,
            "attenuationColor": [1, 0.5, 0.25],
        },
        "KHR_materials_ior": {"ior": 1.33},
        "KHR_materials_specular": {"specularFactor": 0.7, "specularColorFactor": [2, 1, 1]},
        "KHR_materials_clearcoat": {"clearcoatFactor": 0.6, "clearcoatRoughnessFactor": 0.1},
        "KHR_materials_sheen": {"sheenColorFactor": [0, 0, 1], "sheenRoughnessFactor": 0.3},
    }
    made = material_of(Gltf(), tmp_path, extensions=extensions)
    assert (made.transmission, made.thin_walled, made.ior) == (0.9, False, 1.33)
    assert_allclose(np.exp(-2 * np.array(made.absorption)), [1, 0.5, 0.25])
    assert (made.specular, made.specular_color) == (0.7, (2, 1, 1))
    assert (made.clearcoat, made.clearcoat_roughness) == (0.6, 0.1)
    assert (made.sheen_color, made.sheen_roughness) == ((0, 0, 1), 0.3)


def test_anisotropy_has_its_strength_in_blue_and_its_direction_in_the_same_image(tmp_path):
    gltf = Gltf()
    brushed = {"anisotropyStrength": 0.6, "anisotropyRotation": 8}
    brushed["anisotropyTexture"] = {"index": gltf.texture(GREY_PNG)}
    made = material_of(gltf, tmp_path, extensions={"KHR_materials_anisotropy": brushed})
    assert (made.anisotropy.channel, made.anisotropy.scale[0]) == ("b", 0.6)
    assert made.anisotropy_direction.file == made.anisotropy.file
    assert made.anisotropy_rotation == pytest.approx(8 - math.tau)


def test_a_films_thickness_is_its_maximum_unless_a_texture_spans_the_range(tmp_path):
    film = {"iridescenceFactor": 0.7, "iridescenceIor": 1.8, "iridescenceThicknessMaximum": 600}
    made = material_of(Gltf(), tmp_path, extensions={"KHR_materials_iridescence": film})
    assert (made.iridescence, made.iridescence_ior, made.iridescence_thickness) == (0.7, 1.8, 600)
    gltf = Gltf()
    film["iridescenceThicknessTexture"] = {"index": gltf.texture(GREY_PNG)}
    made = material_of(gltf, tmp_path, extensions={"KHR_materials_iridescence": film})
    thickness = made.iridescence_thickness
    assert (thickness.a[0], thickness.b[0], thickness.factor.channel) == (100, 600, "g")


def test_diffuse_transmission_and_dispersion(tmp_path):
    gltf = Gltf()
    leaf = {"diffuseTransmissionFactor": 0.25, "diffuseTransmissionColorFactor": [1, 0.5, 0]}
    leaf["diffuseTransmissionTexture"] = {"index": gltf.texture(GREY_PNG)}
    extensions = {"KHR_materials_diffuse_transmission": leaf}
    extensions["KHR_materials_dispersion"] = {"dispersion": 0.35}
    made = material_of(gltf, tmp_path, extensions=extensions)
    assert (made.diffuse_transmission.channel, made.diffuse_transmission.scale[0]) == ("a", 0.25)
    assert (made.diffuse_transmission_color, made.dispersion) == ((1, 0.5, 0), 0.35)


def test_specular_glossiness_keeps_its_reflectance_and_gloss(tmp_path):
    older = {"diffuseFactor": [0, 1, 0, 1], "specularFactor": [0.4] * 3, "glossinessFactor": 0.75}
    made = material_of(Gltf(), tmp_path, extensions={"KHR_materials_pbrSpecularGlossiness": older})
    assert (made.base_color, made.metallic, made.roughness) == ((0, 1, 0), 0, 0.25)
    assert_allclose(np.multiply(made.specular_color, 0.04), 0.4)


def test_emission_and_unlit(tmp_path):
    gltf = Gltf()
    strength = {"KHR_materials_emissive_strength": {"emissiveStrength": 4}}
    gltf.square(
        {"name": "m", "emissiveFactor": [1, 0.5, 0], "extensions": strength, "doubleSided": True}
    )
    gltf.square({"name": "m", "extensions": {"KHR_materials_unlit": {}}})
    materials = load(gltf.save(tmp_path)).materials
    assert (materials["m"].emission, materials["m"].double_sided) == ((4, 2, 0), True)
    assert materials["m.2"].material.type == "unlit"


def test_variants_name_other_materials(tmp_path):
    gltf = Gltf()
    gltf.square({"name": "plain"})
    mappings = [{"material": gltf.add("materials", name="gold"), "variants": [1]}]
    gltf.root["meshes"][0]["primitives"][0]["extensions"] = {
        "KHR_materials_variants": {"mappings": mappings}
    }
    gltf.root["extensions"] = {
        "KHR_materials_variants": {"variants": [{"name": "a"}, {"name": "b"}]}
    }
    model = load(gltf.save(tmp_path))
    assert model.variants == ["a", "b"]
    assert (model.parts[0].material, model.parts[0].variants) == ("plain", {"b": "gold"})


def test_cameras_lose_their_nodes_scale(tmp_path):
    gltf = Gltf()
    lenses = {
        "perspective": {"yfov": math.pi / 2, "znear": 0.1},
        "orthographic": {"xmag": 4, "ymag": 2, "znear": 0, "zfar": 9},
    }
    for kind, lens in lenses.items():
        camera = gltf.add("cameras", type=kind, **{kind: lens})
        gltf.add("nodes", name=kind, camera=camera, scale=[5, 5, 5], translation=[1, 2, 3])
    first, second = load(gltf.save(tmp_path)).cameras
    assert_allclose(first.to_model[:3], [[1, 0, 0, 1], [0, 1, 0, 2], [0, 0, 1, 3]])
    assert (first.name, first.half_height, first.far) == ("perspective", pytest.approx(1), None)
    assert (second.orthographic, second.half_height, second.aspect, second.far) == (True, 2, 2, 9)


@pytest.mark.parametrize(("candela", "intensity"), [(20, 20), (683 * 20, 20)])
def test_lights_tuned_for_a_viewer_or_in_real_units_are_as_bright(tmp_path, candela, intensity):
    gltf = Gltf()
    gltf.square()
    light = {"type": "spot", "intensity": candela, "spot": {"outerConeAngle": math.pi / 6}}
    gltf.root["extensions"] = {"KHR_lights_punctual": {"lights": [light]}}
    gltf.add("nodes", translation=[0, 0, 3], extensions={"KHR_lights_punctual": {"light": 0}})
    model = load(gltf.save(tmp_path))
    [spot] = model.lights
    assert (spot.position, spot.direction) == ((0, 0, 3), (0, 0, -1))
    assert (spot.intensity[0], spot.outer_angle) == pytest.approx((intensity, 30))
    assert bool(model.warnings) == (candela != intensity)


def test_a_normal_textures_scale_keeps_its_sign(tmp_path):
    gltf = Gltf()
    use = {"index": gltf.texture(GREY_PNG), "scale": -2}
    coat = {"KHR_materials_clearcoat": {"clearcoatFactor": 1, "clearcoatNormalTexture": use}}
    material = material_of(gltf, tmp_path, normalTexture=use, extensions=coat)
    assert material.normal.scale[0] == material.clearcoat_normal.scale[0] == -2


def test_a_hidden_node_hides_its_meshes_and_lights_but_not_its_camera(tmp_path):
    gltf = Gltf()
    gltf.root["extensions"] = {"KHR_lights_punctual": {"lights": [{"type": "point"}]}}
    lens = gltf.add("cameras", type="perspective", perspective={"yfov": 1})
    eye = gltf.add(
        "nodes", name="eye", camera=lens, extensions={"KHR_lights_punctual": {"light": 0}}
    )
    hidden = {"KHR_node_visibility": {"visible": False}}
    gltf.add("nodes", children=[eye, gltf.square()], extensions=hidden)
    model = load(gltf.save(tmp_path))
    assert ([camera.name for camera in model.cameras], model.parts, model.lights) == (
        ["eye"],
        [],
        [],
    )
