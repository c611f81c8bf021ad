"""A real `rayfarm serve`, and real workers, on a free port.

Share the session's `farm` fixture wherever a test does the farm no harm: a start takes seconds.
For one of your own:

    with Farm(tmp_path, cpus=1, token="secret", env={"RAYFARM_MAX_FRAMES": "3"}) as farm:
        job = farm.finish(farm.submit(scene))
"""

import hashlib
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import httpx2 as httpx
import psutil
import pytest

TIMEOUT_SECONDS = 480  # One wait may span the compiles of two kernels, on a busy machine.
RAYFARM = [sys.executable, "-m", "rayfarm"]
ENDED = ("succeeded", "failed", "cancelled")


def wait_for(condition, what="a condition", seconds=TIMEOUT_SECONDS, every=0.05):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}")
        time.sleep(every)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def clean_environment():
    """This process's, without the settings of whoever runs the tests."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("RAYFARM_")}
    return kept | {name: os.environ[name] for name in ["RAYFARM_CACHE_DIR"] if name in os.environ}


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def send(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Command:
    """A long-running command and all that it starts, with its output in a file."""

    def __init__(self, arguments, environment, log_path):
        self.arguments, self.log_path = arguments, log_path
        self.environment = {name: value for name, value in environment.items() if value is not None}
        self.process = None

    def launch(self):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.arguments,
                env=self.environment,
                stdout=log,
                stderr=log,
                stdin=subprocess.DEVNULL,
            )
        return self

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def process_tree(self):
        """The command's process and all its descendants."""
        with suppress(psutil.NoSuchProcess):
            if self.running:
                root = psutil.Process(self.process.pid)
                return [root, *root.children(recursive=True)]
        return []

    def find(self, text):
        """Find the processes with `text` in their command line, such as `ray::RayfarmActor`."""
        found = []
        for process in self.process_tree():
            with suppress(psutil.Error):
                if text in " ".join(process.cmdline()[:4]):
                    found.append(process)
        return found

    def stop(self, number=signal.SIGTERM):
        """Signal the command alone, and return its exit status. Nothing may outlive it."""
        process_tree = self.process_tree()
        send(process_tree, signal.SIGCONT)
        send(process_tree[:1], number)
        try:
            wait_for(
                lambda: not any(map(is_running, process_tree)), "every process to end", seconds=60
            )
        finally:
            send(process_tree, signal.SIGKILL)
        return self.process.wait() if self.process else None

    def kill(self):
        """As a power cut would: every process at once."""
        send(self.process_tree(), signal.SIGSTOP)
        process_tree = self.process_tree()
        send(process_tree, signal.SIGKILL)
        self.process.wait()
        wait_for(lambda: not any(map(is_running, process_tree)), "every process to end")


class FarmRequests:
    """Short ways to ask things of a farm, through `self.http`."""

    def get(self, path, **parameters):
        """The answer's JSON. It waits out a restart of the service."""

        def answer():
            with suppress(httpx.TransportError):
                return self.http.get(path, params=parameters)

        return wait_for(answer, f"an answer to {path}").raise_for_status().json()

    def machines(self):
        return {worker["name"]: worker for worker in self.get("/v1/workers")["items"]}

    def wait_for_worker(self, name=None, status="ready"):
        """With no name, wait for the server's own cores."""
        name = name or socket.gethostname()
        wait_for(lambda: self.machines().get(name, {}).get("status") == status, f"{name}: {status}")

    def upload(self, content):
        sha256 = hashlib.sha256(content).hexdigest()
        self.http.put(f"/v1/assets/{sha256}", content=content).raise_for_status()
        return sha256

    def submit(self, scene, **options):
        """Return the new job's id."""
        answer = self.http.post("/v1/jobs", json=scene | options)
        assert answer.status_code == 202, answer.text
        return answer.json()["id"]

    def job(self, job_id):
        return self.get(f"/v1/jobs/{job_id}")

    def finish(self, job_id, status="succeeded"):
        """Wait for the job to end, check how it did, and return it."""

        def ended():
            job = self.get(f"/v1/jobs/{job_id}", wait=10)
            return job["status"] in ENDED and job

        job = wait_for(ended, f"job {job_id} to end")
        assert job["status"] == status, job
        return job

    def image(self, job_id, format="exr", **parameters):
        answer = self.http.get(f"/v1/jobs/{job_id}/image", params={"format": format} | parameters)
        return answer.raise_for_status().content


class Farm(Command, FarmRequests):
    def __init__(
        self, folder, *, cpus=2, token=None, env=None, host="127.0.0.1", listen=None, prefix=()
    ):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.data_dir = folder, folder / "data"
        self.port = free_port()
        self.url = f"http://{host}:{self.port}"
        self.token, self.cpus, self.workers = token, cpus, []
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)
        options = {
            "host": listen or host,
            "port": self.port,
            "data-dir": self.data_dir,
            "cpus": cpus,
        }
        super().__init__(
            [*prefix, *RAYFARM, "serve", *(f"--{name}={value}" for name, value in options.items())],
            clean_environment() | ({"RAYFARM_TOKEN": token} if token else {}) | (env or {}),
            folder / "serve.log",
        )

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, kind, *_):
        self.close()
        if kind:
            for command in (self, *self.workers):
                print(f"--- {command.log_path}\n{command.log[-6000:]}")

    def start(self):
        """Start, or start again on the same port and data, and wait until jobs are accepted."""
        self.launch()

        def is_ready():
            assert self.running, f"rayfarm serve ended:\n{self.log}"
            with suppress(httpx.TransportError):
                return self.http.get("/readyz").is_success

        wait_for(is_ready, "the farm to be ready")
        return self

    def close(self):
        try:
            for worker in self.workers:
                worker.stop()
        finally:
            self.stop()
            self.http.close()

    @property
    def join_token(self):
        chosen = self.environment.get("RAYFARM_JOIN_TOKEN")
        return chosen or (self.data_dir / "join-token").read_text().strip()

    @property
    def client_environment(self):
        """For running `rayfarm submit` and the like against this farm."""
        token = {"RAYFARM_TOKEN": self.token} if self.token else {}
        return clean_environment() | {"RAYFARM_SERVER": self.url} | token

    def add_worker(self, name, *, cpus=1, env=None, prefix=(), wait=True):
        worker = Command(
            [
                *prefix,
                *RAYFARM,
                "worker",
                f"--server={self.url}",
                f"--cpus={cpus}",
                f"--name={name}",
            ],
            clean_environment() | {"RAYFARM_JOIN_TOKEN": self.join_token} | (env or {}),
            self.folder / f"worker-{len(self.workers)}.log",
        )
        worker.name = name
        self.workers.append(worker.launch())
        if wait:
            self.wait_for_worker(name)
        return worker


@pytest.fixture(scope="session")
def farm(tmp_path_factory):
    """One tokenless farm of two cores for the whole session. Leave no job running on it."""
    with Farm(tmp_path_factory.mktemp("farm")) as shared:
        shared.wait_for_worker()
        yield shared
