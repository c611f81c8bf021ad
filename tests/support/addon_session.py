"""One Blender with the add-on installed, which runs the code that a test sends it.

This file is also the program that Blender's Python runs.
"""

import json
import os
import subprocess
import sys
import textwrap
import traceback

PRELUDE = """
import bpy, importlib
from types import SimpleNamespace
from unittest.mock import MagicMock

bpy.ops.extensions.package_install_files(filepath=ZIP, repo="user_default", enable_on_install=True)
ADDON = "bl_ext.user_default.rayfarm"
interface, operators, render_window, session = (
    importlib.import_module(f"{ADDON}.addon.{name}")
    for name in ("interface", "operators", "render_window", "session")
)
state = session.state


def settings():
    return bpy.context.preferences.addons[ADDON].preferences
"""


class AddonSession:
    def __init__(self, python, folder, zip_file):
        self.log = folder / "blender.log"
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [python, "-P", __file__],
                env=environment | {"BLENDER_USER_RESOURCES": str(folder), "TMPDIR": str(folder)},
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.run(PRELUDE, ZIP=zip_file)

    def send(self, code, **variables):
        request = {"code": textwrap.dedent(code), "variables": variables}
        print(json.dumps(request, default=str), file=self.process.stdin, flush=True)

    def receive(self):
        """Return the code's `result`, or raise its exception as RuntimeError."""
        line = self.process.stdout.readline()
        assert line, f"Blender ended:\n{self.log.read_text()[-3000:]}"
        if "error" in (reply := json.loads(line)):
            raise RuntimeError(reply["error"])
        return reply["result"]

    def run(self, code, **variables):
        self.send(code, **variables)
        return self.receive()

    def close(self):
        self.process.kill()
        self.process.communicate()


def serve():
    replies, names = os.fdopen(os.dup(1), "w"), {}
    os.dup2(2, 1)  # Blender prints to standard output.
    for line in sys.stdin:
        request = json.loads(line)
        names |= request["variables"] | {"result": None}
        try:
            exec(request["code"], names)
            reply = {"result": names["result"]}
        except BaseException:
            reply = {"error": traceback.format_exc()}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve()
