"""Checks the sandbox, git and ripgrep for `synapse doctor`."""

from __future__ import annotations

from synapse.cartridges.coding.file_walker import host_program
from synapse.cartridges.coding.sandbox import Sandbox
from synapse.core.health import Check
from synapse.policy.scope import Scope
from synapse.settings import Settings


async def check(settings: Settings) -> list[Check]:
    scope = Scope(settings)
    sandbox = Sandbox(scope)
    try:
        obstacle, can_monitor = await sandbox.obstacle(), await sandbox.can_monitor()
    finally:
        await sandbox.close()
    without = f"There is none: {obstacle}. Commands that can run code will ask first."
    checks = [Check("sandbox", "warn", without) if obstacle else Check("sandbox", "ok", "bubblewrap works.")]
    if not can_monitor:
        loss = "Seccomp is not available, so commands that write ask first, and undoing them needs --force."
        checks.append(Check("undo", "warn", loss))
    for name, program, loss in (
        ("git", "git", "The git tool needs it."),
        ("ripgrep", "rg", "Search is slower without it."),
    ):
        found = host_program(scope, program)
        checks.append(Check(name, "ok", found) if found else Check(name, "warn", f"Not installed. {loss}"))
    return checks
