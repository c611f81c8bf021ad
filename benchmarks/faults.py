"""Kill, freeze, damage files and fill the disk, at random; check every frame's bits.

python benchmarks/faults.py [--faults 100] [--state FOLDER] [--minutes N] [--only FAULT...]

The faults come in parts, each on a new farm with a seed of its own. With --state, a later run goes
on from the parts that are done, unless the code has changed. The jobs use every integrator and
feature; RAYFARM_TEST_BLENDER adds an animation from Blender. Filling the disk needs the right to
mount a small one, as root has.
"""

import argparse
import hashlib
import itertools
import json
import math
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from rayfarm_core.plan.version import hash_sources
from support.chaos import FAULTS, fill_disk, run_chaos
from support.chaos_workloads import every_workload
from support.farm import Farm
from support.small_disk import on_small_disk

ROOT = Path(__file__).parents[1]
DISK_MEGABYTES = 200
MAX_FAILED_PARTS = 3
KINDS = {fault.__name__: fault for fault in FAULTS}


def run_part(arguments: argparse.Namespace) -> None:
    """In a child process, which may have a small disk of its own at `data`."""
    number, count, deadline, scratch = json.loads(arguments.part)
    kinds = [KINDS[name] for name in arguments.only]
    if not Path(scratch, "data").is_mount():
        print("No small disk can be mounted here, so none is filled.")
        kinds = [kind for kind in kinds if kind is not fill_disk]
    seed = arguments.seed + number
    mix = [kind for kind in kinds for _ in range(1 if arguments.even else FAULTS[kind])]
    random.Random(seed).shuffle(mix)
    faults = list(itertools.islice(itertools.cycle(mix), count))
    started, numbers = time.monotonic(), itertools.count(1)

    def tell(fault: str) -> None:
        seconds = time.monotonic() - started
        print(f"part {number}  {next(numbers):4}  {seconds:6.0f} s  {fault}", flush=True)

    workloads = every_workload(arguments.state)
    with Farm(Path(scratch), cpus=0) as farm:
        outcome = run_chaos(farm, faults, seed, workloads=workloads, deadline=deadline, tell=tell)
    record = vars(outcome) | {"seconds": time.monotonic() - started}
    (arguments.state / f"part-{number}.json").write_text(json.dumps(record))


def start_part(arguments: argparse.Namespace, state: Path, *part: float) -> None:
    """Run a part to its end. One that breaks off is recorded too, so that it is not overlooked."""
    with tempfile.TemporaryDirectory() as scratch:
        (data := Path(scratch, "data")).mkdir()
        command = [*(on_small_disk(data, DISK_MEGABYTES) or ()), sys.executable, *sys.argv]
        if subprocess.call([*command, "--state", state, "--part", json.dumps([*part, scratch])]):
            error = {"id": "-", "name": f"part {part[0]}", "status": "broken off", "error": "above"}
            (state / f"part-{part[0]}.json").write_text(json.dumps({"wrong": [error]}))


def read_parts(state: Path) -> list[dict[str, Any]]:
    return [json.loads(path.read_text()) for path in state.glob("part-*.json")]


def summed(parts: list[dict[str, Any]], key: str) -> Counter[str]:
    return sum((Counter(part.get(key)) for part in parts), Counter())


def report(parts: list[dict[str, Any]]) -> bool:
    """Print the totals, and return whether anything went wrong."""
    faults, wrong = summed(parts, "faults"), [job for part in parts for job in part["wrong"]]
    jobs, frames, restarts, seconds = (
        sum(part.get(key, 0) for part in parts) for key in ("jobs", "frames", "restarts", "seconds")
    )
    for title, counts in (("By kind", faults), ("By what was rendering", summed(parts, "hit"))):
        print(f"{title}: " + "; ".join(f"{name} {n}" for name, n in counts.most_common()))
    for job in wrong:
        print(f"{job['name']} ({job['id']}) is {job['status']}: {job['error'] or 'frames differ'}")
    print(
        f"{faults.total()} faults in {len(parts)} parts and {seconds:.0f} s, {jobs} jobs, "
        f"{frames} frames, {restarts} restarts for damaged checkpoints"
    )
    print(f"Jobs that failed or differ from an undisturbed render: {len(wrong)}")
    return bool(wrong)


def run(arguments: argparse.Namespace, folder: Path) -> bool:
    deadline = time.time() + 60 * arguments.minutes
    sources = "".join(hash_sources(ROOT / name) for name in ("core", "service", "worker"))
    state = folder.absolute() / hashlib.sha256(sources.encode()).hexdigest()[:12]
    state.mkdir(parents=True, exist_ok=True)
    print(f"{len(every_workload(state))} kinds of job; results in {state}", flush=True)
    while time.time() < deadline:
        parts = read_parts(state)
        left = arguments.faults - summed(parts, "faults").total()
        if left <= 0 or sum(bool(part["wrong"]) for part in parts) >= MAX_FAILED_PARTS:
            break
        start_part(arguments, state, len(parts), min(left, arguments.part_size), deadline)
    return report(read_parts(state))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100, help="in all, with earlier parts'")
    parser.add_argument("--part-size", type=int, default=100)
    parser.add_argument("--state", type=Path, help="a folder that keeps the finished parts")
    parser.add_argument("--minutes", type=float, default=math.inf, help="inject none after this")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=KINDS, default=KINDS, metavar="FAULT")
    parser.add_argument("--even", action="store_true", help="costly kinds as often as cheap ones")
    parser.add_argument("--part", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.part:
        run_part(arguments)
        return 0
    with tempfile.TemporaryDirectory() as folder:
        return run(arguments, arguments.state or Path(folder))


if __name__ == "__main__":
    sys.exit(main())
