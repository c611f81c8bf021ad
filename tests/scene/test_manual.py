import json
import re
from pathlib import Path

from rayfarm_core import scene as fmt

DOCS = Path(__file__).parents[2] / "docs"
OVERVIEW = (DOCS / "scene-format.md").read_text(encoding="utf-8")
MANUAL = OVERVIEW + "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("scene/*.md"))


def test_the_manuals_examples_are_valid():
    scenes = [fmt.parse(json.loads(text)) for text in re.findall(r"(?s)```json(.*?)```", MANUAL)]
    assert scenes
    assert all(scene.objects for scene in scenes)


def test_the_manual_mentions_every_key_and_every_choice():
    schema = fmt.json_schema()
    words = set()
    for part in [schema, *schema["$defs"].values()]:
        for key, field in part["properties"].items():
            words |= {key, *field.get("enum", ()), field.get("const", key)}
    assert {word for word in words if f"`{word}`" not in MANUAL} == set()


# The row of the manual's table that states each limit.
LIMIT_ROWS = {
    "MAX_SIDE": "Pixels",
    "MAX_PIXELS": "Pixels",
    "MAX_LIGHT_TRACING_PIXELS": "Pixels under `light_tracing`",
    "MAX_TILES": "Tiles in a frame, given a `tile_size`",
    "MAX_SAMPLES": "`samples`",
    "MAX_PHOTONS": "`photons`, `caustic_photons`",
    "MAX_NEIGHBORS": "`neighbors`",
    "MAX_BOUNCES": "`max_bounces`",
    "MAX_LEAF_SIZE": "`max_leaf_size`",
    "MAX_FRAMES": "`frames`",
    "MAX_KEYED_VALUES": "Values in all keyframes",
    "MAX_NESTING": "Groups within groups",
    "MAX_OBJECTS": "Objects",
    "MAX_LIGHT_GROUPS": "Light groups",
    "MAX_LIGHTS": "`lights`",
    "MAX_INLINE_ROWS": "Vertices, or faces, of one `mesh`",
    "MAX_TRIANGLES": "Triangles, counting copies once",
    "MAX_INSTANCES": "Placed shapes, counting each part of each copy of a model",
    "MAX_TEXTURE_DEPTH": "Textures within textures",
    "MAX_TEXTURE_NODES": "Textures in one expression",
    "MAX_RAMP_STOPS": "A ramp's `stops`",
    "MAX_OCTAVES": "`octaves`",
    "MAX_MIXED_MATERIALS": "Materials in one `mix`, counting nested ones and each use of a name",
    "MAX_VOLUMES": "Objects with different media, or with grids",
    "MAX_VOXELS": "Voxels of a grid",
    "MAX_GRID_SIDE": "Voxels of a grid",
    "MAX_GRID_DEPTH": "Mean free paths across a grid, at its greatest density",
    "MAX_NUMBER": "Any number",
}


def test_the_manual_states_every_limit_in_its_own_row():
    rows = re.findall(r"(?m)^\| (.+) \| (.*\d.*) \|$", OVERVIEW.partition("\n## Limits\n")[2])
    stated = {
        what: {float(number.replace(",", "")) for number in re.findall(r"\d[\d,.e]*\d|\d", cell)}
        for what, cell in rows
    }
    limits = {}
    for name, value in vars(fmt.limits).items():
        if name.startswith("MAX_"):
            limits.setdefault(LIMIT_ROWS[name], set()).add(value)
    assert stated == limits
