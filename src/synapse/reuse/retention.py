"""Stores what a model has taught: a version of a function, and the request as its example."""

from __future__ import annotations

import random
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from synapse.core import Context
from synapse.functions import documents, repository
from synapse.functions.executor import Execution
from synapse.functions.hints import merge_hints
from synapse.functions.template_ambiguity import examine
from synapse.functions.templates import NotReplayable, make_template
from synapse.functions.tokenizer import phrase_key
from synapse.functions.types import Example, Version, may_change
from synapse.reuse.definition_checks import (
    seen_by_model,
)
from synapse.reuse.learning_context import LearningContext, asked_user, is_under, visibility_of
from synapse.reuse.matching.examples import bind, is_rejected
from synapse.store import Database


async def store_version(
    db: Database, draws: random.Random, context: Context, learning: LearningContext, version: Version
) -> dict[str, Any]:
    """Store a version, or its hints if its code is stored already, and return it as JSON."""
    audience = visibility_of(context)

    def store(connection: sa.Connection) -> Version:
        for twin in repository.current_versions(connection, digest=version.digest):
            if audience.may_use(twin) and twin.pins == version.pins:
                if twin.ready_made or not may_change(twin.owner, twin.role, context.caller):
                    return twin
                hints = merge_hints(twin.hints, version.hints, twin.parameters)
                return repository.set_hints(connection, twin, hints)
        # Only a repair inherits examples. The same name for another request may mean something else.
        match = learning.match or bind(connection, learning.request, audience, draws)
        if match is None or not _interchangeable(match.version, version):
            return repository.add_version(connection, version)
        old, hints = match.version, version.hints
        if old.ready_made or may_change(old.owner, old.role, context.caller):
            hints = merge_hints(old.hints, hints, version.parameters)
        return repository.add_version(connection, replace(version, function_id=old.function_id, hints=hints))

    def store_with_documents(connection: sa.Connection) -> Version:
        stored = store(connection)
        repaired = learning.match.version if learning.match else stored
        inherited = repaired.documents if repaired.function_id == stored.function_id else {}
        read = documents.sources_read(seen_by_model(context, ""))
        learned_from = documents.digests(connection, {*read, *stored.documents, *inherited})
        is_own = not stored.ready_made and may_change(stored.owner, stored.role, context.caller)
        if is_own and learned_from != stored.documents:
            return repository.update_version(connection, stored, documents=learned_from)
        return stored

    return (await db.write(store_with_documents)).to_json()


async def store_example(
    db: Database, context: Context, learning: LearningContext, execution: Execution
) -> str:
    """Store the request as an example. If it cannot be replayed, return the reason."""
    version, caller = execution.version, context.caller
    example = Example(learning.request, _as_worded(context, learning.request, execution))
    if not learning.stands_alone:
        return "it leans on earlier turns or piped text"
    if asked_user(context):
        return "the answer depends on a reply to a question"
    if any(
        call.wrote
        for key, call in context.calls
        if is_under(key, learning.key) and not is_under(key, execution.key)
    ):
        return "the run also changed something outside the function"
    if context.gate.redacted_json(vars(example)) != vars(example):
        return "it holds a secret"
    try:
        template = make_template(learning.request, version.parameters, example.arguments)
    except NotReplayable as reason:
        return str(reason)

    def add(connection: sa.Connection) -> str:
        if is_rejected(
            connection, phrase_key(learning.request), version, example.arguments, visibility_of(context)
        ):
            return "this answer was marked wrong"
        row_id = repository.add_example(
            connection, version.function_id, example, template, caller.id, caller.role, context.run.id
        )
        examine(connection, version, example, template, caller, row_id)
        return ""

    return await db.write(add)


def _as_worded(context: Context, request: str, execution: Execution) -> dict[str, Any]:
    """Return the arguments, with a path that the model made absolute put back as the request gave it."""
    folder = f"{context.scope.workspace.cwd}/"

    def worded(value: Any) -> Any:
        inside = execution.version.workspace and isinstance(value, str) and value.startswith(folder)
        if (
            inside
            and value not in request
            and (relative := value.removeprefix(folder))
            and relative in request
        ):
            return relative
        return value

    return {name: worded(value) for name, value in execution.arguments.items()}


def _interchangeable(old: Version, new: Version) -> bool:
    """Return whether the new version can take the old one's examples."""
    was = {(parameter.name, parameter.type) for parameter in old.parameters}
    needs = {(parameter.name, parameter.type) for parameter in new.parameters if parameter.required}
    return old.name == new.name and needs <= was <= {(p.name, p.type) for p in new.parameters}
