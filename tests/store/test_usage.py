"""Usage by owner and day, and budgets."""

from contextlib import closing
from datetime import date

import pytest
import sqlalchemy as sa

from rayfarm_service.maintenance.databases import drop_tables
from rayfarm_service.store import Store, tables, usage
from rayfarm_service.store.database import migrate

DAY = 86_400


@pytest.fixture
def set_day(monkeypatch):
    return lambda *day: monkeypatch.setattr(usage, "_today", lambda: date(*day))


def test_each_second_counts_once_on_its_own_day_and_outlives_its_job(store, add, set_day, tmp_path):
    job, film = add(), tmp_path / "film"
    film.write_bytes(b"film")
    set_day(2025, 3, 31)
    for seconds in 10, 4, 12:  # After a restart, a frame's time is missing until it is loaded.
        store.jobs.update(job, stats={"cpu_seconds": seconds})
    set_day(2025, 4, 1)
    store.jobs.update(job, stats={"cpu_seconds": 15})
    store.jobs.update(add(owner="bo"), stats={"cpu_seconds": 1})
    for _ in range(2):
        store.frames.add(job, 1, film, samples=1, report={})
    store.job_repository.delete([job])
    days = [("ann", "2025-03-31", 12, 0), ("ann", "2025-04-01", 3, 1), ("bo", "2025-04-01", 1, 0)]
    assert store.usage.days(None, None, None) == days
    assert store.usage.days("ann", date(2025, 4, 1), date(2025, 4, 1)) == days[1:2]


def test_a_budget_is_used_up_until_the_month_ends(settings, store, add, set_day):
    set_day(2025, 3, 31)
    store.usage.set_budget("ann", 2)
    store.usage.set_budget("guest", 0)
    store.jobs.update(job := add(), stats={"cpu_seconds": 7199})
    assert store.usage.exhausted().keys() == {"guest"}
    store.jobs.update(job, stats={"cpu_seconds": 7200})
    assert store.usage.exhausted()["ann"] == ("ann", 2, 2)
    store.close()
    with closing(Store(settings)) as again:
        assert again.usage.exhausted().keys() == {"ann", "guest"}
        set_day(2025, 4, 1)
        assert again.usage.exhausted().keys() == {"guest"}
        assert again.usage.budgets("ann") == [("ann", 2, 0)]


def test_an_upgrade_counts_the_stored_jobs(settings, store, add):
    job = add()
    store.jobs.update(job, stats={"cpu_seconds": 5.5})
    copied = tables.recipes, tables.jobs
    rows = [store.database.rows(table.select())[0]._asdict() for table in copied]
    rows[1] |= {"created_at": DAY, "started_at": DAY, "finished_at": 2 * DAY, "parent": "earlier"}
    frame = {"job_id": job, "sha256": "", "size": 1, "samples": 1, "report": {}}
    with store.database.write() as connection:
        drop_tables(connection)
    with store.database.write() as connection:
        migrate(connection, "0003")
        old = sa.MetaData()
        old.reflect(connection)
        for table, row in zip((old.tables[each.name] for each in copied), rows, strict=True):
            connection.execute(table.insert(), {name: row[name] for name in table.c.keys()})  # noqa: SIM118
        frames = [frame | {"number": day, "finished_at": day * DAY} for day in range(3)]
        connection.execute(old.tables["frames"].insert(), frames)
    store.close()
    with closing(Store(settings)) as again:
        again.jobs.update(job, stats={"cpu_seconds": 5.5})
        days = [("ann", "1970-01-02", 0, 1), ("ann", "1970-01-03", 5.5, 1)]
        assert again.usage.days(None, None, None) == days
        assert again.jobs.get(job).after == []
