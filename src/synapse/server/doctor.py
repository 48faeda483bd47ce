"""The server's part of `synapse doctor`: workers, work that nothing serves, webhooks and Redis."""

from __future__ import annotations

import sqlalchemy as sa

from synapse.app import Synapse
from synapse.core.health import Check
from synapse.errors import StoreError
from synapse.server.heartbeats import WorkerRegistry
from synapse.server.queue import host_queue
from synapse.settings import Settings
from synapse.store.tables.server import jobs, notices, schedules


async def check(settings: Settings) -> list[Check]:
    """Check the workers, the webhook and Redis. Return nothing if no server has been used."""
    try:
        async with Synapse(builtins=False, settings=settings) as synapse:
            return [*await _workers(synapse), *await _webhook(synapse), *await _redis(synapse)]
    except StoreError:
        return []  # The store has a check of its own.


async def _workers(synapse: Synapse) -> list[Check]:
    live = await WorkerRegistry(synapse).live()
    served = {queue for worker in live for queue in worker.queues}
    hosts = ", ".join(sorted({worker.host for worker in live}))
    checks = [Check("workers", "ok", f"{len(live)} running, on {hosts}.")] if live else []
    unfinished = sa.select(jobs.c.host, jobs.c.queue).where(jobs.c.state != "waiting").distinct()
    due = sa.select(schedules.c.host).where(~schedules.c.paused).distinct()
    needed = {(row.host, row.queue) for row in await synapse.db.rows(unfinished)}
    needed |= {(row.host, host_queue(row.host)) for row in await synapse.db.rows(due)}
    for place in sorted({queue.partition(":")[2] or host for host, queue in needed if queue not in served}):
        advice = "Start `synapse serve` or `synapse worker` there."
        checks.append(Check("workers", "warn", f"Runs or schedules wait for a worker at {place}. {advice}"))
    return checks


async def _webhook(synapse: Synapse) -> list[Check]:
    tried = sa.select(notices.c.error).where(notices.c.attempts > 0).order_by(notices.c.id.desc()).limit(1)
    return [
        Check("webhook", "warn", f"It {row.error}, for the last message. Check its address.")
        for row in await synapse.db.rows(tried)
        if row.error
    ]


async def _redis(synapse: Synapse) -> list[Check]:
    if not synapse.cache.enabled:
        return []
    if await synapse.cache.reachable():
        return [Check("redis", "ok", "It answers.")]
    return [Check("redis", "warn", "It does not answer, so nothing is cached. Check REDIS_URL.")]
