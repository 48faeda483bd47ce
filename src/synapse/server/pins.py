"""The stored pins and their readings. Functions that take a connection run off the event loop."""

from __future__ import annotations

import time
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from synapse.core import Caller, Result
from synapse.core.workspace import Workspace
from synapse.errors import NotFound, RequestError
from synapse.functions import repository
from synapse.functions.tokenizer import may_lean_on_history
from synapse.functions.types import Version
from synapse.runs.sessions import RunSummary
from synapse.server.check_conditions import has_verdict
from synapse.server.figures import Figure, figures_in, main_figure
from synapse.server.pinned_calls import PinnedCall
from synapse.store.tables.board import pins, readings
from synapse.store.tables.functions import executions, versions
from synapse.store.tables.runs import events, runs
from synapse.store.tables.server import schedules

MAX_PINS = 50
MAX_READINGS = 1440
MAX_TITLE_CHARS = 200
DEFAULT_EVERY, MIN_EVERY, MAX_EVERY = 60, 10, 86400

_PINS = (
    sa.select(pins, schedules.c.id.label("live_schedule_id"))
    .outerjoin(schedules, schedules.c.id == pins.c.schedule_id)
    .order_by(pins.c.position, pins.c.created_at)
)


@dataclass(frozen=True)
class Pin:
    """A pinned answer, as of its last refresh."""

    id: str
    title: str
    request: str
    function: str
    arguments: dict[str, Any]
    #: The machine that it is about, if its tools depend on one.
    host: str | None
    #: Seconds between refreshes.
    every: int
    #: The last answer, which a failed refresh leaves as it was.
    answer: str | None
    answered_at: float | None
    #: Whether that answer says yes or no.
    has_verdict: bool
    #: The last refresh: when it ended, its run, how long it took, and why it gave no answer.
    checked_at: float | None
    run_id: str | None
    elapsed_ms: float | None
    error: str | None
    #: No refresh has ended for well over `every` seconds.
    overdue: bool
    #: The numbers in the answer, and the one that is charted, if the answer still has it.
    figures: list[Figure]
    figure: Figure | None
    #: A figure is charted, and the answer no longer has it.
    figure_is_gone: bool
    refreshes: int
    #: The scheduled check that was made from it.
    schedule_id: str | None
    created_at: float


def list_pins(connection: sa.Connection, caller: Caller) -> list[Pin]:
    """Return the caller's pins, in their order."""
    return [_from_row(row) for row in connection.execute(_PINS.where(pins.c.caller == caller.id))]


def stored(connection: sa.Connection, pin_id: str, caller: Caller) -> Any:
    """Return the row of one of the caller's pins, or raise `NotFound`."""
    row = connection.execute(_PINS.where(pins.c.id == pin_id, pins.c.caller == caller.id)).first()
    if row is None:
        raise NotFound(f"There is no pin {pin_id} of yours.")
    return row


def get(connection: sa.Connection, pin_id: str, caller: Caller) -> Pin:
    """Return one of the caller's pins, or raise `NotFound`."""
    return _from_row(stored(connection, pin_id, caller))


def find_call(connection: sa.Connection, call: PinnedCall, host: str, caller: Caller) -> Pin | None:
    """Return the caller's pin of this function and these arguments on a host, if there is one."""
    for row in connection.execute(_PINS.where(pins.c.caller == caller.id)).all():
        same = (row.call["function_id"], row.call["arguments"]) == (call.function_id, call.arguments)
        if same and row.host in (None, host):
            return _from_row(row)
    return None


def call_of(connection: sa.Connection, run: RunSummary) -> tuple[Version, PinnedCall] | None:
    """Return the version and the call that gave a run's answer, or None if no function gave it."""
    query = sa.select(executions).join(versions, versions.c.id == executions.c.version_id)
    query = query.where(executions.c.run_id == run.id, versions.c.name == run.function)
    execution = connection.execute(query.order_by(executions.c.at.desc())).first()
    if execution is None or not (version := repository.version_by_id(connection, execution.version_id)):
        return None
    return version, PinnedCall(run.request, version.name, version.function_id, execution.arguments)


def stands_alone(connection: sa.Connection, run: RunSummary) -> bool:
    """Return whether a run's request means the same outside its conversation."""
    earlier = sa.exists().where(runs.c.session_id == run.session_id, runs.c.created_at < run.created_at)
    return not may_lean_on_history(run.request) or not connection.scalar(sa.select(earlier))


def check_room(connection: sa.Connection, caller: Caller) -> None:
    """Raise `RequestError` if the caller's board is full."""
    if (
        connection.execute(sa.select(sa.func.count()).where(pins.c.caller == caller.id)).scalar_one()
        >= MAX_PINS
    ):
        raise RequestError(f"A board holds {MAX_PINS} pins. Remove one first.")


def add(connection: sa.Connection, pin_id: str, call: PinnedCall, caller: Caller, **columns: Any) -> None:
    """Store a pin at the end of the caller's board."""
    check_room(connection, caller)
    last = connection.scalar(sa.select(sa.func.max(pins.c.position)).where(pins.c.caller == caller.id))
    row = {
        "id": pin_id,
        "caller": caller.id,
        "role": caller.role,
        "call": asdict(call),
        "created_at": time.time(),
    }
    row |= {"title": _title(call.request), "position": (last or 0) + 1, "refreshes": 0}
    connection.execute(pins.insert(), {**row, **columns})


def change(connection: sa.Connection, pin_id: str, caller: Caller, **values: Any) -> None:
    """Update a pin. `position` counts from 0, and moves the others along. An empty `title` is the request."""
    row = stored(connection, pin_id, caller)
    if "title" in values:
        values["title"] = _title(values["title"]) or _title(row.call["request"])
    if "every" in values:
        values["next_at"] = (row.checked_at or 0) + values["every"]
    if values.get("figure") and values["figure"] not in {figure["key"] for figure in row.figures or ()}:
        raise RequestError("The answer has no such figure now.")
    if (position := values.pop("position", None)) is not None:
        others = connection.execute(_PINS.where(pins.c.caller == caller.id, pins.c.id != row.id))
        order = [other.id for other in others]
        order.insert(position, row.id)
        for index, each in enumerate(order):
            connection.execute(pins.update().where(pins.c.id == each).values(position=index))
    if values:
        connection.execute(pins.update().where(pins.c.id == row.id).values(values))


def remove(connection: sa.Connection, pin_id: str, caller: Caller) -> None:
    """Delete one of the caller's pins, with its readings."""
    row = stored(connection, pin_id, caller)
    connection.execute(pins.delete().where(pins.c.id == row.id))
    connection.execute(readings.delete().where(readings.c.pin_id == row.id))


def due(here: Workspace) -> sa.Select[Any]:
    """Select the pins to refresh here: those that are due, or were planned by a clock that has been set back."""
    now = time.time()
    return (
        sa.select(pins)
        .where((pins.c.next_at <= now) | (pins.c.next_at - pins.c.every > now + 60))
        .where(pins.c.host.is_(None) | (pins.c.host == here.host))
        .where(pins.c.workspace.is_(None) | (pins.c.workspace == here.id))
        .order_by(pins.c.next_at)
        .limit(20)
    )


def set_due(row: Any, at: float) -> sa.Update:
    """Build the update that moves a pin's next refresh, unless another worker has moved it."""
    return pins.update().where(pins.c.id == row.id, pins.c.next_at == row.next_at).values(next_at=at)


def record(connection: sa.Connection, pin_id: str, result: Result) -> None:
    """Store a refresh, and delete the run of the one before. The audit log keeps that run's calls."""
    row = connection.execute(sa.select(pins).where(pins.c.id == pin_id).with_for_update()).first()
    if row is None:
        return
    now, number, done = time.time(), row.refreshes + 1, result.status == "done"
    figures = figures_in(result.answer) if done else []
    values: dict[str, Any] = {"checked_at": now, "refreshes": number, "run_id": result.run_id or None}
    values |= {"elapsed_ms": result.elapsed_ms, "error": result.error}
    if done:
        values |= {"answer": result.answer, "answered_at": now, "figures": list(map(asdict, figures))}
    if row.figure is None and (main := main_figure(result.answer, figures)):
        values["figure"] = main.key
    connection.execute(pins.update().where(pins.c.id == pin_id).values(values))
    numbers = {figure.key: figure.value for figure in figures}
    connection.execute(readings.insert(), {"pin_id": pin_id, "number": number, "at": now, "figures": numbers})
    connection.execute(
        readings.delete().where(readings.c.pin_id == pin_id, readings.c.number <= number - MAX_READINGS)
    )
    for column in (events.c.run_id, executions.c.run_id, runs.c.id) if row.run_id else ():
        connection.execute(column.table.delete().where(column == row.run_id))


def history(connection: sa.Connection, pin_id: str, caller: Caller) -> list[tuple[float, float | None]]:
    """Return the time and the charted figure of each stored refresh, oldest first."""
    row = stored(connection, pin_id, caller)
    query = sa.select(readings.c.at, readings.c.figures).where(readings.c.pin_id == row.id)
    return [
        (at, figures.get(row.figure)) for at, figures in connection.execute(query.order_by(readings.c.at))
    ]


def _title(text: str) -> str:
    return " ".join(text.split())[:MAX_TITLE_CHARS]


def _from_row(row: Any) -> Pin:
    figures = [Figure(**figure) for figure in row.figures or ()]
    charted = next((figure for figure in figures if figure.key == row.figure), None)
    same = (
        "id",
        "title",
        "host",
        "every",
        "answer",
        "answered_at",
        "checked_at",
        "run_id",
        "elapsed_ms",
        "error",
    )
    return Pin(
        **{name: getattr(row, name) for name in (*same, "refreshes", "created_at")},
        **{name: row.call[name] for name in ("request", "function", "arguments")},
        has_verdict=bool(row.answer) and has_verdict(row.answer),
        overdue=time.time() > (row.checked_at or row.created_at) + 2 * row.every + 30,
        figures=figures,
        figure=charted,
        figure_is_gone=bool(row.figure) and charted is None,
        schedule_id=row.live_schedule_id,
    )
