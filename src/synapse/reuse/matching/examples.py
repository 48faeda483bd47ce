"""Finds the function that accounts for a whole request, and its arguments."""

from __future__ import annotations

import json
import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from synapse.errors import BadArguments
from synapse.functions import repository, thompson
from synapse.functions.coercion import check_arguments
from synapse.functions.hints import allows_values
from synapse.functions.linker import Visibility
from synapse.functions.template_ambiguity import ambiguous_functions
from synapse.functions.templates import RequestTemplate, possible_ends
from synapse.functions.tokenizer import key, tokenize
from synapse.functions.types import SHIPPED, Version, serves

#: The `trouble` of a call that has been marked wrong.
MARKED_WRONG = "The user said that its answer was wrong."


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


class _Fit(NamedTuple):
    row: Any
    template: RequestTemplate
    arguments: dict[str, Any]
    versions: list[Version]


def bind(connection: sa.Connection, request: str, audience: Visibility, draws: random.Random) -> Match | None:
    """Return the exact or template match for a request. Templates that disagree, or are ambiguous, give none."""
    tokens = tokenize(request)
    phrase = key([token.word for token in tokens])

    def fitting(rows: list[Any]) -> list[_Fit]:
        found = []
        for row in rows:
            if serves(row.owner, row.role, audience.run.caller):
                template = RequestTemplate.from_json(row.template)
                same = row.phrase == phrase and all(slot.seen in request for slot in template.slots)
                bound = row.arguments if same else template.bind(request, tokens, row.arguments)
                found += [] if bound is None else [_Fit(row, template, bound, [])]
        ids = {fit.row.function_id for fit in found}
        for version in filter(audience.may_use, repository.versions_of(connection, ids) if ids else ()):
            for fit in found:
                fit.versions.extend([version] if version.function_id == fit.row.function_id else [])
        return [fit for fit in found if fit.versions]

    if exact := fitting(repository.examples_by_phrase(connection, phrase)):
        fit = max(exact, key=lambda fit: (not fit.row.owner.startswith(SHIPPED), fit.row.id))
    else:
        fits = fitting(repository.examples_by_ends(connection, *possible_ends(tokens)))
        fits = [fit for fit in fits if allows_values(fit.versions[0].hints, request, fit.arguments)]
        most = max((len(fit.template.words) for fit in fits), default=0)
        closest = [fit for fit in fits if len(fit.template.words) == most]
        if len({_call(fit.versions, fit.row.function_id, fit.arguments) for fit in closest}) != 1:
            return None
        fit = closest[-1]
        if all(map(_takes_a_new_name, closest)) and ambiguous_functions(connection, {fit.row.function_id}):
            return None
    how = "exact" if exact else "template"
    return settle_match(connection, phrase, audience, draws, fit.versions, fit.arguments, how, fit.row.id)


def _takes_a_new_name(fit: _Fit) -> bool:
    """Return whether a learned template is given a new name. A cartridge's own templates may take any."""
    changed = (fit.arguments.get(s.name) != fit.row.arguments.get(s.name) for s in fit.template.open_slots)
    return any(changed) and not fit.row.owner.startswith(SHIPPED)


def settle_match(
    connection: sa.Connection,
    phrase: int,
    audience: Visibility,
    draws: random.Random,
    versions: list[Version],
    arguments: Mapping[str, Any],
    how: str,
    example_id: int | None,
) -> Match | None:
    """Choose among a function's versions, and decide whether the call may be made."""
    chosen = thompson.choose(versions, draws)
    version = chosen or versions[0]
    try:
        checked = check_arguments(version.name, version.parameters, arguments)
    except BadArguments:
        return None
    if is_rejected(connection, phrase, version, checked, audience):
        return Match(version, checked, how, example_id, False, MARKED_WRONG)
    return Match(
        version, checked, how, example_id, chosen is not None, "" if chosen else version.last_error or ""
    )


def is_rejected(
    connection: sa.Connection,
    phrase: int,
    version: Version,
    arguments: Mapping[str, Any],
    audience: Visibility,
) -> bool:
    """Return whether this call was marked wrong for the phrase, by someone whose marks apply to the caller."""
    call = _call([version], version.function_id, arguments)
    return any(
        row.version_id == version.id
        and serves(row.owner, row.role, audience.run.caller)
        and _call([version], row.function_id, row.arguments) == call
        for row in repository.rejections_of(connection, phrase)
    )


def _call(versions: list[Version], function_id: int, arguments: Mapping[str, Any]) -> tuple[int, str]:
    """Return a call in a form that is the same whether or not defaults are spelled out."""
    parameters = next(version.parameters for version in versions if version.function_id == function_id)
    return function_id, json.dumps([arguments.get(p.name, p.default) for p in parameters], sort_keys=True)
