"""What every test shares: one real farm, and no settings from the shell of whoever runs them."""

import os
import signal

from support.farm import farm

__all__ = ["farm"]

for name in list(os.environ):
    if name.startswith("RAYFARM_") and not name.startswith(("RAYFARM_TEST_", "RAYFARM_CACHE_DIR")):
        del os.environ[name]

# A shell's background job ignores SIGINT, and so would the commands to which tests send Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)
