"""One run of a schedule: how it is answered, and what its result means."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

from synapse.agent.prompts import prompt_file
from synapse.app import Synapse
from synapse.core import Cartridge, Context, Result
from synapse.core.registry import CORE
from synapse.core.remote_cartridge import RemoteCartridge
from synapse.core.run import HandlerResult
from synapse.core.threads import in_thread
from synapse.errors import BadArguments, RunStopped, SynapseError
from synapse.server.check_conditions import (
    CLEAR,
    FAILING,
    HOLDS,
    Kind,
    condition,
    difference,
    set_aside,
    watched_subject,
)
from synapse.server.figures import Figure
from synapse.server.pinned_calls import PinnedCall, Threshold, run_pinned

PROMPTS = Path(__file__).parent / "prompts"
#: The state of a report that has answered.
SENT = "sent"

_CARTRIDGE = "schedules"
_IN_OWN_WORDS = (
    "The answer cannot be compared with the last: a model wrote it, and its words differ from run to run. "
    "Name the facts to watch, so that a function can return them."
)


@dataclass(frozen=True)
class Tick:
    """What a run needs of its schedule. It is stored as the job's data."""

    schedule: str
    kind: Kind = "report"
    #: The check compares each answer with the last, and does not look for a yes or no.
    watches: bool = False
    previous: str | None = None
    #: For a check made from a pin: `call` is its `PinnedCall`, and `threshold` any `Threshold`.
    pinned: dict[str, Any] | None = None
    #: The run that is made when the schedule is added. It never waits for an approval.
    first: bool = False

    @property
    def instructions(self) -> str:
        return prompt_file(PROMPTS / f"{'watch' if self.watches else self.kind}.md")


@dataclass(frozen=True)
class Outcome:
    """A schedule's new state, and the heading of the notice to send, if one is due."""

    state: str
    heading: str | None
    difference: str = ""


@dataclass
class _Memory:
    """The previous answer, in a run of a check."""

    previous: str | None = None


def watches(kind: str, request: str, pinned: dict[str, Any] | None) -> bool:
    """Return whether a schedule is a check that compares each answer with the last."""
    return kind == "check" and bool(pinned["watches"] if pinned else watched_subject(request))


async def previous_result(context: Context) -> str:
    """The text that this scheduled check returned last time. It is empty on the first run."""
    if (previous := context.state[_Memory].previous) is None:
        raise BadArguments("This request is not a scheduled check, so it has no previous result.")
    return previous


async def _is_check(context: Context) -> bool:
    return context.state[_Memory].previous is not None


def add_tools(synapse: Synapse) -> None:
    """Register `previous_result`. A model is told of it only in a check."""
    if previous_result.__name__ not in synapse.registry.tools:
        cartridge = Cartridge(_CARTRIDGE)
        cartridge.built_in = True
        cartridge.tool(effect="read", role="requester", pinned=True, is_set_up=_is_check)(previous_result)
        synapse.registry.add(cartridge)


async def answer(synapse: Synapse, context: Context, tick: Tick) -> HandlerResult:
    """Answer a tick. Raise `RunStopped` where a check would pass as ok without having measured anything."""
    context = replace(
        context, transcript=None, ask_user=None, approve=None if tick.first else context.approve
    )
    if tick.pinned:
        result = await run_pinned(synapse, context, PinnedCall(**tick.pinned["call"]))
        if limit := tick.pinned["threshold"]:
            result = replace(
                result, text=Threshold(Figure(**limit["figure"]), limit["above"]).verdict(result.text)
            )
    else:
        if tick.watches:
            request = await in_thread(_watch_request, context)
            context = replace(context, run=replace(context.run, request=request), prompt_model=_refuse_model)
        elif tick.kind == "check":
            context.state[_Memory].previous = tick.previous or ""
        result = await synapse.answer(context)
    needs_data = tick.watches or (tick.kind == "check" and condition(result.text) != HOLDS)
    if needs_data and (reason := _unmeasured(context, result)):
        raise RunStopped(reason, result.text)
    if not tick.watches:
        return result
    if result.source == "model" and result.function is None:
        raise RunStopped(_IN_OWN_WORDS, result.text)
    return replace(result, text=set_aside(result.text, _notes(context)))


def _watch_request(context: Context) -> str:
    """Return the request that shows a watch's subject. A log is left to the log tools. This blocks."""
    subject = watched_subject(context.run.request) or ""
    path = re.sub(r"^(the )?(contents? of )?(the )?(file )?", "", subject, flags=re.IGNORECASE)
    names_a_file = ("file " in subject.lower() or re.search("[./]", path)) and not path.endswith(".log")
    try:
        if names_a_file and context.scope.resolve(path).is_file():
            return f"show the lines and checksum of {path}"
    except (SynapseError, OSError):
        pass  # The run reports what is wrong with the path.
    return f"show {subject}"


def _refuse_model(*_: object) -> NoReturn:
    raise RunStopped(_IN_OWN_WORDS)


def _notes(context: Context) -> set[str]:
    """Return what Synapse's own tools said about how they read their data. Another tool's `notes` may be the data."""
    registry = context.gate.registry
    ours = {
        each.name for each in registry.cartridges if each.built_in and not isinstance(each, RemoteCartridge)
    }
    return {
        note
        for _, call in context.calls
        if isinstance(call.value, dict) and (tool := registry.tools.get(call.tool)) and tool.cartridge in ours
        for note in call.value.get("notes") or ()
    }


def _unmeasured(context: Context, result: HandlerResult) -> str:
    """Say why an answer rests on no data, or return an empty string."""
    tools = context.gate.registry.tools
    calls = [
        call
        for _, call in context.calls
        if (tool := tools.get(call.tool)) and tool.replayable and tool.cartridge not in (CORE, _CARTRIDGE)
    ]
    # A model may get past a failed call by another way, so only its last one counts.
    for call in calls if result.source == "function" else calls[-1:]:
        if not call.ok:
            return f"The check could not be made: {call.error}"
    return "" if calls else "The check measured nothing: it was answered without any tool that reads data."


def outcome_of(
    tick: Tick, before: str | None, result: Result, *, remembers: bool = False, skipped: bool = False
) -> Outcome:
    """Work out what a result means after the state `before`.

    A check that `remembers` has read its previous result. A `skipped` tick could not start.
    """
    if result.status != "done":
        heading = "Unknown" if tick.kind == "check" else "Failed"
        is_news = before != FAILING or (tick.kind == "report" and not skipped)
        return Outcome(FAILING, heading if is_news else None)
    if tick.kind == "report":
        return Outcome(SENT, "Report")
    changes = "" if tick.previous is None else difference(tick.previous, result.answer)
    was_unknown = before not in (None, HOLDS, CLEAR)
    recovery = "Working again" if was_unknown else None
    if tick.watches:
        return Outcome(HOLDS, "Changed", changes) if changes else Outcome(CLEAR, recovery)
    state = condition(result.answer)
    if state == HOLDS:
        is_news = before != HOLDS or (remembers and bool(changes))
        return Outcome(HOLDS, "Alert" if is_news else None, changes if remembers else "")
    if state == CLEAR:
        return Outcome(CLEAR, "Resolved" if before == HOLDS and not remembers else recovery)
    if state == before:
        return Outcome(state, None)
    return (
        Outcome(state, "Changed", changes) if was_unknown and before != FAILING else Outcome(state, "Unknown")
    )


def notice_text(request: str, outcome: Outcome, result: Result) -> str:
    """Write the message that a webhook gets."""
    lines = [f"{outcome.heading}: {request} ({result.host})"]
    if outcome.state == FAILING:
        lines.append(result.error or "")
    elif outcome.heading == "Unknown":
        lines += ["The answer says neither yes nor no.", result.answer]
    elif outcome.heading != "Changed":
        lines.append(result.answer)
    if outcome.difference:
        lines += ["```diff", outcome.difference.replace("```", "'''"), "```"]
    return "\n".join(lines)
