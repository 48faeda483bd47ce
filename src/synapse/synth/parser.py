"""Build a definition from its source, and collect its faults."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from synapse.core.callers import ROLES
from synapse.errors import ConfigError
from synapse.models.providers import provider_named
from synapse.synth import definition as parts
from synapse.synth.errors import DefinitionError
from synapse.synth.events import Record
from synapse.synth.rag import RAGConfig
from synapse.synth.source_reader import MappingReader, suggest
from synapse.synth.yaml_source import Config, Diagnostic, Source, UnreadableDefinition, read_source

MAX_CONCURRENCY = 64
MAX_RETRIES = 100
MAX_DELAY_SECONDS = 3600
#: How deep synths may call one another.
MAX_NESTING = 10

_MODEL_KINDS = {"executor": str, "llm_name": str, "max_tokens": int, "temperature": float}
_MODEL_KINDS |= {"image_url": str, "assistant_partial": str, "tool_use": bool}


@dataclass(frozen=True)
class _Defaults:
    """What an output inherits, and the synth files that are being read or have been."""

    callers: tuple[Path, ...] = ()
    loaded: dict[Path, parts.Definition] = field(default_factory=dict)
    model: Mapping[str, Any] = field(default_factory=dict)
    rag: Mapping[str, Any] = field(default_factory=dict)
    retry: parts.RetryPolicy | None = None


def load_definition(
    config: Config, model_config: Mapping[str, Any] | None = None, text: str | None = None
) -> parts.Definition:
    """Return the definition, or raise `DefinitionError` with every fault that keeps it from running.

    `model_config` beats all of the definition's own model settings. `text` is as for `read_source`.
    """
    definition, problems = read_definition(read_source(config, text))
    if model_config:
        _override_models(definition, model_config, problems)
    if errors := [str(problem) for problem in problems if problem.severity == "error"]:
        raise DefinitionError("\n".join(errors[:20]))
    return definition


def _override_models(
    definition: parts.Definition, given: Mapping[str, Any], problems: list[Diagnostic]
) -> None:
    source = Source({"model_config": given}, "settings")
    settings = _model_settings(MappingReader(source, problems, source.data, (), "transition"), "model_config")
    if "executor" in settings:  # The definition's model is another provider's.
        settings.setdefault("llm_name", None)
    for transition in (t for each in with_called(definition) for t in each.transitions):
        transition.outputs[:] = (
            replace(output, model_config=replace(output.model_config, **settings))
            for output in transition.outputs
        )


def with_called(definition: parts.Definition) -> list[parts.Definition]:
    """Return a definition and every one that it calls, each once."""
    found = [definition]
    for each in found:
        for output in (output for transition in each.transitions for output in transition.outputs):
            if output.called and not any(output.called is seen for seen in found):
                found.append(output.called)
    return found


def read_definition(source: Source) -> tuple[parts.Definition, list[Diagnostic]]:
    """Return the definition as far as it can be read, with its errors and its unknown keys."""
    return _definition(source, _Defaults((Path(source.name).resolve(),) if source.text else ()))


def _definition(source: Source, defaults: _Defaults) -> tuple[parts.Definition, list[Diagnostic]]:
    problems: list[Diagnostic] = []
    top = MappingReader(source, problems, source.data, (), "synth")
    for key in ("states", "transitions"):
        if top.valid and top.data.get(key) is None:
            top.error(f"{key} is missing.")
    states: dict[str, parts.State] = {}
    for part in top.parts("states", "state", "name"):
        state = _state(part)
        states.setdefault(state.name, state)
        if state.name and states[state.name] is not state:
            part.warn(f"State {state.name} is listed twice; the first counts.", "name")
    model, rag = _model_settings(top, "default_model_config"), _rag_settings(top, "default_rag_config")
    defaults = replace(defaults, model=model, rag=rag)
    transitions = []
    for part in top.parts("transitions", "transition"):
        transitions.append(transition := _transition(part, defaults))
        _require_state(part, "dest", transition.dest, states)
        if transition.source in states:
            states[transition.source].leaving.append(transition)
    initial = top.name("initial_state")
    _require_state(top, "initial_state", initial, states)
    memory, description = top.get("initial_memory", dict, {}), top.get("description", str, "")
    _mark_read_statuses(transitions)
    return parts.Definition(initial, states, transitions, memory, source, description.strip()), problems


def _mark_read_statuses(transitions: list[parts.Transition]) -> None:
    """Set `any_status` on each call whose `response_headers` a guard, a template or a jq program reads."""
    texts = [transition.when or "" for transition in transitions]
    for output in (output for transition in transitions for output in transition.outputs):
        texts += [output.argument] if output.operation == "jq" else (text for _, text in output.templates())
    texts = [text for text in texts if "response_headers" in text]
    for transition in transitions if texts else ():
        for index, output in enumerate(transition.outputs):
            between = ".*" if output.loop else r"\W{1,8}"
            reads = re.compile(rf"(?<!\w){re.escape(output.key)}(?!\w){between}response_headers", re.DOTALL)
            if output.route and any(map(reads.search, texts)):
                transition.outputs[index] = replace(output, any_status=True)


def _require_state(part: MappingReader, key: str, name: str, states: Collection[str]) -> None:
    if name and states and name not in states:
        part.error(f"There is no state named {name}.{suggest(name, states)}", key)
    elif name and not states and key == "initial_state":
        part.error("There are no states.", key)


def _state(part: MappingReader) -> parts.State:
    interface = [
        Record(
            componentName=shown.usual("componentName", parts.COMPONENTS, "the value is shown as text") or "",
            key=shown.get("key", str, ""),
            ui_params=shown.get("ui_params", dict, {}),
        )
        for shown in part.parts("interface", "interface")
    ]
    return parts.State(part.name("name"), interface, part.place)


def _model_settings(owner: MappingReader, key: str) -> dict[str, Any]:
    if key not in owner.data:
        return {}
    part = owner.part(key, "model_config")
    found = {name: part.get(name, kind) for name, kind in _MODEL_KINDS.items()}
    executor = found["executor"] = found["executor"] and found["executor"].lower()
    if executor and executor != parts.LOREM:
        try:
            provider_named(executor)
        except ConfigError as error:  # Not an error: whoever runs it may name another executor.
            part.warn(str(error), "executor")
    if found["max_tokens"] is not None:
        part.count("max_tokens", 1)
    if part.data.get("stop") is not None:
        found["stop"] = part.names("stop")
    options = part.data.get("tool_options")
    options = [options] if isinstance(options, Mapping) else part.get("tool_options", list)
    if options and not all(isinstance(option, Mapping) for option in options):
        part.error("Each tool must be a mapping, with a name and an input_schema.", "tool_options")
    found |= {"tool_options": options and tuple(options), "partial_input": part.data.get("partial_input")}
    return {name: value for name, value in found.items() if value is not None}


def _rag_settings(owner: MappingReader, key: str) -> dict[str, Any]:
    if key not in owner.data:
        return {}
    part = owner.part(key, "rag_config")
    found = {"collection_name": part.get("collection_name", str), "filters": part.data.get("filters")}
    if part.data.get("n") is not None:
        found["n"] = part.count("n", 1)
    return {name: value for name, value in found.items() if value is not None}


def _transition(part: MappingReader, defaults: _Defaults) -> parts.Transition:
    model = {**defaults.model, **_model_settings(part, "model_config")}
    defaults = replace(defaults, model=model, retry=_retry(part, None))
    return parts.Transition(
        trigger=part.name("trigger"),
        source=part.name("source"),
        dest=part.name("dest"),
        place=part.place,
        inputs=[_input(item) for item in part.parts("inputs", "input", "key")],
        outputs=[each for item in part.parts("outputs", "output") for each in _outputs(item, defaults)],
        after=part.get("after", str) or None,
        default=part.get("default", bool, False),
        when=part.get("when", str),
        approval=_approval(part),
        on_error=part.get("on_error", str) or None,
        on_refusal=part.get("on_refusal", str) or None,
    )


def _retry(owner: MappingReader, inherited: parts.RetryPolicy | None) -> parts.RetryPolicy | None:
    value, usual = owner.data.get("retry"), parts.RetryPolicy()
    if value is None:
        return inherited
    if isinstance(value, bool) or value == 0:
        return usual if value else None
    if not isinstance(value, Mapping):
        return parts.RetryPolicy(owner.count("retry", 1, MAX_RETRIES))
    part = owner.part("retry", "retry")
    return parts.RetryPolicy(
        part.count("times", usual.times, MAX_RETRIES),
        part.number("delay", usual.delay, 0, MAX_DELAY_SECONDS),
        part.number("backoff", usual.backoff, 1, 100),
        part.number("max_delay", usual.max_delay, 0, MAX_DELAY_SECONDS),
    )


def _approval(part: MappingReader) -> parts.ApprovalRule | None:
    value = part.data.get("approval")
    if value is None or isinstance(value, bool):
        return parts.ApprovalRule("admin") if value else None
    if isinstance(value, str):
        return parts.ApprovalRule(part.choice("approval", ROLES, "admin"))
    part = part.part("approval", "approval")
    return parts.ApprovalRule(part.choice("role", ROLES, "admin"), part.get("reason", str, ""))


def _input(part: MappingReader) -> parts.Input:
    return parts.Input(
        key=part.name("key"),
        description=part.get("description", str),
        examples=part.data.get("examples"),
        schema=part.schema(),
        ui_type=part.usual("ui_type", parts.UI_TYPES, "it is asked for as text"),
        ui_params=part.get("ui_params", dict, {}),
        required=part.get("required", bool),
    )


def _outputs(part: MappingReader, defaults: _Defaults) -> Iterator[parts.Output]:
    """Yield an output, or each output of a `parallel` group."""
    if part.data.get("parallel") in (None, False):
        yield _output(part, defaults)
        return
    if others := [key for key, value in part.data.items() if key != "parallel" and value is not None]:
        part.error("A `parallel` group holds only a list of outputs. Move this into one of them.", others[0])
    if len(members := list(part.parts("parallel", "output"))) > MAX_CONCURRENCY:
        part.error(f"A group has at most {MAX_CONCURRENCY} outputs.", "parallel")
    for member in members:
        if member.data.get("parallel"):
            member.error("A group cannot hold another. List its outputs in the outer one.", "parallel")
        yield replace(_output(member, defaults), group=part.place)


def _output(part: MappingReader, defaults: _Defaults) -> parts.Output:
    operation, argument = _operation(part)
    for other in parts.OPERATIONS:
        if other != operation and operation and part.data.get(other):
            part.warn(f"This is ignored: an output has one operation, and {operation} comes first.", other)
    if part.data.get("route") and not part.data.get("tool"):
        part.warn("This is ignored without a tool.", "route")
    if operation == "rag":
        part.choice("operation", ("query",), "query")
    route, method = (
        part.get("route", str),
        part.data.get("method") and part.choice("method", parts.METHODS, ""),
    )
    if written := re.match(rf"\s*({'|'.join(parts.METHODS)})\s+(\S.*)", route or "", re.IGNORECASE):
        method, route = method or written[1], written[2]
    return parts.Output(
        key=part.name("key"),
        operation=operation,
        argument=argument,
        place=part.place,
        schema=part.schema(),
        loop=_loop(part.part("loop", "loop")) if part.data.get("loop") else None,
        system_prompt=part.get("system_prompt", str, ""),
        parser=part.choice("parser", parts.PARSERS, "json"),
        model_config=parts.PromptConfig(**{**defaults.model, **_model_settings(part, "model_config")}),
        route=route,
        input_name_map=part.get("input_name_map", dict, {}),
        rag_config=RAGConfig(**{**defaults.rag, **_rag_settings(part, "rag_config")}),
        tools=None if part.data.get("tools") is None else part.names("tools"),
        method=method.upper() if method else None,
        any_status=part.get("any_status", bool, False),
        retry=_retry(part, defaults.retry),
        called=_called(part, argument, defaults) if operation == "synth" else None,
        trigger=part.get("trigger", str),
    )


def _called(part: MappingReader, name: str, defaults: _Defaults) -> parts.Definition | None:
    """Read the definition that a `synth` output names. Its faults join those of its caller."""
    path = part.source.folder / Path(name).expanduser()
    file = Path(str(path).replace("\0", "")).resolve()
    if file in defaults.callers:
        part.error(f"{name} calls itself, here or through another synth. Loop with `after` instead.", "synth")
    elif len(defaults.callers) > MAX_NESTING:
        part.error(f"Synths may call one another at most {MAX_NESTING} deep.", "synth")
    elif file not in defaults.loaded:
        try:
            source = read_source(path if file.exists() else file)
        except UnreadableDefinition as error:
            part.error(f"The synth cannot be read. {error}", "synth")
        else:
            inner = _Defaults((*defaults.callers, file), defaults.loaded)
            defaults.loaded[file], problems = _definition(source, inner)
            part.problems += problems
    return defaults.loaded.get(file)


def _operation(part: MappingReader) -> tuple[str | None, Any]:
    """Return an output's operation and argument. Exported definitions list the unused ones as null or empty."""
    for name in parts.OPERATIONS:
        if name == "prompt" and part.data.get("system_prompt"):
            return name, part.get(name, str, "")
        if name not in part.data:
            continue
        if name in ("append", "interleave"):
            argument = part.names(name)
        else:
            argument = part.get(name, bool if name == "reset" else str)
        if argument:
            return name, argument
    return ("jinja", "") if part.data.get("jinja") == "" else (None, None)


def _loop(part: MappingReader) -> parts.Loop:
    matrix = part.data.get("matrix")
    entries = [matrix] if isinstance(matrix, Mapping) else part.get("matrix", list, ())
    if matrix is None and part.data:
        part.error("matrix is missing.")
    pairs: list[tuple[str, Any]] = []
    for index, entry in enumerate(entries):
        if isinstance(entry, Mapping) and all(isinstance(items, str | list) for items in entry.values()):
            pairs += ((str(name), items) for name, items in entry.items())
        else:
            part.error("This must map a name to a memory key or a list, as `item: items`.", "matrix", index)
    return parts.Loop(tuple(pairs), part.count("concurrency", 1, MAX_CONCURRENCY))
