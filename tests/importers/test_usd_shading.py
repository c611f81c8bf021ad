"""USD's materials, textures, lights and cameras."""

import math

import numpy as np
import pytest
from pxr import Gf, Usd, UsdGeom

from rayfarm_core import scene as fmt
from rayfarm_core.assembly import assemble
from rayfarm_core.cache import LruCache
from rayfarm_core.errors import SceneError
from rayfarm_core.importers import find_files
from support.ies_files import WALL_WASHER
from support.model_files import as_assets, image_bytes, write
from support.usd_files import (
    MATERIALX,
    UVS,
    at,
    binding,
    bounds_of,
    layer,
    load_stage,
    material,
    material_of,
    ops,
    prim,
    shader,
    square,
)

pytestmark = pytest.mark.usefixtures("without_child")
TEXEL = np.array([51, 102, 204, 153])
FILES = {"a.png": image_bytes([[TEXEL.tolist()]])}
BOUND = square("Square", UVS, binding("M"))


def linear(encoded):
    return ((encoded + 0.055) / 1.055) ** 2.4


def connect(name, node, output):
    return f"float inputs:{name}.connect = </M/{node}.outputs:{output}>"


def textured(tmp_path, name, output, *lines, nodes=(), mesh=BOUND):
    texture = shader("T", "UsdUVTexture", "asset inputs:file = @a.png@", *lines)
    made = material("M", connect(name, "T", output), nodes=[texture, *nodes])
    return load_stage(tmp_path, made, mesh, files=FILES)


def value_of(model, texture, is_color):
    """Read a one-texel texture as the renderer does."""
    texel = model.images[texture.file].texels[0, 0] / 255
    if is_color:
        return linear(texel[:3]) * texture.scale
    return texel["rgba".index(texture.channel)] * texture.scale[0]


def assembled(tmp_path, *prims, files=FILES, header="metersPerUnit = 1", **options):
    path = write(tmp_path, {"a.usda": layer("\n".join(prims), header), **files})
    document = {"objects": [{"type": "model", "file": "a.usda", **options}]}
    scene = fmt.parse(document | {"render": {"width": 400, "height": 200}})
    return assemble(scene, 1, as_assets(find_files(path).files), LruCache(0), cores=1)


def test_a_preview_surface_gives_its_plain_values(tmp_path):
    values = {
        "metallic": 0.25,
        "roughness": 0.75,
        "clearcoat": 1,
        "clearcoatRoughness": 0.5,
        "ior": 2,
    }
    inputs = [f"float inputs:{name} = {value}" for name, value in values.items()]
    model = load_stage(
        tmp_path, material("M", *inputs, "color3f inputs:emissiveColor = (1, 2, 3)"), BOUND
    )
    found = material_of(model)
    assert (
        found.metallic,
        found.roughness,
        found.clearcoat,
        found.clearcoat_roughness,
        found.ior,
    ) == tuple(values.values())
    assert found.base_color == pytest.approx((0.18, 0.18, 0.18))
    assert model.materials["M"].emission == (1, 2, 3)


def test_opacity_is_a_pane_a_fade_or_a_cutout(tmp_path):
    def with_opacity(line):
        return material_of(
            load_stage(tmp_path, material("M", "float inputs:opacity = 0.25", line), BOUND)
        )

    pane = with_opacity("")
    assert (pane.a.type, pane.a.thin, pane.b.opacity, pane.factor) == ("glass", True, 1, 0.25)
    assert with_opacity('token inputs:opacityMode = "presence"').opacity == 0.25
    assert with_opacity("float inputs:opacityThreshold = 0.5").alpha_cutoff == 0.5


@pytest.mark.parametrize(
    ("name", "output", "lines", "expected"),
    [
        ("diffuseColor", "rgb", "", linear(TEXEL[:3] / 255)),
        ("diffuseColor", "rgb", 'token inputs:sourceColorSpace = "raw"', TEXEL[:3] / 255),
        ("diffuseColor", "a", "", [0.6] * 3),
        (
            "diffuseColor",
            "rgb",
            "float4 inputs:scale = (1, 0.5, -1, 1)\nfloat4 inputs:bias = (0.1, 0, 1, 0)",
            linear(TEXEL[:3] / 255) * [1, 0.5, -1] + [0.1, 0, 1],
        ),
        ("roughness", "g", "float4 inputs:scale = (1, 0.5, 1, 1)", 0.2),
        ("roughness", "b", 'token inputs:sourceColorSpace = "sRGB"', linear(0.8)),
        ("roughness", "r", "float4 inputs:scale = (-1,1,1,1)\nfloat4 inputs:bias = (1,0,0,0)", 0.8),
        ("opacity", "a", "", 0.6),
    ],
)
def test_a_texture_has_its_channel_scale_bias_and_color_space(
    tmp_path, name, output, lines, expected
):
    model = textured(tmp_path, name, output, lines)
    texture = getattr(material_of(model), name.replace("diffuseColor", "base_color"))
    assert value_of(model, texture, name == "diffuseColor") == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    ("scale", "bias", "expected"),
    [
        ((2, 2, 2), (-1, -1, -1), (-0.6, -0.2, 0.6)),
        ((1, 1, 1), (0, 0, 0), (-0.6, -0.2, 0.6)),
        ((-4, 2, 1), (2, -1, 0), (1.2, -0.2, 0.8)),
    ],
)
def test_a_normal_map_is_decoded_by_its_scale_and_bias(tmp_path, scale, bias, expected):
    lines = f"float4 inputs:scale = {(*scale, 1)}\nfloat4 inputs:bias = {(*bias, 0)}"
    model = textured(tmp_path, "normal", "rgb", lines)
    normal = model.images[material_of(model).normal.file].texels[0, 0, :3] / 127.5 - 1
    assert normal / normal[2] == pytest.approx(np.divide(expected, expected[2]), abs=0.03)


def test_coordinates_come_from_the_named_primvar_through_a_transform(tmp_path):
    move = "float inputs:rotation = 90\nfloat2 inputs:scale = (2, 3)\n"
    move += "float2 inputs:translation = (5, 7)"
    nodes = [
        shader("Move", "UsdTransform2d", move, connect("in", "Reader", "result")),
        shader(
            "Reader", "UsdPrimvarReader_float2", "string inputs:varname.connect = </M.inputs:set>"
        ),
        'token inputs:set = "second"',
    ]
    mesh = square("Square", UVS, "float2[] primvars:second = [(4, 4)]", binding("M"))
    lines = connect("st", "Move", "result"), 'token inputs:wrapT = "mirror"'
    model = textured(tmp_path, "diffuseColor", "rgb", *lines, nodes=nodes, mesh=mesh)
    texture = material_of(model).base_color
    assert (texture.uv_matrix(), texture.wrap) == (((0, -3, 5), (2, 0, 7)), ("repeat", "mirror"))
    assert (model.parts[0].mesh.uvs[texture.uv_set] == 4).all()


def test_a_texture_that_wraps_to_black_is_black_outside(tmp_path):
    model = textured(tmp_path, "diffuseColor", "rgb", 'token inputs:wrapS = "black"')
    texture = material_of(model).base_color
    assert model.images[texture.file].texels[0, :, 0].tolist() == [0, 51, 0]
    assert texture.wrap[0] == "clamp"
    assert np.array(texture.uv_matrix()) @ [1, 1, 1] == pytest.approx([2 / 3, 1])


def test_the_tiles_of_a_udim_set_are_found_and_reach_the_world(tmp_path):
    files = {f"maps/t.{tile}.png": image_bytes([[tile % 256]]) for tile in (1001, 1012)}
    texture = shader("T", "UsdUVTexture", "asset inputs:file = @maps/t.<UDIM>.png@")
    made = material("M", connect("diffuseColor", "T", "rgb"), nodes=[texture])
    world, _ = assembled(tmp_path, made, BOUND, files=files)
    tiles = {name[-4:]: image.texels[0, 0, 0] for name, image in world.images.items()}
    assert tiles == {"1001": 1001 % 256, "1012": 1012 % 256}


@pytest.mark.parametrize(
    ("kind", "weight", "metallic", "normal"),
    [
        ("standard_surface", "base", "metalness", "normal"),
        ("open_pbr_surface", "base_weight", "base_metalness", "geometry_normal"),
    ],
)
def test_a_materialx_surface_gives_its_values_and_images(tmp_path, kind, weight, metallic, normal):
    nodes = [
        shader(
            "Image",
            "ND_tiledimage_color3",
            "asset inputs:file = @a.png@",
            "float2 inputs:uvtiling = (2, 2)",
        ),
        shader(
            "Tint",
            "ND_multiply_color3",
            connect("in1", "Image", "out"),
            "color3f inputs:in2 = (1, 0.5, 1)",
        ),
        shader("Blue", "ND_extract_color3", connect("in", "Image", "out"), "int inputs:index = 2"),
        shader("Normal", "ND_normalmap_float", connect("in", "Image", "out")),
    ]
    inputs = [connect("base_color", "Tint", "out"), connect("specular_roughness", "Blue", "out")]
    inputs += [
        connect(normal, "Normal", "out"),
        f"float inputs:{weight} = 0.5",
        f"float inputs:{metallic} = 1",
    ]
    made = material("M", *inputs, nodes=nodes, kind=f"ND_{kind}_surfaceshader")
    model = load_stage(tmp_path, made, BOUND, files=FILES)
    found = material_of(model)
    assert (found.base_color.scale, found.metallic, found.roughness.channel) == (
        (0.5, 0.25, 0.5),
        1,
        "b",
    )
    assert found.normal.file == found.base_color.file
    assert found.normal.uv_matrix() == ((2, 0, 0), (0, 2, 0))
    assert not model.warnings


@pytest.mark.parametrize(
    ("kind", "lines", "expected"),
    [
        ("mix", [connect("mix", "I", "out"), "float inputs:bg = 1", "float inputs:fg = 0.5"], 0.9),
        ("mix", [connect("fg", "I", "out"), "float inputs:bg = 1", "float inputs:mix = 0.5"], 0.6),
        ("remap", [connect("in", "I", "out"), "float inputs:outlow = 0.5"], 0.6),
        ("invert", [connect("in", "I", "out")], 0.8),
        ("subtract", [connect("in2", "I", "out"), "float inputs:in1 = 0.6"], 0.4),
        ("divide", [connect("in1", "I", "out"), "float inputs:in2 = 4"], 0.05),
    ],
)
def test_materialx_arithmetic_on_an_image_is_kept(tmp_path, kind, lines, expected):
    image = shader("I", "ND_image_float", "asset inputs:file = @a.png@")
    nodes = [image, shader("N", f"ND_{kind}_float", *lines)]
    made = material(
        "M", connect("metallic", "N", "out"), nodes=nodes, kind="ND_gltf_pbr_surfaceshader"
    )
    model = load_stage(tmp_path, made, BOUND, files=FILES)
    assert value_of(model, material_of(model).metallic, False) == pytest.approx(expected, abs=0.005)


def test_what_lies_below_a_materialx_surface_is_measured_in_metres(tmp_path):
    inputs = {"subsurface": 0.25, "subsurface_scale": 3, "transmission": 1}
    inputs |= {"transmission_color": 0.5, "transmission_depth": 2}
    lines = [f"float inputs:{name} = {value}" for name, value in inputs.items()]
    made = material("M", *lines, kind="ND_standard_surface_surfaceshader")
    found = material_of(load_stage(tmp_path, made, BOUND, header="metersPerUnit = 0.01"))
    assert (found.subsurface, found.base_color, found.thin_walled) == (0.25, (1, 1, 1), False)
    assert found.subsurface_radius == pytest.approx((0.03, 0.03, 0.03))
    assert math.exp(-0.02 * found.absorption[0]) == pytest.approx(0.5)


def test_a_materialx_document_is_read_as_a_layer(tmp_path):
    document = MATERIALX.replace('fileprefix="./"', 'fileprefix="../"')
    looks = prim("Scope", "Looks", meta="references = @looks/wood.mtlx@</MaterialX/Materials>")
    mesh = square("Square", UVS, binding("Looks/Wood"))
    model = load_stage(tmp_path, looks, mesh, files={"looks/wood.mtlx": document, **FILES})
    found = material_of(model)
    assert found.metallic == 0.5
    assert value_of(model, found.base_color, True) == pytest.approx(linear(TEXEL[:3] / 255))


@pytest.mark.parametrize(
    ("made", "warning"),
    [
        (material("M", kind="PxrSurface"), "has no UsdPreviewSurface or MaterialX surface"),
        ("", "the material /M does not exist"),
        (material("M", "float inputs:displacement = 1"), "displacement is not supported"),
        (
            material(
                "M", connect("roughness", "N", "out"), nodes=[shader("N", "ND_noise3d_float")]
            ),
            "the node noise3d is not supported",
        ),
        (
            material(
                "M",
                connect("ior", "N", "out"),
                nodes=[shader("N", "ND_dot_float", connect("in", "N", "out"))],
            ),
            "its nodes form a cycle",
        ),
    ],
)
def test_what_a_material_loses_is_reported(tmp_path, made, warning):
    assert warning in load_stage(tmp_path, made, BOUND).warnings[0]


def light(kind, *inputs, **transform):
    lines = [f"float inputs:{each}" if each[0] != " " else each for each in inputs]
    return prim(f"{kind}Light", "Light", *lines, ops(**transform)) + square()


NORMALIZE = " bool inputs:normalize = 1"


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        (
            light("Sphere", "radius = 50", "intensity = 3", "exposure = 1", translateZ="200"),
            {"type": "point", "intensity": 6 * math.pi / 4, "radius": 0.5, "position": (0, 0, 2)},
        ),
        (light("Sphere", "intensity = 4e4", NORMALIZE, translateZ="200"), {"intensity": 1}),
        (
            light(
                "Sphere", "shaping:cone:angle = 40", "shaping:cone:softness = 0.25", rotateX="90"
            ),
            {"type": "spot", "inner_angle": 30, "outer_angle": 40, "direction": (0, 1, 0)},
        ),
        (
            light("Rect", "width = 100", "height = 50", "intensity = 2", scale="(2, 1, 1)"),
            {"type": "area", "radiance": 2, "size": (2, 0.5), "direction": (0, 0, -1)},
        ),
        (
            light("Disk", "radius = 10", "intensity = 100", NORMALIZE),
            {"shape": "disk", "radiance": 1 / math.pi, "size": (0.2, 0.2)},
        ),
        (light("Distant", "angle = 60", "intensity = 4"), {"irradiance": math.pi}),
        (light("Distant", "intensity = 4", NORMALIZE), {"irradiance": 4, "angular_diameter": 0.53}),
        (light("Distant", " float intensity = 2", " float angle = 0"), {"irradiance": 2}),
    ],
)
def test_a_light_has_the_strength_that_usdlux_defines(tmp_path, made, expected):
    model = load_stage(tmp_path, made, header="metersPerUnit = 0.01")
    for name, value in expected.items():
        found = getattr(model.lights[0], name)
        assert found == value if isinstance(value, str) else np.allclose(found, value)
    assert not model.warnings


def test_a_cylinder_light_is_an_emissive_tube_along_x(tmp_path):
    model = load_stage(
        tmp_path, light("Cylinder", "length = 4", "intensity = 2", scale="(2, 1, 1)")
    )
    assert bounds_of(model.parts[1])[1] == pytest.approx([4, 0.5, 0.5])
    assert model.materials["Light"].emission == (2, 2, 2)


def test_lights_for_another_exposure_are_scaled_together(tmp_path):
    dome = prim("DomeLight", "Dome", "float inputs:intensity = 1000")
    model = load_stage(tmp_path, dome, light("Distant", "intensity = 500", NORMALIZE))
    assert model.environment.color == pytest.approx((1, 1, 1))
    assert model.lights[0].irradiance == pytest.approx((0.5, 0.5, 0.5))
    assert "scaled by 0.001" in model.warnings[0]


def test_a_light_moves_dims_and_goes_out(tmp_path):
    hides = ' token visibility.timeSamples = {0: "inherited", 20: "invisible"}'
    made = light("Rect", "intensity.timeSamples = {0: 2, 24: 4}", hides, rotateZ="{0: 0, 24: 180}")
    model = load_stage(tmp_path, made)
    assert at(model, 12).lights[0].radiance == pytest.approx((3, 3, 3))
    assert at(model, 12).lights[0].up == pytest.approx((-1, 0, 0))
    assert at(model, 20).lights[0].radiance == (0, 0, 0)


def test_a_lights_ies_profile_is_found_and_reaches_the_world(tmp_path):
    made = light("Sphere", " asset inputs:shaping:ies:file = @lamp.ies@")
    world, _ = assembled(tmp_path, made, files={"lamp.ies": WALL_WASHER})
    assert world.light_profiles[world.lights[0].ies].max() == pytest.approx(1)


@pytest.mark.parametrize(
    ("kind", "up_axis", "transform", "direction"),
    [
        ("DomeLight", "Y", {}, (1, 0, 0)),
        ("DomeLight", "Y", {"rotateY": "90"}, (0, 0, -1)),
        ("DomeLight", "Y", {"rotateZ": "45"}, (0.5**0.5, 0.5**0.5, 0)),
        ("DomeLight", "Z", {"rotateXYZ": "(90, 0, 90)"}, (0, 0, -1)),
        ("DomeLight", "Z", {}, (1, 0, 0)),  # On its side, as some exporters leave it.
        ("DomeLight_1", "Z", {"rotateZ": "90"}, (0, 0, -1)),
    ],
)
def test_a_quarter_across_a_domes_image_is_its_x_axis(
    tmp_path, kind, up_axis, transform, direction
):
    texels = np.zeros((16, 32), int)
    texels[7:9, 7:9] = 255
    dome = prim(kind, "Dome", "asset inputs:texture:file = @sky.png@", ops(**transform))
    files = {"sky.png": image_bytes(texels.tolist())}
    world, _ = assembled(tmp_path, dome, square(), files=files, header=f'upAxis = "{up_axis}"')
    red = world.environment.image.texels[..., 0].astype(float)
    rows, columns = (np.indices(red.shape) + 0.5) / np.reshape(red.shape, (2, 1, 1))
    down, turn = (
        math.pi * rows,
        math.tau * (columns - 0.5) - math.radians(world.environment.rotation),
    )
    directions = np.array([np.sin(down) * np.sin(turn), np.cos(down), -np.sin(down) * np.cos(turn)])
    mean = (directions * red * np.sin(down)).sum(axis=(1, 2))
    assert mean / np.linalg.norm(mean) == pytest.approx(direction, abs=0.01)


@pytest.mark.parametrize("projection", ["perspective", "orthographic"])
def test_a_camera_projects_as_the_librarys_does(tmp_path, projection):
    lens = f"""token projection = "{projection}"\nfloat focalLength = 30
float horizontalAperture = 40\nfloat verticalAperture = 20\nfloat2 clippingRange = (2, 500)
float horizontalApertureOffset = 4\nfloat verticalApertureOffset = -3
float fStop = 2\nfloat focusDistance = 50"""
    chosen = prim("Camera", "Chosen", lens, ops(translate="(1, 2, 9)", rotateY="10"))
    settings = prim("RenderSettings", "Settings", "rel camera = </Chosen>")
    world, _ = assembled(tmp_path, prim("Camera", "Other"), chosen, settings, square(), header="")
    stage = Usd.Stage.Open(str(tmp_path / "a.usda"))
    frustum = UsdGeom.Camera.Get(stage, "/Chosen").GetCamera(0).frustum
    x, y, _ = (frustum.ComputeViewMatrix() * frustum.ComputeProjectionMatrix()).Transform(
        Gf.Vec3d(1, 1, 0)
    )
    camera = world.camera
    right, up, back, _ = np.linalg.inv(camera.to_world) @ [0.01, 0.01, 0, 1]
    depth = 1 if camera.orthographic else -back
    pixel = camera.cx + camera.fx * right / depth, camera.cy - camera.fy * up / depth
    assert pixel == pytest.approx((200 * (x + 1), 100 * (1 - y)), abs=1e-3)
    assert (camera.near, camera.far) == pytest.approx((0.02, 5))
    if projection == "perspective":  # 30 mm at f/2 is 15 mm across.
        assert (camera.aperture_radius, camera.focus_distance) == pytest.approx((0.0075, 0.5))


def test_a_camera_zooms(tmp_path):
    zoom = "float focalLength.timeSamples = {0: 20, 24: 40}\nfloat verticalAperture = 20"
    model = load_stage(tmp_path, prim("Camera", "Camera", zoom), square())
    assert [at(model, time).cameras[0].half_height for time in (0, 24)] == [0.5, 0.25]


def test_a_scene_is_told_the_variants_that_there_are(tmp_path):
    asset = prim(
        "Xform", "A", f'variantSet "v" = {{\n"one" {{\n{square()}}}\n}}', meta='variantSets = "v"'
    )
    assert assembled(tmp_path, asset, variant="v=one")[1].triangles == 2
    with pytest.raises(SceneError, match="v=one"):
        assembled(tmp_path, asset, variant="v=two")
