"""Settings of the Python interpreter, for processes whose threads answer requests."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_gc_lock = threading.Lock()
_gc_disablers = 0  # The `gc_disabled` blocks that are open, on any thread.
_gc_was_enabled = False


def tune_interpreter() -> None:
    """Shorten GC and GIL pauses. Call it once the imports are done."""
    gc.freeze()  # A full collection would walk every module, for a tenth of a second.
    sys.setswitchinterval(0.001)  # How long a thread that has just woken may wait for the GIL.


@contextmanager
def gc_disabled() -> Iterator[None]:
    """Turn the cycle collector off while a large JSON document, or many rows, are read.

    A big inline mesh is a million lists. Repeated collections over them take longer than the
    parse itself, and hold the GIL.
    """
    global _gc_disablers, _gc_was_enabled
    with _gc_lock:
        if not _gc_disablers:
            _gc_was_enabled = gc.isenabled()
            gc.disable()
        _gc_disablers += 1
    try:
        yield
    finally:
        with _gc_lock:
            _gc_disablers -= 1
            if not _gc_disablers and _gc_was_enabled:
                gc.enable()
