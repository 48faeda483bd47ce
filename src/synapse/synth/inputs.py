"""Check a trigger's inputs, in the same way for every frontend, and ask for those that are missing."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from synapse.core import Context
from synapse.policy import questions
from synapse.synth import values
from synapse.synth.definition import Definition, Input, Transition
from synapse.synth.errors import InputError, OutputError
from synapse.synth.schemas import Schema, declared_types
from synapse.synth.source_reader import suggest
from synapse.synth.templates import template

if TYPE_CHECKING:
    from synapse.synth.machine import Synth

_MAX_QUESTIONS = 3


def inputs_of(transition: Transition, memory: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values of a transition's declared inputs. An absent one is None."""
    return {item.key: memory.get(item.key) for item in transition.inputs}


def typed(given: Mapping[str, Any], transitions: Iterable[Transition]) -> dict[str, Any]:
    """Convert each text to its input's type, as a form does: `"3"` becomes 3 for an integer."""
    schemas = {item.key: item.schema for each in transitions for item in each.inputs if item.schema}
    return {
        key: values.from_text(value, schemas[key]) if isinstance(value, str) and key in schemas else value
        for key, value in given.items()
    }


def check_names(
    synth: Synth, given: Mapping[str, Any], transitions: Sequence[Transition], warn: Callable[[str], None]
) -> None:
    """Raise `InputError` for a name that nothing reads, if it was probably meant for an input that is left out."""
    definition = synth.definition
    declared = {item.key: item for transition in transitions for item in transition.inputs}
    others = [key for key in given if key not in declared and key not in synth.memory]
    if not (unknown := [str(key) for key in others if not definition.mentions(str(key))]):
        return
    # A UDF may read any name, so only an input with no value at all counts as left out.
    has_udfs = definition.has_udfs or bool(synth.postprocess_functions)
    left_out = [
        key
        for key, item in declared.items()
        if key not in given
        and (item.ui_type or key not in definition.written)
        and not (has_udfs and key in synth.memory)
    ]
    for name in unknown:
        near = suggest(name, declared.keys() - given.keys(), 0.75)
        takes = f" It takes: {', '.join(left_out or declared) or 'none'}."
        message = f"There is no input named {name[:100]}.{near or takes}"
        if near or left_out or (synth.strict and not has_udfs):
            raise InputError(message)
        if not has_udfs:
            warn(f"Nothing reads the input {name[:100]}.")


def checked_edits(
    definition: Definition, memory: Mapping[str, Any], given: Mapping[str, Any]
) -> dict[str, Any]:
    """Return a fork's typed changes to memory. Raise `InputError` for a name or a type that nothing could use."""
    edits = typed(given, definition.transitions)
    declared = [item for each in definition.transitions for item in each.inputs]
    known = {*memory, *definition.written, *(item.key for item in declared)}
    for key, value in edits.items():
        if key not in known and not definition.mentions(key):
            near = suggest(key, known, 0.75)
            if near or not definition.has_udfs:  # A UDF may read any name.
                has = f" It has: {', '.join(sorted(known)) or 'none'}."
                raise InputError(f"Memory has no value named {str(key)[:100]}.{near or has}")
        schemas = [item.schema for item in declared if item.key == key and item.schema]
        kinds = [declared_types(each) for each in (*schemas, *definition.output_schemas.get(key, ()))]
        if value is None or not kinds or not all(kinds):
            continue
        schema = Schema({"type": sorted({kind for each in kinds for kind in each})})
        edits[key] = values.from_text(value, schema) if isinstance(value, str) else value
        if not schema.defect() and (found := schema.faults(edits[key])):
            raise InputError(f"The new value of {key} does not fit: {found[0].removeprefix('$: ')}.")
    return edits


def missing(definition: Definition, transition: Transition, memory: Mapping[str, Any]) -> list[str]:
    """Return the inputs that a transition cannot do without, and that have no value."""
    return [
        item.key
        for item in transition.inputs
        if memory.get(item.key) is None and _is_required(definition, transition, item)
    ]


def _is_required(definition: Definition, transition: Transition, item: Input) -> bool:
    """Unless `required` says, an input is required if it comes from the caller and would be sent as "None"."""
    if item.required is not None:
        return item.required
    if not item.ui_type and item.key in definition.written:
        return False
    for output in transition.outputs:
        try:
            sent = [text for _, text in output.templates()] if output.operation != "jinja" else []
            if item.key not in output.loop_names and any(item.key in template(t).printed for t in sent):
                return True
        except OutputError:
            return False  # The output reports its own faulty template.
        if output.key == item.key or output.operation == "udf":
            break
    return False


def describe_missing(trigger: str, keys: Sequence[str]) -> str:
    """Return the message for required inputs that have no value."""
    return f"{trigger} needs {', '.join(keys)}. Give a value, or mark the input `required: false`."


async def ask(context: Context, subject: str, item: Input, memory: Mapping[str, Any]) -> Any:
    """Ask the user for an input's value. A durable run waits for the answer."""
    choices = memory.get(item.choices_key)
    options = _options(item, choices)
    question = f"{subject} needs {item.key}. {item.description or ''}".strip()
    fault = ""
    for _ in range(_MAX_QUESTIONS):
        asking = context.child("question")

        async def put(asking: Context = asking, text: str = f"{question} {fault}") -> str | None:
            shown = list(options) if len(options) <= questions.MAX_OPTIONS else []
            return await questions.ask(asking, text.strip()[: questions.MAX_QUESTION_CHARS], shown)

        if (answer := await asking.steps.run(asking.key, put)) is None:
            raise OutputError(f"{item.key} was not given.", refused=True)
        if isinstance(choices, list) and choices:
            numbered = {str(number): choice for number, choice in enumerate(choices, 1)} | options
            picked = [answer] if answer in options else answer.replace(",", " ").split()
            allowed = len(picked) == 1 or (picked and item.ui_params.get("multiple") is True)
            if allowed and all(each in numbered for each in picked):
                return [numbered[each] for each in picked]
            fault = f"Answer with a number from 1 to {len(choices)}."
            continue
        value = options.get(answer, values.from_text(answer, item.schema or {}))
        if not item.schema or not (found := await values.faults(value, item.schema)):
            return value
        fault = f"The last answer did not match its schema: {found[0]}"
    raise OutputError(f"{item.key} was asked for {_MAX_QUESTIONS} times. {fault}")


def _options(item: Input, choices: Any) -> dict[str, Any]:
    """Return the values to choose from, by label."""
    if isinstance(choices, list):
        labels = (f"{n}. {label(choice, item.ui_params)}" for n, choice in enumerate(choices, 1))
        return {
            text[: questions.MAX_OPTION_CHARS].strip(): c for text, c in zip(labels, choices, strict=True)
        }
    listed = item.schema.get("enum") if item.schema else None
    return {
        (each if isinstance(each, str) else json.dumps(each))[: questions.MAX_OPTION_CHARS]: each
        for each in (listed if isinstance(listed, list) else ())
    }


def label(item: Any, params: Mapping[str, Any]) -> str:
    """Format an item of a definition list as one line, by its `titleKey`, `subtitleKey` and `textKeys`."""
    if not isinstance(item, dict):
        return str(item)
    texts = params.get("textKeys")
    keys = [params.get("titleKey"), params.get("subtitleKey")]
    keys += texts if isinstance(texts, list) else [texts]
    shown = [item[key] for key in keys if isinstance(key, str) and key in item] or item.values()
    return " · ".join(" ".join(str(value).split()) for value in shown)
