"""The one way to call a tool: role, scope, approval, intent, call, outcome."""

from __future__ import annotations

import asyncio
import difflib
import inspect
import json
import logging
import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic_core import to_json

from synapse import errors
from synapse.core.approvals import Approval, approval_id
from synapse.core.callers import Role
from synapse.core.checkpoints import NoCheckpointer
from synapse.core.context import Context
from synapse.core.events import ApprovalAsked, ToolFinished, ToolStarted
from synapse.core.grants import Grant
from synapse.core.registry import ToolRegistry, has_role, may_call
from synapse.core.threads import in_thread
from synapse.core.tool_result import CallStatus, ToolResult
from synapse.core.tools import Assessment, Effect, Tool
from synapse.core.truncation import find_truncation
from synapse.policy.audit import AuditLog, entry_for
from synapse.policy.secrets import Secrets

log = logging.getLogger(__name__)

_MAX_EVENT_CHARS = 20_000
#: A larger result is masked off the event loop.
_MAX_INLINE_MASK_BYTES = 50_000
_MAX_FILE_EVENT_CHARS = 500
#: These end the run, so they are never turned into a tool's failure.
_FATAL = (errors.RunStopped, errors.StoreError, errors.ModelError)


class Gate:
    """Decides and records every call, with the rights of the present caller."""

    def __init__(self, registry: ToolRegistry, audit: AuditLog, secrets: Secrets, timeout: float) -> None:
        self.registry = registry
        self.audit = audit
        self.secrets = secrets
        self._timeout = timeout

    async def call(self, context: Context, wanted: str | Tool, arguments: Mapping[str, Any]) -> ToolResult:
        """Call a tool, given by name or as an object. Use `Context.call`, which gives the call its key."""
        name, tool = (
            (wanted, self.registry.tools.get(wanted)) if isinstance(wanted, str) else (wanted.name, wanted)
        )
        asked = ToolResult(name, self.redacted_json(arguments), "ok")
        if tool and tool.place != "anywhere":
            await context.steps.require_place(tool.place)
        if tool and tool.nested:
            await context.step("start", lambda: _announce(context, asked))
            outcome = await self._attempt(context, tool, asked, arguments)
            await context.step("finish", lambda: _report(context, outcome))
        else:

            async def work() -> dict[str, Any]:
                await _announce(context, asked)
                outcome = await self._attempt(context, tool, asked, arguments)
                await _report(context, outcome)
                return dict(vars(outcome))

            outcome = ToolResult(**await context.steps.run(context.key, work))
        context.calls.append((context.key, outcome))
        if outcome.status == "unknown":
            raise errors.RunStopped(outcome.error)
        return outcome

    async def _attempt(
        self, context: Context, tool: Tool | None, call: ToolResult, arguments: Mapping[str, Any]
    ) -> ToolResult:
        try:
            tool = await self._find(context, call.tool, tool)
            call = replace(call, effect=tool.effect)
            records_intent = tool.effect != "read" and not tool.nested
            if records_intent and context.steps.durable and (earlier := await self.audit.earlier(context)):
                return earlier
            await _verify_caller(context)
            if not tool.nested:
                arguments = self.secrets.fill(arguments, context.run.id, _source(context, tool))
            check = tool.signature.check
            checked = await in_thread(check, arguments) if tool.signature.has_patterns else check(arguments)
            assessment = await self._assess(context, tool, checked)
            call = replace(call, effect=assessment.effect)
            # The coding cartridge's file tools put the real values back themselves.
            if call.effect != "read" and not tool.nested and not (tool.cartridge == "coding" and tool.paths):
                self.secrets.refuse_masks(dict(arguments))
            if call.effect != "read" and context.before_write:
                await context.before_write(context)
        except _FATAL:
            raise
        except Exception as error:
            # Nothing ran, so nothing was written, whatever the tool could have done.
            refused = self._failure(call, error)
            self.audit.record(context, "refusal" if refused.status == "denied" else "outcome", refused)
            return replace(refused, effect="read")

        role = assessment.approver or tool.role
        asks = _asks(context, assessment) and not any(grant.covers(call, role) for grant in context.grants)
        edits: dict[str, Any] | None = {}
        if asks:
            told = (assessment.reason, assessment.preview)
            editable = context.allows_edits and not tool.nested
            edits = await self.review(context, tool.name, call.arguments, call.effect, role, *told, editable)
        if edits is None:
            refusal = f"{tool.name} was not approved. Do not try it again, or another way."
            return replace(call, status="declined", error=refusal)
        if edits:  # The edited call is checked from the start, and asks again only if it would do more.
            edited = replace(call, arguments=self.redacted_json({**arguments, **edits}))
            grant = Grant(role, call.effect, tool.name, edited.arguments)
            granted = replace(context, grants=(*context.grants, grant))
            return await self._attempt(granted, tool, edited, {**arguments, **edits})

        writes = records_intent and call.effect != "read"
        if writes and not await self.audit.claim(context, call):
            return await self.audit.earlier(context) or call
        outcome = await self._invoke(context, tool, call, checked)
        self.audit.record(
            context, "refusal" if outcome.status == "denied" and not writes else "outcome", outcome
        )
        if writes:
            await self.audit.flush()
        return outcome

    async def _find(self, context: Context, name: str, known: Tool | None) -> Tool:
        tool = known or await self.registry.find(name)
        if tool is None:
            close = difflib.get_close_matches(name, [t.name for t in self.registry.offered(context.run)], 3)
            hint = f" Did you mean {' or '.join(close)}?" if close else ""
            raise errors.BadArguments(f"There is no tool named {name}.{hint}")
        if not has_role(context.run, tool):
            raise errors.Denied(
                f"{name} needs the {tool.role} role, and the caller is a {context.caller.role}."
            )
        if not may_call(context.run, tool):
            raise errors.Denied(f"{name} is not offered to this run.")
        return tool

    async def _assess(self, context: Context, tool: Tool, arguments: dict[str, Any]) -> Assessment:
        for parameter, access in tool.paths.items():
            value = arguments.get(parameter)
            for path in value if isinstance(value, list | tuple) else [value]:
                if path is not None:
                    context.scope.resolve(path, write=access == "write")
        if tool.assess is None:
            return Assessment(tool.effect)
        assessment = tool.assess(context, arguments)
        return await assessment if inspect.isawaitable(assessment) else assessment

    async def confirm(
        self,
        context: Context,
        name: str,
        arguments: dict[str, Any],
        effect: Effect,
        role: Role,
        reason: str = "",
        preview: str = "",
    ) -> bool:
        """Ask for one approval that cannot be edited, and return whether it was given."""
        return await self.review(context, name, arguments, effect, role, reason, preview) is not None

    async def review(
        self,
        context: Context,
        name: str,
        arguments: dict[str, Any],
        effect: Effect,
        role: Role,
        reason: str = "",
        preview: str = "",
        editable: bool = False,
    ) -> dict[str, Any] | None:
        """Ask for one approval under the context's key, and audit it. Return its edits, or None if declined."""
        approval = Approval(
            approval_id(context.run.id, context.key, name, arguments),
            context.run.id,
            name,
            arguments,
            effect,
            role,
            context.caller,
            context.scope.workspace.host,
            self.secrets.mask(reason),
            context.key,
            preview=self.secrets.mask(preview),
            editable=editable,
        )
        context.emit(ApprovalAsked.of(approval))
        call = ToolResult(name, arguments, "ok", effect=effect)
        if context.approve is None:
            self.audit.add(entry_for(context, "decision", call, "unanswered"))
            told = f"{approval} needs approval, and nobody is here to give it. {approval.reason}".rstrip()
            raise errors.ApprovalNeeded(f"{told} Use a terminal, or --yes.", why=approval.reason)
        decision = context.approve(approval)
        decision = await decision if inspect.isawaitable(decision) else decision
        edits = approval.check_edits(decision) if isinstance(decision, Mapping) else {} if decision else None
        detail = {"edits": self.redacted_json(edits)} if edits else None
        self.audit.add(
            entry_for(context, "decision", call, "declined" if edits is None else "approved", detail)
        )
        return edits

    async def _invoke(
        self, context: Context, tool: Tool, call: ToolResult, arguments: dict[str, Any]
    ) -> ToolResult:
        if parameter := tool.signature.context_parameter:
            arguments = {
                **arguments,
                parameter: context if tool.nested else replace(context, steps=NoCheckpointer()),
            }
        seconds = tool.timeout or (math.inf if tool.nested else self._timeout)
        started = time.perf_counter()
        limit = asyncio.timeout(None if math.isinf(seconds) else seconds)
        try:
            async with limit:
                if inspect.iscoroutinefunction(tool.function):
                    value = await tool.function(**arguments)
                elif inspect.isawaitable(value := await in_thread(tool.function, **arguments)):
                    value = await value
            call = _with_value(
                call, tool, arguments, await self._redacted_result(value, _source(context, tool))
            )
        except _FATAL:
            raise
        except Exception as error:
            call = self._failure(call, error)
            if limit.expired():
                doubt = "" if call.effect == "read" else " It may still have taken effect."
                call = replace(
                    call, status="timeout", error=f"{tool.name} timed out after {seconds:g} s.{doubt}"
                )
        return replace(call, elapsed_ms=round((time.perf_counter() - started) * 1000, 2))

    def redacted_json(self, value: Any) -> Any:
        """Return any value as JSON data, with secrets masked."""
        return self.secrets.mask(json.loads(_as_json(value)))

    async def _redacted_result(self, value: Any, source: str) -> Any:
        data = json.loads(text := _as_json(value))
        if len(text) > _MAX_INLINE_MASK_BYTES:
            return await in_thread(self.secrets.mask, data, source)
        return self.secrets.mask(data, source)

    def revealed(self, context: Context, tool: str | Tool, outcome: ToolResult) -> Any:
        """Return a result with its secret fields, such as a login's token, for a synth to keep and pass on."""
        source = _source(context, self.registry.tools[tool] if isinstance(tool, str) else tool)
        return self.secrets.fill(outcome.value, "", source)

    def _failure(self, call: ToolResult, error: Exception) -> ToolResult:
        message = str(error)
        if not isinstance(error, errors.SynapseError):
            log.debug("Tool %s raised", call.tool, exc_info=error)
            message = f"{type(error).__name__}: {error}"
        return replace(call, status=_status(error), error=self.redacted_json(message))


def _as_json(value: Any) -> bytes:
    try:
        return to_json(value, fallback=str, inf_nan_mode="null", bytes_mode="base64")
    except ValueError:  # File names and logs bring lone surrogates, which are not UTF-8.
        return json.dumps(value, default=str, ensure_ascii=False).encode(errors="replace")


def _with_value(call: ToolResult, tool: Tool, arguments: Mapping[str, Any], value: Any) -> ToolResult:
    """Add a call's value, with every promised key, and note whether it was cut or changed nothing."""
    unchanged = tool.signature.reports_changes and isinstance(value, dict) and value.get("changed") is False
    return replace(
        call,
        value=tool.signature.complete(value),
        cut=None if tool.nested else find_truncation(arguments, value),
        effect="read" if unchanged else call.effect,
    )


def _source(context: Context, tool: Tool) -> str:
    """Name where a secret in a result came from. It can be passed back only there, and by the same caller."""
    return f"{context.caller.id}/{tool.cartridge}"


def _status(error: Exception) -> CallStatus:
    if isinstance(error, errors.Denied):
        return "denied"
    if isinstance(error, errors.BadArguments | errors.RequestError | FileNotFoundError | NotADirectoryError):
        return "invalid"
    if isinstance(error, errors.Unavailable | errors.ConfigError | ConnectionError | TimeoutError):
        return "unavailable"
    return "failed"


async def _verify_caller(context: Context) -> None:
    """Stop the run if its caller has lost the rights that it began with."""
    if context.verify_caller:
        now = await context.verify_caller(context.caller)
        if now is None or not now.has(context.caller.role):
            raise errors.RunStopped(f"Stopped: {context.caller.id} is revoked or has expired.")


def _asks(context: Context, assessment: Assessment) -> bool:
    if assessment.effect == "read":
        return bool(assessment.asks)
    return assessment.effect == "destructive" or context.run.confirm_writes or assessment.asks is not False


async def _announce(context: Context, call: ToolResult) -> None:
    context.emit(ToolStarted(call_id=context.key, tool=call.tool, arguments=call.arguments))


async def _report(context: Context, outcome: ToolResult) -> None:
    text = outcome.text
    tool = context.gate.registry.tools.get(outcome.tool)
    # A function may open thousands of files, and every event is stored.
    limit = _MAX_FILE_EVENT_CHARS if tool and tool.permitted_as else _MAX_EVENT_CHARS
    output = outcome.value if outcome.ok and len(text) <= limit else text[:limit]
    context.emit(
        ToolFinished(
            call_id=context.key,
            tool=outcome.tool,
            status=outcome.status,
            effect=outcome.effect,
            output=output,
            elapsed_ms=outcome.elapsed_ms,
        )
    )
