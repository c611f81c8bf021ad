"""Records of deleted jobs and batches. `JobRepository.delete` writes them."""

from rayfarm_service.store.database import Database
from rayfarm_service.store.records import Tombstone
from rayfarm_service.store.tables import tombstones


class TombstoneTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, kind: str, id: str) -> Tombstone | None:
        rows = self._db.rows(tombstones.select().filter_by(id=id, kind=kind))
        return Tombstone(*rows[0]) if rows else None

    def delete_before(self, cutoff: float) -> None:
        is_old = tombstones.c.deleted_at < cutoff
        if self._db.rows(tombstones.select().where(is_old).limit(1)):
            with self._db.write(use_reserve=True) as connection:
                connection.execute(tombstones.delete().where(is_old))
