"""How long the package and the command take to start, beside Python alone.

python benchmarks/startup.py
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 9
ONE_PIXEL = {
    "objects": [{"type": "sphere", "center": [0, 0, 0], "radius": 1}],
    "environment": {"color": 1},
    "render": {"width": 1, "height": 1, "samples": 1},
}


def seconds(arguments: list[str], folder: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    cases = {
        "python": ["-c", "pass"],
        "import rayfarm": ["-c", "import rayfarm"],
        "rayfarm.Client()": ["-c", "import rayfarm; rayfarm.Client()"],
        "rayfarm --help": ["-m", "rayfarm", "--help"],
        "rayfarm render": ["-m", "rayfarm", "render", "pixel.json", "-o", "pixel.png"],
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pixel.json").write_text(json.dumps(ONE_PIXEL))
        # The first round compiles the kernels and fills the file cache, so it does not count.
        rounds = [[seconds(case, folder) for case in cases.values()] for _ in range(RUNS + 1)]
    for name, times in zip(cases, zip(*rounds[1:], strict=True), strict=True):
        print(f"{name:18}{statistics.median(times):6.2f} s")


if __name__ == "__main__":
    main()
