"""The process that holds the API and the engine."""

import os
import socket
import sys
import threading
from pathlib import Path
from typing import NoReturn

import structlog
import uvicorn

from rayfarm_core.interpreter import tune_interpreter
from rayfarm_service.api import create_app
from rayfarm_service.engine import Engine
from rayfarm_service.logs import configure_logging
from rayfarm_service.serve.http_server import http_config
from rayfarm_service.settings import Settings
from rayfarm_service.store import Store, StoreError
from rayfarm_worker.cluster.versions import versions
from rayfarm_worker.node import Cluster
from rayfarm_worker.processes import Message, ParentPipe

_SHUTDOWN_SECONDS = 15.0  # A stuck shutdown must end itself if the supervisor is gone.

log = structlog.get_logger()


def _connect(engine: Engine, settings: Settings, parent: ParentPipe, cluster: Cluster) -> None:
    try:
        from rayfarm_worker.cluster.pool import RayPool  # Slow, and the API need not wait for it.

        join_info = {
            "ray_address": cluster.address,
            "cluster_id": cluster.id,
            "attached": bool(settings.ray_address),
            "versions": versions(),
        }
        engine.connect(RayPool(cluster), join_info)
    except Exception:
        _crash()
    tune_interpreter()
    parent.send({"ready": True})


def _crash() -> NoReturn:
    log.exception("The service cannot go on")
    os._exit(1)


def main() -> NoReturn:
    parent = ParentPipe()
    # Ray prints pages about every lost actor or node, which the engine logs in one line.
    sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
    start = parent.receive() or os._exit(0)
    settings = Settings(**start["settings"])
    configure_logging(settings)
    try:
        store = Store(settings)
        engine = Engine(settings, store, on_crash=_crash)
    except (StoreError, OSError) as error:
        parent.send({"error": str(error)})
        os._exit(1)
    app = create_app(settings, store, engine)

    class HttpServer(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            app.state.closing.set()
            for listening in self.servers:  # If our supervisor was killed, the next wants the port.
                listening.close()
            engine.stop()  # Before open requests finish, since checkpoints matter most.
            await super().shutdown(sockets)

    server = HttpServer(http_config(app))

    def on_cluster(message: Message) -> None:
        arguments = (engine, settings, parent, Cluster(**message))
        threading.Thread(target=_connect, args=arguments, name="connect", daemon=True).start()

    def end() -> None:
        app.state.closing.set()  # At once, or /readyz could be taken for our successor's.
        server.should_exit = True
        threading.Timer(_SHUTDOWN_SECONDS, os._exit, [1]).start()

    parent.listen(on_cluster, end)
    listener = socket.socket(fileno=start["listener"])
    listener.set_inheritable(False)
    server.run([listener])
    store.close()
    os._exit(0)  # Ray's own exit hooks would wait for a head that may be gone.


if __name__ == "__main__":
    main()
