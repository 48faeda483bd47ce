"""`synapse schedule`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from synapse.errors import RequestError
from synapse.frontends.cli.options import Config, Json, Trust, print_json, print_table
from synapse.frontends.cli.runs import when, with_runtime
from synapse.frontends.cli.terminal import note

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime

schedule = typer.Typer(help="Ask on a schedule, and send the answer to a webhook.", rich_markup_mode=None)

ScheduleId = Annotated[str, Argument(metavar="ID", help="The schedule's id.")]

_NOTIFIES = {
    "check": "It notifies when the answer turns to yes or back to no, and when it fails.",
    "report": "It notifies each time.",
}


@schedule.callback(invoke_without_command=True)
def default(
    context: typer.Context, as_json: Json = False, config: Config = None, trust: Trust = False
) -> None:
    if context.invoked_subcommand is None:
        list_schedules(as_json, config, trust)


@schedule.command()
def add(
    cron: Annotated[str, Argument(help='When, in quotes: "*/5 * * * *" or @daily.')],
    request: Annotated[list[str], Argument(help="What to ask.")],
    check: Annotated[bool, Option("--check", help="Notify only when the condition starts or stops.")] = False,
    report: Annotated[bool, Option("--report", help="Notify each time.")] = False,
    webhook: Annotated[str | None, Option(metavar="URL", help="Unset: SYNAPSE_WEBHOOK_URL.")] = None,
    host: Annotated[str | None, Option(metavar="NAME", help="The machine that it is about.")] = None,
    timezone: Annotated[str | None, Option(metavar="ZONE", help="Unset: this machine's.")] = None,
    as_json: Json = False,
    config: Config = None,
    trust: Trust = False,
) -> None:
    """Add a schedule. A question that takes yes or no is a check, and anything else a report."""
    if check and report:
        raise RequestError("Give --check or --report, not both.")

    async def store(runtime: Runtime) -> None:
        added = await runtime.schedules.add(
            cron,
            " ".join(request),
            kind="check" if check else "report" if report else None,
            webhook=webhook,
            host=host,
            timezone=timezone,
        )
        if as_json:
            print_json(added)
        else:
            print(f"Added {added.kind} {added.id}, first due {when(added.next_at)}. {_NOTIFIES[added.kind]}")
        for warning in await runtime.schedules.warnings(added):
            note(f"Warning: {warning}")

    with_runtime(config, trust, store)


@schedule.command("list")
def list_schedules(as_json: Json = False, config: Config = None, trust: Trust = False) -> None:
    """Every schedule, and how its last answer read."""
    found = with_runtime(config, trust, lambda runtime: runtime.schedules.list())
    if as_json:
        print_json(found)
        return
    print_table(
        ("Schedule", "Cron", "Kind", "Host", "Next", "State", "Request"),
        [
            (s.id, s.cron, s.kind, s.host, "paused" if s.paused else when(s.next_at), s.state, s.request)
            for s in found
        ],
        "There are no schedules.",
    )


@schedule.command()
def remove(schedule_id: ScheduleId, config: Config = None, trust: Trust = False) -> None:
    """Remove a schedule."""
    with_runtime(config, trust, lambda runtime: runtime.schedules.remove(schedule_id))
    print(f"Removed {schedule_id}.")


@schedule.command()
def pause(schedule_id: ScheduleId, config: Config = None, trust: Trust = False) -> None:
    """Skip a schedule's ticks until it is resumed."""
    with_runtime(config, trust, lambda runtime: runtime.schedules.pause(schedule_id, True))
    print(f"Paused {schedule_id}.")


@schedule.command()
def resume(schedule_id: ScheduleId, config: Config = None, trust: Trust = False) -> None:
    """Go on with a paused schedule."""
    resumed = with_runtime(config, trust, lambda runtime: runtime.schedules.pause(schedule_id, False))
    print(f"Resumed {schedule_id}, next due {when(resumed.next_at)}.")
