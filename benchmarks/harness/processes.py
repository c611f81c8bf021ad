"""The CPU time and memory of a `rayfarm` command, with every process that it starts. Linux only."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

POLL_SECONDS = 0.005


class Usage(NamedTuple):
    cpu_seconds: float
    seconds: float
    peak_bytes: int  # The largest sum of the processes' resident sizes; 0 unless it was watched.
    output: str


def run_rayfarm(*arguments: str | Path, watch_memory: bool = False) -> Usage:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started, peak = time.perf_counter(), 0
        command = [sys.executable, "-m", "rayfarm", *arguments]
        process = psutil.Popen(command, stdout=output, stderr=errors, stdin=subprocess.DEVNULL)
        while not (ended := os.wait4(process.pid, os.WNOHANG if watch_memory else 0))[0]:
            with suppress(psutil.Error, OSError):
                peak = max(peak, _resident_bytes(process))
            time.sleep(POLL_SECONDS)
        _, status, usage = ended
        seconds = time.perf_counter() - started
        for file in output, errors:
            file.seek(0)
        if status:
            raise SystemExit(errors.read())
        return Usage(usage.ru_utime + usage.ru_stime, seconds, peak, output.read())


def _resident_bytes(process: psutil.Process) -> int:
    lists = Path(f"/proc/{process.pid}/task").glob("*/children")
    children = [psutil.Process(int(pid)) for path in lists for pid in path.read_text().split()]
    # Until it has called exec, a child shows its parent's memory.
    started = [child for child in children if child.cmdline() != process.cmdline()]
    return sum(each.memory_info().rss for each in (process, *started))
