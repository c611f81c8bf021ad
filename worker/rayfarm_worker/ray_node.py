"""The process behind `node.Node`. It is the one place that uses Ray's private start-up API.

`ray start` will not do: with `--address` it cannot stay on loopback, and with `--head` it starts
a dashboard process, whose only work here would be to look for a cloud and report on our usage.
"""

import os
import shutil
import signal
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any, NoReturn

import psutil

from rayfarm_worker import scratch
from rayfarm_worker.node import FOLDER_VARIABLE, PINNED_PORTS, Cluster, NodeSpec
from rayfarm_worker.processes import ParentPipe, descendants, kill

_MIN_STORE_BYTES = 80 << 20  # Ray refuses less.
_MAX_STORE_BYTES = 2 << 30  # It holds only photon maps and oversized tiles; past this, Ray spills.


def _start(spec: NodeSpec, folder: Path) -> Any:
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    class NodeWithoutDashboard(Node):
        def start_api_server(self, **_: Any) -> None:
            pass

    is_head = spec.head_address is None
    ports: dict[str, Any] = {"min_worker_port": 0, "max_worker_port": 0}
    if spec.first_port:
        ports = {
            "gcs_server_port": spec.first_port if is_head else None,
            "node_manager_port": spec.first_port + 1,
            "object_manager_port": spec.first_port + 2,
            "min_worker_port": spec.first_port + 3,
            "max_worker_port": spec.first_port + PINNED_PORTS - 1,
        }
    parameters = RayParams(
        gcs_address=spec.head_address,
        node_ip_address=spec.host,
        node_name=spec.name,
        num_cpus=spec.cpus,
        num_gpus=0,
        object_store_memory=_store_bytes(),
        temp_dir=str(folder),
        include_dashboard=False,
        include_log_monitor=False,  # type: ignore[arg-type]
        no_monitor=True,
        **ports,
    )
    return NodeWithoutDashboard(parameters, head=is_head, shutdown_at_exit=False)


def _store_bytes() -> int:
    room = psutil.virtual_memory().available // 8
    if Path("/dev/shm").is_dir():
        room = min(room, shutil.disk_usage("/dev/shm").free // 2)
    return max(_MIN_STORE_BYTES, min(room, _MAX_STORE_BYTES))


def _end(folder: Path) -> NoReturn:
    """Kill the node at once. Ray holds no state that needs a graceful stop."""
    children = descendants(os.getpid())
    kill(children)
    psutil.wait_procs(children, timeout=0.5)
    shutil.rmtree(folder, ignore_errors=True)
    scratch.sweep(scratch.assets_parent())
    os.killpg(0, signal.SIGKILL)
    raise SystemExit(1)


def main() -> None:
    parent = ParentPipe()
    folder = Path(os.environ[FOLDER_VARIABLE])
    message = parent.receive() or _end(folder)
    parent.listen(on_message=lambda _: None, on_end=lambda: _end(folder))
    # A service manager signals every process. Our parent drains first, then closes the pipe.
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        spec = NodeSpec(**message)
        node = _start(spec, folder)
        cluster = Cluster(
            node.gcs_address, node.cluster_id.hex(), spec.host, str(folder), node.node_id
        )
        parent.send(asdict(cluster))
        while not (dead := node.dead_processes()):
            time.sleep(0.2)
        parent.send({"failure": f"its {dead[0][0]} ended with status {dead[0][1].returncode}"})
    except Exception as error:
        parent.send({"failure": f"{type(error).__name__}: {error}"})
    finally:
        _end(folder)


if __name__ == "__main__":
    main()
