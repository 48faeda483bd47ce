"""Marks an answer wrong, and takes such a mark back."""

from __future__ import annotations

import contextlib
import time
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from synapse.core import Caller
from synapse.errors import NotFound
from synapse.functions import repository
from synapse.functions.templates import NotReplayable, RequestTemplate, make_template
from synapse.functions.tokenizer import phrase_key, tokenize
from synapse.functions.types import SHIPPED, Example, Version, may_change
from synapse.runs.sessions import set_marked_wrong
from synapse.store.tables.functions import executions, misses, rejections, trials, versions
from synapse.store.tables.runs import runs

#: The verdict on a match that a user has called wrong.
MARKED = "marked"


@dataclass(frozen=True)
class Unlearned:
    """An answer that was marked wrong."""

    run_id: str
    request: str
    function: str
    arguments: dict[str, Any]
    #: exact, template, hints or classifier; or model, if a model chose the call.
    how: str


def unlearn(connection: sa.Connection, run_id: str | None, caller: Caller, workspace: str) -> Unlearned:
    """Mark a run's answer wrong; by default, that of the caller's last run in this workspace."""
    run = _find_run(connection, run_id, caller, workspace)
    execution = connection.execute(
        _answers().where(executions.c.run_id == run.id, versions.c.name == run.function)
    ).first()
    version = repository.version_by_id(connection, execution.version_id) if execution else None
    if execution is None or version is None:
        raise NotFound(f"No function answered {run.request[:80]!r}, so there is nothing to unlearn.")

    set_marked_wrong(connection, runs.c.id == run.id, marked=True)
    phrase = phrase_key(run.request)
    marked = Unlearned(run.id, run.request, version.name, run.arguments or {}, execution.how)
    if any(
        (row.version_id, row.owner, row.arguments) == (version.id, caller.id, execution.arguments)
        and row.at >= execution.at
        for row in repository.rejections_of(connection, phrase)
    ):
        return marked
    call = {"function_id": version.function_id, "version_id": version.id, "arguments": execution.arguments}
    who = {"owner": caller.id, "role": caller.role, "at": time.time()}
    connection.execute(rejections.insert(), {"phrase": phrase, "request": run.request, **call, **who})
    for row in repository.examples_of(connection, [version.function_id]):
        # What a cartridge ships stays as it is, so that removing the rejection restores everything.
        if row.owner.startswith(SHIPPED) or not may_change(row.owner, row.role, caller):
            continue
        if row.phrase == phrase:
            repository.remove_example(connection, row)
        elif row.id == execution.example_id:
            # The example is right for its own words, so it is kept, but its slots take no new values.
            literal = RequestTemplate(tuple(token.word for token in tokenize(row.request)))
            repository.rewrite_example(connection, row, literal)
    repository.add_miss(connection, run.request, caller, workspace)
    if caller.has("moderator"):  # The error budget is everyone's, so a requester cannot move it.
        unchecked = trials.update().where(trials.c.run_id == run.id, trials.c.verdict.is_(None))
        connection.execute(unchecked.values(verdict=MARKED))
    if _counts_as_failure(version, execution.how, caller):
        failed = versions.update().values(failures=versions.c.failures + 1, last_error=_fault(run.request))
        connection.execute(failed.where(versions.c.id == version.id))
    return marked


def undo_wrong(connection: sa.Connection, run_id: str | None, caller: Caller, workspace: str) -> Unlearned:
    """Take back the mark on a run's request; by default, on the caller's last request here, or their last mark."""
    marks = sa.select(rejections).order_by(rejections.c.id.desc())
    own = marks.where(rejections.c.owner == caller.id)
    run = _find_run(connection, run_id, caller, workspace)
    phrase = rejections.c.phrase == phrase_key(run.request)
    mark = connection.execute((marks if caller.has("admin") else own).where(phrase)).first()
    mark = mark or (None if run_id else connection.execute(own).first())
    version = repository.version_by_id(connection, mark.version_id) if mark else None
    if mark is None or version is None:
        raise NotFound("That answer is not marked wrong." if run_id else "You have marked no answer wrong.")

    same = (rejections.c[name] == mark._mapping[name] for name in ("phrase", "version_id", "owner"))
    connection.execute(rejections.delete().where(*same))
    connection.execute(misses.delete().where(misses.c.phrase == mark.phrase, misses.c.owner == mark.owner))
    given = sa.select(executions.c.run_id).where(executions.c.version_id == version.id)
    marked_runs = connection.execute(sa.select(runs).where(runs.c.id.in_(given), runs.c.marked_wrong)).all()
    unmarked = [row.id for row in marked_runs if phrase_key(row.request) == mark.phrase]
    theirs = sa.true() if caller.has("admin") else runs.c.caller == caller.id
    set_marked_wrong(connection, runs.c.id.in_(unmarked) & theirs, marked=False)
    answers = _answers().join(runs, runs.c.id == executions.c.run_id)
    execution = connection.execute(
        answers.where(versions.c.id == version.id, runs.c.request == mark.request, executions.c.at <= mark.at)
    ).first()
    if execution is None:
        return Unlearned(run.id, mark.request, version.name, mark.arguments, "model")
    marked = trials.update().where(trials.c.run_id == execution.run_id, trials.c.verdict == MARKED)
    connection.execute(marked.values(verdict=None))
    if _counts_as_failure(version, execution.how, Caller(mark.owner, mark.role)):
        error = None if version.last_error == _fault(mark.request) else version.last_error
        forgiven = versions.update().values(failures=max(version.failures - 1, 0), last_error=error)
        connection.execute(forgiven.where(versions.c.id == version.id))
    if execution.how != "model" and not version.ready_made and not version.retired:
        with contextlib.suppress(NotReplayable):
            template = make_template(mark.request, version.parameters, mark.arguments)
            example = Example(mark.request, mark.arguments)
            repository.add_example(connection, version.function_id, example, template, mark.owner, mark.role)
    return Unlearned(execution.run_id, mark.request, version.name, mark.arguments, execution.how)


def _find_run(connection: sa.Connection, run_id: str | None, caller: Caller, workspace: str) -> Any:
    query = sa.select(runs).order_by(runs.c.created_at.desc()).limit(1)
    if run_id is None:
        query = query.where(runs.c.caller == caller.id, runs.c.workspace == workspace)
    else:
        query = query.where(
            runs.c.id == run_id, sa.true() if caller.has("admin") else runs.c.caller == caller.id
        )
    if (run := connection.execute(query).first()) is None:
        raise NotFound("There is no such run." if run_id else "Nothing has been asked here yet.")
    return run


def _answers() -> sa.Select[Any]:
    """Select executions with their versions, newest first."""
    joined = sa.select(executions).join(versions, versions.c.id == executions.c.version_id)
    return joined.order_by(executions.c.at.desc())


def _counts_as_failure(version: Version, how: str, caller: Caller) -> bool:
    """Return whether the fault is the code's: the request was certainly for this function."""
    return (
        how in ("exact", "model")
        and not version.ready_made
        and may_change(version.owner, version.role, caller)
    )


def _fault(request: str) -> str:
    return f"Its answer to {request[:200]!r} was marked wrong."
