"""What can go wrong with a synth."""

from __future__ import annotations

from synapse.errors import ConfigError, RequestError, SynapseError


class DefinitionError(ConfigError):
    """A definition cannot be read, or cannot run at all."""


class TransitionError(RequestError):
    """A trigger does not leave the current state, or no guard lets it."""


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
    """An operation could not give a result. It ends its transition."""


class LimitExceeded(OutputError):
    """A template or a jq program ran out of time or memory."""


class InvalidReply(OutputError):
    """A model's reply cannot be parsed, or breaks its schema. The model reads the message."""


class InputWarning(UserWarning):
    """An input does not match its schema."""
