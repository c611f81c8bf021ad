"""Runs the exporter in a background Blender, which opens the file with its scripts off."""

import json
import subprocess
import tempfile
from collections import deque
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from .options import ExportError, Options, Result

PROGRESS_PREFIX = "rayfarm progress:"
_SCRIPT = Path(__file__).with_name("script.py")
_MAX_LOG_LINES = 15


def command(blender: str) -> list[str]:
    """Return the command that runs the script in Blender, or in a Python that has bpy."""
    if Path(blender).name.lower().startswith("python"):
        return [blender, "-P", str(_SCRIPT), "--"]
    options = ["--background", "--factory-startup", "--disable-autoexec", "-noaudio"]
    return [blender, *options, "--python-exit-code", "1", "--python", str(_SCRIPT), "--"]


class ExportProcess:
    """One export. `wait` blocks, and another thread may call `cancel`."""

    def __init__(self, blender: str, blend: Path, folder: Path, options: Options) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="rayfarm-blender-")
        self._reply = Path(self._scratch.name, "reply.json")
        request = Path(self._scratch.name, "request.json")
        paths = {"blend": blend.absolute(), "folder": folder.absolute(), "reply": self._reply}
        request.write_text(json.dumps(paths | {"options": asdict(options)}, default=str))
        try:
            self._process = subprocess.Popen(
                [*command(blender), str(request)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
            )
        except OSError as error:
            self._scratch.cleanup()
            raise ExportError(f"cannot start {blender}: {error.strerror}") from None

    def wait(self, on_progress: Callable[[int, int], None] = lambda done, total: None) -> Result:
        """Return the result, or raise ExportError. `on_progress` is given counts of frames."""
        log: deque[str] = deque(maxlen=_MAX_LOG_LINES)
        with self._scratch, self._process as process:
            try:
                for line in process.stdout or ():
                    if line.startswith(PROGRESS_PREFIX):
                        on_progress(*map(int, line.removeprefix(PROGRESS_PREFIX).split()))
                    elif line.strip():
                        log.append(line.rstrip())
                status = process.wait()
            finally:
                self.cancel()
            if not self._reply.exists():
                raise ExportError("\n".join([f"Blender stopped with status {status}", *log]))
            reply = json.loads(self._reply.read_bytes())
        if "error" in reply:
            raise ExportError(reply["error"])
        return Result(**reply)

    def cancel(self) -> None:
        self._process.kill()
