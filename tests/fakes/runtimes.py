"""Fixtures for tests of durable runs."""

import asyncio
import contextlib
import inspect
import time

import pytest
import sqlalchemy as sa

from synapse.store.tables.server import jobs
from tests.fakes import ledger as ledgers
from tests.fakes.webhook import Webhook


async def until(condition, seconds=120):
    """Polls, without blocking the event loop, until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, f"Timed out waiting for {condition}"
        await asyncio.sleep(0.02)


async def rows(runtime, table):
    return await runtime.synapse.db.rows(sa.select(table))


async def settled(runtime):
    """Waits until every run has ended and its hooks have run."""

    async def empty():
        return not await rows(runtime, jobs)

    await until(empty)


@contextlib.asynccontextmanager
async def client():
    """A runtime with the ledger's tools that takes no runs until it is entered."""
    from synapse import Synapse
    from synapse.server.runtime import Runtime

    async with Synapse([ledgers.cartridge], builtins=False) as synapse:
        yield Runtime(synapse)


@contextlib.asynccontextmanager
async def working():
    """A worker in this process."""
    async with client() as runtime, runtime:
        yield runtime


@pytest.fixture
def ledger(tmp_path, model, monkeypatch):
    """An empty ledger, with the model set to obey requests."""
    opened = ledgers.Ledger(tmp_path / "ledger")
    monkeypatch.setenv("LEDGER", str(opened.folder))
    model.otherwise = ledgers.obey
    return opened


@pytest.fixture
def webhook(workspace, monkeypatch):
    with Webhook() as server:
        monkeypatch.setenv("SYNAPSE_WEBHOOK_URL", server.url)
        yield server
