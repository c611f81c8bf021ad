"""The samples that a job's frames got, and records of deleted jobs and revoked tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("min_frame_samples", sa.Integer(), nullable=True))
    op.add_column("jobs", sa.Column("max_frame_samples", sa.Integer(), nullable=True))
    op.execute(
        "UPDATE jobs SET"
        " min_frame_samples = (SELECT min(samples) FROM frames WHERE job_id = jobs.id),"
        " max_frame_samples = (SELECT max(samples) FROM frames WHERE job_id = jobs.id)"
    )
    op.create_table(
        "tombstones",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("deleted_at", sa.Double(), nullable=False),
        sa.Column("expired", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_tombstones"),
    )
    op.create_index("ix_tombstones_deleted_at", "tombstones", ["deleted_at"])
    op.create_table(
        "revoked_tokens",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("revoked_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("sha256", name="pk_revoked_tokens"),
    )
