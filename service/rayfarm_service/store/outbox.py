"""Webhooks waiting to be sent. Each is written in the transaction that ends its job or batch."""

import base64
import json
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime

import sqlalchemy as sa

from rayfarm_service.store.batches import has_unfinished_jobs, read_batch
from rayfarm_service.store.database import Database
from rayfarm_service.store.records import Batch, Delivery, Job, Json, Status, new_id
from rayfarm_service.store.tables import batches, deliveries, webhook_secrets


class Outbox:
    def __init__(self, database: Database) -> None:
        self._db = database

    def due(self, now: float, limit: int) -> list[Delivery]:
        query = deliveries.select().where(deliveries.c.due_at <= now).order_by(deliveries.c.due_at)
        return [Delivery(*row) for row in self._db.rows(query.limit(limit))]

    def postpone(self, delivery: Delivery, until: float) -> None:
        with self._db.write() as connection:
            row = deliveries.update().where(deliveries.c.id == delivery.id)
            connection.execute(row.values(attempts=delivery.attempts + 1, due_at=until))

    def remove(self, delivery: Delivery) -> None:
        with self._db.write() as connection:
            connection.execute(deliveries.delete().where(deliveries.c.id == delivery.id))

    def secret(self, owner: str, *, renew: bool = False) -> str:
        """Return the key that signs this owner's webhooks, creating it at first use."""
        row = webhook_secrets.c.owner == owner
        with self._db.write() as connection:
            if renew:
                connection.execute(webhook_secrets.delete().where(row))
            secret = connection.scalar(sa.select(webhook_secrets.c.secret).where(row))
            if not secret:
                secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
                connection.execute(webhook_secrets.insert().values(owner=owner, secret=secret))
        return str(secret)


def enqueue_webhooks(
    connection: sa.Connection, ended: Sequence[Job], status: Status, reason: str, now: float
) -> None:
    error = reason if status == Status.FAILED else None
    rows = [
        _delivery(job, f"job.{status}", now, {"status": status, "error": error, "batch": job.batch})
        for job in ended
        if job.webhook
    ]
    for batch_id in {job.batch for job in ended if job.batch}:
        hooked = sa.select(batches.c.webhook).where(batches.c.id == batch_id)
        busy = has_unfinished_jobs(batch_id)
        if connection.scalar(hooked.where(~busy)) and (batch := read_batch(connection, batch_id)):
            data = {"status": batch.status, "counts": batch.counts}
            rows.append(_delivery(batch, f"batch.{batch.status}", now, data))
    if rows:
        connection.execute(deliveries.insert(), rows)


def _delivery(subject: Job | Batch, kind: str, now: float, data: Json) -> Json:
    body = {
        "type": kind,
        "timestamp": datetime.fromtimestamp(now, UTC).isoformat(),
        "data": {"id": subject.id, "name": subject.name, **data},
    }
    url = subject.webhook or ""
    return Delivery(
        f"msg_{new_id()}", subject.owner, subject.id, url, json.dumps(body), 0, now
    )._asdict()
