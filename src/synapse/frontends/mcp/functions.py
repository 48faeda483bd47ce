"""Stored functions, each as a tool. They run in the sandbox, and their calls go through the gate."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from mcp import types

from synapse.app import Synapse
from synapse.core import Caller, Context, Grant, RunRequest
from synapse.errors import FunctionError, NotFound
from synapse.frontends.mcp.server import describe
from synapse.functions import repository
from synapse.functions.coercion import check_arguments
from synapse.functions.types import Parameter, Version
from synapse.reuse.replay import stop_after_writes
from synapse.reuse.tools import audience_of

_TYPES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}


class FunctionToolset:
    """The store is read for each listing and call, so a function that is forgotten stops at once."""

    name = "functions"

    def __init__(self, synapse: Synapse, caller: Caller, *, writes: bool, ready_made: bool) -> None:
        self._synapse = synapse
        self._caller = caller
        self._writes = writes
        self._ready_made = ready_made

    def _context(self) -> Context:
        run = RunRequest("mcp serve functions", self._caller, confirm_writes=not self._writes)
        grants = (Grant("admin", "destructive"),) if self._writes else ()
        return replace(self._synapse.context(run), grants=grants)

    async def _offered(self, context: Context, **which: str) -> dict[str, Version]:
        audience = audience_of(context)

        def newest(connection: sa.Connection) -> dict[str, Version]:
            usable = filter(audience.may_use, reversed(repository.current_versions(connection, **which)))
            return {version.name: version for version in usable}

        return {
            name: version
            for name, version in (await self._synapse.db.read(newest)).items()
            if (self._writes or version.effect == "read") and (self._ready_made or not version.ready_made)
        }

    async def tools(self) -> list[types.Tool]:
        offered = sorted((await self._offered(self._context())).items())
        return [describe(name, v.description, _schema(v), v.effect) for name, v in offered]

    async def call(self, name: str, arguments: dict[str, Any]) -> Any:
        context, runner = self._context(), self._synapse.functions.runner
        if (version := (await self._offered(context, name=name)).get(name)) is None:
            raise NotFound(f"No function named {name[:100]} is offered. One that writes needs --yes.")
        checked = check_arguments(name, version.parameters, arguments)
        execution = await runner.execute(context, version, checked)
        runner.record(context, execution, "mcp")
        await self._synapse.writer.flush()
        if execution.status != "ok":
            stop_after_writes(execution)
            raise FunctionError(f"{name} failed: {execution.error}")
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
