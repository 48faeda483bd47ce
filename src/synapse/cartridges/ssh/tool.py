"""The `ssh` tool."""

import math
from typing import Any, TypedDict

from synapse.cartridges.ssh import hosts
from synapse.cartridges.ssh.settings import SshSettings
from synapse.core import Assessment, Cartridge, Context
from synapse.errors import BadArguments, Unavailable
from synapse.settings import Settings

MAX_SECONDS = 600
MAX_OUTPUT_BYTES = 1_000_000

#: These come before the user's config, and so win over it.
_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=10",
    "ServerAliveInterval=10",
    "RequestTTY=no",
    "RemoteCommand=none",
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    "LogLevel=ERROR",
)
_SSH_FAILED = 255


class Ran(TypedDict):
    host: str
    exit_code: int | None
    stdout: str
    stderr: str
    timed_out: bool


def ssh_cartridge(settings: Settings) -> Cartridge:
    configured = settings.section(SshSettings)
    cartridge = Cartridge(
        "ssh",
        f"`ssh` reaches these machines: {', '.join(hosts.names(configured.hosts))}.",
    )

    def assess(context: Context, arguments: dict[str, Any]) -> Assessment:
        from synapse.cartridges.ssh import rules

        target = hosts.destination(configured.hosts, arguments["host"])
        if not 0 < arguments["timeout"] <= MAX_SECONDS:
            raise BadArguments(f"timeout must be above 0 and at most {MAX_SECONDS} seconds.")
        command = rules.check(context.scope, arguments["command"])
        if command.effect != "read":
            as_root = " as root" if configured.sudo else ""
            return Assessment(command.effect, asks=True, reason=f"It runs on {target}{as_root}, over SSH.")
        why = rules.approval_reason(context.scope, command)
        return Assessment("read", asks=bool(why), reason=f"It runs on {target}, over SSH. {why}")

    @cartridge.tool(effect="destructive", assess=assess, timeout=math.inf)
    async def ssh(context: Context, host: str, command: str, timeout: float = 30) -> Ran:
        """Runs one command on another machine. `host` may be an instance label, such as web1:9100.

        No pipes, chains, wildcards or sudo. df, du, ps, free, journalctl, `systemctl status`, and tail or grep
        under /var/log just run; the rest asks. Check `exit_code`: a command that fails is not an error.
        """
        from synapse.cartridges.ssh import rules

        checked = rules.check(context.scope, command)
        line = f"sudo -n -- {checked}" if configured.sudo and checked.effect != "read" else str(checked)
        return await run_on(configured, host, line, timeout)

    return cartridge


async def run_on(configured: SshSettings, host: str, line: str, timeout: float) -> Ran:
    """Run an already checked command on a configured host."""
    from synapse.policy.processes import run_program

    target = hosts.destination(configured.hosts, host)
    options = [f"-o{option}" for option in _OPTIONS]
    options += ["-F", str(configured.config.expanduser())] if configured.config else []
    done = await run_program(["ssh", *options, "--", target, line], timeout=timeout, limit=MAX_OUTPUT_BYTES)
    if done.code == _SSH_FAILED:
        said = " ".join(done.stderr.split())[-400:]
        raise Unavailable(f"Cannot reach {host}: {said} Check that `ssh {target}` works with no prompt.")
    code = None if done.timed_out else done.code
    return Ran(host=host, exit_code=code, stdout=done.stdout, stderr=done.stderr, timed_out=done.timed_out)
