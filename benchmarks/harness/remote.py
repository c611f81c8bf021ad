"""A peer renderer in a long-lived process, which loads each scene once.

Requests and replies are lines of JSON. The peer's side needs only NumPy.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .measures import Json, Run

# Given the samples and a seed, it returns an image and the CPU seconds that tracing it took.
Renderer = Callable[[int, int], tuple[np.ndarray, float]]


class Unsupported(Exception):
    """The peer has no faithful equivalent of something in the scene."""


class Peer:
    def __init__(self, python: Path | str, module: str, *arguments: str) -> None:
        self._process = subprocess.Popen(
            [Path(python).absolute(), "-m", f"harness.{module}", *arguments],
            cwd=Path(__file__).resolve().parents[1],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.version: str = self._reply()["version"]

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def load(self, document: Json, folder: Path) -> None:
        if reason := self._ask(scene=document, folder=str(folder.resolve())).get("unsupported"):
            raise Unsupported(reason)

    def render(self, samples: int, seed: int) -> Run:
        with tempfile.NamedTemporaryFile(suffix=".npy") as file:
            seconds = self._ask(samples=samples, seed=seed, output=file.name)["seconds"]
            image = np.load(file.name).astype(float)
        return Run(image, seconds, samples * image[..., 0].size)

    def _ask(self, **request: Any) -> Json:
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return self._reply()

    def _reply(self) -> Json:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            raise SystemExit(f"{self._process.args} has ended")
        return json.loads(line)


def serve(version: str, load: Callable[[Json, Path], Renderer]) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Renderers print their progress there.
    print(json.dumps({"version": version}), file=replies)
    for request in map(json.loads, sys.stdin):
        reply: Json = {}
        if "scene" in request:
            try:
                render = load(request["scene"], Path(request["folder"]))
            except Unsupported as reason:
                reply["unsupported"] = str(reason)
        else:
            image, reply["seconds"] = render(request["samples"], request["seed"])
            np.save(request["output"], image)
        print(json.dumps(reply), file=replies)
