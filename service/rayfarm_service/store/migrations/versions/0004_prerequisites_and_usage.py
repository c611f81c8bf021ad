"""Jobs that wait for others or take their frames, and usage and budgets by owner."""

from collections import Counter
from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for column in (
        sa.Column("after", sa.JSON(), nullable=False, server_default="[]"),
        sa.Column("after_reason", sa.Text(), nullable=True),
        sa.Column("rerun_of", sa.Text(), nullable=True),
        sa.Column("charged_cpu_seconds", sa.Double(), nullable=False, server_default="0"),
    ):
        op.add_column("jobs", column)
    op.create_table(
        "prerequisites",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("prerequisite", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("job_id", "prerequisite", name="pk_prerequisites"),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="fk_prerequisites_job_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_prerequisites_prerequisite", "prerequisites", ["prerequisite"])
    usage = op.create_table(
        "usage",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("cpu_seconds", sa.Double(), nullable=False),
        sa.Column("frames", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("owner", "day", name="pk_usage"),
    )
    op.create_index("ix_usage_day", "usage", ["day"])
    op.create_table(
        "budgets",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("cpu_hours", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("owner", name="pk_budgets"),
    )
    _charge_stored_jobs(usage)


def _charge_stored_jobs(usage: sa.Table) -> None:
    """Count a job's time on the day when it ended or else started, and each frame on its own."""
    connection = op.get_bind()
    seconds, frames, charges = dict[tuple[str, str], float](), Counter[tuple[str, str]](), []
    jobs = sa.text(
        "SELECT id, owner, coalesce(finished_at, started_at, created_at), stats FROM jobs"
    ).columns(stats=sa.JSON)
    for id, owner, time, stats in connection.execute(jobs):
        if used := stats.get("cpu_seconds"):
            seconds[owner, _day(time)] = seconds.get((owner, _day(time)), 0) + used
            charges.append({"id": id, "used": used})
    rendered = sa.text(  # An older frame was taken over from another job.
        "SELECT owner, frames.finished_at FROM frames JOIN jobs ON id = job_id"
        " WHERE parent IS NULL OR frames.finished_at >= created_at"
    )
    frames.update((owner, _day(time)) for owner, time in connection.execute(rendered))
    if charges:
        charge = sa.text("UPDATE jobs SET charged_cpu_seconds = :used WHERE id = :id")
        connection.execute(charge, charges)
    rows = [
        {"owner": key[0], "day": key[1], "cpu_seconds": seconds.get(key, 0), "frames": frames[key]}
        for key in seconds.keys() | frames.keys()
    ]
    if rows:
        op.bulk_insert(usage, rows)


def _day(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).date().isoformat()
