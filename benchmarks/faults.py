"""Kill and freeze actors, workers, Ray's head and the server at random; check every frame's bits.

python benchmarks/faults.py [--faults 100] [--seed 0]
"""

import argparse
import itertools
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.chaos import FAULTS, run_chaos
from support.farm import Farm


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    faults = list(itertools.islice(itertools.cycle(FAULTS), arguments.faults))
    started, numbers = time.monotonic(), itertools.count(1)

    def tell(fault: str) -> None:
        print(f"{next(numbers):4}  {time.monotonic() - started:6.0f} s  {fault}", flush=True)

    with tempfile.TemporaryDirectory() as folder, Farm(Path(folder), cpus=0) as farm:
        outcome = run_chaos(farm, faults, arguments.seed, tell=tell)
    for job in outcome.wrong:
        print(f"Job {job['id']} is {job['status']}: {job['error'] or 'its frames differ'}")
    print(
        f"{outcome.faults.total()} faults in {time.monotonic() - started:.0f} s, "
        f"{outcome.jobs} jobs, {outcome.frames} frames"
    )
    print(f"Jobs that failed or differ from an undisturbed render: {len(outcome.wrong)}")
    return bool(outcome.wrong)


if __name__ == "__main__":
    sys.exit(main())
