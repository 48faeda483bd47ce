"""Check a definition together with the services, UDFs and tools that it is given."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from synapse import core
from synapse.core.threads import in_thread
from synapse.policy.secrets import Secrets
from synapse.settings import Settings
from synapse.synth import lint
from synapse.synth.lint_calls import Callees
from synapse.synth.parser import read_definition
from synapse.synth.preflight import lacking, load_specs
from synapse.synth.tools import Tool
from synapse.synth.yaml_source import Diagnostic, UnreadableDefinition, read_source


async def diagnose(
    file: Path,
    settings: Settings,
    specs: Iterable[Tool] = (),
    services: Collection[str] | None = None,
    udfs: Collection[str] | None = None,
    tools: Mapping[str, core.Tool] | None = None,
    given: Mapping[str, Any] | None = None,
    unchecked: Callable[[str], None] | None = None,
) -> list[Diagnostic]:
    """Return a definition's errors and warnings, with its calls checked against `specs` and `tools`.

    A service or UDF that is not among `services` or `udfs` is an error, unless that argument is None.
    `given` is as for `lint.check`. `unchecked` is told of each service that has no spec.
    """
    try:
        definition, _ = read_definition(read_source(file))
    except UnreadableDefinition as error:
        return [error.problem]
    secrets = Secrets(settings.variables())
    async with contextlib.AsyncExitStack() as stack:
        clients = {}
        for tool in specs:
            from synapse.synth.api_client import ServiceClient

            clients[tool.name] = client = ServiceClient(tool, settings, secrets, offline=True)
            stack.push_async_callback(client.close)
        loaded, unreachable = await load_specs(definition, clients)
        problems = await in_thread(lint.check, file, Callees(loaded, tools or {}), given)
    problems += (Diagnostic("warning", str(file), None, "", secrets.mask(text)) for text in unreachable)
    outputs = {output.key: output for each in definition.transitions for output in each.outputs}
    for name in dict.fromkeys(
        out.argument for each in definition.transitions for out in each.outputs if out.route
    ):
        if unchecked and not (name in loaded and loaded[name].spec):
            unchecked(f"The calls to {name} were not checked. Give its spec with --tool {name}=SPEC.")
    for key, problem in lacking(definition, definition.transitions, services or (), udfs or (), tools):
        is_udf = "no UDF" in problem.message
        if not is_udf and not outputs[key].route and not outputs[key].called:
            # Its cartridge may be loaded only when the synth runs.
            problems.append(
                problem if "Did you mean" in problem.message else replace(problem, severity="warning")
            )
        elif (udfs if is_udf else services) is not None:
            problems.append(problem)
    return sorted(problems, key=lambda problem: (problem.file != str(file), problem.file, problem.line or 0))
