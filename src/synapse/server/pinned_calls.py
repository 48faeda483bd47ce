"""Runs a pinned function with fixed arguments. It never calls a model, and never asks for approval."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import sqlalchemy as sa

from synapse.app import Synapse
from synapse.core import Context
from synapse.core.run import HandlerResult
from synapse.errors import Denied, FunctionError, NotFound, RunStopped
from synapse.functions import repository
from synapse.functions.coercion import check_arguments
from synapse.functions.linker import Visibility
from synapse.functions.tokenizer import phrase_key
from synapse.functions.types import Version
from synapse.reuse.matching.examples import Match, is_rejected
from synapse.server.figures import Figure, figures_in, show_value


@dataclass(frozen=True)
class PinnedCall:
    """A function, with the request that it answered and its arguments. Its newest version is the one that runs."""

    request: str
    function: str
    function_id: int
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Threshold:
    """A limit on one figure of an answer. `figure.value` is the limit."""

    figure: Figure
    above: bool

    def __str__(self) -> str:
        return f"{'above' if self.above else 'below'} {show_value(self.figure.value, self.figure.unit)}"

    def verdict(self, answer: str) -> str:
        """Put Yes or No before an answer. Raise `RunStopped` if the figure is not in it."""
        limit = self.figure.value
        for figure in figures_in(answer):
            if figure.key == self.figure.key:
                shown = show_value(figure.value, figure.unit)
                crossed = figure.value > limit if self.above else figure.value < limit
                return (
                    f"Yes: {shown} is {self}.\n\n{answer}"
                    if crossed
                    else f"No: {shown} is not {self}.\n\n{answer}"
                )
        raise RunStopped(f"The answer no longer has the figure “{self.figure.label}”.", answer)


async def run_pinned(synapse: Synapse, context: Context, call: PinnedCall) -> HandlerResult:
    """Return the call's answer, with the rights of the context's caller, or raise the reason why there is none."""
    context = replace(context, approve=None, ask_user=None, prompt_model=_refuse_model)
    visibility = Visibility(context.run, synapse.registry, context.scope.workspace.id)
    found = await context.step(
        "pinned", lambda: synapse.db.read(lambda c: _version(c, call, visibility).to_json())
    )
    version = replace(Version.from_json(found), allowed_by=None)
    arguments = check_arguments(version.name, version.parameters, call.arguments)
    outcome = await synapse.functions.replay(context, Match(version, arguments, "pin"))
    if isinstance(outcome, Match):
        raise FunctionError(f"{version.name} could not answer: {outcome.trouble}")
    failed = [result for _, result in context.calls if not result.ok]
    if failed and len(failed) == len(context.calls):  # The function caught the error, and has no data.
        raise FunctionError(failed[-1].error)
    return outcome


def _version(connection: sa.Connection, call: PinnedCall, visibility: Visibility) -> Version:
    versions = repository.versions_of(connection, [call.function_id])
    if not versions:
        raise NotFound(f"The function {call.function} has been forgotten. Restore it, or pin a new answer.")
    version = next(filter(visibility.may_use, versions), None)
    if version is None:
        role = visibility.run.caller.role
        raise Denied(f"{call.function} needs tools that are not loaded here, or not open to a {role}.")
    if version.effect != "read":
        raise Denied(
            f"{call.function} can change things, and only a function that just reads runs from a pin."
        )
    if is_rejected(connection, phrase_key(call.request), version, call.arguments, visibility):
        raise FunctionError("This answer was marked wrong. Ask again, and pin the new answer.")
    return version


def _refuse_model(*_: object) -> NoReturn:
    raise RunStopped("The function asks a model, and a pin never does.")
