import asyncio

import pytest
import sqlalchemy as sa

from synapse import Synapse
from synapse.errors import StoreError
from synapse.store import database
from synapse.store.tables.runs import facts


async def test_a_faulty_write_takes_no_other_with_it(either_database):
    def insert(name):
        return lambda connection: connection.execute(facts.insert(), {"name": name, "value": 1}) and name

    async with Synapse(builtins=False) as synapse:
        writer = synapse.writer
        writer.add(facts, {"name": "x-a", "value": 1})
        writer.add(facts, {"name": "x-bad", "value": object()})
        names = ["x-b", "x-a", "x-c"]
        b, taken, c = await asyncio.gather(*map(writer.commit, map(insert, names)), return_exceptions=True)
        assert (b, type(taken), c) == ("x-b", sa.exc.IntegrityError, "x-c")
        stored = await synapse.db.rows(sa.select(facts.c.name).where(facts.c.name.like("x-%")))
        assert sorted(row.name for row in stored) == ["x-a", "x-b", "x-c"]


async def test_a_machine_that_freezes_in_a_transaction_loses_its_locks(postgres_url, monkeypatch):
    async with Synapse(builtins=False) as frozen, Synapse(builtins=False) as other:
        await frozen.db.execute(facts.insert(), {"name": "x", "value": 0})
        change = facts.update().where(facts.c.name == "x")
        with monkeypatch.context() as patch, pytest.raises(StoreError):
            patch.setattr(database, "IDLE_LIMIT", database.IDLE_LIMIT.replace("30s", "1s"))
            with frozen.db.writing() as connection:
                patch.undo()
                connection.execute(change, {"value": 1})
                await other.db.execute(change, {"value": 2})
        assert await other.db.rows(sa.select(facts.c.value).where(facts.c.name == "x")) == [(2,)]


async def test_a_synced_commit_leaves_the_next_ones_fast():
    def level(connection):
        return connection.exec_driver_sql("PRAGMA synchronous").scalar()

    async with Synapse(builtins=False) as synapse:
        assert [await synapse.writer.commit(level, sync=sync) for sync in (False, True, False)] == [1, 2, 1]


@pytest.mark.parametrize("lose_it", [False, True])
async def test_a_session_is_the_same_with_redis_and_after_losing_it(redis, app, model, lose_it):
    from redis import Redis

    model.script("One.", "Two.", "Three.")
    await app.ask("first", session="s")
    await app.ask("second", session="s")
    with Redis.from_url(redis.url) as cache:
        assert len(cache.keys("synapse:session:*")) == 2
    if lose_it:
        redis.kill()
    await app.ask("third", session="s")
    said = [message["content"].split()[-1] for message in model.requests[-1]["messages"][1:]]
    assert said == ["first", "One.", "second", "Two.", "third"]
