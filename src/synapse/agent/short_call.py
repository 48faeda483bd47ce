"""The short call: asks a model only whether one of a few near functions answers the request."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from synapse.agent import prompts
from synapse.agent.model_call import UnfinishedAnswer, ask_model
from synapse.core import Context
from synapse.core.approvals import show_call
from synapse.core.run import HandlerResult
from synapse.core.signatures import decoded
from synapse.core.threads import in_thread
from synapse.errors import BadArguments
from synapse.functions.coercion import check_arguments
from synapse.functions.types import Version
from synapse.models.messages import Message, Model, Prompt, Reply, ToolSpec
from synapse.reuse import Functions
from synapse.reuse.classifier.model_store import ModelStore
from synapse.reuse.tools import RUN
from synapse.store import Database

_RUN = ToolSpec(
    RUN,
    "Run a function.",
    {
        "type": "object",
        "properties": {
            "name": {"type": "string"},
            "arguments": {"type": "object"},
            "final": {"type": "boolean"},
        },
        "required": ["name", "arguments", "final"],
    },
)
#: A made-up function, and requests that look like it and ask for something else.
_PROBE = "- open_tickets(team: str): How many tickets of a team are open."
_LOOK_ALIKES = (
    "how many tickets did the billing team close?",
    "who opened the oldest ticket of the billing team?",
    "how many people are on the billing team?",
)
_SIZE_IN_NAME = re.compile(r"(?<![a-z\d.])(\d+(?:\.\d+)?)b\b")
#: A model of fewer billions of parameters than this is probed, even if it has a price.
_PROBED_BELOW = 15
#: A short call and its probe may take this many turns, so a run with fewer to spare skips them.
_MOST_TURNS = 1 + len(_LOOK_ALIKES)


class ShortCall:
    """Makes short calls, and remembers which models cannot be trusted with them."""

    def __init__(self, functions: Functions, db: Database) -> None:
        self._functions, self._db, self._verdicts = functions, db, ModelStore(db)

    async def ask(self, context: Context, model: Model, near: Sequence[Version]) -> HandlerResult | str:
        """Return a function's answer. Otherwise return what the full loop must know, which is mostly nothing."""
        if model.is_small:  # On a CPU the call is too slow to be worth making for a ready-made function.
            near = [version for version in near if not version.ready_made]
        if not near or context.budget.max_calls - context.budget.started <= _MOST_TURNS:
            return ""
        asking = context.child("short")
        trusted = await asking.step(
            "trusted",
            lambda: self._db.read(lambda c: self._verdicts.get(c, _verdict_name(model), json.loads)),
        )
        if trusted is False:
            return ""
        listing = "\n".join(f"- {each.signature}: {prompts.one_line(each.description)}" for each in near)
        reply = await _choose(asking, model, listing, context.run.request)
        chosen = _chosen(reply, near)
        if chosen is None or await self._functions.objection(asking, *chosen):
            return ""
        if trusted is None and _is_unknown(model, reply) and not await self._probe(asking, model):
            return ""
        version, arguments = chosen
        result = await context.call(RUN, {"name": version.name, "arguments": arguments, "final": True})
        if not result.ok:
            return f"{show_call(version.name, arguments)} was just tried: {result.error}"
        return HandlerResult(result.value["answer"], result.value["function"], result.value["arguments"])

    async def _probe(self, context: Context, model: Model) -> bool:
        """Find out, once for each model, whether it declines every look-alike."""
        declines = True
        for request in _LOOK_ALIKES:
            declines = declines and not (await _choose(context, model, _PROBE, request)).message.calls
        await context.step(
            "verdict",
            lambda: in_thread(self._verdicts.put, _verdict_name(model), json.dumps(declines).encode()),
        )
        return declines


def _verdict_name(model: Model) -> str:
    return f"declines look-alikes: {model.name}"


async def _choose(context: Context, model: Model, listing: str, request: str) -> Reply:
    text = context.gate.secrets.mask(f"{listing}\n\n{request}")
    prompt = Prompt([Message("user", text)], prompts.prompt("short_call"), [_RUN])
    if model.is_small:
        prompt = replace(prompt, temperature=0)
    try:
        return await ask_model(context, model, prompt, stream=False)
    except UnfinishedAnswer:
        return Reply(Message("assistant"))


def _chosen(reply: Reply, near: Sequence[Version]) -> tuple[Version, dict[str, object]] | None:
    """Return the function and checked arguments, if the reply is one final call of a function that was offered."""
    if len(reply.message.calls) != 1:
        return None
    (call,) = reply.message.calls
    version = next((each for each in near if each.name == call.arguments.get("name")), None)
    arguments = decoded(call.arguments.get("arguments") or {})
    is_final = call.name == RUN and not call.error and call.arguments.get("final") is True
    if version is None or not is_final or not isinstance(arguments, dict):
        return None
    try:
        return version, check_arguments(version.name, version.parameters, arguments)
    except BadArguments:
        return None


def _is_unknown(model: Model, reply: Reply) -> bool:
    """Whether the model may be a weak one: it is self-hosted, has no known price, or is named for a small size."""
    size = _SIZE_IN_NAME.search(model.name.lower())
    return model.is_small or not reply.usage.cost_usd or bool(size and float(size[1]) < _PROBED_BELOW)
