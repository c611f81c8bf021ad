"""How busy the real scheduler keeps 1,000 simulated cores, and its ceiling in tasks a second.

python benchmarks/scheduler.py [--seconds 120]
"""

import argparse
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.simulated_farm import Simulation

MACHINES, CORES = 63, 16
WARM_UP_SECONDS = 5


def simulate(seconds: float) -> None:
    farm = Simulation(MACHINES, CORES, load_seconds=0.5)
    farm.submit("turntable", 3000, frames=1000, owner="studio")
    farm.submit("poster", 1e7, owner="printer", priority=20)
    for number in range(20_000):
        farm.submit(f"still {number}", 30, owner="shop", priority=40 + number % 2 * 20)
    farm.run(until=WARM_UP_SECONDS)
    before, tasks, started = farm.busy_seconds, farm.tasks, time.process_time()
    farm.run(until=WARM_UP_SECONDS + seconds)
    busy = (farm.busy_seconds - before) / seconds / (MACHINES * CORES)
    rate = (farm.tasks - tasks) / (time.process_time() - started)
    print(f"{MACHINES * CORES} simulated cores: {busy:.1%} busy")
    print(f"The scheduler alone: {rate:,.0f} tasks per CPU second, the simulation included")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="of simulated time")
    simulate(parser.parse_args().seconds)
