from synapse.core import RunRequest
from synapse.server import doctor
from synapse.settings import Settings
from tests.fakes.runtimes import client


async def findings():
    return [(check.name, check.status, check.detail) for check in await doctor.check(Settings())]


async def test_work_that_nothing_serves_is_reported(ledger, monkeypatch):
    monkeypatch.setenv("SYNAPSE_HOST_NAME", "web")
    assert await findings() == []
    async with client() as runtime:
        await runtime.submit(RunRequest("look a"))
        await runtime.schedules.add("@yearly", "is it full?", host="db")
        assert [detail.split(".")[0].split()[-1] for _, _, detail in await findings()] == ["db", "web"]
        async with runtime:
            alive, unserved = await findings()
    assert alive == ("workers", "ok", "1 running, on web.")
    assert unserved[1] == "warn" and "worker at db" in unserved[2]


async def test_a_failing_webhook_and_a_lost_redis_are_reported(ledger, redis, webhook):
    assert await findings() == [("redis", "ok", "It answers.")]
    redis.kill()
    webhook.refusals.append(404)
    async with client() as runtime:
        await runtime.synapse.db.write(lambda connection: runtime.webhooks.add(connection, "Hello.", None))
        await runtime.webhooks.send_due()
    hook, cache = await findings()
    assert hook[:2] == ("webhook", "warn") and "404" in hook[2]
    assert cache[:2] == ("redis", "warn")
