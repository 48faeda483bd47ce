"""Has a small model answer a lookup by writing a function: choose a source, name the function, write its body.

The body is written more than once, and an answer counts only when two bodies give the same one.
"""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from synapse.agent import prompts
from synapse.agent.guided import assembly, sources
from synapse.agent.guided.sources import GuidedInput
from synapse.agent.model_call import UnfinishedAnswer, ask_model
from synapse.core import Context
from synapse.core.events import Note
from synapse.core.run import HandlerResult
from synapse.errors import FunctionError, RunStopped
from synapse.functions.coercion import render
from synapse.functions.tokenizer import tokenize
from synapse.functions.types import Version
from synapse.models.messages import Message, Model, Prompt
from synapse.models.router import GENERAL, classify
from synapse.reuse import Functions
from synapse.reuse.tools import DEFINE

log = logging.getLogger(__name__)

_ASKING = re.compile(
    r"(how|what|which|who|whose|when|where|is|are|was|were|do|does|did|has|have|any|list|show|count|find|print|"
    r"get|give|tell|sum|add up|total|average|number|top|first|last|look up|check|\w+est|\w+ (of|in))\b"
)
_NEEDS_JUDGEMENT = re.compile(
    r"\b(why|explain|summar\w+|describe|means?|wrong|should|about|then)\b|\bhow (do|does|to|can|would)\b|\bdo$"
)
_MOST_WORDS = 40
_ATTEMPTS = 4
_BODY_TOKENS = 220
#: The temperature is high enough that a body which the model is unsure of differs between samples.
_RETRY_TEMPERATURE = 0.7
_WRITE = "Write it."
_NAME = {"type": "string", "pattern": "^[a-z]{2,12}(_[a-z0-9]{1,12}){1,3}$"}

#: One worked example, which shows the form of each step.
_EXAMPLE = (
    Message("user", "Folder docs holds: a.txt, old/\nRequest: which 2 files in docs are smallest?"),
    Message("assistant", '{"function":"smallest_files"}'),
    Message("user", _WRITE),
    Message("assistant", prompts.prompt("guided_example")),
)


@dataclass(frozen=True)
class _Candidate:
    """A function that ran, and its value."""

    code: str
    value: Any


def is_lookup(request: str) -> bool:
    """Whether a request asks for a value that a short function could return."""
    words = [token.word for token in tokenize(request[: 20 * _MOST_WORDS])]
    text = " ".join(words)
    asks = _ASKING.match(text) and not _NEEDS_JUDGEMENT.search(text)
    return bool(asks) and len(words) <= _MOST_WORDS and (words[0] == "how" or classify(request)[0] == GENERAL)


async def solve(
    context: Context, model: Model, functions: Functions, near: Sequence[Version]
) -> HandlerResult | None:
    """Return the answer of a new function, or None if no source of data fits the request."""
    guided = context.child("guided")
    source = await sources.named_files(guided) or await _choose_tool(guided, model, near)
    if source is None:
        return None
    request = context.run.request
    asked = Message("user", context.gate.secrets.mask(f"{source.description}\nRequest: {request}"))
    name = await _decide(guided, model, [*_EXAMPLE, asked], prompts.prompt("guided"), "function", _NAME)
    name = assembly.free_name(name or "look_up", context.gate.registry.tools)
    named = Message("assistant", json.dumps({"function": name}, separators=(",", ":")))
    agreed = await _agreed(
        guided, model, functions, source, name, [*_EXAMPLE, asked, named, Message("user", _WRITE)]
    )

    code, arguments = assembly.generalised(
        agreed.code, request, source, agreed.value, context.gate.registry.tools
    )
    if _comparable(await _value(guided, functions, code, arguments)) != _comparable(agreed.value):
        code, arguments = agreed.code, source.arguments
    result = await context.call(DEFINE, {"code": code, "arguments": arguments, "final": True})
    if result.ok:
        return HandlerResult(result.value["answer"], result.value["function"], result.value["arguments"])
    await context.announce(Note(text=f"This request will go to the model again: {result.error}"))
    return HandlerResult(render(agreed.value))


async def _choose_tool(context: Context, model: Model, near: Sequence[Version]) -> GuidedInput | None:
    options = await sources.options(context, [tool for version in near for tool in version.tools])
    if not options:
        return None
    listing = "\n".join(f"- {name}: {about}" for name, about in options.items())
    asked = Message("user", context.gate.secrets.mask(f"{listing}\nRequest: {context.run.request}"))
    choice = await _decide(
        context, model, [asked], prompts.prompt("guided_source"), "source", {"enum": [*options]}
    )
    if choice not in options or choice == sources.NOTHING:
        return None
    if choice == sources.FILES:
        return await sources.working_directory(context)
    tool, arguments = context.gate.registry.tools[choice], {}
    request = Message("user", context.gate.secrets.mask(context.run.request))
    for name in tool.schema.get("required", ()):
        question = f'Which value is `{name}` of {tool.name}? Reply as {{"{name}":"value"}}.'
        values = {"enum": sources.values_in(request.text)}
        arguments[name] = await _decide(context, model, [request], question, name, values)
    return await sources.tool_result(context, tool, arguments)


async def _decide(
    context: Context, model: Model, messages: Sequence[Message], system: str, key: str, schema: dict[str, Any]
) -> str | None:
    """Ask for one value that fits a schema."""
    whole = {"type": "object", "properties": {key: schema}, "required": [key], "additionalProperties": False}
    prompt = Prompt(messages, system, schema=whole, temperature=0, max_tokens=40)
    try:
        return str(json.loads((await ask_model(context, model, prompt, stream=False)).message.text)[key])
    except (UnfinishedAnswer, ValueError, KeyError, TypeError):
        return None


async def _agreed(
    context: Context,
    model: Model,
    functions: Functions,
    source: GuidedInput,
    name: str,
    messages: Sequence[Message],
) -> _Candidate:
    """Have the body written until two give the same value. A body that fails is shown to the model to fix."""
    head = assembly.head(name, source)
    candidates: list[_Candidate] = []
    feedback: list[Message] = []
    trouble = "its attempts gave different answers"
    for attempt in range(_ATTEMPTS):
        prompt = Prompt(
            [*messages, *feedback], prompts.prompt("guided"), max_tokens=_BODY_TOKENS, stop=["\n```"]
        )
        prompt = replace(
            prompt, prefill=f"```python\n{head}", temperature=_RETRY_TEMPERATURE if attempt else 0
        )
        try:
            written = (await ask_model(context, model, prompt, stream=False)).message.text.strip()
            log.debug("The model wrote:\n%s", written)
            code = assembly.completed(written, context.run.request, source)
            value = await functions.function_tools.trial(context, code, source.arguments)
            if value is None or (_is_empty(value) and source.has_match):
                raise FunctionError(f"It returned {value!r}, but the answer is in the data")
        except UnfinishedAnswer:
            continue
        except FunctionError as error:
            trouble = str(error).rstrip(".")
            log.debug("It failed: %s", trouble)
            line = f" A line is {source.matching_line!r}." if source.matching_line else ""
            fix = Message(
                "user", context.gate.secrets.mask(f"That failed: {trouble[:200]}.{line} Write it again.")
            )
            # A model that is shown its mistake twice tends to copy it, so the second time it starts afresh.
            feedback = [] if feedback else [Message("assistant", f"{written}\n```"), fix]
            continue
        same = [each for each in candidates if _comparable(each.value) == _comparable(value)]
        # Wrong code tends to return nothing, and so to agree by chance. An empty answer needs three bodies.
        if len(same) >= (1 if value else 2):
            return same[0]
        candidates.append(_Candidate(code, value))
    raise RunStopped(f"The model is not sure of the answer: {trouble}. A larger model may do better.")


async def _value(context: Context, functions: Functions, code: str, arguments: dict[str, Any]) -> Any:
    try:
        return await functions.function_tools.trial(context, code, arguments)
    except FunctionError:
        return None


def _is_empty(value: Any) -> bool:
    return not value and value is not False


def _comparable(value: Any) -> list[str]:
    """Reduce a value to its words and rounded numbers, so that `3`, `3.0` and `["3"]` agree."""
    parts = re.findall(r"-?\d+(?:\.\d+)?|[^\W\d]+", render(value))
    return [
        f"{float(part):.6g}" if "." in part and len(part) > 9 else part.removesuffix(".0") for part in parts
    ]
