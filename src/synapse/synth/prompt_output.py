"""The `prompt` operation: a model's reply, parsed, validated and tried again."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from synapse.agent.model_call import model_replied
from synapse.core import Context
from synapse.core.events import Note
from synapse.core.threads import in_thread
from synapse.core.usage import Usage
from synapse.models.messages import FailedAttempt, Message, Model, Prompt, Reply, ToolSpec
from synapse.synth import events
from synapse.synth.definition import LOREM
from synapse.synth.errors import InvalidReply, OutputError
from synapse.synth.jq import Preview
from synapse.synth.lorem import Lorem
from synapse.synth.output_context import OutputContext
from synapse.synth.reply_parsing import parse_reply, validated
from synapse.synth.schemas import Schema

RETRIES = 3

_FORMS = {
    "json": "Reply with JSON only, matching this JSON Schema:",
    "xml": "Reply with XML only, with an element for each property of this JSON Schema:",
}
_RETRY = "That reply cannot be used. {fault}\nReply again in full, corrected, with nothing else."


async def prompt(task: OutputContext) -> Any:
    """Ask the model, and return its reply's value. All the attempts together are one step."""
    output, config = task.output, task.output.model_config
    if output.schema is None:
        raise OutputError("A prompt needs a schema. For plain text, add `schema: {type: string}`.")
    context = None
    if config.executor == LOREM:
        request = await _request(task, output.schema)
    else:
        host, context = await task.open()
        context.budget.reserve()
        provider = host.models.targets.resolve(config.llm_name, config.executor).provider
        request = await _request(task, output.schema, objects_only=provider.needs_object_schema)
        request = replace(
            request,
            messages=[replace(message, text=host.secrets.mask(message.text)) for message in request.messages],
            system=host.secrets.mask(request.system),
        )

    spent: list[Usage] = []

    async def work() -> dict[str, Any]:
        if context is None:
            lorem = _Attempts(task, Lorem(), None, spent)
            return await lorem.run(replace(request, schema=output.schema, tools=()))
        model = await host.models.get(config.llm_name, config.executor)
        return await _Attempts(task, model, context, spent).run(request)

    try:
        done = await task.environment.step(f"{task.name}:reply", work)
        # On a resumed run the step is read back, and `work` does not run.
        spent[:] = [Usage(**usage) for usage in done["usage"]]
    finally:
        if context:
            context.budget.started += max(len(spent) - 1, 0)
            for usage in spent:
                context.budget.spend(usage)
    if "fault" in done:
        raise InvalidReply(f"The model's reply was refused {RETRIES + 1} times. {done['fault']}")
    return done["value"]


async def _request(task: OutputContext, schema: Schema, objects_only: bool = False) -> Prompt:
    output, config = task.output, task.output.model_config
    system, text = await task.render(output.system_prompt), await task.render(output.argument)
    if not text:
        system, text = "", system
    if not text:
        raise OutputError("The prompt is empty. Give the inputs that it is made of.")
    tools = _tools(config.tool_options, schema) if config.tool_use else []
    structured = not tools and schema.get("type") != "string"
    if objects_only and output.parser == "json" and not config.assistant_partial and _wrappable(schema):
        schema = Schema(_as_object(schema))
    if structured and output.parser in _FORMS:
        # Not every server can enforce a schema, and those that can do not all show it to the model.
        system = f"{system}\n\n{_FORMS[output.parser]}\n{json.dumps(schema, default=str)}".lstrip()
    return Prompt(
        messages=[Message("user", text)],
        system=system,
        tools=tools,
        force_tool=tools[0].name if len(tools) == 1 else None,
        schema=dict(schema) if structured and output.parser == "json" else None,
        max_tokens=config.max_tokens,
        temperature=config.temperature,
        stop=config.stop,
        image_url=await task.render(config.image_url) or None if config.image_url else None,
        prefill="" if tools else config.assistant_partial,
    )


def _wrappable(schema: Schema) -> bool:
    """Whether an object around the value can be told from the value, and breaks no reference to the root."""
    bare = schema.get("type") in ("array", "integer", "number", "boolean")
    return bare and not re.search(r'"\$ref": "#(?!/\$defs/|/definitions/)', json.dumps(schema, default=str))


def _tools(options: tuple[Mapping[str, Any], ...], schema: Schema) -> list[ToolSpec]:
    """Return the output's tools, in Anthropic's or OpenAI's format, or else one whose arguments are the value."""
    if not options:
        return [ToolSpec("reply", "Gives the reply.", _as_object(schema))]
    return [
        ToolSpec(
            str(option.get("name", "reply")),
            str(option.get("description", "")),
            _as_object(option.get("input_schema") or option.get("parameters") or schema),
        )
        for option in (option.get("function", option) for option in options)
    ]


def _as_object(schema: Mapping[str, Any]) -> dict[str, Any]:
    if schema.get("type") == "object":
        return dict(schema)
    shared = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    return {"type": "object", "properties": {"value": dict(schema)}, "required": ["value"], **shared}


class _Attempts:
    """Asks until a reply fits, telling the model each time what was wrong."""

    def __init__(
        self, task: OutputContext, model: Model, context: Context | None, spent: list[Usage]
    ) -> None:
        self._task, self._model, self._context, self._spent = task, model, context, spent
        self._key = task.output.key

    async def run(self, request: Prompt) -> dict[str, Any]:
        fault, asked = "", request
        for _ in range(RETRIES + 1):
            reply = await self._ask(asked)
            try:
                value = await in_thread(self._value, request, reply)
            except InvalidReply as error:
                fault = str(error)
                calls = reply.message.calls
                said = json.dumps(calls[0].arguments) if calls else reply.message.text.strip() or "(nothing)"
                told = [Message("assistant", said), Message("user", _RETRY.format(fault=fault))]
                asked = replace(request, messages=[*request.messages, *told])
            else:
                self._task.emit(events.ReplyAccepted(self._key))
                return {"value": value, "usage": [*map(vars, self._spent)]}
        return {"fault": fault, "usage": [*map(vars, self._spent)]}

    async def _ask(self, request: Prompt) -> Reply:
        task, emit, name = self._task, self._task.emit, self._model.name
        emit(events.ModelChosen(self._key, {"executor": task.output.model_config.executor or "synapse"}))
        queries = [output for output in task.later_outputs if output.operation == "jq" and not output.loop]
        watched = queries and request.schema and request.schema.get("type") != "string" and not task.bound
        preview = Preview(task.output, queries, task.memory, emit) if watched else None

        def on_text(text: str) -> None:
            emit(events.ReplyChunk(self._key, text, 0.0, 0, "output", name))
            if preview:
                preview.add(text)

        def on_failure(attempt: FailedAttempt) -> None:
            self._record(attempt.usage, [attempt.note] if attempt.note else [])

        async with preview or contextlib.nullcontext():
            reply = await self._model.complete(request, on_text, on_failure)
            self._record(reply.usage, reply.notes)
        return reply

    def _record(self, usage: Usage | None, notes: Sequence[str]) -> None:
        """Count one attempt, and report its tokens and notes."""
        context, name = self._context, self._model.name
        if context:
            for note in notes:
                context.emit(Note(text=note))
        if usage is None:
            return
        self._spent.append(usage)
        # Providers count tokens only at the end, so two chunks with no text carry the totals.
        self._task.emit(events.ReplyChunk(self._key, "", 0.0, usage.input_tokens, "input", name))
        self._task.emit(events.ReplyChunk(self._key, "", usage.cost_usd, usage.output_tokens, "output", name))
        if context:
            context.emit(model_replied(self._model, usage))

    def _value(self, request: Prompt, reply: Reply) -> Any:
        output, message = self._task.output, reply.message
        assert output.schema is not None
        if reply.truncated:
            raise InvalidReply(f"It was cut off at max_tokens ({request.max_tokens}). It must be shorter.")
        if request.tools and message.calls:
            if message.calls[0].error:
                raise InvalidReply(message.calls[0].error)
            return validated(message.calls[0].arguments, output.schema)
        if isinstance(self._model, Lorem):
            return (
                message.text
                if output.schema.get("type") == "string" or not output.schema
                else json.loads(message.text)
            )
        return parse_reply(message.text, output.parser, output.schema)
