"""Start a farm on a free port, render the demo scene on it over HTTP, and stop it again."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx2

RAYFARM = [sys.executable, "-m", "rayfarm"]
SCENE = Path(__file__).parent.parent / "scenes" / "demo.json"
# The user's settings for a real farm must not point this one at its database.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith("RAYFARM_") or name == "RAYFARM_CACHE_DIR"
}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_ready(url: str) -> bool:
    try:
        return httpx2.get(f"{url}/readyz", trust_env=False).is_success
    except httpx2.TransportError:
        return False


def demo(folder: Path) -> int:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    log = folder / "farm.log"
    print(f"Starting a farm at {url}", file=sys.stderr)
    with log.open("wb") as output:
        serve = [*RAYFARM, "serve", "--port", str(port), "--data-dir", str(folder / "data")]
        farm = subprocess.Popen(serve, stdout=output, stderr=output, env=ENVIRONMENT)
    try:
        while not is_ready(url):
            if farm.poll() is not None:
                sys.exit(f"The farm did not start:\n{log.read_text(errors='replace')}")
            time.sleep(0.2)
        submit = [*RAYFARM, "submit", str(SCENE), "-o", "demo.png", "--server", url]
        # Not in the scene itself, which must render without the denoiser's extra.
        submit += ["--set", "render.denoise=true", *sys.argv[1:]]
        return subprocess.run(submit, env=ENVIRONMENT, check=False).returncode
    finally:
        farm.terminate()
        farm.wait()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the farm is stopped too.
    with tempfile.TemporaryDirectory(prefix="rayfarm-demo-") as scratch:
        try:
            sys.exit(demo(Path(scratch)))
        except KeyboardInterrupt:
            sys.exit(130)
