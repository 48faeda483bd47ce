"""A definition, ready to run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from synapse.core.callers import Role
from synapse.synth.events import Record
from synapse.synth.rag import RAGConfig
from synapse.synth.schemas import Schema
from synapse.synth.yaml_source import Place

#: An output with several operations uses the first of these.
OPERATIONS = (
    *("append", "interleave", "jinja", "prompt", "reset", "udf", "tool", "rag", "jq"),
    *("agent", "function"),
)
PARSERS = ("json", "xml", "code", "str")
COMPONENTS = ("Markdown", "RenderImage", "DefinitionList")
UI_TYPES = ("text-field", "textarea", "definition-list-select")
#: The executor that needs no model.
LOREM = "lorem"
AFTER_MEMORY_KEY = "memory_key:"


@dataclass(frozen=True)
class PromptConfig:
    """How a prompt is sent: the output's settings over the transition's over the default."""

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

    @property
    def choices_key(self) -> str:
        """The memory list that it is chosen from, if there is one."""
        values = self.ui_params.get("values") if self.ui_type == "definition-list-select" else None
        return values.removesuffix(".*") if isinstance(values, str) else ""

    def to_json(self) -> Record:
        return Record(vars(self))


@dataclass(frozen=True)
class Loop:
    """`matrix` pairs a name with a memory key or a list."""

    matrix: tuple[tuple[str, str | list[Any]], ...]
    concurrency: int = 1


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


@dataclass(frozen=True)
class ApprovalRule:
    """Who must agree before a transition runs, and a template of what they are told."""

    role: Role
    reason: str = ""


@dataclass(frozen=True)
class Transition:
    """A way from one state to another."""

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

    def to_json(self) -> Record:
        """What a UI needs of it. Prompts are left out."""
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
        )


@dataclass(frozen=True)
class State:
    """`interface` lists what a UI shows there, each with `componentName`, `key` and `ui_params`."""

    name: str
    interface: list[Record]
    place: Place
    leaving: list[Transition] = field(default_factory=list)

    def asked(self, trigger: str) -> list[Input]:
        """A trigger's form. It is filled before the guards choose, so it serves each transition of that name."""
        found: dict[str, Input] = {}
        for transition in self.leaving:
            if transition.trigger == trigger:
                found |= {
                    item.key: item for item in transition.inputs if item.ui_type and item.key not in found
                }
        return list(found.values())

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
    description: str = ""

    def to_json(self) -> dict[str, Any]:
        return {
            "description": self.description,
            "initial_state": self.initial_state,
            "states": [{"name": state.name, "interface": state.interface} for state in self.states.values()],
            "transitions": [transition.to_json() for transition in self.transitions],
        }
