import asyncio

import pytest
import sqlalchemy as sa

from synapse import Synapse
from synapse.store.tables.runs import facts


async def test_a_faulty_write_takes_no_other_with_it(either_database):
    def insert(name):
        return lambda connection: connection.execute(facts.insert(), {"name": name, "value": 1}) and name

    async with Synapse(builtins=False) as synapse:
        journal = synapse.journal
        journal.add(facts, {"name": "x-a", "value": 1})
        journal.add(facts, {"name": "x-bad", "value": object()})
        names = ["x-b", "x-a", "x-c"]
        b, taken, c = await asyncio.gather(*map(journal.commit, map(insert, names)), return_exceptions=True)
        assert (b, type(taken), c) == ("x-b", sa.exc.IntegrityError, "x-c")
        stored = await synapse.db.rows(sa.select(facts.c.name).where(facts.c.name.like("x-%")))
        assert sorted(row.name for row in stored) == ["x-a", "x-b", "x-c"]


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
