"""Holds what learning must know about the request that a model is working on."""

from __future__ import annotations

from dataclasses import dataclass

from synapse.core import Context
from synapse.functions.executor import Execution
from synapse.functions.linker import Visibility
from synapse.reuse.matching.examples import Match


@dataclass
class LearningContext:
    """The request that a model is working on, and the function that it ran last."""

    request: str
    #: The key of the context that answers it. Calls under other keys are other requests'.
    key: str
    #: It needs no earlier turn or piped text to be understood.
    stands_alone: bool
    #: The function that fits the request but was not used.
    match: Match | None = None
    #: What earlier turns showed the model.
    history: str = ""
    last: Execution | None = None


class _LearningContexts(dict[str, LearningContext]):
    """A run's learning contexts, by key."""


def begin_learning(context: Context, learning: LearningContext) -> None:
    """Allow examples to be learned from the model that works in this context."""
    context.state[_LearningContexts][learning.key] = learning


def learning_of(context: Context, key: str | None = None) -> LearningContext:
    """Return the learning context begun here, or under `key`. Where none was, no example is learned."""
    key = context.key if key is None else key
    fallback = LearningContext(context.run.request, key, stands_alone=False)
    return context.state[_LearningContexts].setdefault(key, fallback)


def visibility_of(context: Context) -> Visibility:
    """Return the test of which versions may run for the context's caller and workspace."""
    return Visibility(context.run, context.gate.registry, context.scope.workspace.id)


def is_under(key: str, parent: str) -> bool:
    """Return whether a step's key is below another."""
    return not parent or key.startswith(f"{parent}/")


def asked_user(context: Context) -> bool:
    """Return whether the run has put a question to the user, whose reply is not in the request."""
    return any(call.tool == "ask_user" for _, call in context.calls)
