"""Small scenes for the farm's tests, and what the local renderer makes of them."""

from rayfarm_core.film import Output, encode_image
from rayfarm_core.plan.execution.local import render_frames
from rayfarm_core.scene import named_files, parse, read_document

TETRAHEDRON = b"v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
ENDLESS = 1_000_000  # Samples that no test waits for.


def scene(width=48, height=32, samples=4, frames=1, model=None, **render):
    """A lit ball on a floor. `model` is the SHA-256 of an uploaded OBJ to put beside it."""
    document = {
        "camera": {"position": [0, 1.5, 5], "look_at": [0, 0.7, 0], "fov": 35},
        "objects": [
            {"type": "quad", "corner": [-4, 0, 4], "u": [8, 0, 0], "v": [0, 0, -8]},
            {"type": "sphere", "center": [-0.8, 0.7, 0], "radius": 0.7},
            {"type": "sphere", "center": [1, 3, 1], "radius": 0.5, "emission": 20},
        ],
        "render": {"width": width, "height": height, "samples": samples, **render},
    }
    if frames > 1:
        document["animation"] = {"frames": frames, "turntable": True}
    if model:
        document["objects"].append({"type": "model", "file": "part.obj"})
        document["assets"] = {"part.obj": model}
    return document


def rendered_here(document, assets=None):
    """Each frame's EXR, by number, from the local renderer on one core."""
    films = render_frames(parse(document), assets or {}, cpus=1)
    return {number: encode_image(film, Output(format="exr")) for number, film in films}


def rendered_by(farm, job_id):
    frames = farm.get(f"/v1/jobs/{job_id}/frames", limit=500)["items"]
    return {frame["frame"]: farm.image(job_id, frame=frame["frame"]) for frame in frames}


def uploaded(farm, path, **render):
    """The scene in a file, ready to submit. Its models may not refer to further files."""
    document = read_document(path.read_bytes())
    names = named_files(parse(document))
    assets = {name: farm.upload((path.parent / name).read_bytes()) for name in names}
    return document | {"assets": assets, "render": document.get("render", {}) | render}
