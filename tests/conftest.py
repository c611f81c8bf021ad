"""What every test shares: one real farm, and no settings from the shell of whoever runs them."""

import os

from support.farm import farm

__all__ = ["farm"]

for name in list(os.environ):
    if name.startswith("RAYFARM_") and not name.startswith(("RAYFARM_TEST_", "RAYFARM_CACHE_DIR")):
        del os.environ[name]
