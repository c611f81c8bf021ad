import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rayfarm_core.errors import AssetError
from support.model_files import (
    area_vectors,
    collada_text,
    image_bytes,
    load,
    placed_triangles,
    write,
)

pytestmark = pytest.mark.usefixtures("without_child")
SQUARE = """<instance_geometry url="#square"><bind_material><technique_common>
    <instance_material symbol="m" target="#paint"/>
</technique_common></bind_material></instance_geometry>"""
LIGHT = '<instance_light url="#lamp"/>'
CAMERA = """<library_cameras><camera id="eye"><optics><technique_common><perspective>
    <xfov>90</xfov><aspect_ratio>2</aspect_ratio><znear>{near}</znear>
</perspective></technique_common></optics></camera></library_cameras>"""


def dae(folder, *parts, **more):
    return load(write(folder, {"a.dae": collada_text(*parts, **more)}))


def paint(effect):
    return f"""<library_effects><effect id="e">{effect}</effect></library_effects>
    <library_materials>
      <material id="paint"><instance_effect url="#e"/></material>
    </library_materials>"""


def teaching(block):
    return f'<extra><technique profile="CGL">{block}</technique></extra>'


def light(common, extra=""):
    body = f"<technique_common>{common}</technique_common>{extra}"
    return f'<library_lights><light id="lamp">{body}</light></library_lights>'


def test_inches_with_z_up_match_metres_with_y_up(tmp_path):
    def scene(translate, turn, scale):
        steps = f"<translate>{translate}</translate><rotate>1 0 0 {turn}</rotate>"
        square = f"<node><scale>{scale} {scale} {scale}</scale>{SQUARE}</node>"
        return f'<node>{steps}{square}<instance_camera url="#eye"/></node>'

    inches = '<unit meter="0.0254"/><up_axis>Z_UP</up_axis>'
    first = dae(tmp_path, scene("100 -300 200", 90, 100), CAMERA.format(near=10), asset=inches)
    second = dae(tmp_path, scene("2.54 5.08 7.62", 0, 2.54), CAMERA.format(near=0.254))
    assert_allclose(placed_triangles(first), placed_triangles(second), atol=1e-12)
    assert_allclose(first.cameras[0].to_model, second.cameras[0].to_model, atol=1e-12)
    for [camera] in (first.cameras, second.cameras):
        assert (camera.near, camera.half_width, camera.half_height) == pytest.approx(
            (0.254, 1, 0.5)
        )


def test_instanced_nodes_share_a_mesh(tmp_path):
    nodes = "".join(
        f'<node name="n{x}"><matrix>1 0 0 {x} 0 1 0 0 0 0 1 0 0 0 0 1</matrix>'
        '<instance_node url="#chair"/></node>'
        for x in (1, 2)
    )
    first, second = dae(
        tmp_path, nodes, f'<library_nodes><node id="chair">{SQUARE}</node></library_nodes>'
    ).parts
    assert first.mesh is second.mesh
    assert (second.names, second.to_model[0, 0, 3]) == (("n2", "chair"), 2)


def test_a_texture_is_found_through_its_sampler_and_surface(tmp_path):
    write(tmp_path, {"R&D wood.png": image_bytes([[77]])})
    effect = """<profile_COMMON>
      <newparam sid="surface"><surface><init_from>wood</init_from></surface></newparam>
      <newparam sid="sampler"><sampler2D><source>surface</source>
        <wrap_t>CLAMP</wrap_t></sampler2D></newparam>
      <technique><lambert><diffuse><texture texture="sampler"/></diffuse>
        <transparent opaque="RGB_ZERO"><color>1 1 1 1</color></transparent>
        <transparency><float>0.25</float></transparency>
      </lambert></technique></profile_COMMON>"""
    image = '<image id="wood"><init_from>file:///C:/art/R&amp;D%20wood.png</init_from></image>'
    model = dae(
        tmp_path,
        f"<node>{SQUARE}</node>",
        f"{paint(effect)}<library_images>{image}</library_images>",
    )
    material, mesh = model.materials["paint"].material, model.parts[0].mesh
    assert model.images[material.base_color.file].texels[0, 0, 0] == 77
    assert (material.base_color.wrap, material.opacity) == (("repeat", "clamp"), 0.75)
    assert_array_equal(mesh.uvs[0], mesh.positions[:, :2])


def test_a_light_without_falloff_makes_white_of_a_white_surface_at_the_center(tmp_path):
    nodes = f"<node>{SQUARE}</node><node><translate>.5 .5 7</translate>{LIGHT}</node>"
    model = dae(tmp_path, nodes, light("<point><color>1 1 1</color></point>"))
    assert_allclose(np.array(model.lights[0].intensity) / 7**2 / math.pi, 1)
    assert any("fall off" in warning for warning in model.warnings)


def test_a_light_in_watts_is_dimmed_to_a_sensible_picture(tmp_path):
    nodes = f"<node>{SQUARE}</node><node><translate>.5 .5 7</translate>{LIGHT}</node>"
    model = dae(tmp_path, nodes, light("<point><color>1000 1000 1000</color></point>"))
    assert 0.5 < model.lights[0].intensity[0] / 7**2 / math.pi < 2
    assert any("scaled by" in warning for warning in model.warnings)


def test_holes_in_a_polygon_stay_open(tmp_path):
    points = "0 0 0 5 0 0 5 3 0 0 3 0  1 1 0 2 1 0 2 2 0 1 2 0  3 1 0 4 1 0 4 2 0 3 2 0"
    wall = f"""<library_geometries><geometry id="wall"><mesh>
      <source id="w"><float_array>{points}</float_array></source>
      <vertices><input semantic="POSITION" source="#w"/></vertices>
      <polygons><input semantic="VERTEX"/>
        <ph><p>0 1 2 3</p><h>4 5 6 7</h><h>11 10 9 8</h></ph>
      </polygons></mesh></geometry></library_geometries>"""
    model = dae(tmp_path, '<node><instance_geometry url="#wall"/></node>', wall)
    areas = area_vectors(placed_triangles(model))[:, 2]
    assert areas.sum() == np.abs(areas).sum() == 13


def test_the_teaching_dialect_has_exact_spheres_and_its_own_materials_and_camera(tmp_path):
    sphere = teaching("<sphere><radius>.5</radius></sphere>")
    ball = f'<library_geometries><geometry id="ball">{sphere}</geometry></library_geometries>'
    nodes = f"""<node><translate>0 0 1</translate><scale>4 1 1</scale>
        {SQUARE.replace("square", "ball")}</node>
        <node><translate>0 9 1</translate><instance_camera url="#eye"/></node>"""
    glass = paint(teaching("<glass><ior>1.4</ior><transmittance>1 .5 1</transmittance></glass>"))
    model = dae(
        tmp_path, nodes, ball + glass + CAMERA.format(near=1), asset="<up_axis>Z_UP</up_axis>"
    )
    [part], material = model.parts, model.materials["paint"].material
    assert part.mesh is None
    assert_allclose(part.to_model[0, :3], [[2, 0, 0, 0], [0, 2, 0, 1], [0, 0, 2, 0]])
    assert (material.type, material.ior, material.transmittance) == ("glass", 1.4, (1, 0.5, 1))
    assert_allclose(model.cameras[0].to_model[:3, 3], [0, 1, 1.5 * 4 * math.sqrt(3)])


@pytest.mark.parametrize("twice", [True, False])
def test_an_emitter_has_its_lights_power_and_direction_even_if_described_twice(tmp_path, twice):
    area = light("<point/>", teaching("<area><color>10 10 10</color></area>"))
    emissive = paint(teaching("<emission><radiance>3 3 3</radiance></emission>"))
    nodes = f"<node><translate>.5 .5 0</translate><scale>1 2 1</scale>{LIGHT}</node>"
    model = dae(tmp_path, nodes + f"<node>{SQUARE}</node>" * twice, area + emissive)
    [part] = model.parts
    emission = model.materials[part.material].emission[0]
    assert_allclose(area_vectors(placed_triangles(model)).sum(axis=0) * emission, [0, 0, -20])
    assert (model.triangles, model.lights) == (2 * twice, [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (collada_text('<node id="n"><instance_node url="#n"/></node>'), "contain themselves"),
        (collada_text(f"<node>{SQUARE}</node>").replace("<p>0 3", "<p>9 3"), "positions, 9"),
        (collada_text('<node><instance_geometry url="b.dae#g"/></node>'), "in another file"),
        (collada_text("")[:-20], "truncated"),
        (
            '<!DOCTYPE a [<!ENTITY x SYSTEM "secret.txt">]><COLLADA>&x;</COLLADA>',
            "undefined entity",
        ),
    ],
    ids=["cycle", "index", "external", "truncated", "entity"],
)
def test_an_error_names_its_cause(tmp_path, text, cause):
    with pytest.raises(AssetError, match=cause):
        load(write(tmp_path, {"a.dae": text, "secret.txt": "secret"}))
