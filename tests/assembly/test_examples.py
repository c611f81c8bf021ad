import runpy
from pathlib import Path

import pytest

from rayfarm_core import scene as fmt

ROOT = Path(__file__).parents[2]
SCENES = ROOT / "scenes"


def read(name):
    return fmt.read_document((SCENES / f"{name}.json").read_bytes())


@pytest.mark.parametrize("name", sorted(file.stem for file in SCENES.glob("*.json")))
def test_an_example_assembles_without_a_warning(assemble_document, name):
    files = {file: (SCENES / file).read_bytes() for file in fmt.named_files(fmt.parse(read(name)))}
    world, report = assemble_document(read(name), files=files)
    assert world.instance_sets
    assert report.warnings == []


def test_every_picture_in_the_gallery_is_a_valid_scene():
    sections = runpy.run_path(str(ROOT / "docs/gallery.py"))["SECTIONS"]
    pictures = [picture for section in sections for picture in section.pictures]
    methods = set()
    for picture in pictures:
        values = {f"render.{path}": value for path, value in picture.settings.items()}
        scene = fmt.parse(fmt.apply_overrides(read(picture.scene), values))
        methods.add(scene.render.integrator.type)
    assert methods == {"path", "light_tracing", "photon"}
