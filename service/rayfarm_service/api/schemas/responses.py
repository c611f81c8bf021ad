"""The API's response models. A field, once released, keeps its name and its meaning."""

from datetime import date, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from rayfarm_core.assembly.report import CameraReport, ObjectPose
from rayfarm_service.farm import TileInFlight, Worker
from rayfarm_service.store import Status


class ValidationIssue(BaseModel):
    path: str = Field(description="Such as `objects[2].material.ior`, or a parameter's name.")
    message: str
    variant: str | None = Field(None, description="In a batch, the variant's name.")


class ProblemDetails(BaseModel):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[ValidationIssue] | None = None
    code: str | None = Field(None, description="`deleted` in the 404 of a deleted job or batch.")


class Stats(BaseModel, extra="allow"):
    triangles: int = Field(0, description="Of your meshes and models, once per placed copy.")
    paths: int = Field(0, description="Camera or light paths in the image.")
    inherited_paths: int | None = Field(
        None, description="Of `paths`, those that an extended job traced. Null if unknown."
    )
    load_seconds: float = Field(0, description="Import and BVH.")
    render_seconds: float = Field(0, description="Wall time from the first task to the last.")
    cpu_seconds: float = Field(0, description="In kernels, summed over cores.")
    discarded_samples: int = Field(0, description="Samples that were not finite.")


class SampleRange(BaseModel):
    min: int
    max: int


class Job(BaseModel):
    id: str
    name: str
    owner: str
    status: Status
    priority: int
    progress: float = Field(description="From 0 to 1.")
    eta_seconds: float | None = Field(description="Null until the job's cost is measured.")
    waiting: str | None = Field(description="Why an unfinished job is not being rendered.")
    error: str | None
    warnings: list[str]
    stats: Stats
    width: int
    height: int
    samples: int = Field(description="As asked for.")
    samples_rendered: SampleRange | None = Field(
        description="What the finished frames got. Null while no frame is finished."
    )
    finish_requested: bool = Field(description="Whether the job was told to finish early.")
    frames_total: int
    frames_done: int
    current_frame: int | None = Field(description="The frame being rendered.")
    preview_version: int = Field(description="Changes with the preview; 0 while there is none.")
    time_limit: float | None
    parent: str | None = Field(description="The job that this one extends.")
    rerun_of: str | None = Field(description="The job that this one reruns.")
    after: list[str] = Field(description="The jobs that must succeed first.")
    batch: str | None
    renderer_version: str
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    expires_at: datetime | None = Field(description="When the job and its frames are deleted.")


class Counts(BaseModel):
    queued: int
    running: int
    paused: int
    succeeded: int
    failed: int
    cancelled: int


class Page(BaseModel):
    next_cursor: str | None = Field(description="Pass it as `cursor`; null on the last page.")


class JobPage(Page):
    items: list[Job]
    counts: Counts | None = Field(
        None, description="With `counts=true`: the jobs that match every filter but `status`."
    )


class Changes(BaseModel):
    items: list[Job] = Field(description="In the order of their latest change of status.")
    next_cursor: str = Field(description="Keep it, and pass it as `cursor` next time.")
    more: bool = Field(description="Whether there are further changes already.")


class Tiles(BaseModel):
    items: list[TileInFlight]


class Frame(BaseModel, extra="allow"):
    """A finished frame's manifest."""

    frame: int
    samples: int
    film_sha256: str = Field(description="Of the stored film, from which downloads are made.")
    renderer_version: str
    finished_at: datetime
    camera: CameraReport | None = None
    objects: dict[str, str] = Field({}, description="Names by id, with an `object_id` pass.")
    classes: dict[str, str] = Field({}, description="Names by id, with a `class_id` pass.")
    poses: dict[str, ObjectPose] = Field({}, description="By id, with an `object_id` pass.")
    workers: list[str] = Field([], description="The machines that rendered it.")
    taken_from: str | None = Field(None, description="In a rerun, the job that rendered it.")


class Exposure(BaseModel):
    stops: float


class FramePage(Page):
    items: list[Frame]


class LogLine(BaseModel):
    time: datetime
    level: str
    message: str


class Log(BaseModel):
    items: list[LogLine]
    next_cursor: str = Field(description="Pass it as `cursor` for the lines after these.")
    more: bool


class BatchSummary(BaseModel):
    id: str
    name: str
    owner: str
    status: Status = Field(description="Once all its jobs have ended, `failed` if any did.")
    progress: float
    total: int
    counts: Counts
    waiting: str | None = Field(description="While none of its jobs runs, why the next one waits.")
    created_at: datetime
    finished_at: datetime | None


class Batch(BatchSummary):
    jobs: list[str] = Field(description="Ids, in the order of the variants.")


class BatchPage(Page):
    items: list[BatchSummary]


class Asset(BaseModel):
    sha256: str
    size: int
    in_use: bool = Field(description="Whether a stored job refers to it.")
    used_at: datetime = Field(description="When it was last uploaded or submitted.")
    expires_at: datetime | None = Field(description="Null while a stored job refers to it.")


class AssetPage(Page):
    items: list[Asset]


class Deletion(BaseModel):
    ids: list[str] = Field(default=[], description="Of the jobs, or the hashes of the files.")
    stored_bytes: int = Field(default=0, description="What they took.")
    dry_run: bool = Field(description="If true, nothing was deleted.")


class Usage(BaseModel):
    owner: str
    day: date = Field(description="In UTC.")
    cpu_seconds: float = Field(description="In kernels, as in a job's `stats`.")
    frames: int = Field(description="Those that were finished.")


class UsageList(BaseModel):
    items: list[Usage]


class Budget(BaseModel):
    owner: str
    cpu_hours: float = Field(description="For each calendar month, in UTC.")
    used_cpu_hours: float = Field(description="In this month.")
    exhausted: bool = Field(description="Whether the owner's jobs are held.")


class Budgets(BaseModel):
    items: list[Budget]


class Dependency(BaseModel):
    """A file that the scene names, or that one of its files refers to."""

    name: str = Field(description="As the scene or the `referrer` spells it.")
    kind: str = Field(description="`model`, `materials`, `buffer`, `image` or `profile` (IES).")
    asset: str | None = Field(description="Its key in `assets`; null if the file is missing.")
    candidates: list[str] = Field(description="The keys of `assets` that would do, best first.")
    referrer: str | None = Field(default=None, description="Null if the scene names the file.")
    path: str | None = Field(default=None, description="Where the scene names the file.")
    variant: str | None = Field(default=None, description="The first that names it, if not `base`.")


class DependencyList(BaseModel):
    items: list[Dependency]
    complete: bool = Field(description="False if no worker was up to look into the models.")


class Check(BaseModel):
    scenes: int = Field(description="1, or the number of a batch's variants.")
    scenes_opened: int = Field(description="0 if no worker was up. A long batch is cut short.")
    warnings: list[str]


class Estimate(BaseModel):
    cpu_seconds: float = Field(description="What the job's `stats.cpu_seconds` will be.")
    load_seconds: float = Field(description="For opening files and building each frame, in all.")
    memory_bytes: int = Field(description="The peak on each worker.")
    stored_bytes: int = Field(description="Of the finished films.")
    eta_seconds: float | None = Field(
        description="Until it would end, behind the present jobs. Null while no core takes work, "
        "and if your budget or `after` would hold it."
    )


class MissingAssets(BaseModel):
    missing: list[str]


class Workers(BaseModel):
    items: list[Worker]


class Token(BaseModel):
    id: str
    owner: str
    created_at: datetime


class NewToken(Token):
    token: str = Field(description="Shown only this once.")


class Tokens(BaseModel):
    items: list[Token]


class WebhookSecret(BaseModel):
    secret: str


class Example(BaseModel):
    id: str
    name: str


class Examples(BaseModel):
    items: list[Example]


class Conversion(BaseModel):
    scene: dict[str, Any] | None = Field(
        description="Ready to submit, with its `assets`. Null if `file` must be one of `choices`."
    )
    choices: list[str] = Field(description="The models and scenes in an archive.")
    warnings: list[str] = Field(description="What the conversion approximated or left out.")


class FileType(BaseModel):
    name: str
    extensions: list[str]
    kind: Literal["model", "scene", "archive"] = Field(
        description="POST /v1/conversions makes a scene of a `scene` or an `archive`."
    )
    marker: str | None = Field(description="A regular expression that a main scene file matches.")
    refusal: str | None = Field(description="If the farm never opens it, what to do instead.")


class Overview(BaseModel):
    version: str
    renderer_version: str
    owner: str = Field(description="Whose token this is.")
    admin: bool
    needs_token: bool
    extras: list[str] = Field(description="Those installed, of `denoise`, `video` and `ocio`.")
    jobs: Counts
    stored_bytes: int
    limits: dict[str, int]
    model_extensions: list[str] = Field(description="Of the model formats that it reads.")
    file_types: list[FileType]


class Health(BaseModel):
    status: str = "ok"


Document = dict[str, Any]
