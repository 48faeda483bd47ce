"""A transition's approval, and the tool calls that it covers."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from synapse.core import Context, Grant
from synapse.core.approvals import show_call
from synapse.synth.definition import Transition
from synapse.synth.errors import OutputError
from synapse.synth.tasks import arguments_of
from synapse.synth.templates import template


async def approve(
    context: Context, synth: str, transition: Transition, inputs: Mapping[str, Any]
) -> tuple[Grant, ...]:
    """Asks, or raises `OutputError` if declined.

    The approver is shown the transition's calls to Synapse's tools, so those very calls do not ask again,
    unless they are destructive or need a higher role's word.
    """
    assert transition.approval
    gate, role = context.gate, transition.approval.role
    shown = []
    for output in transition.outputs:
        if output.operation == "tool" and not output.route and not output.loop:
            with contextlib.suppress(OutputError):  # It may need what an earlier output will write.
                shown.append((output.argument, gate.redacted_json(await arguments_of(output, inputs))))
    reason = await template(transition.approval.reason).render(inputs)
    lines = [reason or f"It moves from {transition.source} to {transition.dest}."]
    lines += (f"It calls {show_call(*call)}." for call in shown)

    async def decide() -> bool:
        subject = f"{synth}.{transition.trigger}"
        return await gate.confirm(
            context, subject, gate.redacted_json(inputs), "write", role, "\n".join(lines)
        )

    if not await context.steps.run(context.key, decide):
        raise OutputError("It was not approved.")

    return tuple(Grant(role, tool=tool, arguments=arguments) for tool, arguments in shown)
