"""`synapse schedule`: adds, lists and changes schedules."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from synapse.errors import RequestError, Unavailable
from synapse.frontends.cli.options import Config, Json, Trust, print_json, print_table
from synapse.frontends.cli.runs import when, with_runtime
from synapse.frontends.cli.terminal import note, printable

if TYPE_CHECKING:
    from synapse.server.runtime import Runtime
    from synapse.server.schedule_views import Schedule

schedule = typer.Typer(help="Ask on a schedule, and send the answer to a webhook.", rich_markup_mode=None)

ScheduleId = Annotated[str, Argument(metavar="ID", help="The schedule's id.")]

_NOTIFIES = {
    "check": "It notifies when the answer turns to yes or back to no, and when it cannot tell.",
    "watch": "It notifies with the difference when the answer changes, and when it cannot tell.",
    "report": "It notifies each time.",
}
_ADVICE = {
    "no_worker": " Start `synapse serve` or `synapse worker` there.",
    "no_webhook": " Give --webhook, or set SYNAPSE_WEBHOOK_URL.",
    "approval": " See `synapse approvals`.",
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
    """Run a request once, and add it. A yes-or-no question or "tell me when" is a check; the rest are reports."""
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
            notifies = _NOTIFIES["watch" if added.watches else added.kind]
            print(f"Added {added.kind} {added.id}, next due {when(added.next_at)}. {notifies}")
            if added.checked_at:
                print(printable(f"First run: {added.status}\n{added.error or added.answer}"))
        for problem in added.problems:
            note(f"Warning: {problem.text}{_ADVICE.get(problem.code, '')}")

    with_runtime(config, trust, store)


@schedule.command("list")
def list_schedules(as_json: Json = False, config: Config = None, trust: Trust = False) -> None:
    """List the schedules, each with its status and anything that keeps it from working."""
    found = with_runtime(config, trust, lambda runtime: runtime.schedules.list())
    if as_json:
        print_json(found)
        return
    print_table(
        ("Schedule", "Cron", "Kind", "Host", "Owner", "Next", "Status", "Request"),
        [(s.id, s.cron, s.kind, s.host, s.caller, _next(s), s.status, s.request) for s in found],
        "There are no schedules.",
    )
    for each in found:
        for text in filter(None, [each.error, *(problem.text for problem in each.problems)]):
            print(printable(f"{each.id}: {text}"))


def _next(scheduled: Schedule) -> str:
    return "paused" if scheduled.paused else when(scheduled.next_at)


@schedule.command()
def test(schedule_id: ScheduleId, config: Config = None, trust: Trust = False) -> None:
    """Post a test message to a schedule's webhook."""
    if error := with_runtime(config, trust, lambda runtime: runtime.schedules.test_webhook(schedule_id)):
        raise Unavailable(error)
    print("The test message arrived.")


@schedule.command()
def remove(schedule_id: ScheduleId, config: Config = None, trust: Trust = False) -> None:
    """Remove a schedule, and withdraw any approval that it waits for."""
    with_runtime(config, trust, lambda runtime: runtime.schedules.remove(schedule_id))
    print(f"Removed {schedule_id}.")


@schedule.command()
def pause(schedule_id: ScheduleId, config: Config = None, trust: Trust = False) -> None:
    """Skip a schedule's ticks until it is resumed."""
    with_runtime(config, trust, lambda runtime: runtime.schedules.pause(schedule_id, True))
    print(f"Paused {schedule_id}.")


@schedule.command()
def resume(schedule_id: ScheduleId, config: Config = None, trust: Trust = False) -> None:
    """Resume a paused schedule."""
    resumed = with_runtime(config, trust, lambda runtime: runtime.schedules.pause(schedule_id, False))
    print(f"Resumed {schedule_id}, next due {when(resumed.next_at)}.")
