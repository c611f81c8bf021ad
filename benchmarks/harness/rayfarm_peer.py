"""Any version of rayfarm as a peer: `python -m harness.rayfarm_peer TREE [OVERRIDES]`.

It renders through the public package of that source tree. OVERRIDES is a JSON object for `set`.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from .measures import Json
from .remote import Renderer, serve

SOURCES = [str(Path(sys.argv[1], name)) for name in ("client", "core", "service", "worker")]
sys.path[:0], os.environ["PYTHONPATH"] = SOURCES, os.pathsep.join(SOURCES)

import rayfarm  # noqa: E402


def load(scene: Json, folder: Path) -> Renderer:
    overrides = json.loads(sys.argv[2]) if sys.argv[2:] else {}

    def render(samples: int, seed: int) -> tuple[np.ndarray, float]:
        settings = {"render.samples": samples, "render.seed": seed, **overrides}
        with tempfile.NamedTemporaryFile("w", suffix=".json", dir=folder) as file:
            print(json.dumps(scene), file=file, flush=True)
            rendering = rayfarm.render(file.name, set=settings, cpus=1)
        return rendering.image()[..., :3], rendering.stats["cpu_seconds"]

    return render


if __name__ == "__main__":
    serve(rayfarm.__version__, load)
