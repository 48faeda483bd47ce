"""Serve each stored function as a tool. They run in the sandbox, and their calls go through the gate."""

from __future__ import annotations

from typing import Any

from mcp import types

from synapse.app import Synapse
from synapse.core import Caller, Grant, RunRequest
from synapse.errors import FunctionError, NotFound
from synapse.frontends.mcp.output_schemas import function_output
from synapse.frontends.mcp.server import describe
from synapse.functions import repository
from synapse.functions.coercion import check_arguments, render
from synapse.functions.linker import Visibility
from synapse.functions.types import Parameter, Version
from synapse.reuse.replay import stop_after_writes

_TYPES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}


class FunctionToolset:
    """The stored functions. Each listing and call reads the store, so a forgotten function goes at once."""

    name = "functions"

    def __init__(self, synapse: Synapse, caller: Caller, *, writes: bool, ready_made: bool) -> None:
        self._synapse = synapse
        self._caller = caller
        self._writes = writes
        self._ready_made = ready_made

    def _run(self, request: str) -> RunRequest:
        return RunRequest(request, self._caller, confirm_writes=not self._writes)

    async def _offered(self, **which: str) -> dict[str, Version]:
        synapse = self._synapse
        visibility = Visibility(self._run("List the functions"), synapse.registry, synapse.scope.workspace.id)
        versions = await synapse.db.read(lambda connection: repository.current_versions(connection, **which))
        newest = {version.name: version for version in reversed(versions) if visibility.may_use(version)}
        return {
            name: version
            for name, version in newest.items()
            if (self._writes or version.effect == "read") and (self._ready_made or not version.ready_made)
        }

    async def tools(self) -> list[types.Tool]:
        offered = sorted((await self._offered()).items())
        return [
            describe(name, v.description, _schema(v), v.effect, function_output(name, v.code))
            for name, v in offered
        ]

    async def call(self, name: str, arguments: dict[str, Any]) -> Any:
        if (version := (await self._offered(name=name)).get(name)) is None:
            raise NotFound(f"No function named {name[:100]} is offered. One that writes needs --yes.")
        checked, executor = (
            check_arguments(name, version.parameters, arguments),
            self._synapse.functions.runner,
        )
        grants = (Grant("admin", "destructive"),) if self._writes else ()
        async with self._synapse.runner.open(self._run(f"MCP: {name}"), grants=grants) as active:
            execution = await executor.execute(active.context, version, checked)
            executor.record(active.context, execution, "mcp")
            if execution.status != "ok":
                stop_after_writes(execution)
                raise FunctionError(execution.failure)
            active.answer_with(render(execution.value), name)
        return execution.value


def _schema(version: Version) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {parameter.name: _property(parameter) for parameter in version.parameters},
        "required": [p.name for p in version.parameters if p.required and not p.optional],
        "additionalProperties": False,
    }


def _property(parameter: Parameter) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": _TYPES[parameter.type]}
    if parameter.type == "list":
        schema["items"] = {"type": _TYPES[parameter.item]} if parameter.item else {}
    if parameter.choices is not None:
        schema["enum"] = parameter.choices
    if parameter.default is not None:
        schema["default"] = parameter.default
    return schema
