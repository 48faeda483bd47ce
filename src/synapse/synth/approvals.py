"""A transition's approval, the inputs that the approver edits, and the tool calls that it covers."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from synapse.core import Context, Grant
from synapse.core.approvals import show_call
from synapse.synth import values
from synapse.synth.definition import Transition
from synapse.synth.errors import OutputError
from synapse.synth.inputs import typed
from synapse.synth.output_context import arguments_of
from synapse.synth.templates import template


async def approve(
    context: Context, synth: str, transition: Transition, inputs: Mapping[str, Any]
) -> tuple[dict[str, Any], tuple[Grant, ...]]:
    """Ask for the approval, and return the approver's edits and grants. Raise `OutputError` if it is declined.

    The approver is shown the transition's calls to Synapse's tools, so those very calls do not ask again,
    unless they are destructive or need a higher role's approval.
    """
    assert transition.approval
    gate, role = context.gate, transition.approval.role
    calls = await _calls(context, transition, inputs)
    reason = await template(transition.approval.reason).render(inputs)
    lines = [reason or f"It moves from {transition.source} to {transition.dest}."]
    lines += (f"It calls {show_call(*call)}." for call in calls)

    async def decide() -> bool | dict[str, Any]:
        subject, shown = f"{synth}.{transition.trigger}", gate.redacted_json(inputs)
        edits = await gate.review(context, subject, shown, "write", role, "\n".join(lines), editable=True)
        return edits or edits is not None

    if not (decision := await context.steps.run(context.key, decide)):
        raise OutputError("It was not approved.", refused=True)
    edits = typed(decision, [transition]) if isinstance(decision, dict) else {}
    for item in transition.inputs:
        if item.key in edits and item.schema and (found := await values.faults(edits[item.key], item.schema)):
            raise OutputError(f"The edit of {item.key} does not match its schema: {found[0]}")
    if edits:
        calls = await _calls(context, transition, {**inputs, **edits})
    return edits, tuple(Grant(role, tool=tool, arguments=arguments) for tool, arguments in calls)


async def _calls(
    context: Context, transition: Transition, inputs: Mapping[str, Any]
) -> list[tuple[str, dict[str, Any]]]:
    """Return the calls to Synapse's tools whose arguments follow from the inputs."""
    calls = []
    for output in transition.outputs:
        if output.operation == "tool" and not output.route and not output.loop:
            with contextlib.suppress(OutputError):  # It may need what an earlier output will write.
                arguments = await arguments_of(output, inputs)
                calls.append((output.argument, context.gate.redacted_json(arguments)))
    return calls
