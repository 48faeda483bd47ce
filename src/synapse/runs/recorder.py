"""Records one run: its row, its events and its messages."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from synapse.core.events import (
    ApprovalAsked,
    CommandOutput,
    Event,
    FunctionMatched,
    ModelReplied,
    Text,
    ToolStarted,
)
from synapse.core.run import RunRequest
from synapse.runs.sessions import Sessions
from synapse.store.tables.runs import events, messages

Listener = Callable[[Event], None]


class RunRecorder:
    """Numbers a run's events, queues them for the store and passes them to the listener.

    `earlier` holds the events of earlier attempts. Model usage is summed from the events, so it is complete
    however the run ends.
    """

    def __init__(
        self,
        sessions: Sessions,
        run: RunRequest,
        listener: Listener | None,
        earlier: Sequence[Event] = (),
        *,
        new_session: bool = False,
    ) -> None:
        self._sessions = sessions
        self._run = run
        self._listener = listener
        self._new_session = new_session
        self._seq = earlier[-1].seq if earlier else 0
        self._announced = {call for event in earlier if (call := _call_announced_by(event))}
        self.message_count = 0
        self.function_matched = False
        self.usage: dict[str, Any] = {
            "model_calls": 0,
            "input_tokens": 0,
            "output_tokens": 0,
            "cost_usd": 0.0,
        }
        for event in earlier:
            self._count(event)

    def emit(self, event: Event) -> None:
        """Store an event and tell the listener, unless an earlier attempt already did."""
        if self._announced and _call_announced_by(event) in self._announced:
            return
        self._count(event)
        if isinstance(event, ModelReplied):  # Now, so that a killed process leaves its cost behind.
            self._sessions.add_usage(self._run.id, self.usage)
        stored = self.store(event)
        if self._listener:
            self._listener(stored)

    def store(self, event: Event) -> Event:
        """Number an event and queue it for the store. Streamed text is not stored."""
        if isinstance(event, Text | CommandOutput):
            return replace(event, run_id=self._run.id, seq=self._seq)
        self._seq += 1
        event = replace(event, run_id=self._run.id, seq=self._seq)
        self._sessions.writer.add(events, {"run_id": self._run.id, "seq": self._seq, "body": event.to_json()})
        return event

    def add_message(self, body: dict[str, Any]) -> None:
        """Append a message to the session."""
        self.message_count += 1
        row = {"session_id": self._run.session_id, "run_id": self._run.id, "position": self.message_count}
        self._sessions.writer.add(messages, {**row, "body": body})

    async def earlier_messages(self, most: int) -> list[dict[str, Any]]:
        """Return the last messages of the session's earlier runs, oldest first."""
        return [] if self._new_session else await self._sessions.last_messages(self._run, most)

    def _count(self, event: Event) -> None:
        if isinstance(event, FunctionMatched):
            self.function_matched = True
        elif isinstance(event, ModelReplied):
            self.usage["model_calls"] += 1
            self.usage["input_tokens"] += event.input_tokens
            self.usage["output_tokens"] += event.output_tokens
            self.usage["cost_usd"] = round(self.usage["cost_usd"] + event.cost_usd, 8)


def _call_announced_by(event: Event) -> str | None:
    """Return the id of the call or approval that an event opens. A resumed run emits such events again."""
    if isinstance(event, ToolStarted):
        return event.call_id
    return event.id if isinstance(event, ApprovalAsked) else None
