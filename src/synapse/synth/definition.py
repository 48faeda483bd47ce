"""The parts of a parsed definition."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from synapse.core.callers import Role
from synapse.synth.events import Record
from synapse.synth.memory import plain
from synapse.synth.rag import RAGConfig
from synapse.synth.schemas import Schema
from synapse.synth.yaml_source import Place, Source

#: An output with several operations uses the first of these.
OPERATIONS = (
    *("append", "interleave", "jinja", "prompt", "reset", "udf", "tool", "rag", "jq"),
    *("agent", "function", "synth"),
)
#: These spend money or change something, so a trigger is checked before the first of them.
CALLING_OPERATIONS = frozenset(("prompt", "tool", "agent", "function", "synth"))
METHODS = ("get", "head", "post", "put", "patch", "delete")
PARSERS = ("json", "xml", "code", "str")
COMPONENTS = ("Markdown", "RenderImage", "DefinitionList")
UI_TYPES = ("text-field", "textarea", "definition-list-select")
#: The executor that needs no model.
LOREM = "lorem"
AFTER_MEMORY_KEY = "memory_key:"
#: Where `on_error` and `on_refusal` put the failure in memory.
ERROR_KEY = "error"


@dataclass(frozen=True)
class PromptConfig:
    """The settings of one prompt: the output's own, then its transition's, then the default."""

    executor: str | None = None
    llm_name: str | None = None
    max_tokens: int = 1024
    temperature: float = 0.8
    stop: tuple[str, ...] = ()
    image_url: str | None = None
    assistant_partial: str = ""
    partial_input: Any = None
    tool_use: bool = False
    tool_options: tuple[Mapping[str, Any], ...] = ()


@dataclass(frozen=True)
class Input:
    """A memory value that a transition's templates see. A UI asks for it if it has a `ui_type`."""

    key: str
    description: str | None = None
    examples: Any = None
    schema: Schema | None = None
    ui_type: str | None = None
    ui_params: Mapping[str, Any] = field(default_factory=dict)
    required: bool | None = None

    @property
    def choices_key(self) -> str:
        """The memory list that it is chosen from, if there is one."""
        values = self.ui_params.get("values") if self.ui_type == "definition-list-select" else None
        return values.removesuffix(".*") if isinstance(values, str) else ""

    def to_json(self) -> Record:
        # YAML has values that JSON lacks, such as `.inf`.
        return Record(plain(vars(self)) if self.examples or self.schema or self.ui_params else vars(self))


@dataclass(frozen=True)
class Loop:
    """Repeats an output. `matrix` pairs a name with a memory key or a list."""

    matrix: tuple[tuple[str, str | list[Any]], ...]
    concurrency: int = 1


@dataclass(frozen=True)
class RetryPolicy:
    """How often an output is tried again, and how many seconds it waits first."""

    times: int = 3
    delay: float = 1.0
    backoff: float = 2.0
    max_delay: float = 60.0

    def seconds_before(self, number: int) -> float:
        """Return the wait before a retry. The first has the number 1."""
        return min(self.delay * self.backoff ** (number - 1), max(self.max_delay, self.delay))


@dataclass(frozen=True)
class Output:
    """One operation that writes `memory[key]`. `argument` is the value under the operation's own key."""

    key: str
    operation: str | None
    argument: Any
    place: Place
    schema: Schema | None = None
    loop: Loop | None = None
    system_prompt: str = ""
    parser: str = "json"
    model_config: PromptConfig = PromptConfig()
    route: str | None = None
    input_name_map: Mapping[str, Any] = field(default_factory=dict)
    rag_config: RAGConfig = field(default_factory=RAGConfig)
    #: Narrows the tools of an `agent` output.
    tools: tuple[str, ...] | None = None
    #: In upper case.
    method: str | None = None
    #: Whether a service's refusal is the output's value, and no failure.
    any_status: bool = False
    retry: RetryPolicy | None = None
    #: The place of the `parallel` group that it is in.
    group: Place | None = None
    #: For a `synth` output: the definition that it runs, and the trigger that it fires.
    called: Definition | None = None
    trigger: str | None = None

    @property
    def loop_names(self) -> set[str]:
        return {name for name, _ in self.loop.matrix} if self.loop else set()

    def templates(self) -> Iterator[tuple[Place, str]]:
        """Yield each text that it may render, with its place."""
        if self.operation in ("jinja", "prompt", "rag", "agent"):
            yield (*self.place, self.operation), self.argument
        if self.operation == "prompt":
            yield (*self.place, "system_prompt"), self.system_prompt
            if self.model_config.image_url:
                yield (*self.place, "model_config", "image_url"), self.model_config.image_url
        if self.operation in ("tool", "function", "synth"):
            for name, value in self.input_name_map.items():
                if isinstance(value, str):
                    yield (*self.place, "input_name_map", name), value


@dataclass(frozen=True)
class ApprovalRule:
    """The least role that must approve a transition, and a template of what they are told."""

    role: Role
    reason: str = ""


@dataclass(frozen=True)
class Transition:
    """An edge from one state to another, with the outputs that it writes."""

    trigger: str
    source: str
    dest: str
    place: Place
    inputs: list[Input] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    after: str | None = None
    default: bool = False
    when: str | None = None
    approval: ApprovalRule | None = None
    #: Triggers that leave `source`.
    on_error: str | None = None
    on_refusal: str | None = None

    @cached_property
    def has_udfs(self) -> bool:
        return any(output.operation == "udf" for output in self.outputs)

    @cached_property
    def stages(self) -> list[list[tuple[int, Output]]]:
        """The numbered outputs, grouped into those that run at the same time."""
        groups = itertools.groupby(enumerate(self.outputs), lambda pair: pair[1].group or pair[0])
        return [list(group) for _, group in groups]

    @cached_property
    def has_calls(self) -> bool:
        """Whether it asks for an approval, or calls a model, a tool or another synth."""
        return bool(self.approval) or any(output.operation in CALLING_OPERATIONS for output in self.outputs)

    def to_json(self) -> Record:
        """Return what a UI needs. Prompts are left out."""
        return Record(
            trigger=self.trigger,
            source=self.source,
            dest=self.dest,
            inputs=[item.to_json() for item in self.inputs],
            outputs=[Record(key=output.key, operation=output.operation) for output in self.outputs],
            after=self.after,
            default=self.default,
            when=self.when,
            approval=self.approval and self.approval.role,
            on_error=self.on_error,
            on_refusal=self.on_refusal,
        )


@dataclass(frozen=True)
class State:
    """A state. `interface` lists what a UI shows there, each with `componentName`, `key` and `ui_params`."""

    name: str
    interface: list[Record]
    place: Place
    leaving: list[Transition] = field(default_factory=list)

    def asked(self, trigger: str) -> list[Input]:
        """Return a trigger's form. It is filled before the guards choose, so it covers all their transitions."""
        found: dict[str, Input] = {}
        for transition in self.leaving:
            for item in transition.inputs if transition.trigger == trigger else ():
                if item.ui_type:
                    found.setdefault(item.key, item)
        return list(found.values())

    @cached_property
    def recoveries(self) -> set[str]:
        """The triggers that `on_error` and `on_refusal` fire from here, other than a transition's own."""
        return {
            name for t in self.leaving for name in (t.on_error, t.on_refusal) if name and name != t.trigger
        }

    @cached_property
    def described(self) -> list[Record]:
        """The transitions that leave it, as JSON."""
        return [transition.to_json() for transition in self.leaving]


@dataclass(frozen=True)
class Definition:
    """States by name, and transitions in the order written."""

    initial_state: str
    states: Mapping[str, State]
    transitions: list[Transition]
    initial_memory: Mapping[str, Any]
    source: Source
    description: str = ""

    @cached_property
    def written(self) -> set[str]:
        """The memory keys that the definition sets by itself."""
        keys = {*self.initial_memory, *(out.key for each in self.transitions for out in each.outputs)}
        recovers = any(each.on_error or each.on_refusal for each in self.transitions)
        return keys | {ERROR_KEY} if recovers else keys

    @cached_property
    def has_udfs(self) -> bool:
        return any(transition.has_udfs for transition in self.transitions)

    @cached_property
    def output_schemas(self) -> dict[str, list[Mapping[str, Any]]]:
        """For each key, the schema that each of its outputs holds it to. An empty one allows anything."""
        found: dict[str, list[Mapping[str, Any]]] = {}
        for output in (output for transition in self.transitions for output in transition.outputs):
            enforced = output.operation in ("prompt", "jinja", "agent") and not output.loop
            found.setdefault(output.key, []).append(output.schema if output.schema and enforced else {})
        return found

    @cached_property
    def _names(self) -> set[str]:
        names = self.written | {shown.key for state in self.states.values() for shown in state.interface}
        for transition in self.transitions:
            names |= {key for item in transition.inputs for key in (item.key, item.choices_key)}
            names.add((transition.after or "").removeprefix(AFTER_MEMORY_KEY).strip())
            for output in transition.outputs:
                names |= {items for _, items in (output.loop or Loop(())).matrix if isinstance(items, str)}
                if output.operation in ("append", "interleave"):
                    names |= set(output.argument)
                elif output.operation == "jq":
                    names |= {*re.findall(r"\w+", output.argument), *re.findall('"(.*?)"', output.argument)}
        return names

    def mentions(self, key: str) -> bool:
        """Return whether anything in the definition reads or writes a memory key by name."""
        return key in self._names

    def to_json(self) -> dict[str, Any]:
        return {
            "description": self.description,
            "initial_state": self.initial_state,
            "states": [{"name": state.name, "interface": state.interface} for state in self.states.values()],
            "transitions": [transition.to_json() for transition in self.transitions],
        }
