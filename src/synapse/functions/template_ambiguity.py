"""Detects functions whose templates are ambiguous, and so cannot be trusted with new names.

"Weather in {city}" is right for any name until the function also takes a country. Template matches are not
checked, so such an error would go unnoticed. Each new example is therefore compared with the older ones. Once a
function is ambiguous, new names reach it only through the classifier and its error budget.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import sqlalchemy as sa

from synapse.core import Caller
from synapse.functions.coercion import same_arguments
from synapse.functions.templates import RequestTemplate, Slot
from synapse.functions.tokenizer import tokenize
from synapse.functions.types import SHIPPED, Example, Version, serves
from synapse.store.tables.functions import examples, functions

_TOLERATED = 1
#: Templates give way to the tagger once the number of examples times text parameters reaches this.
_TAGGER_TAKES_OVER = 40
_LOOK_BACK = 3000
_MOST_COMPARED = 100
_LEARNED = ~examples.c.owner.startswith(SHIPPED)


def ambiguous_functions(connection: sa.Connection, function_ids: set[int]) -> set[int]:
    """Return the ids of those functions whose templates are ambiguous."""
    query = sa.select(functions.c.id).where(functions.c.id.in_(function_ids), functions.c.doubts > _TOLERATED)
    return set(connection.scalars(query))


def examine(
    connection: sa.Connection,
    version: Version,
    example: Example,
    template: RequestTemplate,
    caller: Caller,
    row_id: int,
) -> None:
    """Count the conflicts between a new example, stored as `row_id`, and the earlier ones."""
    function_id = version.function_id
    if not template.open_slots or ambiguous_functions(connection, {function_id}):
        return
    if caller.role == "requester" and version.owner != caller.id:
        return  # What a requester teaches changes nothing for others.
    own = connection.scalars(
        sa.select(examples.c.template).where(examples.c.function_id == function_id, _LEARNED)
    ).all()
    texts = sum(parameter.type == "str" and parameter.choices is None for parameter in version.parameters)
    if len(own) * texts >= _TAGGER_TAKES_OVER:
        conflicts = _TOLERATED + 1
    else:
        openings = dict(_openings(template))
        rivals = (pair for parts in own for pair in _openings(RequestTemplate.from_json(parts)))
        conflicts = int(any(openings.get(word, name) != name for word, name in rivals))
        conflicts += _misread(connection, version, example, template, caller, row_id)
    if conflicts:
        more = functions.update().values(doubts=functions.c.doubts + conflicts)
        connection.execute(more.where(functions.c.id == function_id))


def _openings(template: RequestTemplate) -> Iterator[tuple[str, str]]:
    """Yield the word before each slot that takes a name, with the slot's parameter."""
    for before, part in pairwise(template.parts):
        if isinstance(before, str) and isinstance(part, Slot) and part in template.open_slots:
            yield before, part.name


def _misread(
    connection: sa.Connection,
    version: Version,
    example: Example,
    template: RequestTemplate,
    caller: Caller,
    row_id: int,
) -> int:
    """Count the earlier requests that the template would have answered differently from the model."""
    query = sa.select(examples).where(examples.c.id.between(row_id - _LOOK_BACK, row_id - 1), _LEARNED)
    for word in sorted(filter(str.isascii, template.words), key=len)[-3:]:
        query = query.where(examples.c.request.icontains(word, autoescape=True))
    misread = 0
    for row in connection.execute(query.order_by(examples.c.id.desc()).limit(_MOST_COMPARED)):
        bound = template.bind(row.request, tokenize(row.request), example.arguments)
        if bound is not None and bound != example.arguments and serves(row.owner, row.role, caller):
            alike = same_arguments(version.parameters, bound, row.arguments)
            misread += row.function_id != version.function_id or not alike
    return misread
