"""Records of deleted jobs and batches. `JobRepository.delete` writes them."""

from rayfarm_service.store.database import Database
from rayfarm_service.store.records import Tombstone
from rayfarm_service.store.tables import starts_with, tombstones


class TombstoneTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def with_prefix(self, kind: str, owner: str | None, prefix: str) -> list[Tombstone]:
        query = tombstones.select().filter_by(kind=kind).where(starts_with(tombstones.c.id, prefix))
        query = query if owner is None else query.filter_by(owner=owner)
        return [Tombstone(*row) for row in self._db.rows(query.limit(2))]

    def delete_before(self, cutoff: float) -> None:
        is_old = tombstones.c.deleted_at < cutoff
        if self._db.rows(tombstones.select().where(is_old).limit(1)):
            with self._db.write(use_reserve=True) as connection:
                connection.execute(tombstones.delete().where(is_old))
