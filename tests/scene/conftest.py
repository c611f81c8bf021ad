import pytest


@pytest.fixture
def full_document():
    """A valid scene with something from every corner of the format."""
    wood = {"file": ".\\maps\\wood.png", "wrap": "clamp", "transform": {"scale": 4, "rotate": 90}}
    triangle = {"vertices": [[0, 0, 0], [1, 0, 0], [0, 1, 0]], "faces": [[0, 1, 2]]}
    return {
        "name": "everything",
        "camera": {"position": [0, 1, 5], "look_at": [0, 1, 0], "fov": 35},
        "materials": {
            "paint": {"type": "principled", "base_color": wood, "roughness": {"file": "r.png"}},
            "clay.001": {"type": "diffuse", "color": 0.5},
        },
        "objects": [
            {"type": "sphere", "name": "ball", "material": "paint", "class": "toy"},
            {
                "type": "group",
                "transform": {"rotate": [0, 10, 0]},
                "objects": [
                    {"type": "mesh", "name": "flag", "emission": {"file": "e.exr"}, **triangle},
                    {"type": "box", "material": {"type": "phong", "specular": [0.1, 0.2, 0.3]}},
                ],
            },
            {
                "type": "model",
                "file": "./parts/../car.glb",
                "hide": ["wheel"],
                "materials": {"body": {"type": "ward", "diffuse": {"file": "label.png"}}},
            },
        ],
        "lights": [{"type": "spot", "name": "key", "position": [0, 4, 0], "intensity": 9}],
        "environment": {"file": "sky.exr", "backdrop": 1},
        "classes": ["toy"],
        "animation": {
            "frames": 9,
            "keyframes": [
                {"frame": 1, "set": {"objects.ball.radius": 1, "lights.key.intensity": 0}},
                {"frame": 5, "set": {"objects[0].radius": 3, "lights.key.intensity": [4, 8, 0]}},
            ],
        },
        "render": {
            "adaptive": {"tolerance": 0.1},
            "exposure": "auto",
            "passes": ["depth"],
            "integrator": {"type": "photon", "radius": 0.1, "roulette": {"type": "constant"}},
        },
        "assets": {"maps\\wood.png": "0" * 64},
    }
