"""`Steering`: messages that the user sends to a run while it works."""

from __future__ import annotations

from synapse.core.run import MAX_REQUEST_CHARS
from synapse.errors import RequestError


class Steering:
    """A queue of messages, which the agent loop gives to the model before its next turn.

    A run may end without another turn, so `take` what is left afterwards and send it as the next request.
    """

    def __init__(self) -> None:
        self._messages: list[str] = []

    @property
    def pending(self) -> tuple[str, ...]:
        """The messages that no model has been given yet."""
        return tuple(self._messages)

    def add(self, text: str) -> None:
        """Queue a message. Call it from the run's event loop."""
        if len(text) + sum(map(len, self._messages)) > MAX_REQUEST_CHARS:
            raise RequestError(f"The message is longer than the limit of {MAX_REQUEST_CHARS:,} characters.")
        if text.strip():
            self._messages.append(text.strip())

    def take(self) -> str:
        """Remove the pending messages, and return them as one text."""
        taken, self._messages = self._messages, []
        return "\n".join(taken)
