"""One Ray node, the head or not, as a child process. Importing this does not import Ray."""

import socket
import time
from dataclasses import asdict, dataclass

from rayfarm_core.errors import InputError
from rayfarm_worker import scratch
from rayfarm_worker.processes import ChildProcess
from rayfarm_worker.ray_env import node_environment

PINNED_PORTS = 20  # The head's, the raylet's two, and the rest for the processes that it starts.
FOLDER_VARIABLE = "RAYFARM_NODE_FOLDER"
DRAIN_REQUEST, DRAINED = "drain", "drained"  # Files in that folder, shared with the actor.
_MAX_LOG_BYTES = 256 << 20
_PRUNE_SECONDS = 600


@dataclass(frozen=True)
class NodeSpec:
    name: str
    cpus: int
    host: str  # The address at which other nodes reach this one.
    head_address: str | None = None  # None makes this node the head.
    first_port: int = 0  # Of PINNED_PORTS, for firewalls. 0 takes free ones.


@dataclass(frozen=True)
class Cluster:
    """What a driver needs in order to connect through a node."""

    address: str
    id: str
    host: str
    folder: str
    node_id: str


def check_ports(first_port: int) -> None:
    for port in range(first_port, first_port + PINNED_PORTS) if first_port else ():
        try:
            socket.create_server(("", port)).close()
        except (OSError, OverflowError) as error:
            raise InputError(
                f"Ray cannot use port {port} ({error}). It needs {PINNED_PORTS} free ports from "
                "RAYFARM_RAY_PORT on; leave that unset to have them chosen."
            ) from None


class Node:
    """Starts at once; `cluster` is None until it is up. `token` is None in a foreign cluster."""

    def __init__(self, spec: NodeSpec, token: str | None) -> None:
        self._scratch = scratch.Scratch(scratch.sockets_parent())
        self.folder = self._scratch.path
        self.token_file = None
        if token is not None:
            self.token_file = self.folder / "token"
            self.token_file.touch(0o600)
            self.token_file.write_text(token)
        environment = node_environment(self.folder / "home", self.token_file)
        environment[FOLDER_VARIABLE] = str(self.folder)
        with (self.folder / "node.log").open("ab") as log:
            self._child = ChildProcess("rayfarm_worker.ray_node", environment, stderr=log)
        self._child.send(asdict(spec))
        self._cluster: Cluster | None = None
        self._failure = ""
        self._pruned = time.monotonic()

    @property
    def alive(self) -> bool:
        return self._child.alive

    @property
    def cluster(self) -> Cluster | None:
        self._read_messages()
        return self._cluster

    @property
    def failure(self) -> str:
        self._read_messages()
        return self._failure or "its process was killed"

    def drain(self) -> None:
        (self.folder / DRAIN_REQUEST).touch()

    @property
    def drained(self) -> bool:
        return (self.folder / DRAINED).exists()

    def prune_logs(self) -> None:
        if time.monotonic() - self._pruned > _PRUNE_SECONDS:
            self._pruned = time.monotonic()
            scratch.prune_logs(self.folder / "session_latest" / "logs", _MAX_LOG_BYTES)

    def stop(self) -> None:
        self._child.stop(grace_seconds=3)
        self._scratch.remove()
        scratch.sweep(scratch.assets_parent())

    def _read_messages(self) -> None:
        while message := self._child.receive():
            if "failure" in message:
                self._failure = message["failure"]
            else:
                self._cluster = Cluster(**message)
