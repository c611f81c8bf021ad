"""A batch of colour variants, against the first of them on a farm that has not seen the model.

python benchmarks/variants.py SCENE [--variants 50] [--samples 4]

The colour of the scene's first named material varies.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.farm import Farm
from support.farm_scenes import scene, uploaded


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", type=Path)
    parser.add_argument("--variants", type=int, default=50)
    parser.add_argument("--samples", type=int, default=4)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Farm(Path(folder)) as farm:
        farm.finish(farm.submit(scene()))  # The kernels' loading is no part of either time.
        base = uploaded(farm, arguments.scene, samples=arguments.samples)
        path = f"materials.{next(iter(base['materials']))}.color"
        variants = [
            {"name": f"v{number}", "set": {path: [number / arguments.variants, 0.4, 0.2]}}
            for number in range(arguments.variants)
        ]

        def seconds(chosen: list[dict]) -> float:
            started = time.perf_counter()
            batch = farm.http.post("/v1/batches", json={"base": base, "variants": chosen})
            for job in batch.raise_for_status().json()["jobs"]:
                farm.finish(job)
            return time.perf_counter() - started

        cold, every = seconds(variants[:1]), seconds(variants)
    print(f"The first, cold: {cold:.2f} s; {len(variants)} variants: {every:.2f} s")
    print(f"Ratio {every / cold:.1f}")


if __name__ == "__main__":
    main()
