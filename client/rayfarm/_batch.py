"""Many variants of one scene, each a job."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Unpack

from rayfarm._destination import Destination, SaveOptions
from rayfarm._job import Job
from rayfarm._progress import ProgressDisplay
from rayfarm._resource import TERMINAL_STATUSES, RemoteResource
from rayfarm._transfers import download, require_complete_archive
from rayfarm_core.file_names import distinct_names


class Batch(RemoteResource):
    """Iterating yields each job as it ends, whether it succeeded or not."""

    _kind = "batch"
    _collection = "/v1/batches"
    _poll_seconds = 1.0

    def jobs(self) -> list[Job]:
        """Fetch every job, in the order of the variants."""
        listed = self._connection.pages("/v1/jobs", batch=self.id, order="oldest", limit=500)
        return [Job(self._connection, info) for info in listed]

    def __iter__(self) -> Iterator[Job]:
        return self._ended_jobs(ProgressDisplay(False))

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        progress: bool | None = None,
        **options: Unpack[SaveOptions],
    ) -> list[Path]:
        """Write each job as it succeeds, with its name for `{name}`, or all as one .tar.

        A .json gets COCO annotations. If some jobs failed, the rest are saved before JobFailed.
        """
        with ProgressDisplay(progress) as bar:
            return self._save(Destination(path, options), bar)

    def _save(self, destination: Destination, bar: ProgressDisplay) -> list[Path]:
        destination.make_folder(for_batch=True)
        if destination.holds_batch:
            for _ in self._poll(bar):
                pass
            if self.info["counts"]["succeeded"]:
                route = f"{self._route}/{destination.route}"
                download(self._connection, route, destination.query, destination.path, bar)
            self._require_success()
            if destination.is_archive:
                require_complete_archive(destination.path)
            return [destination.path]
        jobs = self.jobs()
        names = dict(zip((j.id for j in jobs), distinct_names(j.name for j in jobs), strict=True))
        saved = {}
        for job in self._ended_jobs(bar):
            if job.status == "succeeded":
                saved[job.id] = job._save(
                    destination.for_name(names[job.id]), ProgressDisplay(False)
                )
                bar.note(f"{len(saved)} of {len(jobs)} saved")
        self._require_success()
        return [path for job in jobs for path in saved.get(job.id, ())]

    def _ended_jobs(self, bar: ProgressDisplay) -> Iterator[Job]:
        seen: set[tuple[str, str]] = set()
        page = {"next_cursor": None}
        for _ in self._poll(bar):
            more = True
            while more:
                page = self._connection.get(
                    "/v1/changes", batch=self.id, cursor=page["next_cursor"]
                )
                for info in page["items"]:
                    if (
                        info["status"] in TERMINAL_STATUSES
                        and (info["id"], info["status"]) not in seen
                    ):
                        seen.add((info["id"], info["status"]))
                        yield Job(self._connection, info)
                more = page["more"]

    def _show_progress(self, bar: ProgressDisplay) -> None:
        counts = self.info["counts"]
        note = f"{counts['succeeded']} of {self.info['total']} done"
        if counts["failed"]:
            note += f", {counts['failed']} failed"
        if waiting := self.info.get("waiting"):
            note += f". {waiting}"
        bar.show(self.name or self.id, self.progress, note=note)

    def _cancellation_reason(self) -> str | None:
        """Return the first cancelled job's, which has one if it waited for another job."""
        query = {"batch": self.id, "status": "cancelled", "order": "oldest", "limit": 1}
        return next((job["error"] for job in self._connection.pages("/v1/jobs", **query)), None)

    def _failure_reason(self) -> str:
        listed = self._connection.pages("/v1/jobs", batch=self.id, status="failed", order="oldest")
        count = f"{self.info['counts']['failed']} of its {self.info['total']} jobs"
        first = next(listed, None)
        return f"{count}, first {first['name']!r}: {first['error']}" if first else count
