import json

import pytest
from redis import Redis as Client

from tests.fakes.calls import open_tools
from tests.fakes.servers import Redis


@pytest.fixture(scope="module")
def server():
    with Redis() as running, Client.from_url(running.url) as client:
        client.mset({f"session:{n}": "x" * 1000 for n in range(30)} | {b"\xff": b"\xfe"})
        client.expire("session:0", 9999)
        client.rpush("jobs", *range(50))
        client.hset("user:1", mapping={"name": "ann", "password": "hunter2hunter2"})
        client.sadd("tags", "a")
        client.zadd("scores", {"a": 1})
        client.xadd("events", {"a": "b"}, id="1-1")
        client.config_set("maxmemory", 2**26)
        yield running.url, client


@pytest.fixture
async def tools(server, monkeypatch):
    monkeypatch.setenv("SYNAPSE_REDIS_URL", server[0])
    async with open_tools("datasources") as opened:
        yield opened


async def test_ready_made_functions_report_memory_and_what_fills_it(tools):
    await tools.check_ready("redis")
    assert "of 64.00M" in await tools.answer("how full is redis?")
    assert "30 keys  session:*" in await tools.answer("largest keys in redis")


async def test_keys_are_summed_by_prefix(tools):
    found = await tools.value("redis_keys", pattern="session:*")
    assert [(each["prefix"], each["keys"], each["without_ttl"]) for each in found["prefixes"]] == [
        ("session:*", 30, 29)
    ]


async def test_a_key_of_each_type_is_sampled(tools):
    for key, value in {
        "jobs": ["0", "1"],
        "user:1": {"name": "ann", "password": "[secret]"},
        "tags": ["a"],
        "scores": {"a": 1},
        "events": {"1-1": {"a": "b"}},
        "absent": None,
    }.items():
        found = await tools.value("redis_key", key=key, limit=2)
        assert (found["value"], found["truncated"]) == (value, key == "jobs")


async def test_the_slow_log_shows_commands_but_no_password(tools, server):
    client = server[1]
    client.config_set("slowlog-log-slower-than", 0)
    client.config_set("masterauth", "hunter2")
    client.keys("j*")
    client.config_set("slowlog-log-slower-than", 10**6)
    found = json.dumps(await tools.value("redis_slow_log"))
    assert "KEYS j*" in found
    assert "hunter2" not in found


async def test_the_slow_log_masks_the_values_of_secret_keys_and_fields(tools, server):
    client = server[1]
    client.config_set("slowlog-log-slower-than", 0)
    client.execute_command("SETEX", "shop:api_key", 60, "first-0001")
    client.hset("login:1", mapping={"name": "ann", "password": "second-002"})
    client.config_set("slowlog-log-slower-than", 10**6)
    client.delete("shop:api_key", "login:1")
    commands = [each["command"] for each in (await tools.value("redis_slow_log"))["commands"]]
    assert "SETEX shop:api_key 60 [secret]" in commands
    assert "HSET login:1 name ann password [secret]" in commands


async def test_no_argument_becomes_a_command(tools, server):
    changes = server[1].info()["rdb_changes_since_last_save"]
    for text in ("jobs\r\nFLUSHALL\r\n", "x FLUSHALL"):
        await tools.outcome("redis_key", key=text)
        await tools.outcome("redis_keys", pattern=text)
        await tools.outcome("redis_info", section=text)
    assert server[1].info()["rdb_changes_since_last_save"] == changes
