"""The errors and warnings of synths."""

from __future__ import annotations

from synapse.errors import ConfigError, RequestError, SynapseError


class DefinitionError(ConfigError):
    """A definition cannot be read, or cannot run at all."""


class TransitionError(RequestError):
    """A trigger does not leave the current state, or no guard allows it."""


class InputError(TransitionError):
    """A trigger was given an input that it does not have, or lacks one that it needs."""


class TransitionFailed(TransitionError):
    """A transition failed, and state and memory are as they were before it. `key` names the output."""

    def __init__(self, trigger: str, key: str, reason: str) -> None:
        super().__init__(f"{trigger} failed{f' at {key}' if key != trigger else ''}: {reason}")
        self.trigger = trigger
        self.key = key
        self.reason = reason


class InstanceBusy(TransitionError):
    """Another trigger holds a stored instance."""


class OutputError(SynapseError):
    """An operation could not give a result, so its transition fails.

    `retry` repeats a `transient` failure. A `refused` one was declined by a person or denied by the gate.
    `status` is the HTTP status, if a service answered.
    """

    def __init__(
        self, message: str, *, transient: bool = False, refused: bool = False, status: int | None = None
    ) -> None:
        super().__init__(message)
        self.transient = transient
        self.refused = refused
        self.status = status


class LimitExceeded(OutputError):
    """A template or a jq program ran out of time or memory."""


class InvalidReply(OutputError):
    """A model's reply cannot be parsed, or breaks its schema. The model reads the message."""


class CheckFailed(DefinitionError):
    """The check before a trigger's first call found an error. `key` names the output or the trigger."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


class InputWarning(UserWarning):
    """An input does not match its schema, or nothing reads it."""
