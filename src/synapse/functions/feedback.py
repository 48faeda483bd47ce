"""Unlearning an answer that a caller says was wrong."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from synapse.core import Caller
from synapse.errors import NotFound
from synapse.functions import repository
from synapse.functions.templates import Template
from synapse.functions.tokenizer import phrase_key, tokenize
from synapse.functions.types import may_change
from synapse.store.tables.functions import executions, rejections, trials, versions
from synapse.store.tables.runs import runs


@dataclass(frozen=True)
class Unlearned:
    """The answer that was taken back."""

    run_id: str
    request: str
    function: str
    arguments: dict[str, Any]
    #: exact, template or classifier; or model, if a model chose the call.
    how: str


def unlearn(connection: sa.Connection, run_id: str | None, caller: Caller, workspace: str) -> Unlearned:
    """Takes back a run's answer, or that of the caller's last run in this workspace."""
    query = sa.select(runs).order_by(runs.c.created_at.desc()).limit(1)
    if run_id is None:
        query = query.where(runs.c.caller == caller.id, runs.c.workspace == workspace)
    else:
        query = query.where(
            runs.c.id == run_id, sa.true() if caller.has("admin") else runs.c.caller == caller.id
        )
    run = connection.execute(query).first()
    if run is None:
        raise NotFound("There is no such run." if run_id else "Nothing has been asked here yet.")
    execution = connection.execute(
        sa.select(executions)
        .join(versions, versions.c.id == executions.c.version_id)
        .where(executions.c.run_id == run.id, versions.c.name == run.function)
        .order_by(executions.c.at.desc())
    ).first()
    version = execution and repository.version_by_id(connection, execution.version_id)
    if execution is None or version is None:
        raise NotFound(f"No function answered {run.request[:80]!r}, so there is nothing to unlearn.")

    phrase = phrase_key(run.request)
    undone = Unlearned(run.id, run.request, version.name, run.arguments or {}, execution.how)
    if any(
        (row.version_id, row.owner, row.arguments) == (version.id, caller.id, execution.arguments)
        and row.at >= execution.at
        for row in repository.rejections_of(connection, phrase)
    ):
        return undone
    rejection = {
        "phrase": phrase,
        "request": run.request,
        "arguments": execution.arguments,
        "at": time.time(),
    }
    owned = {
        "function_id": version.function_id,
        "version_id": version.id,
        "owner": caller.id,
        "role": caller.role,
    }
    connection.execute(rejections.insert(), {**rejection, **owned})
    for row in repository.examples_of(connection, [version.function_id]):
        if not may_change(row.owner, row.role, caller):
            continue
        if row.phrase == phrase:
            repository.remove_example(connection, row)
        elif row.id == execution.example_id:
            # The example was right for its own words; what went wrong was reading others through it.
            literal = Template(tuple(token.word for token in tokenize(row.request)))
            repository.rewrite_example(connection, row, literal)
    repository.add_miss(connection, run.request, caller, workspace)
    if caller.has("moderator"):  # The error budget is everyone's, so a requester cannot move it.
        unchecked = trials.update().where(trials.c.run_id == run.id, trials.c.verdict.is_(None))
        connection.execute(unchecked.values(verdict="function"))
    if execution.how in ("exact", "model") and may_change(version.owner, version.role, caller):
        fault = f"Its answer to {run.request[:200]!r} was marked wrong."
        failed = versions.update().values(failures=versions.c.failures + 1, last_error=fault)
        connection.execute(failed.where(versions.c.id == version.id))
    return undone
