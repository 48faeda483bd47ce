"""The JSON Schema of definitions, for editors. It allows unknown keys, as running a definition does."""

from __future__ import annotations

from typing import Any

from synapse.core.callers import ROLES
from synapse.synth.definition import COMPONENTS, METHODS, PARSERS, UI_TYPES
from synapse.synth.parser import MAX_CONCURRENCY, MAX_RETRIES

Json = dict[str, Any]


def _of(kind: str | list[str], description: str, **more: Any) -> Json:
    return {"type": kind, "description": description, **more}


def _text(description: str, **more: Any) -> Json:
    return _of("string", description, **more)


def _texts(description: str) -> Json:
    return _of(["array", "string"], description, items={"type": "string"})


def _one(level: str) -> Json:
    return {"$ref": f"#/definitions/{level}"}


def _many(level: str, description: str) -> Json:
    return _of("array", description, items=_one(level))


_RETRY = {
    "description": "Tries an output again after a transient failure. A number is how many times.",
    "anyOf": [{"type": "integer", "minimum": 0, "maximum": MAX_RETRIES}, {"type": "boolean"}, _one("retry")],
}

#: Each level's keys.
_LEVELS: dict[str, Json] = {
    "synth": {
        "$schema": _text("Where an editor finds this schema."),
        "description": _text("What it is for. The agent reads this when the synth is its tool."),
        "initial_state": _text("The state that an instance starts in."),
        "initial_memory": _of("object", "What memory holds at first."),
        "states": _many("state", "Every state."),
        "transitions": _many("transition", "The ways from one state to another."),
        "default_model_config": _one("model_config"),
        "default_rag_config": _one("rag_config"),
        "shareProfile": {"description": "Accepted, and not used."},
    },
    "state": {"name": _text("Its name."), "interface": _many("interface", "What a UI shows here.")},
    "interface": {
        "componentName": _text("How to show it.", examples=list(COMPONENTS)),
        "key": _text("The memory value to show."),
        "ui_params": _of("object", "Options of the component."),
    },
    "transition": {
        "trigger": _text("The name that fires it."),
        "source": _text("The state that it leaves."),
        "dest": _text("The state that it reaches."),
        "inputs": _many("input", "The memory values that its templates see."),
        "outputs": _many("output", "Run in order; each writes memory[key]."),
        "after": _text("A trigger to fire next, or memory_key:KEY for the one that memory names."),
        "default": _of("boolean", "A UI offers this one first."),
        "model_config": _one("model_config"),
        "when": _text("A Jinja expression over the inputs. The transition is taken only if it holds."),
        "approval": {
            "description": "The least role that must agree before it runs.",
            "anyOf": [{"enum": list(ROLES)}, {"type": "boolean"}, _one("approval")],
        },
        "retry": _RETRY,
        "on_error": _text("A trigger of the source state to fire if this fails."),
        "on_refusal": _text(
            "A trigger of the source state to fire if an approval is declined or a call denied."
        ),
    },
    "retry": {
        "times": _of("integer", "How many more tries.", minimum=1, maximum=MAX_RETRIES, default=3),
        "delay": _of("number", "Seconds before the first retry.", minimum=0, default=1),
        "backoff": _of("number", "Multiplies the delay each time.", minimum=1, default=2),
        "max_delay": _of("number", "The longest delay, in seconds.", minimum=0, default=60),
    },
    "approval": {
        "role": _text("The least role that may decide.", enum=list(ROLES), default="admin"),
        "reason": _text("A template of what they are told."),
    },
    "input": {
        "key": _text("Its name in memory and in templates."),
        "description": _text("The question that a UI asks."),
        "examples": {"description": "Suggested answers."},
        "schema": _of("object", "A JSON Schema. A mismatch warns, unless the synth is strict."),
        "ui_type": _text("Makes a UI ask for it.", examples=list(UI_TYPES)),
        "ui_params": _of("object", "For a list: values, titleKey, subtitleKey, textKeys and multiple."),
        "required": _of("boolean", "Whether the transition is refused without a value."),
    },
    "output": {
        "key": _text("The memory value that it writes."),
        "append": _texts("Memory values to add to the list at key."),
        "interleave": _texts("Memory lists to zip."),
        "jinja": _text("A template to render."),
        "prompt": _text("A template to send to a model. It needs a schema."),
        "system_prompt": _text("A template of the model's instructions."),
        "reset": _of("boolean", "Empties the value."),
        "udf": _text("The name of a user-defined function."),
        "tool": _text("With a route, one of the synth's services. Without, any tool of Synapse's."),
        "route": _text("A path of the service's spec, such as /customers/{email}."),
        "method": _text("Needed only if the path has several.", enum=[*map(str.upper, METHODS), *METHODS]),
        "any_status": _of("boolean", "Keeps a refusal as the value, where it would fail the transition."),
        "input_name_map": _of("object", "Arguments by name. Each is an input's name, else a template."),
        "rag": _text("A template of a search."),
        "operation": _text("What to do with the search.", enum=["query"]),
        "rag_config": _one("rag_config"),
        "jq": _text("A jq program over memory."),
        "agent": _text("A template of a request to the agent."),
        "tools": _texts("Globs of the tools or cartridges that the agent is offered."),
        "function": _text("The name of a stored function."),
        "schema": _of("object", "The JSON Schema of the value."),
        "parser": _text("How a reply is read.", enum=list(PARSERS), default="json"),
        "model_config": _one("model_config"),
        "loop": _one("loop"),
        "synth": _text("The file of another synth to run."),
        "trigger": _text("The trigger to fire on that synth. Unset: it goes as far as one trigger leads."),
        "retry": _RETRY,
        "parallel": _many("output", "Outputs that run at the same time. The group has no other key."),
    },
    "loop": {
        "matrix": _of(
            ["array", "object"], "Names, each with a memory key or a list.", items={"type": "object"}
        ),
        "concurrency": _of("integer", "Items at once.", minimum=1, maximum=MAX_CONCURRENCY, default=1),
    },
    "model_config": {
        "executor": _text("A provider, or lorem for filler.", examples=["openai", "anthropic", "lorem"]),
        "llm_name": _text("The model. Unset: the executor's default."),
        "max_tokens": _of("integer", "The longest reply.", minimum=1, default=1024),
        "temperature": _of("number", "The sampling temperature.", default=0.8),
        "stop": _texts("Texts that end the reply."),
        "image_url": _text("A template of the URL of an image that goes with the prompt."),
        "assistant_partial": _text("Text that the reply starts with."),
        "partial_input": {"description": "Accepted, and not used."},
        "tool_use": _of("boolean", "Gets the reply as a forced tool call."),
        "tool_options": _of(["array", "object"], "The tools for tool_use. Unset: one made from the schema."),
    },
    "rag_config": {
        "collection_name": _text("The collection to search."),
        "filters": _of(["object", "array"], "Metadata that results must have."),
        "n": _of("integer", "How many results.", minimum=1, default=3),
    },
}
_REQUIRED = {
    "synth": ["initial_state", "states", "transitions"],
    "state": ["name"],
    "transition": ["trigger", "source", "dest"],
    "input": ["key"],
    "loop": ["matrix"],
}


def definition_schema() -> Json:
    """Return the schema, in draft 7, which editors support best."""
    levels: Json = {
        name: {"type": "object", "properties": keys, "required": _REQUIRED.get(name, [])}
        for name, keys in _LEVELS.items()
    }
    for bare in ("state", "input"):
        levels[bare]["type"] = ["object", "string"]
    levels["output"]["anyOf"] = [{"required": ["key"]}, {"required": ["parallel"]}]
    levels["output"]["dependencies"] = {"prompt": ["schema"], "system_prompt": ["schema"], "route": ["tool"]}
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Synth definition"}
    return {**head, **levels.pop("synth"), "definitions": levels}
