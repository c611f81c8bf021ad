"""Scenes and model files that render in a blink."""

import json

TRIANGLE_OBJ = "mtllib {mtl}\nusemtl paint\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"


def ball(**changes):
    return {
        "name": "ball",
        "camera": {"position": [0, 0, 4], "look_at": [0, 0, 0]},
        "materials": {"paint": {"type": "diffuse", "color": [0.8, 0.4, 0.2]}},
        "objects": [{"type": "sphere", "radius": 1, "material": "paint"}],
        "environment": {"color": 1},
        "render": {"width": 12, "height": 8, "samples": 2},
    } | changes


def endless():
    """It would run for hours, so whoever submits it cancels it."""
    return ball(name="endless", render={"width": 256, "height": 256, "samples": 1_000_000})


def spinning(frames=3):
    return ball(name="spinning", animation={"frames": frames, "turntable": True})


def write(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    return path


def write_model(folder, comment=""):
    """An OBJ file and its MTL file. Another comment makes it new to a farm."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "Paint.mtl").write_text(f"# {comment}\nnewmtl paint\nKd 0.8 0.1 0.1\n")
    (folder / "wedge.obj").write_text(f"# {comment}\n" + TRIANGLE_OBJ.format(mtl="paint.MTL"))
    return folder / "wedge.obj"
