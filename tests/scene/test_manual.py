import json
import re
from pathlib import Path

from rayfarm_core import scene as fmt

MANUAL = (Path(__file__).parents[2] / "docs/scene-format.md").read_text(encoding="utf-8")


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


def test_the_manual_states_every_limit():
    limits = [value for name, value in vars(fmt.limits).items() if name.startswith("MAX_")]
    assert [n for n in limits if isinstance(n, int) and f" {n:,}" not in MANUAL] == []
