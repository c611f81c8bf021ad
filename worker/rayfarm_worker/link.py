"""The service's end of one actor. No method waits: answers go to callbacks, on any thread."""

import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

from rayfarm_worker.messages import Failure, Fault, MissingAssets, Order

CHUNK_BYTES = 4 << 20
CHUNK_SECONDS = 60.0
_PAUSE_SECONDS = 0.5

Reply = Callable[[Any], None]


class NodeInfo(NamedTuple):
    id: str
    name: str
    cpus: int


class Actor(Protocol):
    """Calls a `Renderer`'s methods. A future never raises: a fault comes as a `Failure`."""

    def work(self, method: str, *arguments: Any) -> Future[Any]: ...

    def control(self, method: str, *arguments: Any) -> Future[Any]:
        """On threads of its own, so that it never waits behind tasks."""

    def kill(self) -> None: ...


class Pool(Protocol):
    """The cluster, as the service sees it."""

    def nodes(self) -> list[NodeInfo]:
        """The living nodes that have cores. It may block."""

    def start_actor(self, node: NodeInfo) -> Actor: ...

    def share(self, value: Any) -> Any:
        """A stand-in to pass in calls, whose value goes to each machine only once."""

    def request_cores(self, cores: int) -> None:
        """Tell the autoscaler, if there is one. It may block."""


class AssetSource(Protocol):
    def size(self, sha256: str) -> int: ...

    def read(self, sha256: str, start: int, length: int) -> bytes: ...


class Link:
    def __init__(self, actor: Actor, assets: AssetSource) -> None:
        self._actor = actor
        self._assets = assets
        self._sender = ThreadPoolExecutor(4, thread_name_prefix="assets")
        self._sending: dict[str, threading.Lock] = {}

    def warm_up(self, reply: Reply) -> None:
        _then(self._actor.work("warm_up"), reply)

    def health(self, reply: Reply) -> None:
        _then(self._actor.control("health"), reply)

    def load(self, order: Order, scene: Any, reply: Reply) -> None:
        """Load a frame, sending whichever of its assets the machine lacks."""

        def send_and_load(missing: MissingAssets) -> None:
            for sha256 in missing.sha256s:
                if failure := self._send(sha256):
                    return reply(failure)
            return self.load(order, scene, reply)

        def answered(answer: Any) -> None:
            if not isinstance(answer, MissingAssets):
                return reply(answer)
            try:
                self._sender.submit(send_and_load, answer)
            except RuntimeError:  # The link was closed meanwhile.
                reply(Failure(Fault.NOT_LOADED))
            return None

        _then(self._actor.work("load", order, scene), answered)

    def run(self, key: str, task: Any, shared: Any, express: bool, reply: Reply) -> None:
        _then(self._actor.work("run", key, task, shared, express), reply)

    def release(self, key: str) -> None:
        self._actor.control("release", key)

    def forget(self, sources: Collection[str]) -> None:
        self._actor.control("forget", list(sources))

    def erase(self, jobs: Collection[str]) -> None:
        self._actor.control("erase", list(jobs))

    def dismiss(self) -> None:
        self._actor.control("dismiss")

    def close(self) -> None:
        self._sender.shutdown(wait=False, cancel_futures=True)
        self._actor.kill()

    def _send(self, sha256: str) -> Failure | None:
        with self._sending.setdefault(sha256, threading.Lock()):
            try:
                size, offset = self._assets.size(sha256), 0
                while True:
                    length = min(CHUNK_BYTES, size - offset)
                    chunk = self._assets.read(sha256, offset, length) if length else b""
                    sent = self._actor.work("receive", sha256, size, offset, chunk)
                    if answer := sent.result(CHUNK_SECONDS):
                        return answer if isinstance(answer, Failure) else None
                    offset += length
            except TimeoutError:
                return Failure(Fault.ERROR, f"the transfer of asset {sha256} stalled")
            except FileNotFoundError:
                return Failure(Fault.INPUT, f"The asset {sha256} is gone. Upload it again.")
            except Exception as error:
                time.sleep(_PAUSE_SECONDS)  # The load is tried again as soon as we answer.
                return Failure(Fault.SERVER, str(error))
            finally:
                self._sending.pop(sha256, None)


def _then(future: Future[Any], reply: Reply) -> None:
    future.add_done_callback(lambda done: reply(done.result()))
