"""The tables as they are today. Every change here needs a file in `migrations/versions`."""

import json
from typing import Any
from weakref import WeakKeyDictionary

import sqlalchemy as sa

# The Python codec of each open database that does not hold UTF-8.
TEXT_ENCODINGS: WeakKeyDictionary[sa.Dialect, str] = WeakKeyDictionary()


class AnyText(sa.TypeDecorator[str]):
    """Text that may quote a user's file. PostgreSQL holds no NUL, and UTF-8 no lone surrogate."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and storable(value, TEXT_ENCODINGS.get(dialect, "utf-8"))


def storable(text: str, encoding: str = "utf-8") -> str:
    return text.replace("\0", "\\0").encode(encoding, "backslashreplace").decode(encoding)


def storable_json(value: Any) -> Any:
    """Replace lone surrogates and non-finite numbers, which a JSON response cannot hold."""
    text = json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()
    return json.loads(text, parse_constant=lambda _: None)


def starts_with(id: sa.ColumnElement[str], hex_digits: str) -> sa.ColumnElement[bool]:
    """Match the start of an id by a range, which unlike LIKE uses the index in any database."""
    return (id >= hex_digits) & (id < f"{hex_digits}g")


def _column(name: str, kind: Any, *more: Any, **options: Any) -> sa.Column[Any]:
    options.setdefault("nullable", False)
    return sa.Column(name, kind, *more, autoincrement=False, **options)


def _cascading_key(name: str, parent: str, **options: Any) -> sa.Column[Any]:
    return _column(name, AnyText, sa.ForeignKey(parent, ondelete="CASCADE"), **options)


metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

# A scene and its assets in each row. The jobs of a batch share one, and each keeps only its patch.
recipes = sa.Table(
    "recipes",
    metadata,
    _column("id", AnyText, primary_key=True),
    _column("document", sa.LargeBinary),  # zlib of {"scene": ..., "assets": ...}
)

recipe_assets = sa.Table(
    "recipe_assets",
    metadata,
    _cascading_key("recipe", "recipes.id", primary_key=True),
    _column("sha256", AnyText, primary_key=True, index=True),
    _column("owner", AnyText),
)

batches = sa.Table(
    "batches",
    metadata,
    _column("id", AnyText, primary_key=True),
    _column("seq", sa.BigInteger, index=True),
    _column("owner", AnyText),
    _column("name", AnyText),
    _column("webhook", AnyText, nullable=True),
    _column("created_at", sa.Double),
)

jobs = sa.Table(
    "jobs",
    metadata,
    _column("id", AnyText, primary_key=True),
    _column("seq", sa.BigInteger, index=True),
    _column("change", sa.BigInteger, index=True),
    _column("owner", AnyText),
    _column("name", AnyText),
    _column("search", AnyText),  # The name, case-folded: SQLite folds only ASCII.
    _column("status", AnyText),
    _column("priority", sa.Integer),
    _column("tile_size", sa.Integer, nullable=True),
    _column("time_limit", sa.Double, nullable=True),
    _column("finish_now", sa.Boolean),
    _column("parent", AnyText, nullable=True),
    _column("batch", AnyText, nullable=True),
    _column("webhook", AnyText, nullable=True),
    _column("renderer_version", AnyText),
    _column("width", sa.Integer),
    _column("height", sa.Integer),
    _column("samples", sa.Integer),
    _column("frames_total", sa.Integer),
    _column("frames_done", sa.Integer),
    _column("progress", sa.Double),
    _column("error", AnyText, nullable=True),
    _column("stored_bytes", sa.BigInteger),
    _column("expected_bytes", sa.BigInteger),
    _column("created_at", sa.Double),
    _column("started_at", sa.Double, nullable=True),
    _column("finished_at", sa.Double, nullable=True, index=True),
    _column("recipe", AnyText, sa.ForeignKey("recipes.id"), index=True),
    _column("stats", sa.JSON),
    _column("warnings", sa.JSON),
    _column("patch", sa.JSON),
    _column("report", sa.JSON(none_as_null=True), nullable=True),
    _column("min_frame_samples", sa.Integer, nullable=True),
    _column("max_frame_samples", sa.Integer, nullable=True),
    _column("after", sa.JSON, server_default="[]"),
    _column("after_reason", AnyText, nullable=True),
    _column("rerun_of", AnyText, nullable=True),
    _column("charged_cpu_seconds", sa.Double, server_default="0"),
    sa.Index(None, "owner", "seq"),
    sa.Index(None, "owner", "status", "stored_bytes", "expected_bytes"),
    sa.Index(None, "status", "seq"),
    sa.Index(None, "batch", "seq"),
    sa.Index(None, "batch", "status", "progress", "finished_at"),
)

# The jobs of `after` that have not succeeded yet. A row outlives a deleted `prerequisite`.
prerequisites = sa.Table(
    "prerequisites",
    metadata,
    _cascading_key("job_id", "jobs.id", primary_key=True),
    _column("prerequisite", AnyText, primary_key=True, index=True),
)

frames = sa.Table(
    "frames",
    metadata,
    _cascading_key("job_id", "jobs.id", primary_key=True),
    _column("number", sa.Integer, primary_key=True),
    _column("sha256", AnyText),
    _column("size", sa.BigInteger),
    _column("samples", sa.Integer),
    _column("report", sa.JSON),
    _column("finished_at", sa.Double),
)

logs = sa.Table(
    "logs",
    metadata,
    _cascading_key("job_id", "jobs.id", primary_key=True),
    _column("seq", sa.BigInteger, primary_key=True),
    _column("time", sa.Double),
    _column("level", AnyText),
    _column("message", AnyText),
)

assets = sa.Table(
    "assets",
    metadata,
    _column("owner", AnyText, primary_key=True),
    _column("sha256", AnyText, primary_key=True, index=True),
    _column("size", sa.BigInteger),
    _column("used_at", sa.Double),
)

idempotency_keys = sa.Table(
    "idempotency_keys",
    metadata,
    _column("owner", AnyText, primary_key=True),
    _column("key", AnyText, primary_key=True),
    _column("fingerprint", AnyText),
    _column("subject", AnyText, index=True),  # The job or batch that it made.
)

tokens = sa.Table(
    "tokens",
    metadata,
    _column("id", AnyText, primary_key=True),
    _column("owner", AnyText),
    _column("created_at", sa.Double),
    _column("sha256", AnyText),
)

revoked_tokens = sa.Table(
    "revoked_tokens",
    metadata,
    _column("sha256", AnyText, primary_key=True),
    _column("revoked_at", sa.Double),
)

# Deleted jobs and batches, so that a request for one can say what became of it.
tombstones = sa.Table(
    "tombstones",
    metadata,
    _column("id", AnyText, primary_key=True),
    _column("kind", AnyText),
    _column("owner", AnyText),
    _column("deleted_at", sa.Double, index=True),
    _column("expired", sa.Boolean),
)

webhook_secrets = sa.Table(
    "webhook_secrets",
    metadata,
    _column("owner", AnyText, primary_key=True),
    _column("secret", AnyText),
)

deliveries = sa.Table(
    "deliveries",
    metadata,
    _column("id", AnyText, primary_key=True),
    _column("owner", AnyText),
    _column("subject", AnyText, index=True),
    _column("url", AnyText),
    _column("body", AnyText),
    _column("attempts", sa.Integer),
    _column("due_at", sa.Double, index=True),
)

# Blobs still to be deleted. Sweeping up whatever has no row instead would empty the blob store
# on the day that someone starts the server with the wrong database.
deleted_jobs = sa.Table("deleted_jobs", metadata, _column("id", AnyText, primary_key=True))
deleted_assets = sa.Table("deleted_assets", metadata, _column("sha256", AnyText, primary_key=True))

usage = sa.Table(
    "usage",
    metadata,
    _column("owner", AnyText, primary_key=True),
    _column("day", AnyText, primary_key=True, index=True),  # YYYY-MM-DD, in UTC.
    _column("cpu_seconds", sa.Double),
    _column("frames", sa.BigInteger),
)

budgets = sa.Table(
    "budgets",
    metadata,
    _column("owner", AnyText, primary_key=True),
    _column("cpu_hours", sa.Double),  # For each calendar month.
)

workers = sa.Table(
    "workers",
    metadata,
    _column("name", AnyText, primary_key=True),
    _column("failures", sa.Integer),
    _column("last_failure", AnyText, nullable=True),
    _column("draining", sa.Boolean),
    _column("last_seen", sa.Double),
)
