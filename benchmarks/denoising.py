"""How much denoising cuts the relative squared error of a frame with few samples.

Usage: python benchmarks/denoising.py [SCENE.json] [--reference IMAGE.exr] [--samples 8]

The scene, by default the Cornell box, must name no files. Without a converged image of it, one
is rendered with another seed. The error is the mean of (x - r)^2 / (r^2 + 0.01).
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio
from numpy.typing import NDArray

from rayfarm_core.film import Film, read_aovs
from rayfarm_core.plan.execution.local import render_frames
from rayfarm_core.scene import parse

CORNELL = Path(__file__).parents[1] / "scenes/cornell.json"


def render(scene: dict[str, Any], **changes: Any) -> Film:
    [(_, film)] = render_frames(parse(scene | {"render": scene["render"] | changes}), {})
    return film


def relative_error(image: NDArray[Any], reference: NDArray[Any]) -> float:
    return float(np.mean((image - reference) ** 2 / (reference**2 + 0.01)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", type=Path, nargs="?", default=CORNELL)
    parser.add_argument("--reference", type=Path)
    parser.add_argument("--reference-samples", type=int, default=1024)
    parser.add_argument("--samples", type=int, default=8)
    parser.add_argument("--size", type=int, default=256, help="Of a reference that is rendered.")
    arguments = parser.parse_args()
    scene = json.loads(arguments.scene.read_text())
    if arguments.reference:
        reference = oiio.ImageBuf(str(arguments.reference)).get_pixels(oiio.FLOAT)[..., :3]
    else:
        scene["render"] |= {"width": arguments.size, "height": arguments.size}
        reference = read_aovs(render(scene, samples=arguments.reference_samples, seed=1))["color"]
    film = render(scene, samples=arguments.samples, seed=2, denoise=True)
    noisy, denoised = (
        relative_error(read_aovs(film, denoised=denoised)["color"], reference)
        for denoised in (False, True)
    )
    print(f"Relative squared error at {arguments.samples} samples: {noisy:.5f}")
    print(f"Denoised: {denoised:.5f}, which is {noisy / denoised:.1f} times less")


if __name__ == "__main__":
    main()
