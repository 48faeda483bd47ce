"""Finds the function that accounts for a whole request, and its arguments."""

from __future__ import annotations

import json
import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from synapse.errors import BadArguments
from synapse.functions import library, trust
from synapse.functions.linking import Audience
from synapse.functions.phrases import key, tokenize
from synapse.functions.records import Version, serves
from synapse.functions.templates import Template, possible_ends
from synapse.functions.values import check_arguments


@dataclass(frozen=True)
class Match:
    """A function that fits a request. One that is not `trusted` goes to the model for repair."""

    version: Version
    arguments: dict[str, Any]
    how: str
    example_id: int | None = None
    trusted: bool = True
    #: Why it was not used, for the model.
    trouble: str = ""

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "version": self.version.to_json()}

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> Match:
        return Match(**{**data, "version": Version.from_json(data["version"])})


def bind(connection: sa.Connection, request: str, audience: Audience, draws: random.Random) -> Match | None:
    """The exact or template match for a request. Templates that disagree leave it to the model."""
    tokens = tokenize(request)
    phrase = key([token.word for token in tokens])
    caller = audience.run.caller
    fits = []
    for row in library.examples_by_ends(connection, *possible_ends(tokens)):
        template = Template.from_json(row.template)
        if (
            serves(row.owner, row.role, caller)
            and (bound := template.bind(request, tokens, row.arguments)) is not None
        ):
            fits.append((row, bound, len(template.words)))
    if not fits:
        return None
    usable = [
        v
        for v in library.versions_of(connection, {row.function_id for row, _, _ in fits})
        if audience.may_use(v)
    ]
    fits = [fit for fit in fits if any(version.function_id == fit[0].function_id for version in usable)]
    if exact := [fit for fit in fits if fit[0].phrase == phrase]:
        row, arguments, _ = max(exact, key=lambda fit: (fit[0].run_id is not None, fit[0].id))
    else:
        most = max((literal for _, _, literal in fits), default=0)
        closest = [fit for fit in fits if fit[2] == most]
        if len({_call(usable, row.function_id, bound) for row, bound, _ in closest}) != 1:
            return None
        row, arguments, _ = closest[-1]

    versions = [version for version in usable if version.function_id == row.function_id]
    how = "exact" if exact else "template"
    chosen = trust.choose(versions, draws)
    version = chosen or versions[0]
    try:
        arguments = check_arguments(version.name, version.parameters, arguments)
    except BadArguments:
        return None
    if is_rejected(connection, phrase, version, arguments, audience):
        return Match(version, arguments, how, row.id, False, "The user said that its answer was wrong.")
    return Match(
        version, arguments, how, row.id, chosen is not None, "" if chosen else version.last_error or ""
    )


def is_rejected(
    connection: sa.Connection, phrase: int, version: Version, arguments: Mapping[str, Any], audience: Audience
) -> bool:
    """Whether this very call has been called a wrong answer to the phrase, by someone whose word counts."""
    call = _call([version], version.function_id, arguments)
    return any(
        row.version_id == version.id
        and serves(row.owner, row.role, audience.run.caller)
        and _call([version], row.function_id, row.arguments) == call
        for row in library.rejections_of(connection, phrase)
    )


def _call(versions: list[Version], function_id: int, arguments: Mapping[str, Any]) -> tuple[int, str]:
    """A call in a form that is the same whether or not defaults are spelled out."""
    parameters = next(version.parameters for version in versions if version.function_id == function_id)
    return function_id, json.dumps([arguments.get(p.name, p.default) for p in parameters], sort_keys=True)
