"""Kill, freeze, damage files and fill the disk, at random; check every frame's bits.

Filling the disk needs the right to mount a small one, as root has. Without it, that is left out.

python benchmarks/faults.py [--faults 100] [--seed 0] [--only FAULT...]
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.chaos import FAULTS, fill_disk, run_chaos
from support.farm import Farm
from support.small_disk import on_small_disk

DISK_MEGABYTES = 200
KINDS = {fault.__name__: fault for fault in FAULTS}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=KINDS, default=KINDS, metavar="FAULT")
    parser.add_argument("--mounted", type=Path, help=argparse.SUPPRESS)  # Given to the child below.
    arguments = parser.parse_args()
    kinds = [KINDS[name] for name in arguments.only]
    if arguments.mounted:
        return run(arguments.mounted, kinds, arguments.faults, arguments.seed)
    with tempfile.TemporaryDirectory() as folder:
        (data := Path(folder, "data")).mkdir()
        if prefix := on_small_disk(data, DISK_MEGABYTES):
            return subprocess.call([*prefix, sys.executable, *sys.argv, "--mounted", folder])
        print("No small disk can be mounted here, so none is filled.")
        kinds = [kind for kind in kinds if kind is not fill_disk]
        return run(Path(folder), kinds, arguments.faults, arguments.seed)


def run(folder: Path, kinds: list[Callable[..., object]], count: int, seed: int) -> int:
    faults = list(itertools.islice(itertools.cycle(kinds), count))
    started, numbers = time.monotonic(), itertools.count(1)

    def tell(fault: str) -> None:
        print(f"{next(numbers):4}  {time.monotonic() - started:6.0f} s  {fault}", flush=True)

    with Farm(folder, cpus=0) as farm:
        outcome = run_chaos(farm, faults, seed, tell=tell)
    for job in outcome.wrong:
        print(f"Job {job['id']} is {job['status']}: {job['error'] or 'its frames differ'}")
    print(
        f"{outcome.faults.total()} faults in {time.monotonic() - started:.0f} s, "
        f"{outcome.jobs} jobs, {outcome.frames} frames, "
        f"{outcome.restarts} restarts for damaged checkpoints"
    )
    print(f"Jobs that failed or differ from an undisturbed render: {len(outcome.wrong)}")
    return bool(outcome.wrong)


if __name__ == "__main__":
    sys.exit(main())
