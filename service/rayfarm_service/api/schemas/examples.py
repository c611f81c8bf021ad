"""Example request bodies for the OpenAPI document, by schema name. A test sends each one."""

from typing import Any

_SHA256 = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
_SCENE = {
    "name": "ball",
    "materials": {"paint": {"type": "diffuse", "color": [0.8, 0.1, 0.1]}},
    "objects": [{"type": "sphere", "material": "paint"}],
    "environment": {"color": [0.6, 0.8, 1]},
    "render": {"width": 320, "height": 240, "samples": 16},
}

REQUEST_EXAMPLES: dict[str, Any] = {
    "Scene": _SCENE,
    "NewBatch": {
        "name": "paints",
        "base": _SCENE,
        "variants": [
            {"name": "green", "set": {"materials.paint.color": [0.1, 0.8, 0.1]}},
            {"name": "blue", "set": {"materials.paint.color": [0.1, 0.1, 0.8]}},
        ],
    },
    "Extension": {"samples": 256},
    "Alteration": {"name": "larger", "set": {"render.width": 640, "render.height": 480}},
    "JobChange": {"priority": 80},
    "NewConversion": {"file": "chair.zip", "assets": {"chair.zip": _SHA256}},
    "NewBudget": {"cpu_hours": 500},
    "Hashes": {"sha256": [_SHA256]},
    "TokenOwner": {"owner": "shop"},
}
