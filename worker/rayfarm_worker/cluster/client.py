"""The server's proxy for one actor. No method blocks: replies go to callbacks, on any thread."""

import hashlib
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

from rayfarm_worker.cluster.messages import (
    AssetsNeeded,
    Failure,
    FailureKind,
    InspectionRequest,
    LoadRequest,
)

CHUNK_BYTES = 4 << 20
CHUNK_SECONDS = 60.0
_PAUSE_SECONDS = 0.5

Reply = Callable[[Any], None]


class NodeInfo(NamedTuple):
    id: str
    name: str
    cpus: int


class Actor(Protocol):
    """Calls a `Renderer`'s methods. A future never raises: an error comes as a `Failure`."""

    def work(self, method: str, *arguments: Any) -> Future[Any]: ...

    def control(self, method: str, *arguments: Any) -> Future[Any]:
        """Call a method on the actor's control threads, so that it never waits behind tasks."""

    def kill(self) -> None: ...


class Pool(Protocol):
    """The cluster, as the service sees it."""

    def nodes(self) -> list[NodeInfo]:
        """List the live nodes that have cores. It may block."""

    def start_actor(self, node: NodeInfo) -> Actor: ...

    def share(self, value: Any) -> Any:
        """Return a reference to pass in calls, whose value goes to each machine only once."""

    def request_cores(self, cores: int) -> None:
        """Tell the autoscaler, if there is one. It may block."""


class AssetSource(Protocol):
    def size(self, sha256: str) -> int: ...

    def read(self, sha256: str, start: int, length: int) -> bytes: ...

    def discard_if_damaged(self, sha256: str) -> bool: ...


class WorkerClient:
    def __init__(self, actor: Actor, assets: AssetSource) -> None:
        self._actor = actor
        self._assets = assets
        self._sender = ThreadPoolExecutor(4, thread_name_prefix="assets")
        self._sending: dict[str, threading.Lock] = {}
        self._cancels: dict[str, threading.Event] = {}  # Of the loads in progress, by key.

    def warm_up(self, reply: Reply) -> None:
        _on_done(self._actor.work("warm_up"), reply)

    def heartbeat(self, reply: Reply) -> None:
        _on_done(self._actor.control("heartbeat"), reply)

    def load(self, request: LoadRequest, scene: Any, reply: Reply) -> None:
        names = {sha256: name for name, sha256 in request.assets.items()}
        cancelled = self._cancels[request.key] = threading.Event()

        def forget_and_reply(answer: Any) -> None:
            self._cancels.pop(request.key, None)
            reply(answer)

        self._call_with_assets("load", (request, scene), forget_and_reply, names, cancelled)

    def cancel_load(self, key: str) -> None:
        """Stop a load, whether its assets are still being sent or it is running on the machine."""
        if cancelled := self._cancels.get(key):
            cancelled.set()
            self._actor.control("cancel_load", key)

    def inspect(self, request: InspectionRequest, reply: Reply) -> None:
        def reply_and_release(answer: Any) -> None:
            reply(answer)
            self.release(request.key)

        self._call_with_assets("inspect", (request,), reply_and_release, {}, threading.Event())

    def _call_with_assets(
        self,
        method: str,
        arguments: tuple[Any, ...],
        reply: Reply,
        names: dict[str, str],
        cancelled: threading.Event,
    ) -> None:
        """Call a method, sending the assets that the machine lacks. `names` are for messages."""

        def send_and_call(missing: AssetsNeeded) -> None:
            for sha256 in missing.sha256s:
                if failure := self._send(sha256, names.get(sha256, "a file"), cancelled):
                    return reply(failure)
            if cancelled.is_set():
                return reply(Failure(FailureKind.NOT_LOADED))
            return self._call_with_assets(method, arguments, reply, names, cancelled)

        def on_reply(answer: Any) -> None:
            if not isinstance(answer, AssetsNeeded):
                return reply(answer)
            try:
                self._sender.submit(send_and_call, answer)
            except RuntimeError:  # The client was closed meanwhile.
                reply(Failure(FailureKind.NOT_LOADED))
            return None

        _on_done(self._actor.work(method, *arguments), on_reply)

    def run(
        self, key: str, task: Any, shared: list[Any], oversubscribe: bool, reply: Reply
    ) -> None:
        # Ray resolves a shared value only if it is an argument of its own, not inside a list.
        _on_done(self._actor.work("run", key, task, oversubscribe, *shared), reply)

    def release(self, key: str) -> None:
        self._actor.control("release", key)

    def evict_sources(self, sources: Collection[str]) -> None:
        self._actor.control("evict_sources", list(sources))

    def evict_jobs(self, jobs: Collection[str]) -> None:
        self._actor.control("evict_jobs", list(jobs))

    def free_disk_space(self, min_free_bytes: int) -> Future[Any]:
        return self._actor.control("free_disk_space", min_free_bytes)

    def confirm_drained(self) -> None:
        self._actor.control("confirm_drained")

    def close(self) -> None:
        self._sender.shutdown(wait=False, cancel_futures=True)
        self._actor.kill()

    def _send(self, sha256: str, name: str, cancelled: threading.Event) -> Failure | None:
        with self._sending.setdefault(sha256, threading.Lock()):
            try:
                return self._send_chunks(sha256, cancelled)
            except TimeoutError:
                return Failure(FailureKind.ERROR, f"the transfer of asset {sha256} stalled")
            except FileNotFoundError:
                return Failure(
                    FailureKind.INPUT,
                    f"The farm's copy of {name} (asset {sha256}) is lost or damaged. Submit the "
                    "scene again with that file, which replaces the copy.",
                )
            except Exception as error:
                time.sleep(_PAUSE_SECONDS)  # The load is tried again as soon as we answer.
                return Failure(FailureKind.SERVER, str(error))
            finally:
                self._sending.pop(sha256, None)

    def _send_chunks(self, sha256: str, cancelled: threading.Event) -> Failure | None:
        """Send an asset. It is hashed here too, so that no worker is blamed for a damaged one."""
        size, offset, digest = self._assets.size(sha256), 0, hashlib.sha256()
        while not cancelled.is_set():
            length = min(CHUNK_BYTES, size - offset)
            chunk = self._assets.read(sha256, offset, length) if length else b""
            digest.update(chunk)
            if offset + length == size and digest.hexdigest() != sha256:
                if self._assets.discard_if_damaged(sha256):
                    raise FileNotFoundError(sha256)
                raise OSError(f"asset {sha256} changed while it was read")
            sent = self._actor.work("receive", sha256, size, offset, chunk)
            if answer := sent.result(CHUNK_SECONDS):
                return answer if isinstance(answer, Failure) else None
            offset += length
        if offset:  # Delete the part that has arrived.
            self._actor.control("evict_sources", [sha256]).result(CHUNK_SECONDS)
        return Failure(FailureKind.NOT_LOADED)


def _on_done(future: Future[Any], reply: Reply) -> None:
    future.add_done_callback(lambda done: reply(done.result()))
