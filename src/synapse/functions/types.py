"""The data types of functions: parameters, versions and examples, and the rules for who may use them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from synapse.core.callers import Caller, Role, rank
from synapse.core.tools import Effect

#: The prefix of the owner of a function or example that a cartridge ships.
SHIPPED = "cartridge:"


@dataclass(frozen=True)
class Parameter:
    """A function's parameter.

    `type` is str, int, float, bool, list or dict. `choices` are a `Literal`'s, and `item` is a list's item type.
    """

    name: str
    type: str
    annotation: str
    required: bool = True
    default: Any = None
    optional: bool = False
    choices: list[Any] | None = None
    item: str | None = None

    def __str__(self) -> str:
        text = isinstance(self.default, str)
        default = json.dumps(self.default, ensure_ascii=False) if text else repr(self.default)
        return f"{self.name}: {self.annotation}" + ("" if self.required else f" = {default}")


@dataclass(frozen=True)
class Hints:
    """What a function's author says about the requests that it answers. docs/reuse.md describes each kind."""

    phrasings: list[str] = field(default_factory=list)
    terms: list[list[str]] = field(default_factory=list)
    harmless: list[str] = field(default_factory=list)
    unlike: list[str] = field(default_factory=list)
    #: Limits on arguments, each in the form that `ValueRule` holds. Only files give them.
    values: list[str] = field(default_factory=list)
    #: Which hints were dropped, and why.
    notes: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any((self.phrasings, self.terms, self.harmless, self.unlike, self.values))


@dataclass(frozen=True)
class ValueRule:
    """An argument must match one of the `globs`, or none if `negated`, unless the request has one of `unless`."""

    parameter: str
    globs: list[str]
    negated: bool
    unless: list[str]


@dataclass(frozen=True)
class Version:
    """One version of a function, with its counts of successes and failures."""

    name: str
    code: str
    digest: str
    description: str
    parameters: tuple[Parameter, ...]
    #: Every tool that it may call, through other functions too.
    tools: list[str]
    #: The version id of each function that it calls.
    pins: dict[str, int]
    effect: Effect
    owner: str
    role: Role
    #: The one workspace that it serves, if it uses workspace tools.
    workspace: str | None = None
    id: int = 0
    function_id: int = 0
    number: int = 0
    created_at: float = 0.0
    retired: bool = False
    successes: int = 0
    failures: int = 0
    total_ms: float = 0.0
    last_run_at: float | None = None
    last_error: str | None = None
    hints: Hints = field(default_factory=Hints)
    #: The formats of the files in which it has found something.
    formats: list[str] = field(default_factory=list)
    #: The digest of each ingested document that it was learned from, by source.
    documents: dict[str, str] = field(default_factory=dict)
    #: The role of the owner who let it write without asking first.
    allowed_by: Role | None = None

    @property
    def ready_made(self) -> bool:
        return self.owner.startswith(SHIPPED)

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameters))})"

    def to_json(self) -> dict[str, Any]:
        parameters = [asdict(parameter) for parameter in self.parameters]
        return {**vars(self), "parameters": parameters, "hints": dict(vars(self.hints))}

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> Version:
        parameters = tuple(Parameter(**item) for item in data["parameters"])
        return Version(**{**data, "parameters": parameters, "hints": Hints(**data.get("hints") or {})})


@dataclass(frozen=True)
class Example:
    """A request that a function answered, with its arguments."""

    request: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Use:
    """One execution. `how` is exact, template, hints or classifier for reuse, or model."""

    version: int
    run_id: str
    at: float
    how: str
    arguments: dict[str, Any]
    status: str
    error: str | None
    elapsed_ms: float


@dataclass(frozen=True)
class Function:
    """A function with its versions, its examples and its latest executions."""

    name: str
    versions: list[Version]
    examples: list[Example]
    executions: list[Use]


@dataclass(frozen=True)
class Ranked:
    """A function that might fit a request. The `contributions` add up to its score."""

    name: str
    score: float
    signature: str
    description: str
    ranker: str
    features: dict[str, float]
    contributions: dict[str, float]


@dataclass(frozen=True)
class Training:
    """What was trained. `ndcg` is each ranker's NDCG@5 on the newest of the logged `queries`."""

    taggers: int
    queries: int
    ndcg: dict[str, float]
    lambdamart: str


def serves(owner: str, role: str, caller: Caller) -> bool:
    """Return whether what `owner` taught in `role` may run for the caller.

    It never runs for a higher role, and what a requester taught runs only for that requester.
    """
    return rank(caller.role) <= rank(role) and (role != "requester" or owner == caller.id)


def may_change(owner: str, role: str, caller: Caller) -> bool:
    """Whether the caller may unlearn or forget what `owner` taught in `role`."""
    return caller.has(role) and (caller.role != "requester" or owner == caller.id)
