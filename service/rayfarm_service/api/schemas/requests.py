"""The JSON bodies that the API takes, besides a scene. An unknown key is an error here too."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, SkipValidation

from rayfarm_core.importers.archives import MAX_ENTRIES
from rayfarm_core.scene import Scene
from rayfarm_core.scene.animation import FrameOrZero
from rayfarm_core.scene.render import Samples
from rayfarm_core.scene.root import Sha256
from rayfarm_core.scene.values import WHOLE, FileName, Name, Positive, SchemaModel, whole_number

SHA256 = "^[0-9a-fA-F]{64}$"
Priority = Annotated[int, whole_number(0, 100), WHOLE]
ValuesByPath = Annotated[
    dict[Name, Any], Field(description='New values by path: {"materials.paint.color": [1, 0, 0]}.')
]
Webhook = Annotated[str, Field(strict=True, max_length=2000)]


class Variant(SchemaModel):
    name: Annotated[Name, Field(min_length=1)]
    set: ValuesByPath = Field(default_factory=dict)


class NewBatch(SchemaModel):
    """One job for each variant. Job options, such as `priority` and `assets`, go in `base`."""

    base: SkipValidation[Scene]
    variants: Annotated[list[Variant], Field(min_length=1, fail_fast=True)]
    name: Name | None = None
    webhook: Webhook | None = Field(None, description="A URL to be told when every job has ended.")


class Extension(SchemaModel):
    samples: Samples = Field(description="In all, counting those that are already there.")
    frames: Annotated[list[FrameOrZero], Field(min_length=1, fail_fast=True)] | None = Field(
        None, description="Only these get more samples; the others are taken over as they are."
    )
    name: Name | None = None
    priority: Priority | None = None
    time_limit: Positive | None = None
    webhook: Webhook | None = None


class Overrides(SchemaModel):
    """How the new job differs from the scene that it is made from."""

    name: Name | None = None
    priority: Priority | None = None
    set: ValuesByPath = Field(default_factory=dict)
    frames: Annotated[list[FrameOrZero], Field(min_length=1, fail_fast=True)] | None = Field(
        None, description="In a rerun, only these are rendered; the others are taken over."
    )


class NewBudget(SchemaModel):
    cpu_hours: float = Field(
        strict=True, ge=0, le=1e12, description="For each calendar month, in UTC."
    )


class JobChange(SchemaModel):
    priority: Priority


class NewConversion(SchemaModel):
    file: FileName = Field(description="One of `assets`, or a file in one, as `pack.zip/a.obj`.")
    assets: dict[FileName, Sha256] = Field(
        max_length=MAX_ENTRIES, description="The file and all that it may name, as in a scene."
    )


class Hashes(SchemaModel):
    sha256: list[Annotated[str, Field(pattern=SHA256), AfterValidator(str.lower)]] = Field(
        fail_fast=True
    )


class TokenOwner(SchemaModel):
    owner: str = Field(pattern=r"^\w[\w .@-]*$", max_length=100)
