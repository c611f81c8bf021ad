"""The Python client's entry point."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from rayfarm._batch import Batch
from rayfarm._connection import Connection, log, without_none
from rayfarm._errors import public_errors
from rayfarm._job import Job
from rayfarm._meshes import with_meshes_as_files
from rayfarm._prepare import PreparedRequest, prepare_batch, prepare_job
from rayfarm._progress import ProgressDisplay
from rayfarm._scenes import SceneLike, asked_size, read_source, sorted_frames
from rayfarm._transfers import upload


class Client:
    """A farm, by default the one that RAYFARM_SERVER and RAYFARM_TOKEN name. Thread-safe.

    Once the farm has answered, a request that meets a restart, a full queue or a broken network
    is repeated for up to `retry_seconds`, and still takes effect only once.
    """

    def __init__(
        self, url: str | None = None, *, token: str | None = None, retry_seconds: float = 300
    ) -> None:
        self._connection = Connection(url, token, retry_seconds)

    def submit(
        self,
        scene: SceneLike,
        *,
        set: Mapping[str, Any] | None = None,
        name: str | None = None,
        priority: int | None = None,
        idempotency_key: str | None = None,
        frames: Iterable[int] | None = None,
    ) -> Job:
        """Queue a scene: the path of any file that `rayfarm submit` takes, a dict or a `Scene`.

        `set` changes values by JSON path, such as {"render.samples": 16}. `frames` picks frames.
        """
        with public_errors():
            values = {**(set or {}), **without_none({"name": name, "priority": priority})}
            numbers = sorted_frames(frames)
            source = read_source(
                scene, numbers, can_denoise=self._can_denoise, **asked_size(values)
            )
            prepared = prepare_job(source, values, frames=numbers)
        return Job(self._connection, self._submit(prepared, idempotency_key))

    def submit_batch(
        self,
        base: SceneLike,
        variants: Mapping[str, Mapping[str, Any]],
        *,
        name: str | None = None,
        webhook: str | None = None,
        idempotency_key: str | None = None,
    ) -> Batch:
        """Queue all of the variants, or none. `variants` maps names to `set` overrides."""
        listed = [{"name": each, "set": values} for each, values in variants.items()]
        with public_errors():
            source = read_source(base, can_denoise=self._can_denoise)
            prepared = prepare_batch(
                source, listed, without_none({"name": name, "webhook": webhook})
            )
        return Batch(self._connection, self._submit(prepared, idempotency_key))

    def job(self, id: str) -> Job:
        return Job._fetch(self._connection, id)

    def batch(self, id: str) -> Batch:
        return Batch._fetch(self._connection, id)

    def jobs(self, *, status: str | None = None, search: str | None = None) -> Iterator[Job]:
        """Yield your jobs, newest first. `search` looks in their names."""
        for info in self._connection.pages("/v1/jobs", status=status, search=search):
            yield Job(self._connection, info)

    def close(self) -> None:
        self._connection.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Client of {self._connection.url}>"

    def _can_denoise(self) -> bool:
        return "denoise" in self._connection.get("/v1/farm")["extras"]

    def _submit(self, prepared: PreparedRequest, key: str | None) -> dict[str, Any]:
        for message in (*prepared.source.warnings, *prepared.missing_files):
            log.warning("%s", message)
        return self._upload_and_submit(prepared, key, ProgressDisplay(False))

    def _upload_and_submit(
        self, prepared: PreparedRequest, key: str | None, bar: ProgressDisplay
    ) -> dict[str, Any]:
        with tempfile.TemporaryDirectory(prefix="rayfarm-") as folder:
            prepared = with_meshes_as_files(prepared, Path(folder))
            upload(self._connection, prepared.assets.values(), bar)
        route = "/v1/batches" if prepared.is_batch else "/v1/jobs"
        return self._connection.post(route, prepared.body, key=key)
