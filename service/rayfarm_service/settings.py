"""What an operator can set. Each field is read from its variable, such as RAYFARM_PORT."""

import ipaddress
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, IPvAnyNetwork, SecretStr, field_validator, model_validator
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from rayfarm_core.scene import limits

MIB = 2**20
GIB = 2**30
DAY = 86_400.0
JOIN_TOKEN_FILE = "join-token"  # In the data folder.


class FarmLimits(BaseSettings):
    """Set above real use. A request past one is refused with the limit's name."""

    model_config = SettingsConfigDict(
        env_prefix="RAYFARM_", env_ignore_empty=True, hide_input_in_errors=True
    )

    max_body_bytes: int = Field(64 * MIB, gt=0, description="One JSON request.")
    max_nesting: int = Field(100, gt=0, le=190, description="Depth of a JSON request.")
    max_json_parts: int = Field(4_000_000, gt=0, description="Its lists and objects.")
    max_pixels: int = Field(limits.MAX_PIXELS, gt=0, description="Width times height of a frame.")
    max_samples: int = Field(limits.MAX_SAMPLES, gt=0, description="Samples per pixel.")
    max_frames: int = Field(limits.MAX_FRAMES, gt=0, description="Frames in a job.")
    max_triangles: int = Field(
        limits.MAX_TRIANGLES, gt=0, description="Distinct triangles in a frame."
    )
    max_variants: int = Field(10_000, gt=0, description="Variants in a batch.")
    max_batch_parts: int = Field(10_000_000, gt=0, description="Variants times the base's parts.")
    max_asset_bytes: int = Field(4 * GIB, gt=0, description="One uploaded file.")
    max_queued_jobs: int = Field(100_000, gt=0, description="Unfinished jobs of one owner.")
    max_stored_bytes: int = Field(4096 * GIB, gt=0, description="One owner's assets and films.")


class Settings(FarmLimits):
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    data_dir: Path = Path("rayfarm-data")
    cpus: int | None = Field(None, ge=0, description="Cores that render here; all by default.")
    token: SecretStr | None = Field(None, description="The administrator's API token.")
    join_token: SecretStr | None = Field(None, description="The secret that admits workers.")
    ray_address: str | None = Field(None, description="An existing Ray cluster to attach to.")
    ray_host: str | None = Field(None, description="Where workers reach Ray; found if unset.")
    ray_port: int = Field(0, ge=0, le=65535, description="Ray's first port; 0 takes free ones.")
    autoscale_max_cores: int = Field(500, ge=0, description="The most asked of Ray's autoscaler.")

    database_url: SecretStr | None = Field(None, description="SQLite in the data folder if unset.")
    blob_url: str | None = Field(None, description="s3://bucket/prefix; the data folder if unset.")
    retention_days: float = Field(30, ge=0, description="How long results stay; 0 is for ever.")
    asset_retention_days: float = Field(30, ge=0, description="The same for unused assets.")
    download_cache_bytes: int = Field(2 * GIB, ge=0, description="Encoded files kept on disk.")
    download_threads: int = Field(2, gt=0, description="Files encoded at once.")

    allowed_hosts: Annotated[list[str], NoDecode] = Field(
        [], description="Names besides localhost by which a farm with no token may be reached."
    )
    webhook_networks: Annotated[list[IPvAnyNetwork], NoDecode] = Field(
        [], description="Loopback or private networks that webhooks may reach."
    )
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "json", "text"] = "auto"

    @property
    def database_location(self) -> str | Path:
        url = self.database_url and self.database_url.get_secret_value()
        return url or self.data_dir / "rayfarm.db"

    @field_validator("allowed_hosts", "webhook_networks", mode="before")
    @classmethod
    def _split_at_commas(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("port", "ray_port", mode="before")
    @classmethod
    def _ignore_service_links(cls, value: object) -> object:
        """Kubernetes sets RAYFARM_PORT=tcp://HOST:PORT in pods beside a Service named `rayfarm`."""
        if isinstance(value, str) and value.startswith("tcp://"):
            raise PydanticUseDefault
        return value

    @field_validator("data_dir")
    @classmethod
    def _make_absolute(cls, value: Path) -> Path:
        return value.expanduser().absolute()

    @model_validator(mode="after")
    def _check_secrets(self) -> Self:
        if not self.token and not is_loopback(self.host):
            raise ValueError(f"listening on {self.host} needs a token: set RAYFARM_TOKEN")
        if self.token and self.token == self.join_token:
            raise ValueError("RAYFARM_JOIN_TOKEN must differ from RAYFARM_TOKEN")
        return self


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
