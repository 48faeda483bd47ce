"""Streams a run's events: directly if this process runs it, and by polling the store if another does."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

import sqlalchemy as sa

from synapse.app import Synapse
from synapse.core import Event, Result
from synapse.core.events import CommandOutput, ModelReplied, Note, Text
from synapse.errors import NotFound, StoreError
from synapse.runs.sessions import ENDED
from synapse.store.tables.runs import events, runs
from synapse.store.tables.server import approvals

_POLL_SECONDS = 0.1

_RUN = sa.bindparam("run", type_=sa.Text)
_PENDING = sa.exists().where(approvals.c.run_id == _RUN, approvals.c.status == "pending")
_STATUS = sa.select(runs.c.status, _PENDING).where(runs.c.id == _RUN)
_EVENTS = (
    sa.select(events.c.body)
    .where(events.c.run_id == _RUN, events.c.seq > sa.bindparam("after"))
    .order_by(events.c.seq)
)
_LAST = sa.select(events.c.run_id, sa.func.max(events.c.seq)).group_by(events.c.run_id)


class StreamedReply:
    """The text of the model's reply in progress, which is not stored until the reply ends."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._last = Text(text="")
        self._interrupted = ""

    @property
    def text(self) -> str:
        """The text so far, or that of a reply which has just been interrupted."""
        return "".join(self._pieces) or self._interrupted

    def add(self, event: Event) -> None:
        """Take a run's next event. A note during a reply says that the model is asked again."""
        # An interrupted call is charged for by a `ModelReplied` with no text.
        self._interrupted = (
            "".join(self._pieces) if isinstance(event, ModelReplied) and not event.text else ""
        )
        if isinstance(event, Text):
            self._pieces.append(event.text)
            self._last = event
        elif isinstance(event, ModelReplied | Note | Result):
            self._pieces.clear()

    def so_far(self) -> Text | None:
        """Return all of the text as one event."""
        return replace(self._last, text=self.text) if self._pieces else None


class _LocalRun(Protocol):
    reply: StreamedReply


@dataclass(eq=False)
class _Follower:
    run_id: str
    after: int
    #: None means that new events are in the store.
    inbox: asyncio.Queue[Event | StoreError | None] = field(default_factory=asyncio.Queue)


class EventStream:
    """Delivers each run's events to those who follow it."""

    def __init__(self, synapse: Synapse, local: Mapping[str, _LocalRun]) -> None:
        self._synapse = synapse
        self._local = local
        self._followers: dict[str, set[_Follower]] = {}
        self._poller: asyncio.Task[None] | None = None
        self._closed = False

    def publish(self, run_id: str, news: Event | StoreError | None) -> None:
        """Pass an event or an outage to a run's followers. None tells them to read the store."""
        for follower in self._followers.get(run_id, ()):
            follower.inbox.put_nowait(news)

    def close(self) -> None:
        """End every stream, now and from now on, with whatever is stored."""
        self._closed = True
        for run_id in self._followers:
            self.publish(run_id, None)

    async def result(self, run_id: str) -> Result:
        """Return a run's result so far."""
        result = await self._synapse.sessions.result(run_id)
        if (
            result.status == "waiting"
            and await self._synapse.db.read(lambda c: _status(c, run_id)) != "waiting"
        ):
            return replace(result, status="running", answer="")
        return result

    async def follow(self, run_id: str, after: int = 0) -> AsyncGenerator[Event]:
        """Yield a run's events numbered above `after`, until it ends or waits. Skip past `waiting` results.

        If this process is streaming a reply, its text so far comes first, as one event.
        """
        follower = _Follower(run_id, after)
        if run_id in self._local and (so_far := self._local[run_id].reply.so_far()):
            follower.inbox.put_nowait(so_far)
        self._followers.setdefault(run_id, set()).add(follower)
        self._poller = self._poller or asyncio.create_task(self._poll())
        try:
            news: Event | StoreError | None = None
            batch: list[Event]
            while True:
                if isinstance(news, StoreError):
                    raise news
                if isinstance(news, Text | CommandOutput):
                    batch, over = [news] if news.seq >= follower.after else [], False
                elif news and news.seq == follower.after + 1 and not _is_wait(news):
                    batch, over, follower.after = [news], isinstance(news, Result), news.seq
                elif news and news.seq <= follower.after and not isinstance(news, Result):
                    batch, over = [], False
                else:
                    batch, over = await self._catch_up(follower)
                for event in batch:
                    yield event
                if over:
                    return
                news = await follower.inbox.get()
        finally:
            self._followers[run_id].remove(follower)
            if not self._followers[run_id]:
                del self._followers[run_id]
            if not self._followers and self._poller:
                self._poller.cancel()
                self._poller = None

    async def _catch_up(self, follower: _Follower) -> tuple[list[Event], bool]:
        def read(connection: sa.Connection) -> tuple[str, list[Event]]:
            status = _status(connection, follower.run_id)
            wanted = {"run": follower.run_id, "after": follower.after}
            bodies = connection.scalars(_EVENTS, wanted)
            return status, [Event.from_json(body) for body in bodies]

        if follower.run_id in self._local:
            await self._synapse.writer.flush()
        status, stored = await self._synapse.db.read(read)
        batch = [event for event in stored if not _is_wait(event)]
        if stored and _is_wait(stored[-1]) and status == "waiting":
            return [*batch, stored[-1]], True
        if batch:
            follower.after = batch[-1].seq
        return batch, self._closed or status in ENDED or any(isinstance(event, Result) for event in batch)

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            elsewhere = [run_id for run_id in self._followers if run_id not in self._local]
            if not elsewhere:
                continue
            try:
                last = dict(await self._synapse.db.rows(_LAST.where(events.c.run_id.in_(elsewhere))))
            except StoreError as error:
                for run_id in elsewhere:
                    self.publish(run_id, error)
                continue
            for run_id, seq in last.items():
                for follower in self._followers.get(run_id, ()):
                    if seq != follower.after and follower.inbox.empty():
                        follower.inbox.put_nowait(None)


def _is_wait(event: Event) -> bool:
    return isinstance(event, Result) and event.status == "waiting"


def _status(connection: sa.Connection, run_id: str) -> str:
    row = connection.execute(_STATUS, {"run": run_id}).first()
    if row is None:
        raise NotFound(f"There is no run {run_id}.")
    return "running" if row[0] == "waiting" and not row[1] else str(row[0])
