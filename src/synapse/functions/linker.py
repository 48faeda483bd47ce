"""Links a function to the tools and functions that it calls, and derives its effect from theirs."""

from __future__ import annotations

import builtins
import difflib
import keyword
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from synapse.core import Caller, Effect, RunRequest, Tool, ToolResult
from synapse.core.registry import ToolRegistry, may_call
from synapse.core.tools import EFFECTS
from synapse.errors import FunctionError
from synapse.functions.file_access import FILE_TOOLS
from synapse.functions.parser import ParsedFunction
from synapse.functions.types import Version, serves

#: Findings that are certain to fail when the line runs. The checker's others are often about harmless code.
_SURE_FAULTS = re.compile(
    r"function\.py:(\d+):\d+: error\[(?:unresolved-reference|unknown-argument|missing-argument"
    r"|too-many-positional-arguments|parameter-already-assigned)\] (.*)"
)
_UNDEFINED = re.compile(r"Name `(\w+)` used when not defined")


@dataclass(frozen=True)
class Visibility:
    """Decides which versions may run for one caller, here, with the tools that are loaded."""

    run: RunRequest
    registry: ToolRegistry
    workspace: str

    def may_use(self, version: Version) -> bool:
        if not serves(version.owner, version.role, self.run.caller):
            return False
        return version.workspace in (None, self.workspace) and all(map(self.offers, version.tools))

    def offers(self, name: str) -> bool:
        if tool := self.registry.tools.get(name):
            return may_call(self.run, tool)
        return self.registry.may_discover(name)  # The gate checks it once its server has started.


def link(
    definition: ParsedFunction,
    registry: ToolRegistry,
    callees: Mapping[str, Version],
    author: Caller,
    workspace: str,
) -> Version:
    """Build an unstored version from a definition. `callees` are the stored functions that it calls."""
    if definition.name in registry.tools:
        raise FunctionError(f"{definition.name} is a tool's name. Give the function another.")
    direct, pinned = [], []
    for name in definition.calls:
        if tool := registry.tools.get(name):
            if not tool.replayable or tool.ends_run:
                raise FunctionError(f"A function cannot call {name}.")
            direct.append(tool)
        elif name in callees:
            pinned.append(callees[name])
        elif name in (*FILE_TOOLS, "os_facts"):
            raise FunctionError("open(), os, pathlib and platform need the system cartridge: call a tool.")
        else:
            close = difflib.get_close_matches(
                name, [t.name for t in registry.tools.values() if t.replayable and not t.permitted_as], 3
            )
            hint = f"Did you mean {' or '.join(close)}?" if close else "Import it, or define a _helper."
            raise FunctionError(f"{name} is not a tool or a stored function. {hint}")
    local = any(tool.place == "workspace" for tool in direct) or any(callee.workspace for callee in pinned)
    return Version(
        name=definition.name,
        code=definition.code,
        digest=definition.digest,
        description=definition.description,
        parameters=definition.parameters,
        tools=sorted(
            {*(tool.name for tool in direct), *(name for callee in pinned for name in callee.tools)}
        ),
        pins={callee.name: callee.id for callee in pinned},
        effect=_worst([tool.effect for tool in direct] + [callee.effect for callee in pinned]),
        owner=author.id,
        role=author.role,
        workspace=workspace if local else None,
    )


def with_observed_effect(version: Version, registry: ToolRegistry, calls: Sequence[ToolResult]) -> Version:
    """Lower the effect to that of the calls made, for tools such as `git` whose effect depends on the call."""

    def effect(name: str) -> Effect:
        tool = registry.tools.get(name)
        seen = [call.effect for call in calls if call.tool == name]
        return _worst(seen) if seen and tool and tool.assess else tool.effect if tool else version.effect

    return replace(version, effect=_worst(map(effect, version.tools)))


def _worst(effects: Iterable[Effect]) -> Effect:
    return max(effects, key=EFFECTS.index, default="read")


def stubs(definition: ParsedFunction, tools: Mapping[str, Tool], callees: Mapping[str, Version]) -> str:
    """Return the signatures of what the code calls, for the type checker."""
    lines = ["from typing import Any"]
    for name in definition.calls:
        if tool := tools.get(name):
            wanted = {item: item in tool.schema.get("required", ()) for item in tool.signature.names}
        else:
            wanted = {parameter.name: parameter.required for parameter in callees[name].parameters}
        needed = list(wanted.values())
        if needed == sorted(needed, reverse=True) and all(
            n.isidentifier() and not keyword.iskeyword(n) for n in wanted
        ):
            listed = ", ".join(f"{n}: Any{'' if required else ' = ...'}" for n, required in wanted.items())
        else:
            listed = "*args: Any, **kwargs: Any"
        lines.append(f"def {name}({listed}) -> Any: ...")
    return "\n".join(lines)


def refuse_faults(findings: Sequence[str]) -> None:
    """Raise `FunctionError` for those type-checker findings that are certain to fail at run time."""
    faults = []
    for found in filter(None, map(_SURE_FAULTS.match, findings)):
        undefined = _UNDEFINED.match(found[2])
        # The checker lacks some built-ins that run, and its signatures of the standard library are partial.
        if not hasattr(builtins, undefined[1]) if undefined else "function `" in found[2]:
            faults.append(f"Line {found[1]}: {found[2]}.")
    if faults:
        raise FunctionError(" ".join(faults[:5]))
