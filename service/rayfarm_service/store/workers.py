"""Each worker's history, by name, across its restarts and the server's."""

from rayfarm_service.store.database import Database
from rayfarm_service.store.records import WorkerHistory
from rayfarm_service.store.tables import workers


class WorkerTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def all(self) -> dict[str, WorkerHistory]:
        return {row.name: WorkerHistory(*row) for row in self._db.rows(workers.select())}

    def save(self, history: WorkerHistory) -> None:
        with self._db.write() as connection:
            connection.execute(workers.delete().where(workers.c.name == history.name))
            connection.execute(workers.insert(), history._asdict())
