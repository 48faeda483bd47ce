import pytest

from synapse.errors import ConfigError
from synapse.settings import Settings
from synapse.store.cache import Cache


async def test_values_come_back_within_their_space_and_store(redis, tmp_path):
    cache, other_store = Cache(Settings()), Cache(Settings({"SYNAPSE_DB_PATH": str(tmp_path / "other.db")}))
    await cache.set_many("vectors", {"a": b"\0\1", "\ud800": b"2"})
    await cache.set_json("results", "a", {"hits": [1]})

    assert await cache.get_many("vectors", ["a", "b", "\ud800"]) == [b"\0\1", None, b"2"]
    assert await cache.get_json("results", "a") == {"hits": [1]}
    assert await other_store.get_json("results", "a") is None
    await cache.close()
    await other_store.close()


async def test_losing_redis_is_a_miss_and_one_warning(redis, caplog):
    cache = Cache(Settings())
    await cache.set_json("results", "a", 1)
    redis.kill()

    assert await cache.get_json("results", "a") is None
    await cache.set_json("results", "a", 2)
    assert caplog.text.count("without its cache") == 1
    await cache.close()


async def test_it_holds_nothing_unless_enabled():
    cache = Cache(Settings())
    await cache.set_json("results", "a", 1)
    assert await cache.get_json("results", "a") is None


async def test_a_wrong_url_names_the_setting():
    with pytest.raises(ConfigError, match="REDIS_URL"):
        await Cache(Settings({"REDIS_ENABLED": "true", "REDIS_URL": "localhost"})).reachable()
