"""3MF and STEP."""

import numpy as np
import pytest

from rayfarm_core.errors import AssetError
from rayfarm_core.geometry.normals import area_vectors
from support.cad_files import Step, painted_three_mf, step_assembly, three_mf, wedge
from support.model_files import image_bytes, load, placed_triangles, write

pytestmark = pytest.mark.usefixtures("without_child")


def bounds(model):
    points = placed_triangles(model).reshape(-1, 3)
    return np.array([points.min(axis=0), points.max(axis=0)])


@pytest.mark.parametrize(("unit", "metres"), [("millimeter", 0.001), ("inch", 0.0254)])
def test_3mf_stands_upright_in_metres_with_sharp_edges(tmp_path, unit, metres):
    turned = '<item objectid="1" transform="0 1 0 -1 0 0 0 0 1 0 0 5"/>'  # X to Y, and raised.
    model = load(write(tmp_path, {"a.3mf": three_mf(wedge(), turned, unit)}))
    assert bounds(model) / metres == pytest.approx(np.array([[-20, 5, -10], [0, 35, 0]]))
    mesh = model.parts[0].mesh
    flat = area_vectors(mesh.positions, mesh.faces)
    assert np.cross(mesh.normals[mesh.faces], flat[:, None]) == pytest.approx(0, abs=1e-4)


def test_3mf_components_colours_and_textures(tmp_path):
    model = load(write(tmp_path, {"a.3mf": painted_three_mf(image_bytes([[[9, 9, 9, 128]]]))}))
    assert (model.triangles, model.nodes, model.ignored) == (8, ["pair", "wedge"], [])
    assert bounds(model)[1, 0] == pytest.approx(0.06)
    meshes = {part.material: part.mesh for part in model.parts}
    colors = {name: each.material.color for name, each in model.materials.items()}
    assert colors["clay"] == pytest.approx((1, 0.2158, 0), abs=1e-3)
    painted, textured = meshes["group 3"], meshes["group 5"]
    assert painted.colors[painted.faces[0]].tolist() == [[1, 0, 0, 1], [0, 1, 0, 1], [0, 1, 0, 1]]
    assert textured.uvs[0][textured.faces[0]].tolist() == [[0, 0], [1, 0], [0, 0.5]]
    assert colors["group 5"].wrap == ("mirror", "repeat")
    assert (colors["group 6"].a, colors["group 6"].factor.channel) == ((0, 0, 1), "a")


def test_3mf_components_that_multiply_are_refused_before_they_are_expanded(tmp_path):
    levels = "".join(
        f'<object id="{n + 1}"><components>'
        + f'<component objectid="{n}"/>' * 10
        + "</components></object>"
        for n in range(1, 12)
    )
    with pytest.raises(AssetError, match=r"a\.3mf: has [\d,]+ components.*limit"):
        load(write(tmp_path, {"a.3mf": three_mf(wedge() + levels, '<item objectid="12"/>')}))


def test_a_slicers_settings_are_reported(tmp_path):
    data = three_mf(wedge(), more={"Metadata/model_settings.config": "<config/>"})
    assert "slicer" in load(write(tmp_path, {"a.3mf": data})).ignored[0]


def test_a_step_assembly_stands_upright_with_its_names_and_colours(tmp_path):
    model = load(write(tmp_path, {"a.STP": b"\xef\xbb\xbf" + step_assembly().encode()}))
    assert bounds(model) * 1000 == pytest.approx(np.array([[-10] * 3, [10, 105, 10]]), abs=0.1)
    assert model.nodes == ["stack", "red ball", "plain ball"]
    materials = [model.materials[part.material].material for part in model.parts]
    assert [(each.base_color, each.metallic) for each in materials] == [
        ((1, 0, 0), 0),
        ((0.5,) * 3, 0),
    ]
    assert not model.warnings


@pytest.mark.parametrize(("prefix", "radius", "metres"), [(".MILLI.", 0.2, 2e-4), ("$", 50, 50)])
def test_the_step_tolerance_follows_the_size(tmp_path, prefix, radius, metres):
    step = Step(prefix)
    step.ball("ball", radius)
    model = load(write(tmp_path, {"a.step": step.text()}))
    distances = np.linalg.norm(placed_triangles(model).mean(axis=1), axis=1)
    assert distances == pytest.approx(metres, rel=0.005)
    assert model.triangles < 20_000


def test_a_step_file_opens_no_file_that_it_names(tmp_path):
    other = write(tmp_path, {"private/other.stp": step_assembly()})
    step = Step()
    stack, empty = step.product("stack"), step.product("elsewhere")
    step.place(stack, step.ball("ball", 1), 0, 0, 0)
    step.place(stack, empty, 0, 0, 0)
    kind = step.add("DOCUMENT_TYPE('')")
    document = step.add(f"DOCUMENT_FILE('{other}','','',{kind},'',$)")
    step.add(f"DOCUMENT_REPRESENTATION_TYPE('digital',{document})")
    step.add(f"APPLIED_DOCUMENT_REFERENCE({document},'',({empty[0]}))")
    path = write(tmp_path, {"a.step": step.text()})
    with pytest.raises(AssetError, match=r'other\.stp" is in another file'):
        load(path)
    assert len(load(path, allow_missing=True).parts) == 1


def test_step_assemblies_that_multiply_or_contain_themselves_are_refused(tmp_path):
    step = Step()
    first = member = step.ball("ball", 1)
    for _ in range(40):
        assembly = step.product("pair")
        step.place(assembly, member, 0, 0, 0)
        step.place(assembly, member, 1, 0, 0)
        member = assembly
    with pytest.raises(AssetError, match=r"components.*limit"):
        load(write(tmp_path, {"a.step": step.text()}))
    step.place(first, member, 0, 0, 0)
    with pytest.raises(AssetError, match="contains itself"):
        load(write(tmp_path, {"a.step": step.text()}))


def test_damage_to_a_step_file_is_never_silent(tmp_path):
    text = step_assembly()
    with pytest.raises(AssetError, match=r"a\.step: is truncated"):
        load(write(tmp_path, {"a.step": text[:-200]}))
    lines = text.splitlines()
    lines.remove(next(line for line in lines if "SPHERICAL_SURFACE" in line))
    model = load(write(tmp_path, {"a.step": "\n".join(lines)}))
    assert len(model.parts) == 1
    assert "faces may be missing" in model.warnings[0]


def test_3mf_composites_mix_their_materials_and_alpha_is_opacity(tmp_path):
    groups = """<basematerials id="2"><base name="pane" displaycolor="#FF000080"/>
<base name="ink" displaycolor="#0000FF"/></basematerials>
<m:compositematerials id="3" matid="2" matindices="0 1"><m:composite values="0.25 0.75"/>
</m:compositematerials>"""
    resources = groups + wedge(1, 'pid="2" pindex="0"', ("", "", "", 'pid="3" p1="0"'))
    model = load(write(tmp_path, {"a.3mf": three_mf(resources)}))
    assert model.materials["pane"].material.opacity == pytest.approx(128 / 255)
    assert model.parts[1].mesh.colors[0] == pytest.approx([0.25, 0, 0.75, 1])
