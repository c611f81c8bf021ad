"""Peak memory for large environment maps, textures and meshes, beside `rayfarm check`'s estimate.

python benchmarks/memory.py [CASE ...]

A case is a kind, a size and a format: `environment-8192.exr` and `texture-4096.jpg` by their
width, `mesh-2000000.glb` by its triangles. The peak is the resident memory of `rayfarm render` and
its parser processes together, polled every 5 ms, less that of the same scene with a tiny file.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from harness import workloads
from harness.measures import print_header, print_row
from harness.processes import run_rayfarm

CASES = [
    *(f"environment-8192.{form}" for form in ("jpg", "png", "hdr", "exr")),
    *(f"environment-16384.{form}" for form in ("jpg", "hdr")),
    *(f"texture-8192.{form}" for form in ("jpg", "png")),
    *(f"mesh-2000000.{form}" for form in ("ply", "glb", "stl", "obj")),
]
TINY = 256
ROWS = 64


def write_image(path: Path, width: int, height: int) -> int:
    """Write a gradient with a sun, a few rows at a time. Return its size as RGBA texels."""
    is_float = path.suffix in (".exr", ".hdr")
    output = oiio.ImageOutput.create(str(path))
    output.open(str(path), oiio.ImageSpec(width, height, 3, "half" if is_float else "uint8"))
    u = np.arange(width, dtype=np.float32)[:, None] / width
    for top in range(0, height, ROWS):
        v = np.arange(top, top + ROWS, dtype=np.float32)[:, None, None] / height
        sun = (2 * u - 1.2) ** 2 + (v - 0.3) ** 2 < 1e-4
        rows = np.float32([0.2, 0.3, 0.6]) + 0.3 * v + 0.1 * u + np.float32(1000) * sun
        output.write_scanlines(top, top + ROWS, 0, rows)
    output.close()
    return width * height * (16 if is_float else 4)


def write_scene(kind: str, size: int, path: Path) -> tuple[Path, int | None]:
    """Return the scene's path, and the size of its image once decoded."""
    scene = {"objects": [{"type": "sphere"}], "environment": {"color": 1}}
    decoded = None
    if kind == "environment":
        decoded = write_image(path, size, size // 2)
        scene["environment"] = {"file": path.name}
    elif kind == "texture":
        decoded = write_image(path, size, size)
        scene["objects"][0]["material"] = {"type": "diffuse", "color": {"file": path.name}}
    else:
        options = {"include_normals": True} if path.suffix == ".glb" else {}
        workloads.knot(size)[0].export(path, **options)
        scene["objects"] = [{"type": "model", "file": path.name}]
    scene["render"] = {"width": 64, "height": 64, "samples": 16}
    path.with_suffix(".json").write_text(json.dumps(scene))
    return path.with_suffix(".json"), decoded


def peak_bytes(scene: Path) -> int:
    return run_rayfarm(
        "render", scene, "-o", scene.parent / "out.png", watch_memory=True
    ).peak_bytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, metavar="CASE")
    cases = parser.parse_args().cases
    print_header("Case", "Decoded, MB", "Peak, MB", "Over decoded", "Estimate, MB", "Over peak")
    for case in cases:
        kind, size = Path(case).stem.split("-")
        with tempfile.TemporaryDirectory() as folder:
            tiny, _ = write_scene(kind, TINY, Path(folder, f"tiny-{case}"))
            scene, decoded = write_scene(kind, int(size), Path(folder, case))
            peak_bytes(tiny)  # Compiles the kernels, if need be.
            peak = peak_bytes(scene) - peak_bytes(tiny)
            report = json.loads(run_rayfarm("check", scene, "--json").output)["report"]
        estimate = report["memory_bytes"]
        image = (f"{decoded / 1e6:,.0f}", f"{peak / decoded:.2f}") if decoded else ("", "")
        figures = f"{estimate / 1e6:,.0f}", f"{estimate / peak:.2f}"
        print_row(case, image[0], f"{peak / 1e6:,.0f}", image[1], *figures)


if __name__ == "__main__":
    main()
