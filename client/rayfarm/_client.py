"""The Python client's entry point."""

import dataclasses
import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from rayfarm._batch import Batch
from rayfarm._connection import LONG_TIMEOUT, Connection, log, without_none
from rayfarm._errors import InvalidInput, public_errors
from rayfarm._estimate import Estimate, prepare_estimate
from rayfarm._job import Job
from rayfarm._meshes import with_meshes_as_files
from rayfarm._prepare import PreparedRequest, Variants, prepare_batch, prepare_job, variant_list
from rayfarm._progress import ProgressDisplay
from rayfarm._scenes import SceneLike, asked_size, read_source, sorted_frames
from rayfarm._transfers import upload

After = Job | str | Iterable[Job | str]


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
        after: After = (),
    ) -> Job:
        """Queue a scene: the path of any file that `rayfarm submit` takes, a dict or a `Scene`.

        `set` changes values by JSON path, such as {"render.samples": 16}. `frames` picks frames.
        `after` gives jobs, or their ids, that must succeed first.
        """
        with public_errors():
            values = {**(set or {}), **without_none({"name": name, "priority": priority})}
            values |= _after(after)
            numbers = sorted_frames(frames)
            source = read_source(
                scene, numbers, can_denoise=self._can_denoise, **asked_size(values)
            )
            prepared = prepare_job(source, values, frames=numbers)
        return Job(self._connection, self._submit(prepared, idempotency_key))

    def submit_batch(
        self,
        base: SceneLike,
        variants: Variants,
        *,
        name: str | None = None,
        webhook: str | None = None,
        idempotency_key: str | None = None,
        after: After = (),
    ) -> Batch:
        """Queue all of the variants, or none. `variants` maps names to `set` overrides."""
        with public_errors():
            source = read_source(base, can_denoise=self._can_denoise)
            prepared = prepare_batch(
                source.with_overrides(_after(after)),
                variant_list(variants),
                without_none({"name": name, "webhook": webhook}),
            )
        return Batch(self._connection, self._submit(prepared, idempotency_key))

    def estimate(
        self,
        scene: SceneLike,
        *,
        set: Mapping[str, Any] | None = None,
        priority: int | None = None,
        frames: Iterable[int] | None = None,
        variants: Variants | None = None,
    ) -> Estimate:
        """Estimate what `submit` would cost, on the farm as it is loaded now. Uploads the files.

        With `variants`, or for a batch file, estimate the whole batch.
        """
        with public_errors():
            values = {**(set or {}), **without_none({"priority": priority})}
            numbers = sorted_frames(frames)
            source = read_source(
                scene, numbers, can_denoise=self._can_denoise, **asked_size(values)
            )
            prepared = prepare_estimate(source, values, numbers, variants, for_farm=True)
        for message in (*prepared.source.warnings, *prepared.missing_files):
            log.warning("%s", message)
        return self._upload_and_estimate(prepared, ProgressDisplay(False))

    def job(self, id: str) -> Job:
        return Job._fetch(self._connection, id)

    def batch(self, id: str) -> Batch:
        return Batch._fetch(self._connection, id)

    def jobs(
        self,
        *,
        status: str | Iterable[str] | None = None,
        search: str | None = None,
        older_than: timedelta | None = None,
        newer_than: timedelta | None = None,
    ) -> Iterator[Job]:
        """Yield your jobs, newest first. `search` looks in their names; age is from submission."""
        query = job_query(status, older_than, newer_than)
        for info in self._connection.pages("/v1/jobs", search=search, **query):
            yield Job(self._connection, info)

    def delete_jobs(
        self,
        *,
        status: str | Iterable[str] | None = None,
        search: str | None = None,
        older_than: timedelta | None = None,
        newer_than: timedelta | None = None,
        dry_run: bool = False,
    ) -> list[str]:
        """Delete what `jobs` lists, and return the ids. Unfinished jobs need their `status`."""
        query = job_query(status, older_than, newer_than) | {"search": search, "dry_run": dry_run}
        if query["status"] == []:  # It would vanish from the query, and so match every status.
            raise InvalidInput("status is empty: give it a value, or leave it out")
        return list(self._connection.delete_matching("/v1/jobs", **query)["ids"])

    def assets(self) -> Iterator[dict[str, Any]]:
        """Yield your uploaded files: `sha256`, `size`, `in_use`, `used_at` and `expires_at`."""
        return self._connection.pages("/v1/assets", limit=1000)

    def delete_unused_assets(
        self, *, older_than: timedelta | None = None, dry_run: bool = False
    ) -> list[str]:
        """Delete your files that no stored job refers to, and return their hashes."""
        query = {"unused": True, "until": time_ago(older_than), "dry_run": dry_run}
        return list(self._connection.delete_matching("/v1/assets", **query)["ids"])

    def usage(
        self,
        *,
        since: date | str | None = None,
        until: date | str | None = None,
        owner: str | None = None,
    ) -> list[dict[str, Any]]:
        """List `cpu_seconds` and `frames` by `owner` and `day`. Both ends' days are included."""
        days = {"since": _day(since), "until": _day(until)}
        return list(self._connection.get("/v1/usage", owner=owner, **days)["items"])

    def budgets(self) -> list[dict[str, Any]]:
        """List the monthly budgets: `owner`, `cpu_hours`, `used_cpu_hours` and `exhausted`."""
        return list(self._connection.get("/v1/budgets")["items"])

    def set_budget(self, owner: str, cpu_hours: float | None) -> None:
        """Limit an owner's CPU hours in each month, or with None remove the limit."""
        route = f"/v1/budgets/{quote(owner, safe='')}"
        if cpu_hours is None:
            self._connection.delete(route)
        else:
            self._connection.send("PUT", route, content=json.dumps({"cpu_hours": cpu_hours}))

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
        route = "/v1/batches" if prepared.is_batch else "/v1/jobs"
        return self._connection.post(route, self._uploaded_body(prepared, bar), key=key)

    def _upload_and_estimate(self, prepared: PreparedRequest, bar: ProgressDisplay) -> Estimate:
        body = self._uploaded_body(prepared, bar)
        answer = self._connection.post("/v1/estimates", body, timeout=LONG_TIMEOUT)
        return Estimate(*(answer[field.name] for field in dataclasses.fields(Estimate)))

    def _uploaded_body(self, prepared: PreparedRequest, bar: ProgressDisplay) -> dict[str, Any]:
        with tempfile.TemporaryDirectory(prefix="rayfarm-") as folder:
            prepared = with_meshes_as_files(prepared, Path(folder))
            upload(self._connection, prepared.assets.values(), bar)
        return prepared.body


def job_query(
    status: str | Iterable[str] | None, older_than: timedelta | None, newer_than: timedelta | None
) -> dict[str, Any]:
    statuses = status if status is None or isinstance(status, str) else list(status)
    return {"status": statuses, "until": time_ago(older_than), "since": time_ago(newer_than)}


def time_ago(age: timedelta | None) -> str | None:
    return None if age is None else (datetime.now(UTC) - age).isoformat()


def _day(day: date | str | None) -> str | None:
    return f"{day:%Y-%m-%d}" if isinstance(day, date) else day


def _after(jobs: After) -> dict[str, list[str]]:
    listed = [jobs] if isinstance(jobs, Job | str) else list(jobs)
    return (
        {"after": [each if isinstance(each, str) else each.id for each in listed]} if listed else {}
    )
