"""Runs a stored function that the user has named, with arguments that the user has given."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from synapse.core import Caller, Context, RunRequest
from synapse.core.approvals import show_call
from synapse.core.run import HandlerResult
from synapse.errors import FunctionError, NeedsWorker, NotFound, RequestError
from synapse.functions.coercion import check_arguments
from synapse.functions.linker import Visibility
from synapse.functions.types import Version
from synapse.policy.secrets import Secrets
from synapse.reuse.matching.examples import Match
from synapse.reuse.service import Functions

#: The `RunRequest.strategy` of such a run. Its `context` is JSON with `function` and `arguments`.
STRATEGY = "function"


def request_for(
    version: Version, arguments: Mapping[str, Any], caller: Caller, secrets: Secrets
) -> RunRequest:
    """Build the run that calls a function, or raise if the arguments do not fit it."""
    checked = check_arguments(version.name, version.parameters, arguments)
    call = json.dumps({"function": version.name, "arguments": checked}, ensure_ascii=False)
    if secrets.mask(call) != call:
        raise RequestError(
            "An argument holds a secret, which would be stored with the run. Ask in words instead."
        )
    return RunRequest(show_call(version.name, checked), caller, context=call, strategy=STRATEGY)


async def answer(functions: Functions, context: Context) -> HandlerResult:
    """Run the call. One that can write asks first, as on reuse, and no model takes over from a failure."""
    call = json.loads(context.run.context)

    async def find() -> dict[str, Any]:
        here = Visibility(context.run, context.gate.registry, context.scope.workspace.id)
        found = await functions.get(call["function"], context.caller)
        for version in filter(here.may_use, found.versions):
            checked = check_arguments(version.name, version.parameters, call["arguments"])
            return Match(version, checked, "direct").to_json()
        raise NotFound(
            f"{found.name} does not run for you here: it is another caller's, or another workspace's."
        )

    match = Match.from_json(await context.step("match", find))
    if context.tentative and match.version.effect != "read":
        raise NeedsWorker
    ending = await functions.replay(context, match)
    if isinstance(ending, Match):
        raise FunctionError(f"{match.version.name} gave no answer for these arguments.")
    return ending
