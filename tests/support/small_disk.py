"""A real, small file system, mounted where only a child process can see it."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest


def on_small_disk(folder, megabytes):
    """The prefix of a command that sees an empty tmpfs at `folder`, or None without the right."""
    script = f'mount -t tmpfs -o size={megabytes}m none "$0" && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", script, str(folder)]
    works = shutil.which("unshare") and not subprocess.run([*prefix, "true"]).returncode
    return prefix if works else None


def call_on_small_disk(function, folder, megabytes):
    """Call a test module's function in a child process, with the small disk's folder."""
    if not (prefix := on_small_disk(folder, megabytes)):
        pytest.skip("needs the privilege to mount a small file system")
    code = f"""if 1:
        import pathlib, runpy, sys
        runpy.run_path({function.__code__.co_filename!r})[{function.__name__!r}](
            pathlib.Path(sys.argv[1])
        )
    """
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    child = subprocess.run([*prefix, sys.executable, "-c", code, folder], env=environment)
    assert child.returncode == 0


def fill(disk):
    """Take every free byte, as another program might, and return the file that has them."""
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(2**20))
    return disk / "filler"
