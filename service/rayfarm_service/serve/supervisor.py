"""Keeps the node and the service running. It imports neither Ray nor the API, so it stays small.

Ray can end a driver with no exception, and a driver cannot outlive its node: so when the node ends,
both start again. When only the service ends, the cluster stays, and so do the workers in it.
"""

import json
import secrets
import socket
import time
from dataclasses import asdict
from pathlib import Path

import structlog
from pydantic import SecretStr

from rayfarm_core.cpus import usable_cpus
from rayfarm_core.errors import InputError
from rayfarm_service.logs import configure_logging
from rayfarm_service.settings import JOIN_TOKEN_FILE, Settings
from rayfarm_worker.addresses import address_for_listener, address_toward, resolve
from rayfarm_worker.limits import cache_limits
from rayfarm_worker.node import Node, NodeSpec, check_ports
from rayfarm_worker.processes import ChildProcess, Message, StopSignals
from rayfarm_worker.ray_env import ray_environment, ray_token

_FIRST_ATTEMPTS = 3  # For the first start. Once the farm has been up, restarts never stop.
_SERVICE_GRACE_SECONDS = 20.0
_HEAD_RETRY_SECONDS = 5.0

log = structlog.get_logger()


def serve(settings: Settings) -> None:
    """Run the farm until Ctrl-C or SIGTERM. A configuration error raises InputError."""
    signals = StopSignals()
    with _listen(settings) as listener:
        check_ports(settings.ray_port)
        cache_limits()  # Validate them now, where the operator sees the error.
        settings = settings.model_copy(update={"join_token": _join_token(settings)})
        configure_logging(settings)
        supervisor = _Supervisor(settings, listener)
        try:
            while not signals.count:
                supervisor.step()
                time.sleep(0.1 if supervisor.has_been_up else 0.02)
            log.info("Stopping")
        finally:
            supervisor.stop()


class _Supervisor:
    def __init__(self, settings: Settings, listener: socket.socket) -> None:
        self._settings = settings
        self._listener = listener  # Held here, so that clients wait through a restart.

        self._node: Node | None = None
        self._service: ChildProcess | None = None
        self._cluster_sent = False
        self._failures = 0
        self._next_start = 0.0
        self.has_been_up = False

    def step(self) -> None:
        while self._service and (message := self._service.receive()):
            self._on_message(message)
        if self._node and not self._node.alive:
            reason = f"Ray stopped: {self._node.failure}"
            self.stop()
            self._note_failure(reason)
        elif self._service and not self._service.alive:
            while message := self._service.receive():
                self._on_message(message)
            self._stop_service()
            self._note_failure("The service stopped")
            if self._failures % _FIRST_ATTEMPTS == 0:
                self.stop()  # A head can hang without ending.
        if time.monotonic() >= self._next_start:
            self._start()

    def stop(self) -> None:
        self._stop_service()
        if self._node:
            self._node.stop()
            self._node = None

    def _start(self) -> None:
        settings = self._settings
        if not self._node:
            self._start_node()
        if not (self._node or settings.ray_address):
            return  # The service needs the token file of our own head. Attached, it can go ahead.
        if not self._service:
            descriptor = self._listener.fileno()
            environment = ray_environment(self._node.token_file if self._node else None)
            self._service = ChildProcess(
                f"{__package__}.service", environment, pass_fds=[descriptor]
            )
            self._service.send({"settings": _with_secrets(settings), "listener": descriptor})
            self._cluster_sent = False
        if not self._node:
            return
        if not self._cluster_sent and (cluster := self._node.cluster):
            self._service.send(asdict(cluster))
            self._cluster_sent = True
        self._node.prune_logs()

    def _start_node(self) -> None:
        """Look the head up afresh: a replaced one has a new address, and none until it is back."""
        settings = self._settings
        try:
            spec = _node_spec(settings)
        except InputError as error:
            if not self.has_been_up:
                raise
            log.warning("Waiting for the Ray cluster", reason=str(error))
            self._next_start = time.monotonic() + _HEAD_RETRY_SECONDS
            return
        assert settings.join_token
        token = ray_token(settings.join_token.get_secret_value())
        self._node = Node(spec, None if settings.ray_address else token)

    def _on_message(self, message: Message) -> None:
        if error := message.get("error"):
            if not self.has_been_up:
                raise InputError(error)
            log.error("The service cannot start", reason=error)
            return
        host, port = self._listener.getsockname()[:2]
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        log.info("The farm is ready", url=url, data=str(self._settings.data_dir))
        self.has_been_up, self._failures = True, 0

    def _note_failure(self, reason: str) -> None:
        self._failures += 1
        if not self.has_been_up and self._failures >= _FIRST_ATTEMPTS:
            raise InputError(f"The farm could not start. {reason}")
        log.warning(f"{reason}; starting it again")
        self._next_start = time.monotonic() + min(2.0**self._failures - 2, 30)

    def _stop_service(self) -> None:
        if self._service:
            self._service.stop(_SERVICE_GRACE_SECONDS)
            self._service = None


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {settings.host}:{settings.port}: {_cause(error)}. "
            "Choose another --port or --host."
        ) from None


def _cause(error: OSError) -> str:
    return (error.strerror or str(error)).partition(" (while")[0].lower()


def _node_spec(settings: Settings) -> NodeSpec:
    cpus = usable_cpus() if settings.cpus is None else settings.cpus
    host = address_for_listener(settings.ray_host or settings.host)
    head = None
    if settings.ray_address:
        head_host, _, port = settings.ray_address.rpartition(":")
        if not head_host or "/" in head_host or not port.isdecimal():
            raise InputError(f"The Ray address must be HOST:PORT, not {settings.ray_address!r}.")
        head_host = resolve(head_host)
        try:
            socket.create_connection((head_host, int(port)), timeout=10).close()
            host = host if settings.ray_host else address_toward(head_host)
        except OSError as error:
            message = f"No Ray cluster answers at {settings.ray_address}: {_cause(error)}."
            raise InputError(message) from None
        head = f"{head_host}:{port}"
    return NodeSpec(socket.gethostname(), cpus, host, head, settings.ray_port)


def _join_token(settings: Settings) -> SecretStr:
    path = settings.data_dir / JOIN_TOKEN_FILE
    try:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        if settings.join_token:
            return SecretStr(settings.join_token.get_secret_value().strip())
        path.touch(0o600)
        if not _read_token(path):
            path.write_text(secrets.token_urlsafe(32) + "\n")
        return SecretStr(_read_token(path))
    except OSError as error:
        raise InputError(f"Cannot use {settings.data_dir} for data: {_cause(error)}.") from None


def _read_token(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig").strip()


def _with_secrets(settings: Settings) -> Message:
    """Serialize the settings with their secrets, to send by pipe and never on a command line."""
    plain: Message = json.loads(settings.model_dump_json())
    return plain | {
        name: value.get_secret_value() for name, value in settings if isinstance(value, SecretStr)
    }
