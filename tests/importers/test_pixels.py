"""From a file to pixels. The camera sees exactly the unit square, under a white sky."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rayfarm
from support.model_files import SQUARE, SQUARE_GLTF_UVS, Gltf, collada_text, image_bytes, write

pytestmark = pytest.mark.usefixtures("without_child")
RED, GREEN, BLUE, WHITE = [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]
QUARTERS = image_bytes(np.multiply([[RED, GREEN], [BLUE, WHITE]], 255))
UNLIT = {"KHR_materials_unlit": {}}
NEAREST = 9728


def picture(path, samples=4, **changes):
    camera = {"position": [0.5, 0.5, 2], "look_at": [0.5, 0.5, 0], "height": 1}
    scene = {
        "camera": {"type": "orthographic", **camera},
        "objects": [{"type": "model", "file": str(path)}],
        "environment": {"color": 1},
        "render": {"width": 2, "height": 2, "samples": samples, "filter": "box"},
    }
    return rayfarm.render(scene | changes, cpus=1, progress=False).image()[..., :3]


def unlit_square(use=None, image=QUARTERS, sampler=None, **attributes):
    gltf = Gltf()
    use = {"index": gltf.texture(image, magFilter=NEAREST, **sampler or {}), **(use or {})}
    gltf.square(
        {"extensions": UNLIT, "pbrMetallicRoughness": {"baseColorTexture": use}}, **attributes
    )
    return gltf


def test_a_gltf_texture_is_upright(tmp_path):
    assert_allclose(
        picture(unlit_square().save(tmp_path)), [[RED, GREEN], [BLUE, WHITE]], atol=1e-3
    )


@pytest.mark.parametrize(
    ("wrap", "top_row"), [(10497, [RED, GREEN]), (33071, [GREEN, GREEN]), (33648, [GREEN, RED])]
)
def test_wrap_modes_past_a_texture_transform(tmp_path, wrap, top_row):
    use = {"extensions": {"KHR_texture_transform": {"offset": [1, 0]}}}
    gltf = unlit_square(use, sampler={"wrapS": wrap})
    assert_allclose(picture(gltf.save(tmp_path))[0], top_row, atol=1e-3)


def test_a_texture_follows_the_second_uv_set(tmp_path):
    gltf = unlit_square({"texCoord": 1}, TEXCOORD_1=np.roll(SQUARE_GLTF_UVS, 2, axis=0))
    assert_allclose(picture(gltf.save(tmp_path)), [[WHITE, BLUE], [GREEN, RED]], atol=1e-3)


def test_a_fan_with_vertex_colors(tmp_path):
    gltf = Gltf()
    primitive = {"mode": 6, "material": gltf.add("materials", extensions=UNLIT)}
    gltf.add(
        "nodes", mesh=gltf.mesh(None, primitive, POSITION=SQUARE, COLOR_0=[[0.5, 0.25, 0]] * 4)
    )
    assert_allclose(picture(gltf.save(tmp_path)), np.full((2, 2, 3), [0.5, 0.25, 0]), atol=5e-3)


def test_one_texel_is_srgb_as_color_and_linear_as_data(tmp_path):
    gltf = unlit_square(image=image_bytes([[[128] * 4]]))
    assert_allclose(picture(gltf.save(tmp_path)), 0.216, atol=1e-3)
    gltf.root["materials"][0]["alphaMode"] = "BLEND"
    blended = picture(gltf.save(tmp_path), samples=1024).mean()
    assert blended == pytest.approx(0.502 * 0.216 + 0.498, abs=0.03)


@pytest.mark.parametrize("tangents", [{}, {"TANGENT": [[1, 0, 0, 1]] * 4}])
@pytest.mark.parametrize(("texel", "axis"), [([200, 128, 233], 0), ([128, 200, 233], 1)])
def test_a_normal_maps_red_leans_right_and_its_green_up(tmp_path, tangents, texel, axis):
    gltf = Gltf()
    material = {
        "normalTexture": {"index": gltf.texture(image_bytes([[texel]]))},
        "pbrMetallicRoughness": {"metallicFactor": 0},
    }
    gltf.square(material, NORMAL=[[0, 0, 1]] * 4, **tangents)

    def lit_from(side):
        direction = [-side * (axis == 0), -side * (axis == 1), -1]
        lights = [{"type": "directional", "direction": direction}]
        return picture(gltf.save(tmp_path), environment=None, lights=lights).mean()

    assert lit_from(1) > 2 * lit_from(-1)


@pytest.mark.parametrize("name", ["a.obj", "a.dae"])
def test_obj_and_collada_textures_are_upright(tmp_path, name):
    corners = "".join(f"v {x} {y} 0\nvt {x} {y}\n" for x, y, _ in SQUARE)
    libraries = """<library_images><image id="i"><init_from>a.png</init_from></image>
      <effect id="e"><profile_COMMON><technique><lambert>
        <diffuse><texture texture="i"/></diffuse>
      </lambert></technique></profile_COMMON></effect>
      <material id="m"><instance_effect url="#e"/></material></library_images>"""
    files = {
        "a.obj": f"mtllib a.mtl\nusemtl m\n{corners}f 1/1 2/2 3/3 4/4",
        "a.mtl": "newmtl m\nmap_Kd a.png",
        "a.dae": collada_text('<node><instance_geometry url="#square"/></node>', libraries),
        "a.png": image_bytes(np.kron([[RED, GREEN], [BLUE, WHITE]], np.full((32, 32, 1), 255))),
    }
    write(tmp_path, files)
    assert_allclose(picture(tmp_path / name, 256), [[RED, GREEN], [BLUE, WHITE]], atol=0.1)
