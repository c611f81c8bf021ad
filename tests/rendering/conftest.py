import json

import pytest

import rayfarm
from support.importing import without_child
from support.model_files import write
from support.pictures import FACING

__all__ = ["without_child"]


@pytest.fixture
def render_objects(tmp_path, without_child):
    """Render objects, with files given by name. Keywords are the scene's keys or `render`'s."""

    def render_objects(*objects, files=None, size=2, **fields):
        keys = "camera", "environment", "lights", "ground", "animation"
        scene = {"camera": FACING, "objects": objects}
        scene |= {key: fields.pop(key) for key in keys if key in fields}
        scene["render"] = {"width": size, "height": size, "samples": 4, "filter": "box"} | fields
        path = write(tmp_path, {"scene.json": json.dumps(scene), **(files or {})})
        return rayfarm.render(path, cpus=1, progress=False)

    return render_objects
