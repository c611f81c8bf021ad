"""`rayfarm worker`: keep this machine in a farm, through restarts of either side."""

import os
import socket
import sys
import time
from typing import Any

import httpx2 as httpx
import structlog

from rayfarm_core.cpus import usable_cpus
from rayfarm_core.errors import InputError
from rayfarm_worker.addresses import address_toward, is_loopback, resolve
from rayfarm_worker.cluster.versions import mismatch, versions
from rayfarm_worker.limits import cache_limits, whole_number
from rayfarm_worker.node import Node, NodeSpec, check_ports
from rayfarm_worker.processes import StopSignals
from rayfarm_worker.ray_env import ray_token

JOIN_ROUTE = "/v1/workers/join"
_QUERY_SECONDS = 2.0
_MAX_JOIN_SECONDS = 180.0  # For a new node to appear in the farm's list, on a busy machine.
_DRAIN_SECONDS = 25.0  # Kubernetes kills after 30.


def work(server: str, join_token: str, cpus: int | None = None, name: str | None = None) -> None:
    """Render for the farm at `server` until Ctrl-C or SIGTERM, then finish the running tasks."""
    if not join_token.strip():
        raise InputError(
            "Set RAYFARM_JOIN_TOKEN to the farm's join token, which is in the server's data folder."
        )
    if cpus is not None and cpus < 1:
        raise InputError(f"A worker needs at least 1 core, not {cpus}.")
    worker = _WorkerAgent(server, join_token.strip(), cpus or usable_cpus(), name)
    signals = StopSignals()
    try:
        while not signals.count:
            worker.step()
            time.sleep(0.1)
        worker.drain(signals)
    finally:
        worker.leave()


class _WorkerAgent:
    def __init__(self, server: str, join_token: str, cpus: int, name: str | None) -> None:
        self._url = _join_url(server)
        self._server = self._url.netloc.decode()
        if not join_token.isascii() or not join_token.isprintable():
            raise InputError("The join token has characters that no token has. Copy it again.")
        self._join_token = join_token
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {join_token}"},
            timeout=3,
            trust_env=not is_loopback(self._url.host),
            # Made here, since SSL_CERT_FILE would otherwise be ignored along with the proxy.
            verify=httpx.create_ssl_context() if self._url.scheme == "https" else True,
        )
        self._cpus = cpus
        self._name = name or socket.gethostname()
        self._first_port = whole_number("RAYFARM_RAY_PORT", 0)
        check_ports(self._first_port)
        cache_limits()  # Validate them now, where the operator sees the error.
        self._node: Node | None = None
        self._cluster_id: str | None = None
        self._join_deadline = 0.0  # From then on, the farm must list the node.
        self._next_query = 0.0
        self._reachable = False
        self._logged_state = ""
        self._log = _logger()

    def step(self) -> None:
        if self._node and not self._node.alive:
            self._rejoin(self._node.failure)
        if time.monotonic() >= self._next_query:
            if farm := self._query_server():
                self._check_membership(farm)
                self._join_cluster(farm)
            self._next_query = time.monotonic() + (_QUERY_SECONDS if self._reachable else 0.5)
        if self._node and self._node.cluster and self._reachable:
            self._log_state("Joined the farm", name=self._name, cpus=self._cpus)
            self._node.prune_logs()

    def drain(self, signals: StopSignals) -> None:
        if not (self._node and self._node.cluster and self._reachable):
            return
        self._log.info("Finishing the tasks in hand; signal again to stop at once")
        self._node.drain()
        deadline = time.monotonic() + _DRAIN_SECONDS
        while self._node.alive and not self._node.drained and signals.count < 2:
            if time.monotonic() > deadline:
                return
            time.sleep(0.05)

    def leave(self) -> None:
        if self._node:
            self._node.stop()
            self._node = None

    def _rejoin(self, reason: str) -> None:
        self._log.warning("Left the farm; joining again", reason=reason)
        self.leave()

    def _check_membership(self, farm: dict[str, Any]) -> None:
        """Replace a node that runs but is not in the farm. Ray never takes a dead node back."""
        if not self._node or farm["cluster_id"] != self._cluster_id:
            return
        if farm["member"]:
            self._join_deadline = 0.0
        elif time.monotonic() >= self._join_deadline:
            self._rejoin("the farm does not list its node")

    def _query_server(self) -> dict[str, Any] | None:
        """Ask the server where the cluster is. Return None while the server is unavailable."""
        self._reachable = False
        cluster = self._node.cluster if self._node else None
        try:
            answer = self._http.get(self._url, params={"node": cluster.node_id} if cluster else {})
        except httpx.TransportError as error:
            self._log_state("Waiting for the server", reason=str(error))
            return None
        if answer.status_code in (401, 403):
            raise InputError(
                f"{self._server} refused the join token. RAYFARM_JOIN_TOKEN must be the server's "
                "join token; an API token does not admit a worker."
            )
        is_json = answer.is_success and "json" in answer.headers.get("content-type", "")
        # A proxy may answer anything while a server that we have already met restarts.
        if answer.is_server_error or (self._cluster_id and not is_json):
            self._log_state("Waiting for the server", reason=f"it answers {answer.status_code}")
            return None
        if not is_json or "ray_address" not in answer.json():
            raise InputError(f"{self._server} is not a farm: {JOIN_ROUTE} gave {answer!r}.")
        farm: dict[str, Any] = answer.json()
        if problem := mismatch(versions(), farm["versions"]):
            raise InputError(problem)
        self._reachable = True
        return farm

    def _join_cluster(self, farm: dict[str, Any]) -> None:
        """Start a node, unless one runs in this cluster."""
        if self._node and farm["cluster_id"] == self._cluster_id:
            return
        self.leave()
        head = farm["ray_address"].rpartition(":")[0]
        if is_loopback(head) and not is_loopback(self._url.host):
            raise InputError(
                "The farm's cluster listens on its loopback only. "
                "Start the server with --host 0.0.0.0, or set RAYFARM_RAY_HOST there."
            )
        chosen = os.environ.get("RAYFARM_RAY_HOST")
        try:
            host = resolve(chosen) if chosen else address_toward(head)
        except OSError as error:
            self._log_state("Waiting for a route to the cluster", address=head, reason=str(error))
            return
        self._log_state("Joining the farm")
        spec = NodeSpec(self._name, self._cpus, host, farm["ray_address"], self._first_port)
        self._node = Node(spec, None if farm["attached"] else ray_token(self._join_token))
        self._cluster_id = farm["cluster_id"]
        self._join_deadline = time.monotonic() + _MAX_JOIN_SECONDS

    def _log_state(self, state: str, **details: object) -> None:
        if state != self._logged_state:
            self._logged_state = state
            self._log.info(state, server=self._server, **details)


def _logger() -> Any:
    """Log as the server does: to standard error, as text on a terminal and JSON elsewhere."""
    chosen = os.environ.get("RAYFARM_LOG_FORMAT")
    as_text = chosen == "text" or (chosen != "json" and sys.stderr.isatty())
    processors: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.dev.ConsoleRenderer() if as_text else structlog.processors.JSONRenderer(),
    ]
    return structlog.wrap_logger(
        structlog.PrintLogger(sys.stderr), processors, structlog.BoundLogger
    )


def _join_url(server: str) -> httpx.URL:
    try:
        url = httpx.URL(
            (server if "://" in server else f"http://{server}").rstrip("/") + JOIN_ROUTE
        )
    except httpx.InvalidURL as error:
        raise InputError(f"{server!r} is not a server's URL: {error}") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError(f"{server!r} is not a server's URL, such as http://farm:8000.")
    return url
