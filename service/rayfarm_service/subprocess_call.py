"""Calls a function in a new process, for work that would hold the GIL and so stall every poll."""

import pickle
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any, TypeVar

from rayfarm_core.interpreter import gc_disabled

T = TypeVar("T")

# Parsing or writing less JSON than this holds the GIL for under 50 ms at a time.
LARGE_JSON_BYTES = 4 << 20


def call_in_subprocess(function: Callable[..., T], *arguments: Any) -> T:
    """Return what the function returns, or raise what it raises. All of it must pickle."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((function, arguments)),
        stdout=subprocess.PIPE,
        check=True,
    )
    outcome: T | Exception = pickle.loads(done.stdout)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


@gc_disabled()
def _main() -> None:
    with redirect_stdout(sys.stderr):
        function, arguments = pickle.load(sys.stdin.buffer)
        try:
            outcome = function(*arguments)
        except Exception as error:
            error.add_note(traceback.format_exc())
            outcome = error
    pickle.dump(outcome, sys.stdout.buffer)


if __name__ == "__main__":
    _main()
