"""Keeps a job's samples from mixing two different builds of its scene.

Every worker decodes the scene with its own libraries. Where two builds differ, the one made with
the server's library versions is right. If both were, or neither was, the earlier one stands, since
the job's samples come from it.
"""

from collections import OrderedDict

from rayfarm_service.engine.active_job import ActiveJob
from rayfarm_service.engine.job_manager import JobManager
from rayfarm_service.engine.scene_builds import SceneBuild
from rayfarm_service.engine.worker_manager import WorkerManager
from rayfarm_service.scheduling import FailureTracker
from rayfarm_worker.cluster.versions import decoder_versions

_MAX_KNOWN_RESOURCES = 4096


class BuildCheck:
    def __init__(self, jobs: JobManager, workers: WorkerManager, failures: FailureTracker) -> None:
        self._jobs = jobs
        self._workers = workers
        self._failures = failures
        self._server_libraries = decoder_versions()
        # Trusted builds of meshes and images, from any job: a small job often has one worker only.
        self._known: OrderedDict[str, SceneBuild] = OrderedDict()

    def accept(self, job: ActiveJob, build: SceneBuild) -> bool:
        """Return whether the worker may render what it has just loaded."""
        is_trusted = self._is_trusted(build)
        earlier = [job.builds[key] for key in build.digests if key in job.builds]
        if not is_trusted:
            earlier += [self._known[key] for key in build.digests if key in self._known]
        conflicts = [other for other in earlier if build.conflicts_with(other)]
        if not conflicts:
            self._record(job, build)
            return True
        other = max(conflicts, key=self._is_trusted)
        if is_trusted and not self._is_trusted(other):
            self._overrule(job, other, build)
        else:
            difference = self._exclude(job, build, other)
            job.warn([f"{build.worker} was kept out of this job: it {difference}."])
        return False

    def _is_trusted(self, build: SceneBuild) -> bool:
        server = self._server_libraries
        return all(server.get(name, found) == found for name, found in build.libraries.items())

    def _record(self, job: ActiveJob, build: SceneBuild) -> None:
        job.record_build(build)
        if self._is_trusted(build):
            for key in build.digests:
                if not key.startswith("frame "):
                    self._known[key] = build
                    self._known.move_to_end(key)
            while len(self._known) > _MAX_KNOWN_RESOURCES:
                self._known.popitem(last=False)

    def _overrule(self, job: ActiveJob, wrong: SceneBuild, right: SceneBuild) -> None:
        difference = self._exclude(job, wrong, right)
        warning = f"{wrong.worker} {difference}. Its samples in unfinished frames were discarded."
        if job.frames_stored or job.is_storing:
            warning += " Frames that it had finished were kept: rerun the job to replace them."
        job.warn([warning])
        job.builds.clear()
        self._record(job, right)
        self._jobs.reload_frames(job)

    def _exclude(self, job: ActiveJob, wrong: SceneBuild, right: SceneBuild) -> str:
        """Keep the worker of `wrong` out, and return how it differs, as part of a sentence."""
        libraries = " and ".join(
            f"{name} {found} in place of {right.libraries[name]}"
            for name, found in wrong.libraries.items()
            if right.libraries.get(name, found) != found
        )
        cause = libraries or "the same library versions"
        difference = f"built a scene differently from {right.worker}, with {cause}"
        worker = self._workers.handles.get(wrong.worker)
        # A build recorded with a checkpoint may be from before its worker was upgraded.
        if worker and worker.heartbeat and worker.heartbeat.libraries == wrong.libraries:
            self._workers.record_failure(worker, f"it {difference}")
            self._failures.exclude(job.id, worker.name)
            # With no library to explain it, the cause may be this job's files, so other jobs go on.
            if self._is_trusted(right) and not self._is_trusted(wrong):
                self._workers.reject(worker, f"it {difference}")
        return difference
