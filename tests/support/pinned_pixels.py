"""The scenes whose pixels are pinned in `tests/promises/pixel_digests.json`.

`make digests` rewrites that file. Do so only for a change that is meant to alter pixels, and say
in its commit which scenes changed and why.
"""

import hashlib
import json
import tempfile
from pathlib import Path

import rayfarm
from support import same_bits

ROOT = Path(__file__).parents[2]
DIGESTS = ROOT / "tests/promises/pixel_digests.json"
SMALL = {"render.width": 40, "render.height": 30, "render.samples": 6}
PASSES = {"render.passes": ["depth", "distance", "normal", "albedo", "object_id", "class_id"]}
FIELD_OF_KNOTS = [
    {"type": "model", "file": "assets/knot.ply", "smooth": True, "name": f"knot {index}"}
    | {"transform": {"translate": [index * 3, 0, index % 2], "scale": [1, 1 + index / 4, -1]}}
    for index in range(6)
]

# A name, and its scene file and overrides. Without a folder, `same_bits` writes the file.
CASES = {
    **{f"everything, {method}": (f"{method}.json", {}) for method in same_bits.METHODS},
    **{name: (f"{name}.json", {}) for name in same_bits.SCENES if name not in same_bits.METHODS},
    **{
        f"reference {name}": (f"tests/reference/{name}.json", SMALL)
        for name in ["caustic", "cornell", "lamps", "outdoor", "plates", "punctual"]
    },
    **{
        f"example {name}": (f"scenes/{name}.json", SMALL | {"render.denoise": False})
        for name in ["cornell", "demo", "jello", "lamps", "plates", "still_life", "ward"]
    },
    "turntable": ("scenes/turntable.json", SMALL | {"animation.frames": 3}),
    "transparent background": (
        "scenes/turntable.json",
        SMALL | PASSES | {"animation": None, "render.transparent_background": True},
    ),
    "instances": (
        "scenes/turntable.json",
        SMALL | PASSES | {"animation": None, "objects": FIELD_OF_KNOTS},
    ),
    "orthographic crop": (
        "path.json",
        {"camera": {"type": "orthographic", "position": [1, 2, 3], "look_at": [0, 0, 0]}}
        | {"camera.height": 3, "render.crop": {"x": 3, "y": 2, "width": 20, "height": 11}},
    ),
    "no accelerator": (
        "path.json",
        {
            "render.accelerator.type": "none",
            "render.filter": "tent",
            "render.samples": 1,
            "render.crop": {"x": 8, "y": 0, "width": 12, "height": 12},
        },
    ),
    "clamped, indirect only": (
        "path.json",
        {"render.clamp_indirect": 0.5, "render.integrator.min_bounces": 2}
        | {"render.integrator.mis": "balance", "render.integrator.light_selection": "area"},
    ),
    "no light sampling": (
        "path.json",
        {"render.integrator.next_event": False, "render.integrator.direction_sampling": "uniform"}
        | {"render.integrator.roulette.type": "constant"},
    ),
    "photons, one map": ("neighbors.json", {"render.integrator.caustic_photons": 0}),
    "photons, density": ("neighbors.json", {"render.integrator.view": "density"}),
    "photons, paths": ("neighbors.json", {"render.integrator.view": "paths"}),
}


def digest(name, folder):
    """Hash every layer of every frame. `folder` holds the files of `same_bits.write_files`."""
    file, overrides = CASES[name]
    rendering = rayfarm.render((ROOT if "/" in file else folder) / file, set=overrides, cpus=1)
    total = hashlib.sha256()
    for frame in rendering.frames():
        assert frame.image().any()
        for layer, values in [("color", frame.image()), *sorted(frame.passes().items())]:
            total.update(layer.encode() + values.tobytes())
    return total.hexdigest()[:16]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        same_bits.write_files(Path(scratch))
        digests = {name: digest(name, Path(scratch)) for name in CASES}
    DIGESTS.write_text(json.dumps(digests, indent=2) + "\n")
